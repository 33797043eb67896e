"""The demo command."""

from pathlib import Path

import click

import changekit
from changekit.cli.change import print_areas


@click.command()
@click.argument("folder", metavar="[DIR]", default="changekit-demo", type=Path)
@click.option("--overwrite", is_flag=True, help="Replace the files of an earlier demo.")
def demo(folder: Path, overwrite: bool) -> None:
    """Simulate a radar pair of a flood, map it, and score the map.

    \b
    Example:
      changekit demo flood
    """
    from changekit.demo import write_sample

    files = write_sample(folder, overwrite=overwrite)
    change, picture, page = (folder / f"change.{kind}" for kind in ("tif", "png", "html"))
    click.echo(f"Simulated a radar pair, labels and a reference in {folder}")
    print_areas(
        changekit.detect(
            files.before,
            files.after,
            change,
            labels=files.labels,
            quicklook=picture,
            report=page,
            overwrite=overwrite,
        )
    )
    kappa = changekit.assess(change, files.reference, exclude=files.labels).kappa
    click.echo(f"Kappa against the simulated reference: {kappa:.3f}")
    click.echo(f"Map:     {change}\nPicture: {picture}\nReport:  {page}")
