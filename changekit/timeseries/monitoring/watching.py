"""Learn a state from a history, and take new passes into it, each as one job over the blocks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from changekit.errors import InputError
from changekit.feedback import tell, warn
from changekit.imagery.blocks import BlockJob, BlockModel
from changekit.imagery.cube import Cube
from changekit.imagery.trained import LearntFrom
from changekit.support.grid import Grid, Window, cell_side
from changekit.support.grid.area import pixel_areas
from changekit.timeseries.background import Background
from changekit.timeseries.monitoring import record
from changekit.timeseries.monitoring.alerts import PIXEL
from changekit.timeseries.monitoring.normal import SPECKLE_SIGMA, Normal
from changekit.timeseries.monitoring.state import OUTSIDE, Pixels, Source, State
from changekit.timeseries.monitoring.update import take_pass
from changekit.timeseries.monitoring.weather import Sample, Step
from changekit.timeseries.signal import REACH

MOST_ORBITS = 8
_PICTURE_SIDE = _CHUNK = 1024
_RUN = [record.EVIDENCE, record.LOOKS, record.AGE]
#: The scene's weather never makes it fall by so many of an event's least falls.
_SCENE_FALLS = 3


def learn(cube: Cube, settings: dict[str, Any], path: Path, size: int | None) -> State:
    """The state after a history, with its pixels at ``path``. ``size`` is that of the blocks."""
    window = cube.area.window if cube.area else cube.grid.window
    source = Source(cube.grid, window, cube.studied, LearntFrom.of(cube))
    background = Background.fit(cube, settings.get("event"), speckle_sigma=SPECKLE_SIGMA)
    normal, offsets = Normal.of(background, cube), background.offsets + background.centre
    sample, values = Sample.draw(cube, normal, offsets[0])
    steps = []
    for at, (day, name) in enumerate(zip(cube.days.tolist(), cube.orbits, strict=True)):
        look = normal.look(day, normal.orbit_of(day, name) or 0, background.weights[at])
        steps.append(Step(look, offsets[at]))
        sample.take(values[at], steps[-1], normal)
    cells = (-(-side // picture_step(window.shape)) for side in window.shape)
    pictures = np.full((2, *cells), np.nan, np.float16)
    state = State(settings, source, normal, sample, pictures, Pixels(path))
    _run(state, BlockJob(_Update(normal, steps, None), cube.images, cube.area, size), "Learning")
    state.pictures[0] = state.pictures[1]
    return state


def watch(state: State, cube: Cube, path: Path, size: int | None, least_area: float) -> None:
    """Take the passes of a cube on the state's grid, none earlier than its last, into the state."""
    values, steps = state.sample.read(cube, state.normal), []
    taken = {(one.day, one.orbit) for one in state.passes}
    started = state.passes[-1].day >= state.since
    for at, (day, name) in enumerate(zip(cube.days.tolist(), cube.orbits, strict=True)):
        orbit, normal, sample = _orbit(state, day, name), state.normal, state.sample
        look = normal.look(day, orbit, again=(day, name) in taken)
        alerting, first = day >= state.since, day >= state.since and not started
        if first:
            sample.records[_RUN], started = 0, True
        offset, weight = sample.weather(values[at], look)
        fall = float((offset - sample.offset) @ normal.sense)
        if alerting and fall > _SCENE_FALLS * normal.rules.least > 0:
            warn("monitor-scene-shifts", day=day)
        steps.append(Step(look._replace(weight=weight), offset, alerting, first))
        sample.take(values[at], steps[-1], normal)
    job = BlockJob(_Update(state.normal, steps, state.pixels), cube.images, cube.area, size)
    state.pixels = Pixels(path)
    sightings = _run(state, job, "Watching")
    for step, (seen, status) in zip((one for one in steps if one.alerting), sightings, strict=True):
        state.alerts.take(step.look.day, seen, status, least_area)


def picture_step(shape: tuple[int, int]) -> int:
    """The pixels across one cell of a state's pictures."""
    return cell_side(shape, _PICTURE_SIDE)


def _orbit(state: State, day: date, name: str | None) -> int:
    """The number of a pass's orbit. The state learns of a new one."""
    known = state.normal.orbit_of(day, name)
    if known is not None:
        return known
    if state.normal.orbit_count >= MOST_ORBITS:
        raise InputError("monitor-many-orbits", day=day, most=MOST_ORBITS)
    tell("monitor-new-orbit", day=day)
    normal = state.normal = state.normal.with_orbit(day, name)
    records = record.with_orbits(state.sample.records, normal.channels, normal.orbit_count)
    state.sample.records = records
    return normal.orbit_count - 1


@dataclass(frozen=True, eq=False)
class _Update(BlockModel):
    """Its layers are the records' bits, the last clear day, and three for each alerting pass."""

    normal: Normal
    steps: Sequence[Step]
    #: None before the first pass.
    earlier: Pixels | None

    halo = REACH
    dtype = np.uint16

    @property
    def rows(self) -> int:
        return record.orbit_row(self.normal.channels, self.normal.orbit_count)

    @property
    def layers(self) -> list[str]:
        names = record.row_names(self.normal.channels, self.normal.orbit_count)
        return [
            *names,
            "last_clear",
            *["status", "size", "age"] * sum(s.alerting for s in self.steps),
        ]

    @property
    def nodata(self) -> list[float]:
        return [OUTSIDE if name == "last_clear" else 0 for name in self.layers]

    @property
    def pixel_bytes(self) -> int:
        return 6 * len(self.layers) + 16 * len(self.normal.signal.positions)

    def map_block(self, dates: Iterator[np.ndarray], window: Window) -> np.ndarray:
        normal, rows = self.normal, self.rows
        layers = np.zeros((len(self.layers), math.prod(window.shape)), np.uint16)
        records, last_clear, known = layers[:rows].view(np.float16), layers[rows], 0
        if self.earlier:
            earlier = self.earlier.read("records", window).reshape(-1, len(last_clear))
            known = len(earlier)
            records[:known] = earlier
            last_clear[:] = self.earlier.read("last_clear", window).ravel()
        records[known:] = record.blank(normal.channels, normal.orbit_count)[known:, None]
        outs = iter(layers[rows + 1 :].view(np.float16).reshape(-1, 3, len(last_clear)))
        unused = np.empty((3, len(last_clear)), np.float16)
        for step, bands in zip(self.steps, dates, strict=True):
            values = normal.signal([bands], 1, window.shape).reshape(normal.channels, -1)
            values -= step.offset[:, None]
            if step.first:  # or an alert could be first seen in the history
                records[_RUN] = 0
            out = next(outs) if step.alerting else unused
            take_pass(records, last_clear, values, step.look, normal.sense, normal.rules, out)
        return layers.reshape(-1, *window.shape)


def _run(state: State, job: BlockJob, title: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Write the pixels of the state, and return what each alerting pass says."""
    # No two workers may write to one chunk.
    corners = np.array(job.windows)[:, :2]
    height, width = (math.gcd(_CHUNK, *starts) for starts in corners.T.tolist())
    chunk = min(height, job.grid.shape[0]), min(width, job.grid.shape[1])
    state.pixels.create(job.grid.shape, state.normal, chunk)
    step, found = picture_step(job.grid.shape), []

    def gather(window: Window, result: tuple) -> None:
        picture, sightings = result
        top, left = -(-window.top // step), -(-window.left // step)
        state.pictures[1, top : top + picture.shape[0], left : left + picture.shape[1]] = picture
        found.append(sightings)

    job.stream(partial(_store, cast(_Update, job.model), state.pixels, state.grid), gather, title)
    return [
        (np.concatenate([seen for seen, _ in own]), np.concatenate([status for _, status in own]))
        for own in zip(*found, strict=True)
    ]


def _store(update: _Update, later: Pixels, grid: Grid, window: Window, layers: np.ndarray) -> tuple:
    """On a worker: write a block's records, and return its picture and its sightings."""
    records, last_clear = layers[: update.rows].view(np.float16), layers[update.rows]
    later.write("records", window, records)
    later.write("last_clear", window, last_clear)
    step = picture_step(grid.shape)
    cells = records[:, -window.top % step :: step, -window.left % step :: step]
    days = [one.look.day for one in update.steps if one.alerting]
    outs = layers[update.rows + 1 :].reshape(-1, 3, *window.shape)
    areas = pixel_areas(grid, window) if outs[:, 0].any() else None
    sightings = [_sightings(day, out, window, areas) for day, out in zip(days, outs, strict=True)]
    return _ground(cells, update.normal), sightings


def _ground(records: np.ndarray, normal: Normal) -> np.ndarray:
    """How bright each pixel is now, apart from its season."""
    level, shift = (record.terms(records, normal.channels, t) for t in (record.LEVEL, record.SHIFT))
    now = level + shift * (records[record.AGE] > 0)
    weights = normal.brightening / np.linalg.norm(normal.brightening)
    brightness = sum(plane * weight for plane, weight in zip(now, weights, strict=True))
    return np.where(records[record.COUNT] > 0, brightness, np.nan).astype(np.float16)


def _sightings(
    day: int, out: np.ndarray, window: Window, areas: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the table of alerts for the pixels that have a status, and that status."""
    y, x = np.divmod(np.flatnonzero(out[0] > 0), window.shape[1])
    status, size, age = out[:, y, x].view(np.float16)
    seen = np.zeros(len(y), PIXEL)
    seen["row"], seen["column"] = y + window.top, x + window.left
    seen["first_seen"], seen["size"] = np.maximum(day + 1 - age.astype(int), 1), size
    seen["area"] = 1 if areas is None else areas[y, x]
    return seen, status.astype(np.uint8)
