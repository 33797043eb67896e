"""The shape of the blocks that a scene is cut into, and the order in which they are visited.

Blocks are visited row by row within columns that are `BLOCKS_ACROSS` blocks wide. The decoded
cells that one row shares with the next then stay in the cache however wide the scene is. A walk
that writes a map of tiled files does better still, in `staggered_windows`.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from changekit.engine import cache
from changekit.errors import InputError
from changekit.support.grid import Window

#: The side of an output's tiles. Blocks are whole tiles, so that each is compressed once.
TILE = 256
BLOCKS_ACROSS = 4
#: What one worker holds at a time: its inputs with their halo, and its result.
BLOCK_BYTES = 56 * 2**20
#: Each block costs the scheduler about ten kilobytes.
MOST_BLOCKS = 50_000

_MOST_PIXELS = 2**21
_HEIGHTS = (256, 512, 1024)
_WIDTHS = (256, 512, 1024, 1536, 2048, 3072, 4096, 6144, 8192)
#: Blocks of many dates may have to be smaller than a tile.
_SIDES = tuple(2**power for power in range(4, 15))
#: How often a stored pixel is decoded when the margins of blocks are kept.
_WITH_MARGINS = 2.0
#: The cost of computing on a pixel of halo, as a multiple of the cost of decoding it.
_HALO_COST = 2
#: So much more memory is worth decoding everything once less.
_BYTES_A_DECODE = 500 * 2**20

#: The share of the cache that one row of cells may take. The rest is for the blocks under way.
_HELD_SHARE = 0.75

Chunks = tuple[tuple[int, ...], tuple[int, ...]]


class Layout(NamedTuple):
    """How an input is stored: its own blocks, and the bytes of one pixel in all its bands."""

    block_shape: tuple[int, int]
    pixel_bytes: int


def default_chunks(
    shape: tuple[int, int], pixel_bytes: int, *, sources: Sequence[Layout] = ()
) -> Chunks:
    return regular_chunks(best_block(shape, pixel_bytes, 0, sources), shape)


def best_block(
    shape: tuple[int, int],
    pixel_bytes: int,
    halo: int,
    sources: Sequence[Layout],
    *,
    cached: bool = True,
) -> tuple[int, int]:
    """The block that repeats the least work among those that fit a worker's share of memory.

    A walk that does without the cache of decoded cells may use that memory for its blocks.
    """

    def is_small_enough(block: tuple[int, int]) -> bool:
        used = min(block[0], shape[0]), min(block[1], shape[1])
        weight = pixel_bytes if cached else pixel_bytes // 2
        return fits(used, halo, weight) and math.prod(used) <= _MOST_PIXELS

    def cost(block: tuple[int, int]) -> float:
        height, width = min(block[0], shape[0]), min(block[1], shape[1])
        total = _HALO_COST * (height + 2 * halo) * (width + 2 * halo) / (height * width)
        if cached:
            memory = min(cached_bytes(block, shape, sources), cache.CAPACITY)
            memory += 4 * height * width * pixel_bytes  # two workers, each with its working space
            total += _cached_decodes(block, shape, sources) + memory / _BYTES_A_DECODE
        elif sources:
            with_margins = _WITH_MARGINS * _direct_decodes(block, shape, 0, sources)
            total += min(_direct_decodes(block, shape, halo, sources), with_margins)
        return total

    heights, widths = (_HEIGHTS, _WIDTHS) if cached else (_SIDES, _SIDES)
    blocks = filter(is_small_enough, itertools.product(heights, widths))
    return min(blocks, key=cost, default=(heights[0], widths[0]))


def square_chunks(shape: tuple[int, int], size: int) -> Chunks:
    """Blocks of the size that the user asked for."""
    if size < 1:
        raise InputError("chunk-size-too-small", size)
    count = math.ceil(shape[0] / size) * math.ceil(shape[1] / size)
    if count > MOST_BLOCKS:
        raise InputError("too-many-blocks", size, count=count, most=MOST_BLOCKS)
    return regular_chunks((size, size), shape)


def regular_chunks(block: tuple[int, int], shape: tuple[int, int]) -> Chunks:
    rows, columns = (
        tuple(min(side, size - start) for start in range(0, size, side))
        for side, size in zip(block, shape, strict=True)
    )
    return rows, columns


def whole_tiles(chunks: Chunks) -> Chunks:
    """Rounded up, as a tile that was written in parts would be compressed many times."""
    height, width = (max(sizes) + -max(sizes) % TILE for sizes in chunks)
    return regular_chunks((height, width), (sum(chunks[0]), sum(chunks[1])))


def fits(block: Sequence[float], halo: int, pixel_bytes: int) -> bool:
    """Whether one worker may hold a block of this shape."""
    return (block[0] + 2 * halo) * (block[1] + 2 * halo) * pixel_bytes <= BLOCK_BYTES


def edges(sizes: tuple[int, ...]) -> list[int]:
    """Where each chunk of an axis starts, and where the last one ends."""
    return list(itertools.accumulate(sizes, initial=0))


def windows_of(chunks: Chunks, across: int = BLOCKS_ACROSS) -> dict[tuple[int, int], Window]:
    """The window of each block by its row and column, in the order of visiting."""
    ys, xs = map(edges, chunks)
    places = itertools.product(range(len(ys) - 1), range(len(xs) - 1))
    return {
        (row, column): Window(ys[row], xs[column], ys[row + 1], xs[column + 1])
        for row, column in sorted(places, key=lambda place: place[1] // across)
    }


def staggered_windows(chunks: Chunks, top: int, sources: Sequence[Layout]) -> list[Window] | None:
    """Windows for a walk that forgets each cell after its last use. None for files of strips.

    Their rows meet in the middle of a row of cells, so that halos need only that one row held. The
    grid begins at row ``top`` of the files.
    """
    shape = sum(chunks[0]), sum(chunks[1])
    heights = [cache.cell_shape(source.block_shape, shape)[0] for source in sources]
    if min(heights, default=0) < 2 * TILE:
        return None
    height = max(*chunks[0], 2 * TILE) // (2 * TILE) * (2 * TILE)
    begins_mid_cell = abs(top % (2 * TILE) - TILE) <= TILE // 2
    first = height if begins_mid_cell else height - TILE
    rows = np.diff([0, *range(first, shape[0], height), shape[0]]).tolist()
    held = shape[1] * np.dot(heights, [source.pixel_bytes for source in sources])
    columns = math.ceil(held / (_HELD_SHARE * cache.CAPACITY))
    across = math.ceil(len(chunks[1]) / columns)
    return list(windows_of((tuple(rows), chunks[1]), across).values())


def cached_bytes(block: tuple[int, int], shape: tuple[int, int], sources: Sequence[Layout]) -> int:
    """What is read between two uses of a cell: a whole row of blocks, and the start of the next."""
    across, total = min(BLOCKS_ACROSS * block[1], shape[1]), 0
    for source in sources:
        height, width = cache.cell_shape(source.block_shape, shape)
        pixels = _reach(block[0], height, shape[0]) * _reach(across, width, shape[1])
        total += (pixels + block[0] * _reach(block[1], width, shape[1])) * source.pixel_bytes
    return total


def _cached_decodes(
    block: tuple[int, int], shape: tuple[int, int], sources: Sequence[Layout]
) -> float:
    """About how many times each stored pixel is decoded when the scene is read in such blocks."""
    across = min(BLOCKS_ACROSS * block[1], shape[1])
    columns = math.ceil(shape[1] / across)
    once = again = 0.0
    for source in sources:
        height, width = cache.cell_shape(source.block_shape, shape)
        rows = _reach(block[0], height, shape[0])
        sideways = min(1 + 2 * width * (columns - 1) / shape[1], columns)
        once += sideways
        again += sideways * rows / block[0]
    held = cached_bytes(block, shape, sources) <= cache.CAPACITY
    return (once if held else again) / max(len(sources), 1)


def _direct_decodes(
    block: tuple[int, int], shape: tuple[int, int], halo: int, sources: Sequence[Layout]
) -> float:
    """The same with no cache, for the first source. Each read decodes all that it touches."""
    times = 1.0
    for side, cell, size in zip(block, sources[0].block_shape, shape, strict=True):
        starts = np.arange(0, size, side)
        first = np.maximum(starts - halo, 0) // cell * cell
        last = np.minimum(-(-(starts + side + halo) // cell) * cell, size)
        times *= (last - first).sum() / size
    return times


def margins_pay(
    block: tuple[int, int], shape: tuple[int, int], halo: int, sources: Sequence[Layout]
) -> bool:
    """Whether, with no cache, less is decoded if the edges of blocks are kept for their halos."""
    if not sources:
        return False
    bare = _direct_decodes(block, shape, 0, sources)
    return _direct_decodes(block, shape, halo, sources) > _WITH_MARGINS * bare


def _reach(length: int, cell: int, limit: int) -> int:
    """The pixels decoded along an axis to read this many and a halo on each side."""
    # Half a cell or less has one of its ends well inside, so only its other halo reaches beyond.
    return min((math.ceil(length / cell) + 1 + (2 * length > cell)) * cell, limit)
