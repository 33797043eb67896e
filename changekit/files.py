"""Outputs appear whole or not at all, and never in place of an input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from changekit.errors import OutputError

PathLike = str | os.PathLike[str]


def check_outputs(
    outputs: Iterable[PathLike | None], *, overwrite: bool, inputs: Iterable[object] = ()
) -> None:
    """Refuse, before any work is done, outputs that could not or must not be written.

    ``inputs`` may hold anything, lists included; only the existing files among them count.
    """
    protected = list(_existing_files(inputs))
    taken: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        if path.resolve() in taken:
            raise OutputError(f"{path} is named for two outputs. Give each its own name.")
        taken.add(path.resolve())
        if path.is_dir():
            raise OutputError(f"{path} is a folder. Give the name of a file.")
        if not path.parent.is_dir():
            raise OutputError(f"{path} cannot be written: create the folder {path.parent} first.")
        if not os.access(path.parent, os.W_OK):
            raise OutputError(f"{path} cannot be written: its folder is read-only. Use another.")
        if path.exists() and any(path.samefile(source) for source in protected):
            raise OutputError(f"{path} is also an input. Give the output another name.")
        if path.exists() and not overwrite:
            raise OutputError(f"{path} exists. Pass --overwrite to replace it.")


@contextmanager
def atomic_output(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes ``path`` if the block succeeds.

    Side files written next to the scratch path, such as ``.aux.xml``, move with it.
    """
    check_outputs([path], overwrite=overwrite)
    target = Path(path)
    folder = None
    try:
        folder = Path(tempfile.mkdtemp(prefix=".changekit-", suffix=".partial", dir=target.parent))
        draft = folder / target.name
        yield draft
        draft.replace(target)
        for stale in (".aux.xml", ".ovr"):  # statistics and overviews of the old file
            Path(f"{target}{stale}").unlink(missing_ok=True)
        for side_file in folder.iterdir():
            side_file.replace(target.parent / side_file.name)
    except OutputError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise OutputError(
            f"{target} could not be written: {cause}. Check the disk's free space and permissions."
        ) from error
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def _existing_files(items: Iterable[object]) -> Iterator[PathLike]:
    for item in items:
        if isinstance(item, list | tuple):
            yield from _existing_files(item)
        elif isinstance(item, str | os.PathLike) and os.path.isfile(item):  # noqa: PTH113 (no raise)
            yield item
