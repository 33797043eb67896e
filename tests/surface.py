"""The public surface as a flat list. After adding to it: python -m tests.surface"""

import importlib
import inspect
import json
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import click

import changekit
from changekit.accessor import ChangekitAccessor
from changekit.cli import main
from changekit.io.request import Reading
from changekit.jobs.series import Timeline

RECORD = Path(__file__).with_name("public_surface.json")
MODULES = "changekit", *(f"changekit.{m}" for m in ("demo", "features", "kernels", "scenes"))


def of_function(name, function):
    """Each argument, with its position if it has one, and whether it is required."""
    yield name
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, p in enumerate(parameters):
        if p.kind is p.VAR_KEYWORD:
            yield f"{name}(**)"
        else:
            place = "" if p.kind is p.KEYWORD_ONLY else f"{position}: "
            yield f"{name}({place}{p.name}{'' if p.default is p.empty else '='})"


def of_class(name, kind):
    yield name
    ours = [base for base in kind.__mro__ if base.__module__.startswith("changekit")]
    members = {member for base in ours for member in vars(base)}
    members |= {field.name for field in fields(kind)} if is_dataclass(kind) else set()
    for member in members:
        value = getattr(kind, member, None)
        if member.startswith("_") and member not in ("__init__", "__call__"):
            continue
        if (
            callable(value)
            and inspect.isroutine(value)
            and value.__module__.startswith("changekit")
        ):
            yield from of_function(f"{name}.{member}", value)
        elif not callable(value):
            yield f"{name}.{member}"


def of_command(name, command):
    yield name
    for position, parameter in enumerate(command.get_params(click.Context(command))):
        if isinstance(parameter, click.Argument):
            yield f"{name} <{position}>"
        elif "--help" not in parameter.opts:
            yield from (f"{name} {flag}" for flag in parameter.opts)
            choices = getattr(parameter.type, "choices", ())
            yield from (f"{name} {parameter.opts[-1]} {choice}" for choice in choices)
    if isinstance(command, click.Group):
        for inner in command.list_commands(None):
            yield from of_command(f"{name} {inner}", command.get_command(None, inner))


def surface():
    entries = {f"reading keyword {key}" for key in Reading.__annotations__}
    for module in [*map(importlib.import_module, MODULES), changekit.batch]:
        for name in module.__all__:
            value, full = getattr(module, name), f"{module.__name__.replace('.jobs', '')}.{name}"
            describe = of_class if inspect.isclass(value) else of_function
            entries.update(describe(full, value) if callable(value) else [full])
    entries.update(of_class("accessor", ChangekitAccessor), of_class("Timeline", Timeline))
    # Results and errors are read, not built.
    read = "accessor|Assessment|Detection|Evaluation|Timeline|Windows|Error|Warning"
    entries = {entry for entry in entries if not re.search(rf"({read}).__init__", entry)}
    return entries | set(of_command("$ changekit", main))


if __name__ == "__main__":
    recorded = json.loads(RECORD.read_text()) if RECORD.exists() else []
    RECORD.write_text(json.dumps(sorted(surface().union(recorded)), indent=0) + "\n")
