"""Outputs appear whole or not at all, and never in place of an input."""

import os
import shutil
import signal
import sys
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from changekit.errors import OutputError

PathLike = str | os.PathLike[str]

_SIDE_FILES = ".aux.xml", ".ovr", ".msk"
_SHAPEFILE_PARTS = ".dbf", ".shx", ".prj", ".cpg", ".DBF", ".SHX", ".PRJ", ".CPG"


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
    try:
        with scratch_folder(target) as folder:
            draft = folder / target.name
            yield draft
            for file in folder.iterdir():
                with file.open("r+b") as written:  # or a power cut could leave an empty output
                    os.fsync(written)
            check_outputs([path], overwrite=overwrite)  # one may have appeared during a long run
            draft.replace(target)
            for stale in _SIDE_FILES:  # these describe the old file
                Path(f"{target}{stale}").unlink(missing_ok=True)
            for side_file in list(folder.iterdir()):
                side_file.replace(target.parent / side_file.name)
    except OutputError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise OutputError(
            f"{target} could not be written: {cause}. Check the disk's free space and permissions."
        ) from error


@contextmanager
def scratch_folder(target: Path) -> Iterator[Path]:
    """A hidden folder beside ``target``, removed when the block ends or the run is terminated.

    What a killed run left for the same target is removed first.
    """
    prefix = f".changekit-{zlib.crc32(os.fsencode(target.name)):08x}-"
    for leftover in target.parent.glob(f"{prefix}*.partial"):
        with suppress(OSError), _claim(leftover) as abandoned:
            if abandoned:
                shutil.rmtree(leftover)
    with (
        _exit_on_termination(),
        TemporaryDirectory(".partial", prefix, target.parent, ignore_cleanup_errors=True) as name,
        _claim(Path(name)),
    ):
        yield Path(name)


@contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Try to lock a folder. The lock ends with its process, even one that is killed."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        claimed = False
        with suppress(OSError):  # held by a live run, or a file system without locks
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            claimed = True
        yield claimed
    finally:
        os.close(descriptor)


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Let SIGTERM unwind the stack, as Ctrl-C does, unless the program handles it itself."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _existing_files(items: Iterable[object]) -> Iterator[PathLike]:
    for item in items:
        if isinstance(item, list | tuple):
            yield from _existing_files(item)
        elif isinstance(item, str | os.PathLike) and os.path.isfile(item):  # noqa: PTH113 (no raise)
            yield item
            shapefile = Path(item).suffix.lower() == ".shp"
            parts = [Path(item).with_suffix(suffix) for suffix in _SHAPEFILE_PARTS if shapefile]
            beside = [Path(f"{item}{suffix}") for suffix in _SIDE_FILES]
            yield from filter(os.path.isfile, parts + beside)
