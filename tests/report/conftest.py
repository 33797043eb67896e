import json
from types import SimpleNamespace

import numpy as np
import pytest

from changekit.io.opening import open_pair
from changekit.reports.facts import Facts
from tests.browsers import chromium, tab  # noqa: F401 (fixtures)
from tests.helpers import write_tif


@pytest.fixture
def scene(tmp_path):
    """Write a map and two dates: the later one is dark where it changed, both missing at 255."""

    def make(classes, names=None, bands=(1, 1), stem="date", **place):
        classes = np.uint8(classes)
        ground = np.random.default_rng(0).integers(150, 200, classes.shape, np.uint8)
        dates = ground, np.where(classes == 0, ground, 20)
        paths = [
            write_tif(
                tmp_path / f"{stem}{n}.tif", [date * (classes != 255)] * count, nodata=0, **place
            )
            for n, (date, count) in enumerate(zip(dates, bands, strict=True))
        ]
        tag = names and (lambda out: out.update_tags(class_names=json.dumps(names)))
        change = write_tif(tmp_path / "map.tif", classes, nodata=255, edit=tag, **place)
        pair = open_pair(*paths)
        facts = Facts("a log ratio.", labels={})
        return SimpleNamespace(
            change=change, pair=pair, dates=(pair.before, pair.after), facts=facts
        )

    return make


@pytest.fixture
def flood():
    """Change in a band across the middle, and no data in the top left corner."""
    classes = np.zeros((60, 100), np.uint8)
    classes[20:40], classes[:10, :20] = 1, 255
    return classes
