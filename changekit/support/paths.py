"""Names as users give them, and as GDAL must get them for exactly that file to be opened."""

import atexit
import ctypes
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from changekit.errors import InputError
from changekit.notices.secrets import without_secrets
from changekit.support.lists import as_list

PathLike = str | os.PathLike[str]

#: What stands before a file's path in the name of a subdataset, or of a member of an archive.
_WRAPPER = re.compile(r'/vsi(zip|tar|gzip)/\{?|(zip|tar|gzip|file)(\+file)?://|\w\w+:(\d+:)?"?')
_REMOTE = re.compile(r"\b(https?|ftp|s3|gs|az|oss)://|/vsi(curl|s3|gs|az|adls|oss|swift)")
_SIDE_FILES = ".aux.xml", ".ovr", ".msk"
_NETCDF_AND_HDF = ".nc", ".nc4", ".cdf", ".hdf", ".h5", ".he5"


def is_file(path: PathLike) -> bool:
    """Unlike `Path.is_file`, this takes any text, such as a URL longer than a file name."""
    return os.path.isfile(path)  # noqa: PTH113


def is_gdal_name(text: str) -> bool:
    """Whether this is a URL, a subdataset or a virtual file, rather than a path."""
    return bool(re.match(r"/vsi|[\w+]{2,}:", text))


def is_remote(name: str) -> bool:
    return bool(_REMOTE.search(name)) and not is_file(name)


def display_name(path: PathLike) -> str:
    """The name for messages and tags: always text, and a URL without password or signature."""
    text = os.fsencode(path).decode(errors="replace")
    if "://" in text or text.startswith("/vsicurl"):
        return without_secrets(text.partition("?")[0])
    return without_secrets(text) if "password=" in text else text


def read_file(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError("path-unreadable", display_name(path), cause=error.strerror) from error


def local_part(name: str) -> tuple[str, str, str] | None:
    """The local file in a name such as ``NETCDF:a.nc:red``, with what is before and after it."""
    if os.path.exists(name):  # noqa: PTH110 (no raise)
        return "", name, ""
    if wrapper := _WRAPPER.match(name):
        rest = name[wrapper.end() :]
        for end in reversed([found.start() for found in re.finditer(r'[:"!/}]|$', rest)]):
            if is_file(rest[:end]):
                return wrapper[0], rest[:end], rest[end:]
    return None


def absolute(name: str) -> str:
    """The name that still means the same after a change of directory."""
    parts = local_part(name)
    return f"{parts[0]}{Path(parts[1]).absolute()}{parts[2]}" if parts else name


def relative(path: str, folder: Path) -> str:
    """An absolute path as counted from a folder, unless that is on another drive."""
    return os.path.relpath(path, folder) if Path(path).drive == folder.drive else path


def gdal_name(name: str) -> str:
    """What to give rasterio. It takes no absolute path for an address."""
    if not (parts := local_part(name)):
        return name
    before, path, after = parts
    avoid = "!?#{}" if after and not before.endswith((":", '"')) else ""
    plain = plain_path(path, avoid + ":" * before.endswith(":"))
    if before.upper().startswith("NETCDF:") or plain.suffix.lower() in _NETCDF_AND_HDF:
        plain = _in_code_page(plain)
    return f"{before}{plain.as_posix() if before.endswith('://') else plain}{after}"


def _in_code_page(path: Path) -> Path:
    """On Windows, a path with the short (8.3) form of each name that the code page cannot spell.

    The netCDF library opens no other, and GDAL would then read the file as bare HDF5, upside down.
    """
    if sys.platform == "win32" and not _is_spelt(str(path)):
        spelt = Path(path.anchor)
        short = ctypes.create_unicode_buffer(2**15)
        for name in path.parts[1:]:
            ctypes.windll.kernel32.GetShortPathNameW(str(spelt / name), short, len(short))
            spelt /= name if _is_spelt(name) else Path(short.value).name
        if not (_is_spelt(str(spelt)) and is_file(spelt)):  # a disk may keep no short names
            raise InputError("path-outside-code-page", display_name(path))
        return spelt
    return path


def _is_spelt(text: str) -> bool:
    return text.encode("mbcs", "replace").decode("mbcs") == text


def plain_path(path: PathLike, avoid: str = "") -> Path:
    """An absolute path to this file, which need not exist yet, that GDAL cannot misread.

    If the path is not UTF-8, or has characters that GDAL parses or that are in ``avoid``, this is
    a link to it, beside links to its side files. The links last as long as the process.
    """
    path = Path(path).absolute()
    awkward = re.compile(f'[\ud800-\udfff"<\\\\{re.escape(avoid)}]')
    if not any(map(awkward.search, path.parts[1:])):
        return path
    try:
        links = Path(tempfile.mkdtemp(dir=_links()))
        if not awkward.search(path.name):
            (links / "folder").symlink_to(path.parent, target_is_directory=True)
            return links / "folder" / path.name
        beside = (file for file in path.parent.iterdir() if file.name.startswith(f"{path.stem}."))
        for file in {path, *beside}:
            (links / awkward.sub("_", file.name)).symlink_to(file)
    except OSError as error:
        raise InputError("path-misread", display_name(path)) from error
    return links / awkward.sub("_", path.name)


@cache
def _links() -> str:
    folder = tempfile.mkdtemp(prefix="changekit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def expand(text: str) -> list[str]:
    """The files of a comma list or a pattern. What exists under its own name is never parsed."""
    if found := _matches(text):
        return found
    pieces = text.split(",")
    if is_gdal_name(text) and not _matches(pieces[0]):  # a URL may have commas of its own
        items = [piece.strip() for piece in pieces]
        return items if all(map(is_gdal_name, items)) else [text]
    while pieces:
        for count in range(min(len(pieces), 8), 0, -1):  # so may a file or a folder
            item = ",".join(pieces[:count])
            if paths := _matches(item) or _matches(item.strip()):
                break
        if "*" in item and not paths:
            raise InputError("pattern-matches-nothing", display_name(item.strip()))
        found += paths or filter(None, [item.strip()])
        del pieces[:count]
    return found or [text]


def paths_in(source: object) -> list[str]:
    """The files of a name or a list of names, and none if it holds anything else."""
    entries = as_list(source)
    if not all(isinstance(entry, str | os.PathLike) for entry in entries):
        return []
    return [path for entry in entries for path in expand(os.fspath(entry))]


def is_pattern(text: str, paths: Sequence[str]) -> bool:
    """Whether these paths came from one pattern, whose commas are then theirs, or from a list."""
    return all(path.count(",") >= text.count(",") for path in paths)


def _matches(text: str) -> list[str]:
    if os.path.exists(text):  # noqa: PTH110 (no raise)
        return [text]
    if not os.path.exists(text.split("/")[0]):  # noqa: PTH110
        text = os.path.expanduser(text)  # noqa: PTH111 (a Path would tidy the pattern)
    folder = text
    while folder and not os.path.exists(folder) and folder != os.path.dirname(folder):  # noqa: PTH110, PTH120
        folder = os.path.dirname(folder)  # noqa: PTH120
    rest = text[len(folder) :]
    for pattern in dict.fromkeys([rest.replace("[", "[[]"), rest]):  # brackets as they stand, first
        found = glob.glob(glob.escape(folder) + pattern, recursive=True)  # noqa: PTH207
        if found := [path for path in found if not path.endswith(_SIDE_FILES)]:
            return sorted(found, key=_in_counting_order)
    return []


def _in_counting_order(path: str) -> str:
    """B2 comes before B10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)
