"""Write the points that are most worth labelling next."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from changekit.change.calibration import Calibration
from changekit.change.fitting import Learner
from changekit.change.model import ChangeModel
from changekit.change.options import Options, check_labels
from changekit.change.suggestions import choose_points
from changekit.change.training_set import TOO_FEW_CLASSES
from changekit.engine.workers import single_threaded_libraries
from changekit.errors import InputError
from changekit.feedback import tell
from changekit.imagery.pair import Pair
from changekit.io.dataset import files_behind
from changekit.io.request import Reading
from changekit.io.vectors.points import point_features
from changekit.io.vectors.vector_output import vector_driver, write_features
from changekit.jobs.arguments import Setup, given
from changekit.support.files import PathLike, check_outputs

if TYPE_CHECKING:
    from changekit.change.detector import ChangeDetector
    from changekit.features.groups import FeatureGroup
    from changekit.kernels import Kernel


def suggest(
    before: Any,
    after: Any,
    output: PathLike,
    *,
    n: int = 30,
    model: "ChangeDetector | PathLike | None" = None,
    labels: Any = None,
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
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write up to ``n`` points with an empty ``class`` field, and return how many.

    They are the pixels that the model is least sure of, chosen to be unlike each other.

    Args:
        before: The earlier image.
        after: The later image.
        output: A GeoPackage, GeoJSON or CSV file to write.
        n: How many points.
        model: A model file or a fitted detector. With none, one is trained on ``labels``; with no
            labels either, the points start from the label-free score.
        labels: The labels so far. No point falls on one of them.
        label_field: The field of the labels that holds the class.
        unchanged: The class of the labels that means no change.
        event: Choose the points that tell this event from everything else.
        direction: Map only change that is ``"darker"``, or ``"brighter"``.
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
    keywords = given(locals())
    vector_driver(output)
    check_labels(labels, label_field, unchanged)
    if hasattr(model, "model_") or isinstance(model, str | os.PathLike):
        # Beside a trained model, labels only say where not to look.
        keywords |= {"labels": None, "label_field": None, "unchanged": None}
    setup, fitted, rule = Setup(**keywords), None, None
    check_outputs([output], overwrite=overwrite, inputs=[labels, files_behind(labels)])
    pair = setup.open(before, after, outputs=[output], overwrite=overwrite)
    if setup.trained or labels is not None:
        try:
            fitted = setup.model(pair)
        except InputError as error:  # where change is rare, a first round may well find none
            if error.notice.code not in TOO_FEW_CLASSES:
                raise
            tell("suggestions-unguided")
    fitted = fitted or _first_guess(pair, setup.options)
    with single_threaded_libraries():
        if fitted:
            pair, rule = fitted.prepare(pair)
        rows, columns, evidence = choose_points(
            pair, rule, n, labels=labels, label_field=label_field, seed=seed
        )
    scores = (fitted.calibration if fitted else Calibration()).score(evidence)
    fields = {"score": np.round(scores.astype(float), 3)}
    grid = pair.clipped.grid
    points = point_features(grid, rows, columns, fields)
    write_features(output, [points], geometry_type="Point", crs=grid.crs, overwrite=overwrite)
    return len(rows)


def _first_guess(pair: Pair, options: Options) -> ChangeModel | None:
    """The starting map. Different sensors have none."""
    with single_threaded_libraries():
        start = Learner(pair, options).start
    return start and start.fitted_on(pair)
