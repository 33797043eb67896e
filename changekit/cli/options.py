"""Options that several commands share, each defined once."""

from collections.abc import Callable

import click

Decorator = Callable[[Callable], Callable]


def several(*decorators: Decorator) -> Decorator:
    """Apply click options in the order given."""

    def apply(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def output(metavar: str, help: str, *, required: bool = True) -> Decorator:
    """``-o`` and ``--overwrite``."""
    return several(
        click.option("-o", "--output", metavar=metavar, required=required, help=help),
        click.option("--overwrite", is_flag=True, help="Replace outputs that exist."),
    )


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    default=0,
    help="Seed of all sampling.",
)
workers = click.option(
    "--workers", type=click.IntRange(1), metavar="N", help="Cores to use. By default, all."
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the dask.distributed cluster at this address."
)
label_classes = several(
    click.option(
        "--label-field", metavar="FIELD", help="The field or column that holds the class."
    ),
    click.option("--unchanged", metavar="NAME", help="The class that means no change."),
)
