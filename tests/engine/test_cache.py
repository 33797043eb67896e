import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from changekit.engine import cache
from changekit.support.grid import Window

VALUES = np.random.default_rng(0).integers(0, 2**16, (2, 1100, 1300), np.uint16)
WHOLE = Window(0, 0, 1100, 1300)


class File:
    def __init__(self, block_shape=(512, 512)):
        self.key, self.block_shape, self.decoded = (uuid.uuid4(),), block_shape, Counter()

    def decode(self, window):
        self.decoded[window] += 1
        return VALUES[:, *window.within(WHOLE)].copy()

    def read(self, window, decode=None):
        decode = decode or self.decode
        return cache.read_cached(self.key, self.block_shape, WHOLE.shape, window, decode)


@given(
    st.sampled_from([(512, 512), (16, 48), (1, 1300), (7, 1300), (1100, 1300), (2048, 2048)]),
    st.tuples(st.integers(0, 1099), st.integers(0, 1299), st.integers(1, 900), st.integers(1, 900)),
)
def test_any_window_equals_a_plain_read(block_shape, place):
    top, left, height, width = place
    window = Window(top, left, top + height, left + width).clip(WHOLE)
    np.testing.assert_array_equal(File(block_shape).read(window), VALUES[:, *window.within(WHOLE)])


def test_editing_a_result_leaves_the_cache_alone():
    file, cell = File(), Window(0, 0, 512, 512)
    file.read(cell).fill(0)
    np.testing.assert_array_equal(file.read(cell), VALUES[:, :512, :512])
    assert file.decoded == {cell: 1}


def test_a_thread_decodes_other_cells_while_one_is_busy():
    file, busy, other_done = File(), threading.Event(), threading.Event()

    def slowly(window):
        busy.set()
        assert other_done.wait(60)
        return file.decode(window)

    def then_release(window):
        other_done.set()
        return file.decode(window)

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(file.read, Window(0, 0, 9, 9), slowly)
        assert busy.wait(60)
        both = file.read(Window(0, 0, 9, 600), then_release)
    np.testing.assert_array_equal(both[..., :9], first.result())
    assert list(file.decoded.values()) == [1, 1]


def test_a_failure_is_not_remembered():
    def fail(window):
        raise OSError("the network is down")

    file = File()
    with pytest.raises(OSError, match="network"):
        file.read(WHOLE, fail)
    np.testing.assert_array_equal(file.read(WHOLE), VALUES)


def test_the_cell_used_longest_ago_makes_room(monkeypatch):
    monkeypatch.setattr(cache, "CAPACITY", 2 * VALUES[:, :512, :512].nbytes)
    file = File()
    a, b, c, _ = Window(0, 0, 1024, 1024).tiles(512, 512)
    for window in (a, b, a, c, a, b):
        file.read(window)
    assert file.decoded == {a: 1, b: 2, c: 1}
