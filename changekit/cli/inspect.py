"""The inspect command."""

import math
from dataclasses import asdict
from typing import Any

import click

import changekit
from changekit.cli import options
from changekit.cli.console import print_json, print_table


@click.command()
@click.argument("path", metavar="MODEL")
@options.as_json
def inspect(path: str, as_json: bool) -> None:
    """Show a model's kernel as a formula, and how each of its terms was chosen.

    \b
    Examples:
      changekit inspect flood.ckm
      changekit inspect flood.ckm --json
    """
    model = changekit.load_model(path).model_
    summary, choice = model.summary(), model.choice
    if as_json:
        print_json(summary | _describe(choice))
        return
    for name, value in summary.items():
        if value is not None:
            click.echo(f"{name.replace('_', ' ').capitalize()}: {_text(value)}")
    if choice:
        _print_choice(choice)


def _describe(choice: Any) -> dict[str, Any]:
    if not choice:
        return {"kernel": None, "weights": {}, "selection": []}
    trials = [
        {name: None if value == math.inf else value for name, value in asdict(trial).items()}
        for trial in choice.selection
    ]
    return {"kernel": str(choice.kernel), "weights": choice.weights, "selection": trials}


def _print_choice(choice: Any) -> None:
    click.echo("\nKernel, with the columns of each term in brackets:")
    for position, term in enumerate(choice.terms):
        click.echo(f"{'  + ' if position else 'K = '}{term.weighted}    ({term.group})")
    click.echo(f"\nSelection by {choice.criterion}; the lowest cost (*) wins each group:")
    header = "group", "kernel", "errors", "support vectors", "margin", "seconds", "cost", ""
    rows = [
        (
            *(t.group, t.kernel, t.errors, t.support_vectors),
            *(f"{t.margin:.3g}", f"{t.seconds:.3f}", f"{t.cost:.5g}"),
            ("*" if t.chosen else "") + ("" if t.converged else " did not converge"),
        )
        for t in choice.selection
    ]
    print_table(header, rows, left=2)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
