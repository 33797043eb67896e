"""``--json-log``: progress and notices for another program, as one JSON object on each line."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from changekit import feedback
from changekit.notices import Notice
from changekit.notices.secrets import without_secrets


def is_wanted() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.find_root().params.get("json_log"))


def words(said: object) -> str:
    """A note, a warning or an error, ours or a library's, as the command line puts it."""
    notice = getattr(said, "notice", said)
    return without_secrets(notice.text(flags=True) if isinstance(notice, Notice) else str(said))


def say(kind: str, said: object) -> None:
    """Log a note, a warning or an error. One that is not a notice of ours has no code."""
    notice, code, subject = getattr(said, "notice", said), None, None
    if isinstance(notice, Notice):
        code, subject = notice.code, None if notice.subject is None else str(notice.subject)
    _write(type=kind, code=code, subject=subject, text=" ".join(words(said).split()))


def result(value: object) -> None:
    """Log what ``--json`` would print, so that a caller can have both that and the tables."""
    if is_wanted():
        _write(type="result", value=json.loads(without_secrets(json.dumps(value))))


@contextmanager
def progress(title: str, total: int) -> Iterator[feedback.Advance]:
    """Log a stage as it starts, and each time that it has done another whole percent."""
    done, lock = 0, threading.Lock()

    def percent() -> int:
        return 100 * done // max(total, 1)

    def advance(steps: int) -> None:
        nonlocal done
        with lock:
            earlier = percent()
            done += steps
            if percent() != earlier:
                _write(type="progress", title=title, done=done, total=total)

    _write(type="progress", title=title, done=0, total=total)
    yield advance


def _write(**event: object) -> None:
    """In ASCII, whatever the locale, and in one call, so that threads cannot mix their lines."""
    sys.stderr.write(json.dumps(event) + "\n")
    sys.stderr.flush()
