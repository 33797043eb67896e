"""The series command."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

import changekit
from changekit.cli import options
from changekit.cli.catalogue import stops_at_dry_run
from changekit.cli.change import print_amount
from changekit.cli.console import print_table

if TYPE_CHECKING:
    from changekit.jobs.series import Timeline

_MOST_MONTHS = 12


@options.command("series", without=["coregister"])
@click.argument("images", nargs=-1, required=True)
@options.output("WHEN", "The GeoTIFF to write. Band 1 is the date, as YYYYMMDD.", required=False)
@options.scheduler
def series(**settings: Any) -> None:
    """Map when each pixel changed, from a stack of dated IMAGES.

    IMAGES are dated files or a pattern or folder of them, product folders, a STAC ItemCollection,
    or a NetCDF or Zarr cube. With --catalogue they are a period, such as 2019/2024.

    \b
    Examples:
      changekit series "stack/*.tif" -o when.tif --report when.html
      changekit series items.json --event vegetation-loss --from 2024 --min-area 0.5 -o loss.tif
      changekit series cube.zarr --labels points.gpkg --save-model clearing.ckm -o when.tif
    """
    if stops_at_dry_run(settings):
        return
    print_timeline(changekit.series(**settings))


def print_timeline(found: "Timeline") -> None:
    pixels, hectares = found.pixels, found.hectares
    period = "%Y-%m" if len({f"{day:%Y-%m}" for day in pixels}) <= _MOST_MONTHS else "%Y"
    counts, areas = Counter[str](), Counter[str]()
    for day, count in pixels.items():
        counts[f"{day:{period}}"] += count
        areas[f"{day:{period}}"] += hectares[day] if hectares else 0  # type: ignore[assignment]
    if counts:
        header = ("month" if "m" in period else "year", "pixels", "hectares")[: 2 + bool(hectares)]
        rows = [(key, f"{n:,}", f"{areas[key]:,.2f}")[: len(header)] for key, n in counts.items()]
        print_table(header, rows)
    print_amount("Changed", list(pixels), pixels, hectares, found.mapped)
    if found.unconfirmed:
        click.echo(
            f"Unconfirmed: {found.unconfirmed:,} of them need later images, or another year."
        )
