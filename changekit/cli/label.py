"""The label command."""

import logging
import threading
import warnings
import webbrowser
from contextlib import suppress
from typing import Any

import click

from changekit import feedback
from changekit.cli import options
from changekit.cli.catalogue import stops_at_dry_run
from changekit.cli.change import LEARNING
from changekit.errors import ChangekitWarning

_OF_THE_MAP = "catalogue", "collection", "dry_run", "min_area", "min_pixels", "dates", "zones"


@options.command("detect", only=(*LEARNING, *_OF_THE_MAP, "zone_field"))
@click.option(
    "--labels",
    metavar="FILE.gpkg",
    required=True,
    help="The GeoPackage that keeps the labels. It is made if it does not exist.",
)
@options.output("MAP", "The map that Finish writes. By default FILE-change.tif.", required=False)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, any."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def label(port: int, no_browser: bool = False, **settings: Any) -> None:
    """Label in the browser, with a map that follows each click.

    \b
    Examples:
      changekit label before.tif after.tif --labels labels.gpkg
      changekit label before.tif after.tif --labels labels.gpkg --event flood -o flood.tif
      changekit label before.tif after.tif --labels labels.gpkg --port 8765 --no-browser
    """
    if stops_at_dry_run(settings, needs_output=False):
        return
    from changekit.app.server import listen, serving
    from changekit.app.session import Session

    with listen(port) as listener:
        session = Session(**settings)
        with serving(session, listener) as address, suppress(KeyboardInterrupt):
            click.echo(address)
            feedback.tell("page-started", settings["labels"])
            # From here on the page says what there is to say.
            feedback.logger.setLevel(logging.WARNING)
            feedback.progress_display.set(None)
            warnings.simplefilter("ignore", ChangekitWarning)
            if not no_browser:  # some browsers return only when they are closed
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            session.work()
