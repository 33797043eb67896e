"""The ``changekit`` command: it parses, calls the API and prints."""

import importlib
from typing import Any

import click

from changekit.cli import json_log
from changekit.cli.console import reporting
from changekit.errors import ChangekitError
from changekit.notices.secrets import without_secrets
from changekit.version import __version__

#: Each command, in the order of ``--help``, and the module of this package that defines it.
COMMANDS = {
    "demo": "demo",
    "detect": "change",
    "label": "label",
    "series": "series",
    "monitor": "monitor",
    "batch": "batch",
    "search": "catalogue",
    "train": "change",
    "suggest": "change",
    "features": "change",
    "inspect": "inspect",
    "assess": "assess",
    "sample": "assess",
    "polygons": "maps",
    "areas": "maps",
    "report": "maps",
    "scenes": "scenes",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"{__name__}.{COMMANDS[name]}"), name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting():
                return super().invoke(ctx)
        except click.ClickException as error:  # it may quote any argument
            if json_log.is_wanted():
                json_log.say("error", error.format_message())
                ctx.exit(error.exit_code)
            vars(error).update(message=without_secrets(error.message))
            raise
        except ChangekitError as error:
            if json_log.is_wanted():
                json_log.say("error", error)
                ctx.exit(1)
            raise click.ClickException(" ".join(error.notice.text(flags=True).split())) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="changekit")
@click.option(
    "--json-log", is_flag=True, help="Write progress and notices to standard error as JSON lines."
)
def main(json_log: bool) -> None:
    """Turn two images of one place into a change map.

    \b
    Examples:
      changekit demo
      changekit detect before.tif after.tif -o change.tif
      changekit detect before.tif after.tif --labels labels.gpkg -o change.tif
    """
