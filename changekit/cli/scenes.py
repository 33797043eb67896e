"""``changekit scenes``: classify whole images, or the tiles of a raster."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import changekit
from changekit.cli import options
from changekit.cli.console import print_json, print_table
from changekit.errors import InputError, ModelError
from changekit.feedback import tell, warn
from changekit.support.files import check_outputs

if TYPE_CHECKING:
    from changekit.scenes import Evaluation

_FIGURES = ("accuracy", "precision", "recall", "f1", "kappa")
_OWNERS = {"criterion": "additive", "shift": "shift", "neighbours": "knn", "vote": "knn"}


def _lengths(text: str) -> int | tuple[int, int]:
    shortest, dash, longest = text.partition("-")
    return (int(shortest), int(longest)) if dash else int(text)


_length = click.option(
    "--length",
    type=_lengths,
    metavar="N|N-M",
    help="Clusters in a signature, 2 to 20, or a range to choose from. By default 10.",
)


@click.group()
def scenes() -> None:
    """Classify images by the Earth Mover's Distance.

    \b
    Examples:
      changekit scenes evaluate examples/
      changekit scenes train examples/ -o cover.ckm
      changekit scenes classify cover.ckm mosaic.tif --tile 64 -o cover.tif
    """


@options.command("EMDClassifier", scenes)
@click.argument("folder", metavar="DIR")
@options.output("MODEL", "The model file to write.")
@options.overwrite
@_length
def train(folder: str, output: str, overwrite: bool = False, **settings: Any) -> None:
    """Learn from DIR, which holds a folder of images for each class.

    \b
    Examples:
      changekit scenes train examples/ -o cover.ckm
      changekit scenes train photos/ --recipe paper --length 5-10 -o photos.ckm
    """
    method = _chosen_method(settings, alone=True)
    paths, classes = changekit.scenes.labelled_images(folder)
    check_outputs([output], overwrite=overwrite, inputs=paths)
    classifier = changekit.EMDClassifier(**settings).fit(paths, classes)
    changekit.save_model(classifier, output, overwrite=overwrite)
    tell("scenes-trained", output, classes=len(set(classes)), images=len(paths), method=method)


@options.command("scenes.classify_tiles", scenes, only=("bands", "nodata"))
@click.argument("model")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option("--tile", type=int, metavar="N", help="Map one raster in tiles of N × N pixels.")
@options.output("MAP", "With --tile: the GeoTIFF to write.", required=False)
@options.overwrite
@options.as_json
@options.scheduler
def classify(
    model: str,
    images: tuple[str, ...],
    tile: int | None = None,
    output: str | None = None,
    overwrite: bool = False,
    as_json: bool = False,
    **reading: Any,
) -> None:
    """Print the class of each IMAGE, or map a large raster tile by tile.

    \b
    Examples:
      changekit scenes classify cover.ckm a.jpg b.png more/
      changekit scenes classify cover.ckm mosaic.tif --tile 64 -o cover.tif
    """
    from changekit.io.pictures import open_picture

    wants_map = tile is not None or output is not None
    if wants_map and (tile is None or output is None or len(images) > 1 or as_json):
        raise InputError("scenes-map-options")
    classifier = changekit.load_model(model)
    if not isinstance(classifier, changekit.EMDClassifier):
        raise ModelError("scenes-change-model", model)
    if tile is None or output is None:
        paths = _image_paths(images)
        found = classifier.predict([open_picture(path, **reading) for path in paths])
        _print_classes(paths, found.tolist(), as_json)
    else:
        raster = open_picture(images[0], **reading)
        check_outputs([output], overwrite=overwrite, inputs=[model, raster.image.files])
        classes = changekit.scenes.classify_tiles(classifier, raster, tile)
        changekit.write_raster(classes, output, overwrite=overwrite)


@options.command("EMDClassifier", scenes)
@click.argument("folder", metavar="DIR")
@click.option("--compare", is_flag=True, help="Set the paper's four classifiers side by side.")
@click.option("--folds", type=int, default=5, metavar="N", help="By default 5.")
@_length
@options.as_json
def evaluate(
    folder: str, folds: int, compare: bool = False, as_json: bool = False, **settings: Any
) -> None:
    """Cross-validate on DIR, which holds a folder of images for each class.

    \b
    Examples:
      changekit scenes evaluate examples/
      changekit scenes evaluate photos/ --recipe paper --compare
    """
    from changekit.scenes import cross_validate, labelled_images
    from changekit.scenes.recipes import PAPER_METHODS

    own = _chosen_method(settings, alone=not compare)
    methods = (own, *PAPER_METHODS) if compare else (own,)
    classifiers = {
        one: changekit.EMDClassifier(**settings).set_params(method=one) for one in methods
    }
    results = cross_validate(
        classifiers, *labelled_images(folder), folds=folds, seed=settings["seed"]
    )
    if as_json:
        _print_record(results, own, folds)
    elif compare:
        _print_comparison(results, own)
    else:
        _print_figures(results[own])


def _chosen_method(settings: dict[str, Any], *, alone: bool) -> str:
    """The method asked for. If it runs alone, the options of other methods get a warning."""
    from changekit.scenes.classifier import learner_of

    method = learner_of(changekit.EMDClassifier(**settings)).method
    for option, owner in _OWNERS.items():
        if alone and option in settings and method != owner:
            warn("scenes-option-unused", option, method=owner)
    return method


def _image_paths(images: tuple[str, ...]) -> list[str]:
    from changekit.scenes.folders import images_in

    paths: list[str] = []
    for image in images:
        paths += map(str, images_in(Path(image))) if Path(image).is_dir() else [image]
    if not paths:
        raise InputError("scenes-no-images", images[0])
    return paths


def _print_classes(paths: list[str], classes: list[object], as_json: bool) -> None:
    found = dict(zip(paths, classes, strict=True))
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(f"{path}\t{found[path]}" for path in paths))


def _figures(result: "Evaluation") -> dict[str, float]:
    return {name: getattr(result.confusion, name) for name in _FIGURES}


def _print_record(results: dict[str, "Evaluation"], own: str, folds: int) -> None:
    confusion = results[own].confusion
    record = {
        **_figures(results[own]),
        "method": own,
        "images": len(results[own].truth),
        "folds": folds,
        "classes": confusion.classes,
        "confusion": confusion.counts.tolist(),
    }
    if len(results) > 1:
        record["compare"] = {
            name: {**_figures(result), "mcnemar": results[own].against(result).to_dict()}
            for name, result in results.items()
        }
    print_json(record)


def _print_comparison(results: dict[str, "Evaluation"], own: str) -> None:
    rows = []
    for name, result in results.items():
        test = results[own].against(result)
        verdict = f"{test.chi2:.2f}", f"{test.p_value:.3f}", "yes" if test.significant else "no"
        figures = (f"{value:.3f}" for value in _figures(result).values())
        rows.append((name, *figures, *(() if name == own else verdict)))
    print_table(("method", *_FIGURES, f"McNemar χ² against {own}", "p", "significant"), rows)


def _print_figures(result: "Evaluation") -> None:
    confusion = result.confusion
    click.echo(f"accuracy {confusion.accuracy:.3f}, kappa {confusion.kappa:.3f}\n")
    sizes = [*confusion.counts.sum(axis=1), len(result.truth)]
    named = [*confusion.per_class.items(), ("mean", confusion.mean)]
    rows = [
        (name, size, *(f"{value:.3f}" for value in (each.precision, each.recall, each.f1)))
        for (name, each), size in zip(named, sizes, strict=True)
    ]
    print_table(("class", "images", "precision", "recall", "f1"), rows)
