"""The monitor command."""

from typing import TYPE_CHECKING, Any

import click

import changekit
from changekit.cli import json_log, options
from changekit.cli.console import print_json, print_table

if TYPE_CHECKING:
    from changekit.timeseries.monitoring.bulletin import Bulletin

_MOST_DAYS = 4


@options.command("monitor", without=["coregister"])
@click.argument("images", nargs=-1)
@options.as_json
@options.scheduler
def monitor(as_json: bool = False, **settings: Any) -> None:
    """Watch a place pass by pass, and raise alerts where it changes.

    The first run learns each pixel's normal from the IMAGES before --since. Later runs need only
    --state and the new images, or with a catalogue nothing more. FOLDER gets alerts.tif,
    alerts.gpkg and alerts.html.

    \b
    Examples:
      changekit monitor "stack/*.tif" --state watch --since 2025 --event vegetation-loss
      changekit monitor 2025-06-14.tif --state watch
      changekit monitor --catalogue earth-search --aoi park.gpkg --since 2025 --state park
    """
    found = changekit.monitor(**settings)
    json_log.result(found.to_dict())
    if as_json:
        print_json(found.to_dict())
    else:
        _print_bulletin(found)


def _print_bulletin(found: "Bulletin") -> None:
    from changekit.reports.wording import percent

    count = len(found.passes)
    taken = f"{count} new pass{'es' * (count != 1)}" if count else "No new pass"
    click.echo(f"{taken}. The latest is of {found.latest}.")
    unit = "pixels" if found.new.hectares is None else "hectares"
    rows = zip(found.TITLES.values(), _sizes(found), found.extents, strict=True)
    print_table(
        ("", unit, "patches"), [(name, size, f"{one.patches:,}") for name, size, one in rows]
    )
    shares = list(found.last_clear.items())
    seen = [f"{percent(share)} on {day}" for day, share in shares[:_MOST_DAYS]]
    if shares[_MOST_DAYS:]:
        rest = sum(share for _, share in shares[_MOST_DAYS:])
        seen.append(f"{percent(rest)} earlier, back to {shares[-1][0]}")
    click.echo(f"Last seen clear: {', '.join(seen) or 'nothing yet'}.")
    if found.zones:
        header = f"zone, in {unit}", *map(str.lower, found.TITLES.values()), "mostly seen since"
        zones = found.zones.items()
        print_table(header, [(n, *_sizes(one), one.mostly_seen or "never") for n, one in zones])


def _sizes(found: "Bulletin") -> list[str]:
    return [
        f"{one.pixels:,}" if one.hectares is None else f"{one.hectares:,.2f}"
        for one in found.extents
    ]
