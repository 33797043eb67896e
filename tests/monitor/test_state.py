"""Whatever stops a run, the last whole state is left."""

import errno
import json
import shutil
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import changekit as ck
from changekit.timeseries.monitoring.folder import locked
from tests.helpers import refused
from tests.monitor.watch import files, patches, raster, start, stored
from tests.timeseries.stacks import cleared, code

CUBE = cleared(dates=14)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Monitors before and after the pass that confirms the clearing."""
    before, after = (tmp_path_factory.mktemp(name) for name in ("before", "after"))
    start(CUBE, before, 13)
    start(CUBE, after)
    return before, after


@pytest.fixture
def state(folders, tmp_path):
    return shutil.copytree(folders[0], tmp_path / "state")


@pytest.mark.parametrize(
    "step",
    [
        "changekit.timeseries.monitoring.state.Pixels.write",
        "changekit.jobs.monitor.write_polygons",
        "os.fsync",
    ],
)
def test_a_full_disk_changes_nothing(state, step):
    before, full = files(state), OSError(errno.ENOSPC, "No space left on device")
    with mock.patch(step, side_effect=full), pytest.raises(ck.OutputError, match="No space"):
        ck.monitor(CUBE, state=state)
    assert files(state) == before


@pytest.mark.parametrize("renames", range(5))
@pytest.mark.windows
def test_after_a_kill_at_any_rename_the_next_run_ends_the_work_and_tells_the_news(
    state, folders, tmp_path, renames
):
    """A kill leaves the folder as it is at that moment, so a copy made then stands for it."""
    killed, seen = tmp_path / "killed", []

    def watched(rename):
        def copy_first(path, target):
            # On Windows a file is given its own name, to learn whether a program has it open.
            if path != target and state in (Path(path).parent, Path(target).parent):
                seen.append(path)
                if len(seen) == renames + 1:
                    shutil.copytree(state, killed, ignore=shutil.ignore_patterns(".lock"))
            return rename(path, target)

        return copy_first

    with mock.patch.multiple(Path, rename=watched(Path.rename), replace=watched(Path.replace)):
        whole = ck.monitor(CUBE, state=state)
    assert len(seen) == 5
    assert ck.monitor(CUBE, state=killed).newly_confirmed == whole.newly_confirmed
    assert stored(killed) == stored(folders[1])
    np.testing.assert_array_equal(raster(killed), raster(folders[1]))
    assert not list(killed.glob(".draft*"))


@pytest.mark.windows
def test_a_second_run_at_once_is_refused(state):
    with locked(state), refused("state-in-use"):
        ck.monitor(CUBE, state=state)
    assert ck.monitor(CUBE, state=state).newly_confirmed.pixels


@pytest.mark.parametrize("damage", ["lost", "flipped", "newer", "foreign"])
def test_a_state_that_is_not_whole_is_refused(state, damage):
    (chunk,), (header,) = state.glob("state-*/records/c.*"), state.glob("state-*/zarr.json")
    content, described = bytearray(chunk.read_bytes()), json.loads(header.read_text())
    if damage == "lost":
        chunk.unlink()
    elif damage == "flipped":
        content[len(content) // 2] ^= 1
        chunk.write_bytes(content)
    else:
        described["attributes"] |= {"version": 99} if damage == "newer" else {"format": "other"}
        header.write_text(json.dumps(described))
    with refused("state-too-new" if damage == "newer" else "state-damaged"):
        ck.monitor(CUBE, state=state)


def test_a_users_own_files_are_not_replaced(tmp_path):
    (tmp_path / "alerts.gpkg").write_text("mine")
    with refused("state-foreign-files"):
        start(CUBE, tmp_path)


def test_a_state_of_format_1_goes_on(tmp_path):
    """It was stored after the first pass of the clearing, which was then provisional patch 1."""
    with zipfile.ZipFile(Path(__file__).parents[1] / "models/monitor_state_1.zip") as archive:
        archive.extractall(tmp_path)
    found = ck.monitor(CUBE, state=tmp_path)
    assert [str(day) for day in found.passes] == ["2022-06-08"]
    assert ((code(CUBE, 12), code(CUBE, 13)) == raster(tmp_path)[:2, 12:20, 14:24].T).all()
    assert list(patches(tmp_path, "confirmed").id) == [1]
    assert found.new.pixels < 20
