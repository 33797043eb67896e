"""Open water mirrors radar away, so a flood is land whose backscatter falls to that of water."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from changekit.change.events.readers import CROSS_DB, Reader
from changekit.change.events.rule import Rule, Scene
from changekit.errors import InputError
from changekit.features.filters import blur, reach, trim
from changekit.features.splitting import otsu
from changekit.feedback import tell, warn
from changekit.imagery.backscatter import LOOK_SIGMA

SIGMA = 1.7
#: In decibels of VV: the range of the shoreline, the darkest dry land, and the least fall.
SHORELINE, DRY, FALL = (-18.0, -14.5), -16.5, 4.0
#: Much of any flood is as dark as calm water, or else is rough, and has fallen this far.
CALM, PLUNGE = -18.5, 8.0
FILL = -45.0  # far under the noise of any radar
#: Wind brightens water in VV but not in VH. Over this range of VV − VH, in decibels, the level of a
#: pixel passes from the mean of both to that of VH alone. Bare soil stays under it.
ROUGH = 11.0, 13.5


class Tuning(NamedTuple):
    """Without calibration, levels are depths below the later date's land."""

    #: So much of the earlier depth is forgiven, as dark fields are dark at both dates.
    earlier_share: float
    #: In units of the grain of speckle.
    least_fall: float
    #: Water was permanent if it lay so many shorelines deep at the earlier date.
    permanent: float
    #: The weight of Otsu's threshold in the shoreline. The rest is that of the steepest edges.
    otsu_weight: float


#: By the revision of the rules.
TUNINGS = {1: Tuning(0.3, 3.0, 1.75, 0.0), 2: Tuning(0.15, 2.0, 2.5, 0.35)}
LEAST_DEPTH, SURE_FALL = 5.0, 7.0  # in units of the grain of speckle
TWO_CLASSES = 0.8  # of the variance; a cut through one normal class explains 0.64
_GRAIN_SIGMAS = 0.7, 2.4


@dataclass(frozen=True)
class RadarFlood(Rule):
    """With a = the later level and b = gain · the earlier + offset, flood is where
    a − share · b < shoreline, b − a > fall and b > dry."""

    readers: tuple[Reader, Reader]
    shoreline: float
    fall: float
    dry: float
    #: The difference in level that makes a margin of 1.
    unit: float
    share: float = 0.0
    gain: float = 1.0
    offset: float = 0.0
    fill: float = -np.inf
    #: Whether water that is dark in VH alone counts.
    rough: bool = False

    method = "flood: backscatter that falls to the level of water"
    halo = reach(LOOK_SIGMA, SIGMA)

    def margins(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.at_levels(self.level(0, before), self.level(1, after))

    def level(self, at: int, date: np.ndarray) -> np.ndarray:
        """The smoothed level of the earlier date (0) or the later (1)."""
        reader = self.readers[at]
        if not self.rough:
            return blur(reader.level(date), SIGMA)
        co, cross = blur(np.stack([reader.decibels(date, role) for role in reader.roles]), SIGMA)
        share_of_co = (1 - _roughness(co - cross)) / 2
        return cross + share_of_co * (co - cross)

    def at_levels(self, earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        earlier = self.gain * earlier + self.offset
        wet = np.minimum(self.shoreline + self.share * earlier - later, later - self.fill)
        new = np.minimum(earlier - later - self.fall, earlier - self.dry)
        return wet / self.unit, new / self.unit


def _roughness(excess: np.ndarray) -> np.ndarray:
    """From 0 to 1, by the excess of VV over VH when that is raised to the level of VV."""
    return np.clip((excess + CROSS_DB - ROUGH[0]) / (ROUGH[1] - ROUGH[0]), 0, 1)


def fit_radar_flood(scene: Scene) -> RadarFlood:
    if all(reader.calibrated for reader in scene.readers):
        return _by_calibration(scene)
    tell("flood-uncalibrated")
    return _by_contrast(scene)


def _by_calibration(scene: Scene) -> RadarFlood:
    """The shoreline is midway between the dates on ground that is surely flooded."""
    reader = scene.readers[1]
    rough = scene.revision > 1 and len(reader.roles) == 2
    rule = RadarFlood(scene.readers, SHORELINE[0], FALL, DRY, FALL, fill=FILL, rough=rough)

    def describe(before: np.ndarray, after: np.ndarray) -> list[np.ndarray]:
        bands = [blur(reader.decibels(after, role), SIGMA) for role in reader.roles]
        return [rule.level(0, before), rule.level(1, after), bands[0], bands[-1]]

    earlier, later, co, cross = scene.at_pixels(describe, rule.halo)
    fallen = (earlier - later > 1.5 * FALL) & (later < SHORELINE[1]) & (later > FILL)
    midway = np.median(earlier[fallen] + later[fallen]) / 2 if fallen.any() else SHORELINE[0]
    rule = replace(rule, shoreline=float(np.clip(midway, *SHORELINE)))
    found = np.minimum(*rule.at_levels(earlier, later)) >= 0
    # Smooth dry ground is as dark as water in VH, and only VV tells them apart.
    like_water = (co < CALM) | (earlier - later > PLUNGE)
    if rough:
        like_water |= _roughness(co - cross) > 0.9
    if not found.any() or like_water[found].mean() > 0.35:
        return rule
    if found.mean() > 0.01:
        warn("flood-like-drying", scene.sample.images[1].name, share=found.mean())
    return replace(rule, fall=PLUNGE)


def _by_contrast(scene: Scene) -> RadarFlood:
    """Each date may have a stretch of its own, so they are matched on land."""
    halo, in_decibels = reach(LOOK_SIGMA, max(_GRAIN_SIGMAS)), scene.readers[0].in_decibels
    share, least_fall, permanent, otsu_weight = TUNINGS[scene.revision]

    def describe(before: np.ndarray, after: np.ndarray) -> list[np.ndarray]:
        return _planes(scene.readers[0].level(before)) + _planes(scene.readers[1].level(after))

    first, second = np.split(scene.at_pixels(describe, halo), 2)
    earlier, later = first[0], second[0]
    if whole := _wholly_flooded(scene, earlier, later):
        return whole
    # If most ground is just as it was, the dates share a scale, and what brightened is not land.
    tolerance = SURE_FALL * np.median(np.abs(second[1]))
    if np.mean(np.abs(later - earlier) < 0.3 * tolerance) > 0.5:
        first, second = (planes[:, later < earlier + tolerance] for planes in (first, second))
        earlier, later = first[0], second[0]
    later_cut = otsu(later)[0]
    land = later >= later_cut
    grain = max(float(np.median(np.abs(second[1, land]))), 1e-3 * float(np.abs(later).mean()), 1e-9)
    # Water that has since receded must not pass for the earlier date's land.
    earlier_cut, explained = otsu(earlier)
    had_water = explained > TWO_CLASSES
    steady = land & (earlier > earlier_cut)
    steady = steady if had_water and steady.mean() > 0.02 else land
    spreads = earlier[steady].std(), later[steady].std()
    gain = float(spreads[1] / spreads[0]) if all(spreads) and not in_decibels else 1.0
    land_level = float(np.median(later[land]))
    offset = float(np.median(later[steady]) - gain * np.median(earlier[steady]))
    was, depth = land_level - (gain * earlier + offset), land_level - later

    # Unlike a histogram, the steepest edges show the shoreline however little water there is.
    new_depth = depth - share * was
    steepness = np.square(second[2:] - share * gain * first[2:]).sum(axis=0) ** 2
    weights = np.nan_to_num(steepness) * (new_depth > 0)
    shore = 0.95 * float(np.average(new_depth, weights=weights)) if weights.any() else 0.0
    if not land.all():
        shore += otsu_weight * (land_level - later_cut - share * np.median(was[~land]) - shore)
    shore, fall = max(shore, LEAST_DEPTH * grain), least_fall * grain
    if in_decibels:
        shore, fall = max(shore, FALL), max(fall, FALL)

    # Speckle and crops make as much ground seem drained as flooded, and a flood does not.
    def count(was: np.ndarray, depth: np.ndarray) -> int:
        deep = depth - share * was > shore
        return int(np.count_nonzero(deep & (depth - was > fall) & (was < permanent * shore)))

    if 2 * count(depth, was) > count(was, depth):
        fall = max(SURE_FALL * grain, shore)
    dry = max(
        land_level - permanent * shore,
        gain * earlier_cut + offset if had_water else -np.inf,
        # Calm water is often cut off at the bottom of a stretch.
        -np.inf if in_decibels else offset + 0.05 * (land_level - offset),
    )
    if had_water:  # which shows how deep water lies
        deep = np.median(earlier[earlier > earlier_cut]) - np.median(
            earlier[earlier <= earlier_cut]
        )
        shore = max(shore, 0.5 * max(gain, 1.0) * float(deep))
    shoreline = (1 - share) * land_level - shore
    return RadarFlood(scene.readers, shoreline, fall, dry, shore, share, gain, offset)


def _planes(level: np.ndarray) -> list[np.ndarray]:
    """The smoothed level, the grain of its speckle, and its slope down and across."""
    smoothed, fine, wide = (blur(level, sigma) for sigma in (SIGMA, *_GRAIN_SIGMAS))
    halo = reach(max(_GRAIN_SIGMAS))
    spare = halo - reach(SIGMA)
    grain = trim(fine, halo - reach(min(_GRAIN_SIGMAS))) - wide
    return [trim(smoothed, spare), grain, *(trim(slope, spare) for slope in np.gradient(smoothed))]


def _wholly_flooded(scene: Scene, earlier: np.ndarray, later: np.ndarray) -> RadarFlood | None:
    """Another gain darkens a scene and keeps its pattern. Water darkens it and wipes that out."""
    in_decibels = scene.readers[0].in_decibels
    land, water = float(np.median(earlier)), float(np.quantile(later, 0.75))
    darker = land - water > 1.5 * FALL if in_decibels else water < 0.45 * land
    gain = 1.0 if in_decibels else water / max(land, 1e-9)
    if not darker or np.cov(earlier, later, bias=True)[0, 1] > 0.6 * gain * earlier.var():
        return None
    name, reader = scene.sample.images[1].name, scene.readers[1]
    highest = max(np.nanmax(after[list(reader.roles.values())]) for _, after in scene.sample)
    # A stretch of its own always reaches the top, and one bright target then darkens all the rest.
    if scene.revision > 1 and not in_decibels and highest > 250:
        raise InputError("flood-or-stretch", name)
    tell("flood-everywhere", name)
    half = (land - float(np.median(later))) / 2
    return RadarFlood(scene.readers, land - half, half, land - half, half)
