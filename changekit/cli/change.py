"""The commands that take two dates: detect, train, suggest and features."""

from typing import Any

import click

import changekit
from changekit.cli import options
from changekit.cli.catalogue import stops_at_dry_run

#: The keywords of `detect` that say what to learn from, and how.
LEARNING = (
    *("before", "after", "label_field", "unchanged", "event", "direction"),
    *("recipe", "backbone", "criterion", "window", "seed"),
)


@options.command("detect")
@options.output("MAP", "The GeoTIFF to write.", required=False)
@options.scheduler
def detect(**settings: Any) -> None:
    """Map the change from BEFORE to AFTER, with labels, with a model, or with neither.

    \b
    Examples:
      changekit detect before.tif after.tif -o change.tif
      changekit detect before.tif after.tif --labels labels.gpkg -o change.tif \\
          --min-area 0.5 --report change.html
      changekit detect before.tif after.tif --model flood.ckm -o change.tif
      changekit detect 2023-07 2023-09 --catalogue earth-search --aoi park.gpkg \\
          --event burn -o burn.tif
    """
    if stops_at_dry_run(settings):
        return
    from changekit.jobs.detection import map_change

    found = map_change(settings)
    print_areas(found.pixels, found.hectares)


@options.command("detect", only=(*LEARNING, "overwrite"))
@options.output("MODEL", "The model file to write.")
@click.option(
    "--labels",
    multiple=True,
    required=True,
    metavar="FILE",
    help=f"{options.LABELS} May be repeated.",
)
def train(output: str, overwrite: bool = False, **settings: Any) -> None:
    """Train a model on labels, to apply to this pair or to others.

    \b
    Examples:
      changekit train before.tif after.tif --labels labels.gpkg -o flood.ckm
      changekit train before.tif after.tif --labels labels.tif --recipe paper -o paper.ckm
    """
    from changekit.jobs.arguments import Setup
    from changekit.storage import write_model

    setup, dates = Setup(**settings), (settings["before"], settings["after"])
    fitted = setup.model(setup.open(*dates, outputs=[output], overwrite=overwrite))
    write_model(output, "change", vars(setup.options), fitted, overwrite=overwrite)
    click.echo(f"Wrote {click.format_filename(output)}")


@options.command("suggest")
@options.output("POINTS", "The GeoPackage, GeoJSON or CSV file to write.")
def suggest(**settings: Any) -> None:
    """Write the points most worth labelling next, with a class field to fill in.

    \b
    Examples:
      changekit suggest before.tif after.tif -n 60 -o round1.gpkg
      changekit suggest before.tif after.tif --labels round1.gpkg -o round2.gpkg
      changekit detect before.tif after.tif --labels round1.gpkg --labels round2.gpkg -o map.tif
    """
    count = changekit.suggest(**settings)
    output = click.format_filename(settings["output"])
    click.echo(f"Wrote {count} points to {output}. Fill in their 'class' field.")


@options.command("compute_features")
@click.argument("before")
@click.argument("after")
@options.output("STACK", "The GeoTIFF to write.")
@options.overwrite
@click.option(
    "--feature", "names", multiple=True, metavar="NAME", help="Only this one. May be repeated."
)
@options.scheduler
def features(output: str, overwrite: bool = False, **settings: Any) -> None:
    """Write the twelve window features as a GeoTIFF with named bands.

    \b
    Examples:
      changekit features before.tif after.tif -o features.tif
      changekit features before.tif after.tif --feature ratio_of_means --window 5 -o ratio.tif
    """
    stack = changekit.compute_features(**settings)
    changekit.write_raster(stack, output, overwrite=overwrite)
    names = ", ".join(stack["band"].values)
    click.echo(f"Wrote {click.format_filename(output)} with the bands {names}")


def print_areas(pixels: dict[str, int], hectares: dict[str, float] | None) -> None:
    kinds, mapped = list(pixels)[1:], sum(pixels.values())
    if len(kinds) > 1:
        for name in kinds:
            print_amount(name, [name], pixels, hectares, mapped)
    print_amount("Changed", kinds, pixels, hectares, mapped)


def print_amount(title: str, keys: list, pixels: dict, hectares: dict | None, mapped: int) -> None:
    """The ground of some classes or days together."""
    count = sum(pixels[key] for key in keys)
    size = f"{count:,} pixels, {count / max(mapped, 1):.2%} of those mapped"
    if hectares:
        size = f"{sum(hectares[key] for key in keys):,.2f} ha ({size})"
    click.echo(f"{title}: {size}")
