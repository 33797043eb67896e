"""Which files belong together: those of one name in several folders, or those of a table's row."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.support import tables
from changekit.support.files import PathLike
from changekit.support.paths import display_name, is_gdal_name, read_file

#: For each pair's name, the source of each role, such as "before".
Listing = dict[str, dict[str, str]]

_NOT_DATA = re.compile(
    r"^[._]_*macosx$|^\.|^thumbs\.db$|^desktop\.ini$|-(wal|shm|journal)$"
    r"|\.(xml|ovr|msk|hdr|prj|dbf|shx|cpg|qix|sb[nx]|qm[ld]|[tpj][fg]w|wld|txt|md|ckm)$",
    re.IGNORECASE,
)

_HEADINGS = {
    "name": ("name", "id", "pair"),
    "before": ("before", "pre", "a"),
    "after": ("after", "post", "b"),
    "labels": ("labels", "label", "reference"),
}


def list_pairs(
    before: PathLike,
    after: PathLike | None,
    labels: PathLike | None = None,
    *,
    labelled: bool = False,
) -> Listing:
    """From a folder for each role, or from one table."""
    if after is None and not Path(before).is_dir():
        if labels is not None:
            raise InputError("labels-beside-table", before)
        return read_table(before, ["before", "after", *["labels"] * labelled])
    if after is None:
        raise InputError("no-after-folder", before)
    if Path(before).resolve() == Path(after).resolve():
        raise InputError("folder-with-itself", before)
    if labelled and labels is None:
        raise InputError("no-labels-folder")
    folders = {"before": before, "after": after} | ({"labels": labels} if labels else {})
    return match({role: files_in(folder) for role, folder in folders.items()}, folders)


def files_in(folder: PathLike) -> dict[str, str]:
    """By name without the ending. A folder inside it may be a product."""
    try:
        paths = sorted(path for path in Path(folder).iterdir() if not _NOT_DATA.search(path.name))
    except OSError as error:
        raise InputError("folder-unlistable", folder, cause=error.strerror) from error
    found: dict[str, str] = {}
    for path in paths:
        if path.stem in found:
            raise InputError("files-of-one-name", found[path.stem], other=path.name)
        found[path.stem] = os.fspath(path)
    if not found:
        raise InputError("folder-of-no-pairs", folder)
    return found


def match(files: Mapping[str, dict[str, str]], places: Mapping[str, PathLike]) -> Listing:
    """Join the roles' files by name, and name those that are left over."""
    names = {role: {stem: stem for stem in own} for role, own in files.items()}
    renamed = not _shared(names)
    if renamed:
        names = _without_own_words(names)
    shared = _shared(names)
    if not shared:
        samples = (f"{places[role]} has {listed(own, 2)}" for role, own in files.items())
        raise InputError("no-shared-name", "; ".join(samples))
    found: dict[str, dict[str, str]] = {}
    titles: dict[str, str] = {}
    for role, own in names.items():
        for stem, name in own.items():
            pair = found.setdefault(_key(name), {})
            if role in pair:
                raise InputError("files-of-one-name", pair[role], other=files[role][stem])
            pair[role] = files[role][stem]
            titles.setdefault(_key(name), name)
    unmatched = [pair for key, pair in found.items() if key not in shared]
    for role in files:
        if left := [Path(pair[role]).name for pair in unmatched if role in pair]:
            warn("files-unmatched", places[role], names=listed(left, 50))
    listing = {titles[key]: pair for key, pair in found.items() if key in shared}
    if renamed:
        name, pair = next(iter(listing.items()))
        example = listed(Path(path).name for path in pair.values())
        tell("own-words-dropped", name, files=example)
    return listing


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _shared(names: Mapping[str, dict[str, str]]) -> set[str]:
    return set.intersection(*({*map(_key, own.values())} for own in names.values()))


def _without_own_words(names: Mapping[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """S1_before_07 and S1_mask_07 both become S1_07. A short number is a place, and stays."""
    words = {role: {s: re.split(r"[\W_]+", s) for s in own} for role, own in names.items()}
    common = {role: _common(list(own.values())) for role, own in words.items()}
    everywhere = set.intersection(*common.values())
    found = {}
    for role, own in words.items():
        dropped = {w for w in common[role] - everywhere if not re.fullmatch(r"\d{1,3}", w)}
        found[role] = {s: "_".join(w for w in own[s] if w not in dropped) or s for s in own}
    return found


def _common(names: list[list[str]]) -> set[str]:
    """The words of every name, but for strays such as list.csv that have no usual word."""
    counts = Counter(word for name in names for word in set(name))
    usual = {word for word in counts if counts[word] > len(names) / 2}
    return set.intersection(*(set(name) for name in names if not usual or usual & set(name)))


def read_table(table: PathLike, roles: Sequence[str]) -> Listing:
    """For each pair's name, its sources. Paths count from the table's folder."""
    name = os.fspath(table)
    found = tables.read_table(read_file(name), name, _names_both_dates)
    if not found:
        raise InputError("pairs-no-header", name)
    header = list(map(_role, found.header))
    for role in _HEADINGS:
        if header.count(role) > 1:
            raise InputError("table-column-twice", name, column=role)
        if role in roles and role not in header:
            raise InputError("pairs-no-column", name, column=role)
    if not found.rows:
        raise InputError("pairs-no-rows", name)
    rows = {line: dict(zip(header, row, strict=True)) for line, row in found.rows.items()}
    for line, row in rows.items():
        if empty := [role for role in roles if not row[role]]:
            raise InputError("pairs-cell-empty", table, line=line, column=empty[0])
    folder = Path(table).parent
    return {
        name: {role: _source(folder, row[role]) for role in roles}
        for name, row in zip(_names(table, rows), rows.values(), strict=True)
    }


def _names_both_dates(header: list[str]) -> bool:
    return {"before", "after"} <= set(map(_role, header))


def _role(heading: str) -> str:
    key = re.sub(r"[\W_]+|path|file|image", "", heading.casefold())
    return next((role for role, known in _HEADINGS.items() if key in known), "")


def _names(table: PathLike, rows: dict[int, dict[str, str]]) -> list[str]:
    """Those of the column, or else the first part of the paths that tells the rows apart."""
    if any(row.get("name") for row in rows.values()):
        taken: dict[str, int] = {}
        for line, row in rows.items():
            name = row["name"]
            if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*", name):
                raise InputError("pair-name-impossible", table, line=line, name=name)
            if (first := taken.setdefault(name.casefold(), line)) != line:
                raise InputError("pair-named-twice", table, first=first, line=line, name=name)
        return [row["name"] for row in rows.values()]
    for part in (lambda path: path.stem, lambda path: path.parent.name):
        for role in ("before", "after"):
            paths = (display_name(row[role]).replace("\\", "/") for row in rows.values())
            names = [part(PurePath(path)) for path in paths]
            plain = all(re.fullmatch(r"[^.*?][^*?]*", name) for name in names)
            if plain and len({name.casefold() for name in names}) == len(names):
                return names
    raise InputError("pairs-unnamed", table)


def _source(folder: Path, cell: str) -> str:
    """A cell may also hold a URL, a pattern or a list of band files."""
    if is_gdal_name(cell):
        return cell
    whole = os.path.lexists(folder / cell[:255]) or "," not in cell
    items = [cell] if whole else [item.strip() for item in cell.split(",")]
    # Windows writes backslashes, and takes either.
    return ",".join(str(folder / Path(item.replace("\\", "/")).expanduser()) for item in items)
