import os
import signal

import pytest

from changekit.errors import OutputError
from changekit.support.files import atomic_output, check_outputs, scratch_folder
from tests.helpers import refused

pytestmark = pytest.mark.windows


def test_side_files_move_with_the_output_and_old_ones_go(tmp_path):
    for name in ("a.tif", "a.tif.ovr", "a.tif.aux.xml"):
        (tmp_path / name).write_text("old")
    with atomic_output(tmp_path / "a.tif", overwrite=True) as draft:
        draft.write_text("new")
        draft.with_name("a.tif.aux.xml").write_text("names")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {
        "a.tif": "new",
        "a.tif.aux.xml": "names",
    }
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    target = tmp_path / "a.tif"
    with (
        refused("output-exists", OutputError),
        atomic_output(target, overwrite=False) as draft,
    ):
        draft.write_text("ours")
        target.write_text("theirs")
    assert target.read_text() == "theirs"


def test_the_scratch_folder_of_a_live_run_is_left_alone(tmp_path):
    with scratch_folder(tmp_path / "a.tif") as first, scratch_folder(tmp_path / "a.tif") as second:
        assert first.is_dir() and second.is_dir()
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_an_output_under_any_name(tmp_path):
    (tmp_path / "a.tif").write_text("pixels")
    os.link(tmp_path / "a.tif", tmp_path / "b.tif")
    with refused("output-is-input", OutputError):
        check_outputs([tmp_path / "b.tif"], overwrite=True, inputs=[[tmp_path / "a.tif"]])


@pytest.mark.parametrize(
    ("names", "cause"), [(["."], "is-folder"), (["no/a"], "folder-missing"), ("aa", "named-twice")]
)
def test_impossible_outputs_are_refused(tmp_path, names, cause):
    with refused(f"output-{cause}", OutputError):
        check_outputs([tmp_path / name for name in names], overwrite=True)
