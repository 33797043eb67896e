"""``changekit assess`` and ``changekit sample``."""

import math
from typing import TYPE_CHECKING, Any

import click

import changekit
from changekit.cli import json_log, options
from changekit.cli.console import print_json, print_table

if TYPE_CHECKING:
    from changekit.maps.assessment.estimates import Estimate
    from changekit.maps.assessment.result import Assessment


@options.command("assess")
@options.as_json
def assess(map: str, reference: str, as_json: bool = False, **settings: Any) -> None:
    """Measure how well MAP agrees with REFERENCE.

    REFERENCE is a raster, points or polygons, as for --labels. If it is a labelled sample from
    `changekit sample`, areas are estimated too, with 95% confidence intervals.

    \b
    Examples:
      changekit assess change.tif reference.tif --exclude labels.gpkg
      changekit assess change.tif reference.gpkg --compare other.tif
      changekit assess change.tif sample.gpkg --zones districts.gpkg --json
    """
    result = changekit.assess(map, reference, **settings)
    json_log.result(result.to_dict())
    if as_json:
        print_json(result.to_dict())
        return
    print_figures(result)
    _print_areas(result)
    if test := result.mcnemar:
        map, compare = click.format_filename(map), click.format_filename(settings["compare"])
        better = map if test.only_first > test.only_second else compare
        verdict = f"{better} is better" if test.significant else "no significant difference"
        click.echo(
            f"\nOnly {map} is right at {test.only_first:,} pixels, and only {compare} at "
            f"{test.only_second:,}.\nMcNemar's test: chi-squared {test.chi2:.2f}, "
            f"p = {test.p_value:.3g}: {verdict} at the 5% level."
        )


@options.command("draw_sample")
@options.output("POINTS", "The .gpkg, .geojson or .csv file to write.")
def sample(output: str, **settings: Any) -> None:
    """Draw a stratified random sample of MAP, to label for `assess`.

    \b
    Examples:
      changekit sample change.tif -n 500 -o sample.gpkg
      changekit sample change.tif --zones districts.gpkg --target-error 15 -o sample.gpkg
      changekit assess change.tif sample.gpkg    # after filling in its class field
    """
    drawn = changekit.draw_sample(output=output, **settings)
    print_table(["mapped as", "points"], drawn.items())
    name = click.format_filename(output)
    click.echo(f"\nFill in the class field of {name}, then give it to `changekit assess`.")


def print_figures(result: "Assessment") -> None:
    for key in ("accuracy", "kappa", "precision", "recall", "f1", "iou"):
        click.echo(f"{key:<10} {figure(getattr(result, key))}")
    names = list(result.classes.values())
    click.echo()
    print_table(
        ["reference \\ map", *names],
        (
            [name, *(f"{n:,}" for n in row)]
            for name, row in zip(names, result.confusion, strict=True)
        ),
    )
    click.echo()
    print_table(
        ["class", "precision", "recall", "f1", "iou", "kappa"],
        ([name, *map(figure, figures)] for name, figures in result.per_class.items()),
    )


def _print_areas(result: "Assessment") -> None:
    digits = 2 if result.area_unit == "ha" else 0
    rows = []
    for zone, areas in [("whole map", result.areas or {}), *(result.zones or {}).items()]:
        for name, area in (areas or {}).items():
            *values, low, high = (f"{value:,.{digits}f}" for value in area)
            rows.append([zone, name, *values, f"{low} to {high}"])
        if areas is None:
            rows.append([zone, "too few points"])
    if rows:
        header = [f"area ({result.area_unit})", "mapped", "estimated", "standard error"]
        click.echo()
        print_table(["zone", *header, "95% interval"], rows, left=2)
    if not (result.accuracy_estimate and result.users_accuracy and result.producers_accuracy):
        return
    click.echo()
    print_table(
        ["95% intervals", "user's accuracy (precision)", "producer's accuracy (recall)"],
        (
            [name, _interval(users), _interval(result.producers_accuracy[name])]
            for name, users in result.users_accuracy.items()
        ),
    )
    click.echo(
        "\nFigures are weighted by area, and describe the whole map. "
        f"95% interval of the accuracy: {_interval(result.accuracy_estimate)}."
    )


def _interval(estimate: "Estimate") -> str:
    return "n/a" if math.isnan(estimate.value) else f"{estimate.low:.3f} to {estimate.high:.3f}"


def figure(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:.3f}"
