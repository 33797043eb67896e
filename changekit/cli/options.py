"""The options of a command are the keywords of its function, which types and describes them."""

import functools
import inspect
import pkgutil
import re
from collections.abc import Callable, Collection
from inspect import Parameter
from types import NoneType
from typing import Any, get_args

import click

import changekit

Decorator = Callable[[Callable], Callable]


class _ForEachDate(click.Choice):
    """One choice, or several with commas between them."""

    def convert(self, value: Any, param: Any, ctx: Any) -> str:
        each = super().convert
        return ",".join(each(word.strip(), param, ctx) for word in value.split(","))


_WORKERS = click.Option(
    ["--workers"], type=click.IntRange(1), metavar="N", help="Cores to use. By default, all."
)
LABELS = "A raster, or points or polygons, with classes."
#: These take Python objects, and have no flag.
_ONLY_KEYWORDS = "features", "groups", "kernels"
#: What the help calls the value of each flag. Other values are N, a NUMBER or a NAME.
_VALUES = {
    "FILE": ("labels", "model", "save_model", "mask", "score", "indices", "exclude"),
    "IMAGE": ("before", "after"),
    "STACK": ("images",),
    "MAP": ("compare",),
    "POINTS": ("check", "pilot"),
    "VECTOR": ("zones",),
    "VECTOR|W,S,E,N": ("aoi",),
    "FOLDER": ("state",),
    "PAGE.html": ("report",),
    "FILE.png": ("quicklook",),
    "NAME|URL": ("catalogue",),
    "FIELD": ("label_field", "date_field", "zone_field"),
    "LIST": ("bands",),
    "DATE": ("from_", "to", "since"),
    "FIRST/LAST": ("dates",),
    "TRACK": ("orbit",),
    "NUMBER": ("nodata", "scale", "offset"),
    "0..1": ("threshold", "precision", "recall"),
    "PERCENT": ("max_cloud", "target_error"),
    "HECTARES": ("min_area",),
    "PIXELS": ("mask_buffer", "chunk_size"),
    "[INDEX=]A,B": ("severity_cuts",),
}
#: What else a flag needs that its keyword does not say.
_FLAGS: dict[str, dict[str, Any]] = {
    "bands": {"help": "Bands to use, as in 1,2,3 or red,nir. nir=5 also names one."},
    "chunk_size": {"type": click.IntRange(1)},
    "criterion": {
        "type": click.Choice(["loo", "misclassified", "kcost", "ktcost", "ktcost-log", "cv"]),
        "help": "How each group's kernel is chosen.",
    },
    "direction": {"type": click.Choice(["darker", "brighter"])},
    "dry_run": {"help": "Only list the catalogue's Items that would be used."},
    "event": {"type": click.Choice(["flood", "burn", "vegetation-loss"])},
    "exclude": {"multiple": True},
    "label_255": {"type": click.Choice(["change", "ignore"])},
    "labels": {"multiple": True, "help": LABELS},
    "mask": {
        "multiple": True,
        "help": "Pixels to leave out: a cloud mask or polygons, or for a stack dated ones. "
        "FILE:band=N, FILE:KIND, FILE:2,4 and FILE:bits=1,3 say how to read it; none turns a "
        "product's own off.",
    },
    "model": {"help": "A model to apply, as made by train or by --save-model."},
    "recipe": {"type": click.Choice(["default", "deep", "paper"])},
    "seed": {"type": click.IntRange(0, 2**32 - 1), "default": 0},
    "units": {"type": _ForEachDate(["linear", "db", "power", "amplitude"], case_sensitive=False)},
}


class Job(click.Command):
    """A command that has a flag for each keyword of ``function``, besides those declared on it.

    What the function requires by position is an argument. The command runs on ``--workers``.
    The function is imported only when the flags are needed, so the list of commands comes quickly.
    """

    def __init__(
        self, function: str, only: Collection[str] = (), without: Collection[str] = (), **own: Any
    ) -> None:
        super().__init__(**own)
        self._function, self._only, self._without = function, only, without

    @functools.cached_property
    def _derived(self) -> list[click.Parameter]:
        function = pkgutil.resolve_name(f"changekit:{self._function}")
        keywords, described = dict(inspect.signature(function).parameters), inspect.getdoc(function)
        reading = changekit.Reading.__annotations__ if keywords.pop("reading", None) else {}
        for name, kind in reading.items():
            keywords[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        text = _with_flags(f"{described}\n{inspect.getdoc(changekit.Reading)}", keywords)
        declared = {one.name for one in self.params} | {*self._without, *_ONLY_KEYWORDS}
        wanted = [*self._only, *reading] if self._only else keywords
        derived = [_parameter(keywords[name], text) for name in wanted if name not in declared]
        return derived if "workers" in declared else [*derived, _WORKERS]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """The arguments, the command's own flags, the function's, and those that all have."""
        every = [*self._derived, *super().get_params(ctx)]
        own = [one for one in self.params if one.name not in ("as_json", "scheduler")]
        return sorted(every, key=lambda one: (isinstance(one, click.Option), one not in own))

    def invoke(self, ctx: click.Context) -> Any:
        """With only the options that the user set, so that every default is the API's."""
        cores, cluster = ctx.params.pop("workers", None), ctx.params.pop("scheduler", None)
        given = ctx.params.items()
        ctx.params = {k: v for k, v in given if v is not None and v is not False and v != ()}
        with changekit.workers(cores, scheduler=cluster):
            return super().invoke(ctx)


def _parameter(keyword: Parameter, docstring: str) -> click.Parameter:
    name, required = keyword.name, keyword.default is Parameter.empty
    if required and keyword.kind is not Parameter.KEYWORD_ONLY:
        return click.Argument([name])
    entry = re.search(rf"^    {name}: (.*(\n {{8}}.*)*)", docstring, re.MULTILINE)
    settings: dict[str, Any] = {"help": entry and " ".join(entry[1].split()), "required": required}
    kinds = set(get_args(keyword.annotation) or [keyword.annotation]) - {NoneType}
    if kinds == {bool}:
        settings["is_flag"] = True
    elif kinds in ({int}, {float}):
        settings |= {"metavar": "N" if int in kinds else "NUMBER", "type": kinds.pop()}
    elif "type" not in _FLAGS.get(name, {}):
        settings["metavar"] = "NAME"
    for value, names in _VALUES.items():
        if name in names:
            settings["metavar"] = value
    settings |= _FLAGS.get(name, {})
    if settings.get("multiple"):
        settings["help"] += " May be repeated."
    if keyword.default and not required:
        settings["help"] += f"  [default: {keyword.default}]"
    return click.Option([_spelt(name), name], **settings)


def _with_flags(docstring: str, keywords: Collection[str]) -> str:
    """Its words for the command line, where ``event="burn"`` is --event burn."""

    def plain(code: re.Match[str]) -> str:
        name, _, value = code[1].partition("=")
        words = f"{_spelt(name)} {value}" if name in keywords else code[1]
        return words.replace('"', "").strip()

    return re.sub(r"``(.+?)``", plain, docstring)


def _spelt(keyword: str) -> str:
    return f"-{keyword}" if len(keyword) == 1 else "--" + keyword.strip("_").replace("_", "-")


def command(function: str, group: Any = click, **choice: Collection[str]) -> Callable[..., Job]:
    """Make a `Job` of a public function, given by its name in ``changekit``."""
    return group.command(cls=Job, function=function, **choice)


def output(metavar: str, help: str, *, required: bool = True) -> Decorator:
    return click.option("-o", "--output", metavar=metavar, required=required, help=help)


#: For a command whose function has no such keyword.
overwrite = click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the dask.distributed cluster at this address."
)
