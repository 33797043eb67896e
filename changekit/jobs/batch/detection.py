"""A map for each of many pairs, in one run that can be resumed."""

import hashlib
import os
import pickle
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from changekit.errors import InputError, OutputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.image import Image
from changekit.imagery.pair import Pair
from changekit.io.dataset import open_dataset
from changekit.io.request import Reading
from changekit.jobs.arguments import Setup, given
from changekit.jobs.batch.listing import list_pairs
from changekit.jobs.batch.walking import each_pair
from changekit.jobs.delivery import Delivery, run
from changekit.notices import Notice
from changekit.support.files import PathLike, check_outputs, existing_files, make_folder
from changekit.support.paths import display_name, relative
from changekit.version import __version__

if TYPE_CHECKING:
    from changekit.change.detector import ChangeDetector

#: A digest of all that a map was made from, by which a later run knows that it is done.
_TAG = "made_from"
#: These say where the files are. The files themselves are stamped.
_NOT_SETTINGS = {"before", "after", "output", "overwrite", "model"}


@dataclass(frozen=True)
class BatchDetection:
    """What ``batch.detect`` did, by the pairs' names.

    Attributes:
        written: The maps that this run made.
        kept: The maps that an earlier run made from the same files and settings.
        failed: Why each of the other pairs has no map.
        causes: Each kind of failure once, with the pairs that it stopped.
    """

    written: dict[str, Path]
    kept: dict[str, Path]
    failed: dict[str, str]
    causes: tuple[Notice, ...] = field(default=(), repr=False)


def detect(
    before: PathLike,
    after: PathLike | None = None,
    output: PathLike | None = None,
    *,
    model: "ChangeDetector | PathLike | None" = None,
    event: str | None = None,
    direction: str | None = None,
    seed: int = 0,
    threshold: float | None = None,
    min_area: float | None = None,
    min_pixels: int | None = None,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> BatchDetection:
    """Write NAME.tif for each pair that lacks it. A pair that fails does not stop the others.

    Args:
        before: The folder of earlier images, or a CSV with the columns before and after.
        after: The folder of later images. Files are matched by name.
        output: The folder for the maps, which is created if need be.
        model: A model file or a fitted detector. With none, each pair gets a label-free fit.
        event: Map only this kind of change.
        direction: Map only change that is ``"darker"``, or ``"brighter"``.
        seed: Seed of all sampling.
        threshold: The score from which a pixel counts as changed.
        min_area: The smallest patch of change to keep, in hectares.
        min_pixels: The same, in pixels.
        overwrite: Replace maps that were made from other files or settings.
        **reading: How to read the images.
    """
    settings = given(locals())
    if output is None:
        raise InputError("no-folder-for-maps")
    setup, listing = Setup(**settings), list_pairs(before, after)
    folder = _folder(output, before, after)
    shared = _digest_of_settings(settings)
    paths = {name: folder / f"{name}.tif" for name in listing}

    def tags_of(pair: Pair) -> dict[str, str]:
        return {_TAG: _digest_of_map(shared, pair, folder)}

    def is_done(path: Path, dates: Sequence[str]) -> bool:
        """Whether the file that is there can stay. If not, it must be free to replace."""
        recorded = _recorded_digest(path)
        if recorded:
            pair = setup.open(*dates)
            is_unsure = any(map(_is_remote, pair.images))
            if recorded == tags_of(pair)[_TAG] and not (is_unsure and overwrite):
                return True
        if not overwrite:
            raise OutputError("map-stale" if recorded else "map-foreign", path)
        if not recorded:  # so it may be any pair's image
            inputs = [list(files.values()) for files in listing.values()]
            check_outputs([path], overwrite=True, inputs=inputs)
        return False

    def write(name: str) -> bool:
        dates, path = (listing[name]["before"], listing[name]["after"]), paths[name]
        if path.exists() and is_done(path, dates):
            return False
        own = settings | listing[name]
        run(setup, Delivery(path, overwrite=overwrite, settings=own, tags_of=tags_of), *dates)
        return True

    results, failed, causes = each_pair(write, listing, "Mapping pairs")
    if others := sorted(path.name for path in {*folder.glob("*.tif")} - {*paths.values()}):
        tell("maps-left-over", folder, names=listed(others))
    if failed:
        warn("pairs-not-mapped", listed(failed), count=len(failed), total=len(listing))
    written = {name: paths[name] for name, is_new in results.items() if is_new}
    kept = {name: paths[name] for name in results if name not in written}
    return BatchDetection(written, kept, failed, causes)


def _folder(output: PathLike, *inputs: PathLike | None) -> Path:
    folder = Path(output)
    if folder.suffix.lower() in (".tif", ".tiff") and not folder.is_dir():
        raise OutputError("folder-named-as-map", folder)
    if any(one is not None and Path(one).resolve() == folder.resolve() for one in inputs):
        raise OutputError("maps-among-inputs", folder)
    make_folder(folder)
    return folder


def _digest_of_settings(settings: Mapping[str, Any]) -> str:
    """Of changekit's version, the model, and the keywords that all the pairs share."""
    others = {name: _plain(settings[name]) for name in sorted(settings.keys() - _NOT_SETTINGS)}
    return _digest((__version__, _model(settings.get("model")), others))


def _digest_of_map(settings: str, pair: Pair, folder: Path) -> str:
    """With every file that the pair reads, and the pixels of its sample.

    Paths count from the maps' ``folder``, so that a project can be moved whole.
    """
    files, stamps = list(existing_files(pair.files)), []
    for store in filter(os.path.isdir, pair.files):  # such as Zarr
        files += [file for file in Path(store).rglob("*") if file.is_file()]
    for file in sorted({os.path.realpath(file) for file in files}):
        facts = Path(file).stat()
        stamps.append((relative(file, folder.resolve()), facts.st_size, facts.st_mtime_ns))
    pixels = [zlib.crc32(np.ascontiguousarray(date).data) for tile in pair.tiles for date in tile]
    return _digest((settings, stamps, pixels))


def _recorded_digest(path: Path) -> str | None:
    try:
        with open_dataset(os.fspath(path)) as dataset:
            return dataset.tags().get(_TAG)
    except InputError:
        return None


def _is_remote(image: Image) -> bool:
    """Whether any of it comes from a server, and so may have changed outside the sample."""
    return getattr(image, "remote", False) or any(map(_is_remote, getattr(image, "sources", ())))


def _model(model: Any) -> object:
    if isinstance(model, str | os.PathLike):
        return hashlib.sha256(Path(model).read_bytes()).hexdigest()
    if not hasattr(model, "model_"):
        return repr(model)
    rule = model.model_.rule
    learnt = getattr(getattr(rule, "machine", None), "coefficients", rule)
    return _plain((model.model_.summary(), learnt))


def _plain(value: Any) -> object:
    """A setting, without the folder or the signature of any file that it names."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str | os.PathLike):
        return PurePath(display_name(value)).name
    if isinstance(value, int | float):
        return float(value)
    return hashlib.sha256(pickle.dumps(value)).hexdigest()


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
