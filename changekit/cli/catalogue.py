"""What commands show of a catalogue: ``changekit search``, and ``--dry-run``."""

from typing import Any

import click

import changekit
from changekit.cli import options
from changekit.cli.console import print_table


@options.command("search", without=["workers"])
@options.output("ITEMS.json", "The ItemCollection to write.")
def search(output: str, **settings: Any) -> None:
    """Find images in a STAC API. The file that it writes can be a date, or a series.

    CATALOGUE is earth-search, planetary-computer, or an address.

    \b
    Example:
      changekit search earth-search --collection sentinel-2-l2a --aoi district.gpkg \\
          --dates 2024-06-01/2024-06-30 --max-cloud 40 -o before.json
    """
    from changekit.jobs.search import summary

    items = changekit.search(output=output, **settings)["features"]
    print_table(*summary(items), left=2)
    click.echo(f"Wrote {len(items):,} item{'s' * (len(items) != 1)} to {output}.")


def stops_at_dry_run(settings: dict[str, Any], *, needs_output: bool = True) -> bool:
    """List the Items if that is all that is asked for. Only then may ``-o`` be left out."""
    if "dry_run" not in settings:
        if needs_output and "output" not in settings:
            raise click.MissingParameter(param_hint="'-o' / '--output'", param_type="option")
        return False
    from changekit.io.stac.items import cloud_of, day_of, orbit_of

    job: Any = changekit.series if "images" in settings else changekit.detect
    rows, totals = [], []
    for chosen in job(**settings).sources:
        sizes = chosen.sizes
        for item, size in zip(chosen.items, sizes, strict=True):
            cloud = "" if cloud_of(item) is None else f"{cloud_of(item):.0f}%"
            row = chosen.name, day_of(item) or "", item["id"], orbit_of(item) or "", cloud
            rows.append([*row, f"{size / 1e6:,.1f}"])
        totals.append(
            f"{chosen.name}: {chosen.collection} shows {chosen.seen:.0%} of the area, "
            f"with about {sum(sizes) / 1e6:,.1f} MB to fetch."
        )
    print_table(["", "date", "item", "orbit", "cloud", "MB"], rows, left=4)
    click.echo("\n".join(totals))
    return True
