"""What happens before a pixel is read: imports, the compile cache and Ctrl-C."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pairs import make_case

ROOT = Path(__file__).parents[1]
CALLER = """
from changekit.compiled.jit import compiled
from callee import step
from settings import FACTOR

@compiled
def total(x):
    return step(x) * FACTOR

print(total(1), len(total.stats.cache_hits))
"""
CALLEE = "from changekit.compiled.jit import helper\n\n@helper\ndef step(x):\n    return x + {}\n"


def python(*words, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_job_on_plain_files_loads_no_heavy_library(tmp_path, labelled):
    before, after, labels = make_case().write(tmp_path)
    words = "-m", "changekit", "detect", before, after, "-o", tmp_path / "map.tif", "--overwrite"
    for _ in range(2):  # compiling, if it is needed, imports SciPy
        done = python("-X", "importtime", *words, *["--labels", labels] * labelled)
        if "Compiling" not in done.stderr:
            break
    assert done.stdout.startswith("Changed: ")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    heavy = {"dask.array", "pandas", "rich", "scipy.linalg", "scipy.special", "sklearn", "xarray"}
    assert not (heavy | {"matplotlib", "torch"}) & loaded


def test_polygons_are_written_without_pandas(tmp_path):
    words = "polygons", make_case().write(tmp_path)[2], "-o", tmp_path / "patches.gpkg"
    done = python("-X", "importtime", "-m", "changekit", *words)
    assert done.stdout.startswith("Wrote ") and "pandas.core" not in done.stderr


@pytest.mark.parametrize("order", ["changekit, xarray", "xarray, changekit"])
def test_the_accessor_is_there_whichever_is_imported_first(order):
    assert python("-c", f"import {order}; xarray.DataArray([[1]]).changekit.detect").returncode == 0


def test_the_compile_cache_follows_other_files_and_survives_damage(tmp_path):
    def run():
        done = python("caller.py", cwd=tmp_path)
        return done.stdout.split() or done.stderr

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "settings.py").write_text("FACTOR = 10")
    assert [run(), run()] == [["20", "0"], ["20", "1"]]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run() == ["30", "0"]
    (tmp_path / "settings.py").write_text("FACTOR = 20")
    assert run() == ["60", "0"]
    stored = list(tmp_path.glob("__pycache__/*.nb[ic]"))
    for path in stored:
        path.write_bytes(path.read_bytes()[:40])
    assert [run(), run()] == [["60", "0"], ["60", "1"]]
    for path in stored:  # not even root can write here
        path.unlink()
        path.mkdir()
    assert run() == ["60", "0"]


def test_ctrl_c_during_the_imports_prints_no_traceback():
    code = (
        "import sys\n"
        "class Interrupts:\n"
        "    def find_spec(self, name, *where):\n"
        "        if name == 'click': raise KeyboardInterrupt\n"
        "sys.meta_path.insert(0, Interrupts())\n"
        "from changekit.__main__ import run; run()"
    )
    done = python("-c", code)
    assert (done.returncode, done.stderr) == (1, "Aborted!\n")


def test_a_pattern_reaches_the_command_whole_on_windows(tmp_path):
    (tmp_path / "a1.tif").touch()
    (tmp_path / "a2.tif").touch()
    code = (
        "import click.core, os, types, changekit.cli as cli; from changekit.__main__ import run\n"
        "click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'})\n"
        "cli.main.invoke = lambda context: print(context.args)\n"
        "run()"
    )
    assert python("-c", code, "detect", "a*.tif", cwd=tmp_path).stdout == "['a*.tif']\n"
