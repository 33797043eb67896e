"""Results on standard output; progress, notes and warnings on standard error."""

import json
import logging
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

import click

from changekit import feedback
from changekit.cli import json_log
from changekit.errors import ChangekitWarning
from changekit.notices.secrets import without_secrets


def print_json(value: object) -> None:
    click.echo(without_secrets(json.dumps(value, indent=2)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print cells as plain text. The first ``left`` columns align left, the others right."""
    from rich.cells import cell_len  # rich's own tables take many seconds for thousands of rows

    def padded(text: str, column: int) -> str:
        spaces = " " * (widths[column] - cell_len(text))
        return text + spaces if column < left else spaces + text

    lines = [[_printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    for line in lines:
        click.echo("  ".join(padded(text, column) for column, text in enumerate(line)))


def _printable(cell: object) -> str:
    """A name must not send commands to the terminal."""
    return "".join(one if one.isprintable() else " " for one in without_secrets(str(cell)))


@contextmanager
def reporting() -> Iterator[None]:
    """Show what the library says while the block runs."""

    def say(kind: str, said: object) -> None:
        if as_json:
            return json_log.say(kind, said)
        text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", json_log.words(said))
        if kind == "warning":
            text = click.style(f"Warning: {text}", "yellow") if coloured else f"Warning: {text}"
        # Through sys.stderr itself, which a progress bar replaces so that notes go above it.
        print(text, file=sys.stderr)

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say("note", record.msg)

    terminal, as_json = sys.stderr.isatty(), json_log.is_wanted()
    coloured = terminal and sys.platform != "win32"  # a legacy console would print the codes
    notes, level = Notes(), feedback.logger.level
    feedback.logger.addHandler(notes)
    feedback.logger.setLevel(logging.INFO)
    bar = _progress_bar if terminal else None
    token = feedback.progress_display.set(json_log.progress if as_json else bar)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", ChangekitWarning)
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            yield
    finally:
        feedback.progress_display.reset(token)
        feedback.logger.setLevel(level)
        feedback.logger.removeHandler(notes)


@contextmanager
def _progress_bar(description: str, total: int) -> Iterator[feedback.Advance]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True, soft_wrap=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)
