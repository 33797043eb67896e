"""``changekit batch``: train, detect and assess over many pairs."""

from collections.abc import Sequence
from typing import Any

import click

import changekit
from changekit.cli import options
from changekit.cli.assess import figure, print_figures
from changekit.cli.console import print_json, print_table
from changekit.notices import Notice

WORST = 10


@click.group()
def batch() -> None:
    """Train, detect and assess over folders of pairs, matched by name, or a CSV of paths.

    \b
    Examples:
      changekit batch train train/A train/B --labels train/label -o model.ckm
      changekit batch detect test/A test/B --model model.ckm -o maps
      changekit batch assess maps test/label
    """


@options.command("batch.train", batch)
@click.argument("before", metavar="BEFORE_DIR|PAIRS.csv")
@click.argument("after", metavar="[AFTER_DIR]", required=False)
@options.output("MODEL", "The model file to write.")
@click.option("--labels", metavar="DIR", help="The folder of labels, a file for each pair.")
def train(**settings: Any) -> None:
    """Train one model on all pairs, and estimate its accuracy in new places.

    \b
    Examples:
      changekit batch train A B --labels label -o model.ckm
      changekit batch train pairs.csv --recipe deep -o model.ckm    # before,after,labels
    """
    changekit.batch.train(**settings)
    click.echo(f"Wrote {settings['output']}")


@options.command("batch.detect", batch)
@click.argument("before", metavar="BEFORE_DIR|PAIRS.csv")
@click.argument("after", metavar="[AFTER_DIR]", required=False)
@options.output("DIR", "The folder for the maps.")
def detect(**settings: Any) -> None:
    """Write NAME.tif for each pair. Run it again to go on from where it stopped.

    \b
    Examples:
      changekit batch detect A B --model model.ckm -o maps
      changekit batch detect pairs.csv --event flood -o maps    # before,after
    """
    done = changekit.batch.detect(**settings)
    kept = f", and kept {len(done.kept):,} from an earlier run" if done.kept else ""
    maps = "map" if len(done.written) == 1 else "maps"
    click.echo(f"Wrote {len(done.written):,} {maps} to {settings['output']}{kept}.")
    _fail_if_any(done.causes)


@options.command("batch.assess", batch)
@click.argument("maps", metavar="MAP_DIR")
@click.argument("references", metavar="REFERENCE_DIR|PAIRS.csv")
@options.as_json
def assess(as_json: bool = False, **settings: Any) -> None:
    """Measure the maps against their references, all pixels pooled, and show the worst pairs.

    \b
    Examples:
      changekit batch assess maps label
      changekit batch assess maps pairs.csv --json
    """
    result = changekit.batch.assess(**settings)
    if as_json:
        print_json(result.to_dict())
    else:
        print_figures(result.pooled)
        rows = [
            [name, f"{1 - own.accuracy:.1%}", *map(figure, (own.kappa, own.precision, own.recall))]
            for name, own in list(result.pairs.items())[:WORST]
        ]
        click.echo()
        title = f"worst of {len(result.pairs):,} pairs"
        print_table([title, "wrong", "kappa", "precision", "recall"], rows)
    _fail_if_any(result.causes)


def _fail_if_any(causes: Sequence[Notice]) -> None:
    for cause in causes:
        click.ClickException(" ".join(cause.text(flags=True).split())).show()
    if causes:
        raise click.exceptions.Exit(1)
