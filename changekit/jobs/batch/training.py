"""One model from many labelled pairs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from changekit.change import training
from changekit.change.recipes import recipe_for
from changekit.change.training_set import TrainingSet
from changekit.engine.workers import single_threaded_libraries
from changekit.errors import InputError
from changekit.features.groups import FeatureStack, Unfitted
from changekit.features.relative import RelativeFeatures
from changekit.feedback import holding, listed, tell, warn
from changekit.imagery.pair import Pair
from changekit.imagery.sampling import SceneSample, evenly, sample_tiles
from changekit.io.request import Reading
from changekit.jobs.arguments import Setup
from changekit.jobs.batch.conventions import with_one_255
from changekit.jobs.batch.listing import Listing, list_pairs
from changekit.jobs.batch.walking import each_pair
from changekit.labels.pixels import read_labels
from changekit.storage import write_model
from changekit.support.files import PathLike, check_outputs
from changekit.support.legend import NODATA, complete_names, name_key

if TYPE_CHECKING:
    from changekit.change.detector import ChangeDetector
    from changekit.features.groups import FeatureGroup
    from changekit.kernels import Kernel

#: Labelled pixels from all pairs together, and the least from each.
PIXELS, LEAST_PIXELS = 20_000, 8
#: Tiles from all pairs together, on which the features are fitted.
_TILES = 30
#: Notices that would mislead, or that are given for all the pairs together.
_EACH_PAIRS_OWN = "labelled-pixels", "labels-thinned", "labels-255-is-change"


def train(
    before: PathLike,
    after: PathLike | None = None,
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    label_field: str | None = None,
    unchanged: str | int | None = None,
    label_255: str | None = None,
    event: str | None = None,
    recipe: str | None = None,
    backbone: str | None = None,
    criterion: str | None = None,
    window: int | None = None,
    features: Sequence[str] | None = None,
    groups: "Sequence[FeatureGroup | str] | None" = None,
    kernels: "Sequence[Kernel] | None" = None,
    seed: int = 0,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> "ChangeDetector":
    """Train one model on all pairs, and return it. A pair that cannot be read draws a warning.

    Args:
        before: The folder of earlier images, or a CSV with the columns before, after and labels.
        after: The folder of later images. Files are matched by name.
        output: A model file to write.
        labels: The folder of labels.
        label_field: The field of the labels that holds the class.
        unchanged: The class of the labels that means no change.
        label_255: What 255 means in rasters that do not declare it as nodata: ``"change"`` or
            ``"ignore"``. By default the whole set tells.
        event: An event whose evidence is one more feature group.
        recipe: Our features (``"default"``), with a network's (``"deep"``), or the ``"paper"``'s.
        backbone: For the deep recipe, the network's name on Hugging Face, or its folder.
        criterion: How each group's kernel is chosen; see ``AdditiveKernelSVC``.
        window: The side of the local window, an odd number of pixels.
        features: For the paper's recipe, the names of the window features to use.
        groups: Feature groups in place of the recipe's; see ``ChangeDetector``.
        kernels: The kernels to try on each group, in place of the recipe's.
        seed: Seed of all sampling.
        overwrite: Replace the output if it exists.
        **reading: How to read the images.
    """
    setup = Setup.of(locals() | {"labels": labels or before})
    listing, chosen = list_pairs(before, after, labels, labelled=True), recipe_for(setup.options)
    inputs = [before, *(list(files.values()) for files in listing.values())]
    check_outputs([output], overwrite=overwrite, inputs=inputs)
    listing = with_one_255(listing, "labels", label_255)
    with single_threaded_libraries():
        typical, sample = _survey(listing, setup)
        stack = FeatureStack.fit([*chosen.groups, Unfitted(RelativeFeatures.fit)], sample)
        labelled = _read_pool(listing, setup, stack, sample, field=label_field, unchanged=unchanged)
        model = training.train(labelled, chosen.for_many_pairs())
    training.report(model)
    assert model.training and model.training.estimate
    if not model.training.estimate.whole_pairs:
        warn("pooled-few-pairs")
    model = model.fitted_on(typical)
    if output is not None:
        write_model(output, "change", vars(setup.options), model, overwrite=overwrite)
    return setup.detector(model)


def _read_pool(
    listing: Listing, setup: Setup, stack: FeatureStack, sample: SceneSample, **naming: Any
) -> TrainingSet:
    """The labelled pixels of all pairs, opened one by one as thousands would not fit in memory."""
    seed, quota = setup.options.seed, max(PIXELS // len(listing), LEAST_PIXELS)
    numbers = {name: number for number, name in enumerate(listing)}

    def read(name: str) -> TrainingSet:
        files = listing[name]
        pair = setup.open(files["before"], files["after"]).with_model_bands(*sample.bands)
        draw = seed + numbers[name]  # or tiles of one size would all give the same pixels
        labels = read_labels(files["labels"], pair.clipped.grid, **naming, seed=draw, limit=quota)
        own = TrainingSet.read(pair.clipped, stack.for_scene(pair.sample()), labels)
        if not len(own.classes):
            raise InputError("pair-labels-no-data", files["labels"])
        return replace(own, stack=stack)

    outcomes = each_pair(read, listing, "Reading pairs", unsaid=_EACH_PAIRS_OWN).require_results()
    for cause in outcomes.causes:
        warn("pairs-left-out", cause)
    pool = TrainingSet.of_pairs(_with_shared_codes(list(outcomes.results.values())))
    summary = listed(f"{count:,} {pool.names[code]}" for code, count in pool.counts.items())
    tell("pooled-labels", summary, pairs=len(outcomes.results), used=len(pool.classes))
    return pool


def _survey(listing: Listing, setup: Setup) -> tuple[Pair, SceneSample]:
    """A pair with the commonest bands and a middling level, and tiles from all that are like it."""
    some = evenly(list(listing), _TILES)

    def open_(name: str) -> Pair:
        return setup.open(listing[name]["before"], listing[name]["after"])

    def look(name: str) -> tuple[Any, float, list]:
        pair = open_(name)
        bands, sample = max(pair.before.count, pair.after.count), pair.sample()
        count = math.ceil(_TILES / len(some))
        tiles = sample_tiles(pair.clipped.read, pair.clipped.studied, bands, count) or sample[:1]
        return sample.bands, float(np.abs(sample.pixels(500)[1]).mean()), tiles

    with holding():  # what there is to say is said when the pairs are read
        found = each_pair(look, some, "Opening pairs").require_results().results
        kinds = [bands for bands, _, _ in found.values()]
        usual = max(kinds, key=kinds.count)
        alike = sorted((level, name) for name, (bands, level, _) in found.items() if bands == usual)
        typical = open_(alike[len(alike) // 2][1])
    sample = typical.sample(seed=setup.options.seed)
    sample[:] = [tile for bands, _, tiles in found.values() if bands == usual for tile in tiles]
    return typical, sample


def _with_shared_codes(sets: list[TrainingSet]) -> list[TrainingSet]:
    """Each file numbers its named classes itself. Bare numbers mean the same in all."""
    bare = [own.names == complete_names(own.names, {}) for own in sets]
    numbered = {
        code for own, is_bare in zip(sets, bare, strict=True) if is_bare for code in own.names
    }
    names = complete_names(numbered | {0}, {})
    codes = {name_key(name): code for code, name in names.items()}
    found = []
    for own, is_bare in zip(sets, bare, strict=True):
        table = np.arange(NODATA + 1)
        named = {} if is_bare else own.names
        for code, name in named.items():
            if code and name_key(name) not in codes:
                free = code if code not in names else max(names) + 1
                codes[name_key(name)], names[free] = free, name
            table[code] = code and codes[name_key(name)]
        found.append(replace(own, classes=table[own.classes], names=names))
    return found
