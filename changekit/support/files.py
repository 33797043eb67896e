"""Outputs appear whole or not at all, and never in place of an input."""

import os
import re
import shutil
import signal
import sys
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from changekit.errors import InputError, OutputError
from changekit.support.paths import expand, local_part, plain_path

PathLike = str | os.PathLike[str]

_SIDE_FILES = ".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal"
_SHAPEFILE_PARTS = ".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx"
_METADATA = ".xml", ".xsd", ".gfs", ".qml", ".qmd", ".hdr", ".tfw", ".pgw", ".jgw", ".wld"
_LONGEST_NAME = 255 - len(".aux.xml")
#: All that a draft's name may not hold, whichever library writes it.
_NOT_PLAIN = re.compile(r"[^\w .,+=-]")
#: Windows refuses these names, or takes them for a device or for a hidden part of another file.
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*\x01-\x1f]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I)
#: On Windows a run keeps this file of its scratch folder open. No draft can have its name.
_LIVE = "~live"
#: The seconds to wait for a virus scanner or an indexer, which on Windows hold a new file briefly.
_PAUSES = (0.05, 0.15, 0.3, 0.5, 1.0) if sys.platform == "win32" else ()


def check_outputs(
    outputs: Iterable[PathLike | None],
    *,
    overwrite: bool,
    inputs: Iterable[object] = (),
    may_be_open: bool = False,
) -> None:
    """Refuse, before any work is done, outputs that could not or must not be written.

    ``inputs`` may hold anything, lists included; only existing files and patterns count.
    Windows replaces no file that a program has open, so that is refused, unless ``may_be_open``.
    """
    protected = list(existing_files(inputs))
    taken: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        if _is_impossible(path):
            raise OutputError("output-name-impossible", path)
        if path.resolve() in taken:
            raise OutputError("output-named-twice", path)
        taken.add(path.resolve())
        if path.is_dir():
            raise OutputError("output-is-folder", path)
        if not path.parent.is_dir():
            raise OutputError("output-folder-missing", path, folder=path.parent)
        if not os.access(path.parent, os.W_OK):
            raise OutputError("output-folder-read-only", path)
        for file in filter(Path.exists, [path, *_parts(path)]):
            if any(file.samefile(source) for source in protected):
                raise OutputError("output-is-input", file)
            if not overwrite:
                raise OutputError("output-exists", file)
        if sys.platform == "win32" and not may_be_open:
            _check_closed(path)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError("folder-not-made", folder, cause=error.strerror) from error


def _is_impossible(path: Path) -> bool:
    if sys.platform == "win32" and _NOT_ON_WINDOWS.search(path.name):
        return True
    return len(os.fsencode(path.name)) > _LONGEST_NAME or "\0" in str(path)


def _check_closed(path: Path) -> None:
    """Giving a file its own name changes nothing, and fails just as replacing it would."""
    for file in filter(Path.exists, [path, *_beside(path)]):
        try:
            rename(file, file)
        except PermissionError as error:
            raise OutputError("output-in-use", file) from error


def rename(source: Path, target: Path) -> None:
    """Rename a file or a folder in one step, replacing any file of that name."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def matching_files(pattern: PathLike) -> list[str]:
    """The files of a name, list or pattern, less those that only describe another."""
    found, describing = expand(os.fspath(pattern)), _SIDE_FILES + _SHAPEFILE_PARTS + _METADATA
    main = [file for file in found if not file.lower().endswith(describing)]
    return [file for file in main if not os.path.isdir(file)] or found  # noqa: PTH112 (no raise)


@contextmanager
def atomic_output(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path that GDAL cannot misread, which becomes ``path`` if the block succeeds.

    Side files written next to the scratch path, such as ``.aux.xml``, move with it.
    """
    check_outputs([path], overwrite=overwrite)
    target = Path(path)
    stem, suffix = (_NOT_PLAIN.sub("_", part) for part in (target.stem, target.suffix.lower()))
    try:
        with scratch_folder(target) as folder:
            draft = folder / f"{stem}{suffix}"
            yield plain_path(draft)
            for file in _drafts(folder):
                with file.open("r+b") as written:  # or a power cut could leave an empty output
                    os.fsync(written)
            check_outputs([path], overwrite=overwrite)  # one may have appeared during a long run
            rename(draft, target)
            for stale in _beside(target):  # these describe the old file
                stale.unlink(missing_ok=True)
            for file in _drafts(folder):
                kept = target.name if file.name.startswith(draft.name) else target.stem
                rename(file, target.with_name(kept + file.name[len(kept) :]))
    except OutputError:
        raise
    except OSError as error:
        raise OutputError("output-failed", target, cause=str(error.strerror or error)) from error


def _drafts(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.name != _LIVE]


@contextmanager
def scratch_folder(target: Path) -> Iterator[Path]:
    """A hidden folder beside ``target``, removed when the block ends or the run is terminated.

    What a killed run left for the same target is removed first.
    """
    prefix = f".changekit-{zlib.crc32(os.fsencode(target.name)):08x}-"
    for leftover in target.parent.glob(f"{prefix}*.partial"):
        with suppress(OSError):
            _remove_if_abandoned(leftover)
    with (
        _exit_on_termination(),
        TemporaryDirectory(".partial", prefix, target.parent, ignore_cleanup_errors=True) as name,
        _claim(Path(name)),
    ):
        yield Path(name)


def _remove_if_abandoned(folder: Path) -> None:
    if sys.platform == "win32":
        (folder / _LIVE).unlink(missing_ok=True)  # this fails while a run has it open
        shutil.rmtree(folder)
        return
    with _claim(folder) as abandoned:
        if abandoned:
            shutil.rmtree(folder)


@contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Try to lock a folder. The lock ends with its process, even one that is killed."""
    if sys.platform == "win32":
        with (folder / _LIVE).open("wb"):
            yield True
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


def existing_files(items: Iterable[object]) -> Iterator[PathLike]:
    """The local files that these names, patterns and lists stand for, with their side files."""
    for item in items:
        if isinstance(item, list | tuple):
            yield from existing_files(item)
        elif isinstance(item, str | os.PathLike):
            with suppress(InputError):  # a pattern that matches nothing is refused by its reader
                for _, file, _ in filter(None, map(local_part, expand(os.fspath(item)))):
                    if os.path.isfile(file):  # noqa: PTH113 (no raise)
                        yield from filter(os.path.isfile, [Path(file), *_beside(Path(file))])


def _beside(path: Path) -> list[Path]:
    """The files that belong with this one, whether or not they exist."""
    return [*_parts(path), *(Path(f"{path}{suffix}") for suffix in _SIDE_FILES)]


def _parts(path: Path) -> list[Path]:
    suffixes = _SHAPEFILE_PARTS if path.suffix.lower() == ".shp" else ()
    return [path.with_suffix(case) for one in suffixes for case in (one, one.upper())]
