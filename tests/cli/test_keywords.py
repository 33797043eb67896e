"""Each flag is a named and typed keyword of the command's function, and the other way round."""

import inspect
import re

import click
import pytest

import changekit as ck
from changekit.accessor import ChangekitAccessor
from changekit.cli import main

#: Flags that say how to run or to print, and keywords that take Python objects.
ONLY_FLAGS = {"workers", "scheduler", "as_json"}
ONLY_KEYWORDS = {"features", "groups", "kernels"}
#: For each command: its function, and any keywords that it has no flag for.
COMMANDS = {
    "detect": (ck.detect, set()),
    "series": (ck.series, {"coregister"}),
    "monitor": (ck.monitor, {"coregister"}),
    "suggest": (ck.suggest, set()),
    "features": (ck.compute_features, set()),
    "report": (ck.report, set()),
    "polygons": (ck.polygons, set()),
    "areas": (ck.areas, set()),
    "assess": (ck.assess, set()),
    "sample": (ck.draw_sample, set()),
    "batch train": (ck.batch.train, set()),
    "batch detect": (ck.batch.detect, set()),
    "batch assess": (ck.batch.assess, set()),
}
FILES = {"output", "overwrite"}


def keywords(function):
    found = set()
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            assert "Reading" in str(parameter.annotation), f"{function} hides keywords in {name}"
            found |= ck.Reading.__annotations__.keys()
        elif name != "self":
            assert parameter.annotation is not parameter.empty, f"{name} of {function} has no type"
            found.add(name)
    return found


@pytest.mark.parametrize("name", COMMANDS)
def test_flags_and_keywords_agree(name):
    command, (function, without_flag) = main, COMMANDS[name]
    for word in name.split():
        command = command.get_command(None, word)
    parameters = command.get_params(click.Context(command))
    assert all(one.help for one in parameters if isinstance(one, click.Option))
    assert not re.search("TEXT|FLOAT|INTEGER", command.get_help(click.Context(command)))
    flags = {parameter.name for parameter in parameters if parameter.expose_value} - ONLY_FLAGS
    assert flags - FILES == keywords(function) - FILES - ONLY_KEYWORDS - without_flag


def test_a_flag_has_the_type_and_the_words_of_its_keyword():
    command = main.get_command(None, "detect")
    flags = {one.opts[-1]: one for one in command.get_params(click.Context(command))}
    kinds = [flags[name].type.name for name in ("--min-area", "--min-pixels", "--exact", "--scale")]
    assert kinds == ["float", "integer", "boolean", "text"]
    assert flags["--severity"].help.startswith("With --event burn, ")
    values = [flags[name].metavar for name in ("--min-area", "--min-pixels", "--labels", "--event")]
    assert values == ["HECTARES", "N", "FILE", None]


@pytest.mark.parametrize(
    ("method", "function"),
    [("detect", ck.detect), ("series", ck.series), ("features", ck.compute_features)],
)
def test_the_accessor_has_only_keywords_of_its_function(method, function):
    assert keywords(getattr(ChangekitAccessor, method)) <= keywords(function)


@pytest.mark.parametrize("function", [ck.detect, ck.suggest, ck.batch.detect, ck.batch.train])
def test_a_misspelt_keyword_is_refused(function, tmp_path):
    with pytest.raises(TypeError, match="min_aera"):
        function("a.tif", "b.tif", tmp_path / "out", min_aera=1)
