"""What the benchmarks share: the real pairs, and Markdown tables."""

from pathlib import Path

import click

data_option = click.option(
    "--data",
    envvar="CHANGEKIT_DATA",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of real imagery. By default $CHANGEKIT_DATA.",
)


def labelled_pairs(data):
    return sorted(path.parent for path in data.glob("pairs/*/reference.tif"))


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
