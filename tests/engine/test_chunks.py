import math
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import changekit as ck
from changekit.engine import cache, chunks
from changekit.engine.graph import from_windows, stream_windows
from changekit.engine.workers import workers
from changekit.features.filters import trim
from changekit.support.grid import Window
from tests.blocks import job_of
from tests.helpers import refused, write_tif

HALO = 25


def planned(shape, pixel_bytes, sources):
    return chunks.regular_chunks(chunks.best_block(shape, pixel_bytes, HALO, sources), shape)


def decodes_of_each_pixel(monkeypatch, shape, block_shape, bands):
    """Stream a uint16 pair through the real cache and scheduler, counting what is decoded."""
    # The values have one byte for each pixel, so the capacity shrinks in proportion.
    source = chunks.Layout(block_shape, 2 * bands)
    blocks = planned(shape, 8 * bands + 1, [source] * 2)
    monkeypatch.setattr(cache, "CAPACITY", cache.CAPACITY // (2 * source.pixel_bytes))
    key, decoded = (uuid.uuid4(),), []

    def decode(window):
        decoded.append(math.prod(window.shape))
        return np.broadcast_to(np.uint8(0), window.shape)

    def job(window):
        cache.read_cached(
            key, block_shape, shape, window.grow(HALO).clip(Window(0, 0, *shape)), decode
        )
        return np.broadcast_to(np.uint8(0), window.shape)

    array, windows = from_windows(job, blocks, np.uint8) + np.uint8(1), chunks.windows_of(blocks)
    with workers(1):
        stream_windows(lambda *_: None, list(windows.values()), lambda *_: None, "", arrays=[array])
    return sum(decoded) / math.prod(shape)


@pytest.mark.parametrize(
    ("shape", "block_shape", "bands", "most"),
    [
        ((10_980, 10_980), (512, 512), 1, 1.1),
        ((10_980, 10_980), (1024, 1024), 1, 1.2),
        ((8192, 8192), (512, 512), 6, 1.15),
        ((8192, 8192), (1, 8192), 6, 1.0),
        ((10_980, 10_980), (1, 10_980), 1, 1.0),
        ((4096, 100_000), (512, 512), 1, 1.15),
        ((4096, 50_000), (256, 256), 6, 1.3),
    ],
)
def test_each_stored_block_is_decoded_about_once(monkeypatch, shape, block_shape, bands, most):
    assert 1 <= decodes_of_each_pixel(monkeypatch, shape, block_shape, bands) <= most


@pytest.mark.parametrize("count", [1, 2])
def test_the_sample_and_the_walk_decode_each_tile_once_and_keep_little(
    tmp_path, monkeypatch, count
):
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "zstd"}
    dates = [tmp_path / name for name in ("a.tif", "b.tif")]
    for path in dates:
        write_tif(path, np.resize(np.arange(1, 250, dtype="uint8"), (6144, 4096)), **layout)
    decoded, held, keep = [], [], cache.Cache._keep
    monkeypatch.setattr(cache, "_cells", cells := cache.Cache(cache._room_for_cells))
    monkeypatch.setattr(cache.Cache, "_keep", lambda *a: decoded.append(a[2]) or keep(*a))
    pair = ck.open_pair(*dates)
    assert len(pair.sample()) == 25
    blocks = job_of(lambda before, _: trim(before[0], HALO), pair, halo=HALO)
    with workers(count):
        blocks.stream(lambda *_: None, lambda *_: held.append(cells._bytes), "")
    assert sum(decoded) == 2 * 6144 * 4096
    assert max(held) < sum(decoded) / 2
    assert held[-1] == 0


@pytest.mark.parametrize("pixel_bytes", [1, 9, 49, 104, 400])
@pytest.mark.parametrize("block_shape", [(512, 512), (1, 60_000)])
def test_blocks_are_whole_tiles_that_fit_in_memory(pixel_bytes, block_shape):
    sources = [chunks.Layout(block_shape, 2)] * 2
    rows, columns = planned((60_000, 60_000), pixel_bytes, sources)
    assert rows[0] % chunks.TILE == columns[0] % chunks.TILE == 0
    assert (rows[0] + 2 * HALO) * (columns[0] + 2 * HALO) * pixel_bytes <= chunks.BLOCK_BYTES


@pytest.mark.parametrize("size", [0, -1, 2])
def test_unworkable_chunk_sizes_are_refused(size):
    with refused("too-many-blocks" if size > 0 else "chunk-size-too-small"):
        chunks.square_chunks((10_000, 10_000), size)


@given(st.integers(512, 30_000), st.integers(300, 60_000), st.integers(0, 2000), st.integers(1, 13))
def test_staggered_windows_cover_the_grid_and_meet_inside_cells(height, width, top, bands):
    sources = [chunks.Layout((512, 256), 2 * bands)] * 2
    blocks = planned((height, width), 8 * bands + 1, sources)
    windows = chunks.staggered_windows(chunks.whole_tiles(blocks), top, sources)
    assert sum(math.prod(window.shape) for window in set(windows)) == height * width
    for window in windows:
        assert window.top % chunks.TILE == window.left % chunks.TILE == 0
        assert window.top == 0 or 128 <= (top + window.top) % 512 <= 384
