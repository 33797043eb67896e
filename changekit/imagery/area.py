"""An area of interest: the part of a scene that is mapped, and its surroundings."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from changekit.imagery.image import Image, View
from changekit.support.grid import Grid, Window, moved

#: The surroundings hold the area's bounds this many times, so that it is a minority in them.
CONTEXT = 3
#: Those of a tiny area still have this many pixels, or a thirty-second of the scene.
MIN_CONTEXT = 1024**2
#: A scene of no more pixels is studied whole.
SMALL_SCENE = 2048**2


class Region(Protocol):
    """Polygons on a grid."""

    def burn(self, window: Window) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Area:
    """A region of the grid ``scene``."""

    region: Region
    scene: Grid
    #: The bounds of the map, on the scene's grid.
    window: Window
    #: The file of the polygons, which no output may replace.
    files: tuple[str, ...] = ()

    @property
    def grid(self) -> Grid:
        return part_of(self.scene, self.window)

    def in_scene(self, window: Window) -> Window:
        return window.shift(self.window.top, self.window.left)

    def surroundings(self, extent: Window) -> Window:
        """The part of ``extent`` that a fit looks at, since the area may have changed whole.

        Its edges lie on multiples of a power of two, as those of stored blocks do, so that most
        of it has to be fetched for the area anyway.
        """
        scene = math.prod(extent.shape)
        if scene <= SMALL_SCENE:
            return extent
        inner = self.window.clip(extent)
        wanted = min(max(CONTEXT * math.prod(inner.shape), min(MIN_CONTEXT, scene // 32)), scene)
        step = min(max(1 << int(math.log2(wanted / CONTEXT) / 2), 256), 1024)
        outer = inner.snap(step).clip(extent)
        while math.prod(outer.shape) < wanted:
            open_sides = [side for side in range(4) if outer[side] != extent[side]]
            side = min(open_sides, key=lambda side: abs(outer[side] - inner[side]))
            edges = list(outer)
            edges[side] += step if side > 1 else -step
            outer = Window(*edges).clip(extent)
        return outer


class Clipped(View):
    """An image of the scene on the area's grid, with NaN outside the region."""

    def __init__(self, source: Image, area: Area) -> None:
        super().__init__(source)
        self.area, self.grid = area, area.grid

    def needs(self, window: Window) -> Window:
        return self.area.in_scene(window)

    def _load(self, out: np.ndarray, window: Window) -> None:
        inside = self.area.region.burn(self.needs(window))
        if inside.any():
            self.sources[0].read_into(out, self.needs(window))
        np.copyto(out, np.nan, where=~inside)


def part_of(grid: Grid, window: Window) -> Grid:
    """The grid of a window, which may reach past the edge."""
    if window == grid.window:
        return grid
    transform = moved(grid.transform, window.top, window.left)
    return Grid(window.shape, transform, grid.crs)
