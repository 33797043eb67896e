"""The whole job in one call: from two images to the files an analyst hands in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from changekit.change.mapping import ChangeMap, Map
from changekit.change.model import ChangeModel
from changekit.errors import InputError
from changekit.feedback import warn
from changekit.io.request import Reading
from changekit.jobs.arguments import Setup
from changekit.jobs.delivery import Delivery, Result, run
from changekit.notices import Notice
from changekit.support.files import PathLike
from changekit.support.grid.area import AreaTally
from changekit.support.legend import NODATA
from changekit.support.notebook import Table

if TYPE_CHECKING:
    import pandas as pd

    from changekit.change.detector import ChangeDetector
    from changekit.features.groups import FeatureGroup
    from changekit.kernels import Kernel

#: With a smaller share of the map unchanged, a model from elsewhere is in doubt.
_FEW_UNCHANGED = 0.1
_UNLIKE_THE_TRAINING = "model-other-images", "model-other-units", "model-decibels"


@dataclass(frozen=True)
class Detection(Result):
    """What ``detect`` found.

    Attributes:
        detector: The fitted detector.
        pixels: The pixels of each class of the map, by name, unchanged first.
        hectares: Their true ground area, or None if the images have no CRS.
        sources: What was taken from a catalogue, for each date.
    """

    detector: "ChangeDetector"
    pixels: dict[str, int]
    hectares: dict[str, float] | None

    @property
    def table(self) -> Table:
        """A row for each class, of class, pixels and area_ha. ``pandas.DataFrame`` takes it."""
        return Table(
            {"class": name, "pixels": count, "area_ha": self.hectares and self.hectares[name]}
            for name, count in self.pixels.items()
        )

    def to_pandas(self) -> "pd.DataFrame":
        """The `table` as a DataFrame."""
        return self.table.to_pandas()

    def _repr_html_(self) -> str:
        return self.table.html(self.detector.model_.method if self.pixels else "")


def detect(
    before: Any,
    after: Any,
    output: PathLike | None = None,
    *,
    catalogue: str | None = None,
    collection: str | None = None,
    dry_run: bool = False,
    labels: Any = None,
    model: "ChangeDetector | PathLike | None" = None,
    label_field: str | None = None,
    unchanged: str | int | None = None,
    event: str | None = None,
    direction: str | None = None,
    recipe: str | None = None,
    backbone: str | None = None,
    criterion: str | None = None,
    window: int | None = None,
    features: Sequence[str] | None = None,
    groups: "Sequence[FeatureGroup | str] | None" = None,
    kernels: "Sequence[Kernel] | None" = None,
    seed: int = 0,
    severity: bool = False,
    severity_cuts: str | Sequence[float] | None = None,
    from_to: bool = False,
    indices: PathLike | None = None,
    score: PathLike | None = None,
    threshold: float | None = None,
    min_area: float | None = None,
    min_pixels: int | None = None,
    report: PathLike | None = None,
    quicklook: PathLike | None = None,
    dates: str | None = None,
    zones: Any = None,
    zone_field: str | None = None,
    check: Any = None,
    exact: bool = False,
    chunk_size: int | None = None,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> Detection:
    """Write the map of change between two images, as ``changekit detect`` does.

    Args:
        before: The earlier image. The map is on its grid.
        after: The later image.
        output: The GeoTIFF to write. A dry run needs none.
        catalogue: ``"earth-search"``, ``"planetary-computer"`` or the address of a STAC API, in
            which to find the images of ``aoi``. Give days in place of files, as in ``"2024-06"``.
        collection: Its collection. By default, the one that suits ``event``.
        dry_run: Make no map, and return only the ``sources``.
        labels: Labels to train on. With neither labels nor a fitted model, the map is label-free.
        model: A model file or a fitted detector to apply, or an unfitted one to fit a copy of.
        label_field: The field of the labels that holds the class.
        unchanged: The class of the labels that means no change.
        event: Map only a ``"flood"``, a ``"burn"`` or ``"vegetation-loss"``. That needs no labels.
        direction: Map only change that is ``"darker"``, or ``"brighter"``.
        recipe: Our features (``"default"``), with a network's (``"deep"``), or the ``"paper"``'s.
        backbone: For the deep recipe, the network's name on Hugging Face, or its folder.
        criterion: How each group's kernel is chosen; see ``AdditiveKernelSVC``.
        window: The side of the local window, an odd number of pixels.
        features: For the paper's recipe, the names of the window features to use.
        groups: Feature groups in place of the recipe's; see ``ChangeDetector``.
        kernels: The kernels to try on each group, in place of the recipe's.
        seed: Seed of all sampling.
        severity: With ``event="burn"``, grade the burn as low, moderate and high.
        severity_cuts: Your own two cuts for that: of RBR, or as in ``"dNBR=0.27,0.66"``.
        from_to: For two class maps, give each transition a class of its own.
        indices: A GeoTIFF to write the event's physical measures to, such as dNBR.
        score: A GeoTIFF to write the evidence for change to, from 0 to 1.
        threshold: The score from which a pixel counts as changed.
        min_area: The smallest patch of change to keep, in hectares.
        min_pixels: The same, in pixels.
        report: An HTML page to write.
        quicklook: A PNG picture to write.
        dates: The two dates for the report, as ``FIRST/LAST``, if the images do not tell.
        zones: Polygons to total the report's hectares by.
        zone_field: The field that names them.
        check: An answered sample of this very map. The report then gives the checked area.
        exact: Give every pixel of a large scene to the SVM, with no quick first stage.
        chunk_size: The side of the blocks. It never changes the result.
        overwrite: Replace outputs that exist.
        **reading: How to read the images.
    """
    if dry_run:
        setup = Setup.of(locals())
        return Detection(setup.detector(setup.trained), {}, None)._made_by(setup)
    done = map_change(locals())
    found = Detection(done.setup.detector(done.model), done.pixels, done.hectares)
    return found._made_by(done.setup)


class MappedChange(NamedTuple):
    setup: Setup
    model: ChangeModel
    pixels: dict[str, int]
    hectares: dict[str, float] | None


def map_change(arguments: Mapping[str, Any]) -> MappedChange:
    """All of `detect` but its detector, whose scikit-learn would slow the command's start."""
    delivery, setup = Delivery.of(arguments), Setup.of(arguments)
    doubt = _doubt_if_all_changed if setup.trained else None
    found, tally = run(setup, delivery, arguments["before"], arguments["after"], doubt=doubt)
    assert isinstance(found, ChangeMap)
    names, hectares = found.class_names.items(), tally.hectares
    pixels = {name: tally.pixels.get(code, 0) for code, name in names}
    by_name = None if hectares is None else {name: hectares.get(code, 0.0) for code, name in names}
    return MappedChange(setup, found.model, pixels, by_name)


def _doubt_if_all_changed(_: Map, tally: AreaTally, warnings: Sequence[Notice]) -> None:
    """A whole tile may flood. But not if the images are also unlike those of the training."""
    mapped = sum(count for code, count in tally.pixels.items() if code != NODATA)
    if tally.pixels.get(0, 0) >= _FEW_UNCHANGED * mapped:
        return
    if any(warning.code in _UNLIKE_THE_TRAINING for warning in warnings):
        raise InputError("model-fails-here")
    warn("change-nearly-everywhere")
