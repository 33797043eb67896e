"""The commands that take a finished map: areas, polygons and report."""

from typing import Any

import click

import changekit
from changekit.cli import options
from changekit.cli.console import print_json, print_table


@options.command("areas")
@click.option(
    "--by",
    type=click.Choice(["month", "year"]),
    help="The periods of a map from `changekit series`. By default, months.",
)
@options.output(
    "FILE",
    "A table (.csv, .json), or a copy of the zones (.gpkg, .geojson, .shp, .kml).",
    required=False,
)
@options.as_json
def areas(map: str, output: str | None = None, as_json: bool = False, **settings: Any) -> None:
    """Add up the true hectares of each class in MAP, and of the part not seen.

    \b
    Examples:
      changekit areas change.tif
      changekit areas change.tif --zones districts.gpkg --zone-field name -o hectares.csv
      changekit areas when.tif --by year
    """
    rows = changekit.areas(map, output, **settings)
    if as_json:
        print_json(rows)
    elif output:
        click.echo(f"Wrote the totals to {click.format_filename(output)}.")
    else:
        print_table(list(rows[0]), ([_cell(cell) for cell in row.values()] for row in rows), left=2)


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return "n/a"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


@options.command("polygons")
@click.argument("change", metavar="MAP")
@options.output("FILE", "The .gpkg, .geojson, .shp or .kml file to write.")
@click.option(
    "--by",
    type=click.Choice(["day", "month", "year", "all"]),
    help="In a map from `changekit series`, split touching change by this. By default, month.",
)
def polygons(change: str, output: str, **settings: Any) -> None:
    """Write each patch of change in MAP as a polygon, with its class and true area.

    From a map made by `changekit series`, each patch is of one month, and gets its dates.

    \b
    Examples:
      changekit polygons change.tif -o change.gpkg
      changekit polygons change.tif -o change.geojson --score score.tif \\
          --before before.tif --after after.tif
    """
    count = changekit.polygons(change, output, **settings)
    click.echo(f"Wrote {count:,} polygon{'s' * (count != 1)} to {click.format_filename(output)}.")


@options.command("report")
@options.output("PAGE.html", "The page to write.")
def report(map: str, output: str, **settings: Any) -> None:
    """Write the report of MAP, from `detect` or `series`, without mapping again.

    MAP says where its images are, and how they were read.

    \b
    Examples:
      changekit report change.tif -o report.html
      changekit report change.tif -o report.html --check sample.gpkg --zones districts.gpkg
      changekit report when.tif -o when.html --images "moved/*.tif"
    """
    changekit.report(map, output, **settings)
    click.echo(f"Wrote the report to {click.format_filename(output)}.")
