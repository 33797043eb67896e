"""Burns and lost vegetation: an index that falls by more than the season explains."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from changekit.change.events.readers import Reader
from changekit.change.events.rule import Rule, Scene
from changekit.change.model import STEEPNESS
from changekit.errors import InputError
from changekit.features.filters import blur, reach, trim
from changekit.feedback import tell
from changekit.imagery.backscatter import LOOK_SIGMA

#: From two blocks: the fall of an index, and where the event could be its cause.
Measure = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

SATURATION = 2.5  # cuts; keeps a severe core from bleeding outwards
CUT_SHARE = 0.42  # of the event's mean fall: its fringe is milder than its core
SAME_SEASON = 45  # days apart in the year


@dataclass(frozen=True)
class Loss(Rule):
    """The event is where the smoothed fall, less that of the season, passes the cut."""

    measure: Measure
    title: str
    sigma: float
    #: The range of the cut, and the most that the season is believed to explain.
    cuts: tuple[float, float]
    most_season: float
    #: The margin that the measure uses up.
    own_halo: int = 0
    #: The most that a rise of the whole scene may add to a fall. Ground that stayed as it was while
    #: the rest grew greener has lost nothing.
    most_greening: float = 0.0
    #: Whether the event looks just like autumn or a dry season.
    like_autumn: bool = False
    season: float = 0.0
    cut: float = np.inf

    @property
    def method(self) -> str:
        return self.title

    @property
    def halo(self) -> int:
        return self.own_halo + reach(self.sigma)

    def margins(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fall, of_event = blur(np.stack(self._falls(before, after)), self.sigma) / self.cut - 1
        return fall, of_event

    def evidence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The second margin is never the larger, so the first is spared."""
        return (blur(self._falls(before, after)[1], self.sigma) / self.cut - 1) * STEEPNESS

    def _falls(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fall, possible = self.measure(before, after)
        limit = SATURATION * self.cut
        fall = np.clip(fall - self.season, -limit, limit)
        return fall, np.where(possible, fall, np.minimum(fall, 0))

    def fit(self, scene: Scene) -> "Loss":
        def describe(*blocks: np.ndarray) -> np.ndarray:
            fall, possible = self.measure(*blocks)
            share = np.where(np.isnan(fall), fall, possible)
            return blur(np.stack([fall, share]), self.sigma)

        fall, possible = scene.at_pixels(describe, self.halo)
        season, (cut, highest) = _commonest(fall, self.cuts[0]), self.cuts
        if season > self.most_season + cut:  # the commonest ground is the event itself
            mild = fall[fall < self.most_season]
            season = _commonest(mild, cut) if len(mild) > 0.05 * len(fall) else 0.0
            if len(mild) <= 0.05 * len(fall) and possible.mean() > 0.5:
                if self.like_autumn:
                    _require_one_season(scene)
                tell("event-everywhere", scene.sample.pair.name)
        most_rise = self.most_greening
        # Without calibration, a rise of the whole scene may be another gain, which hides a fall.
        if scene.revision == 1 or not all(reader.calibrated for reader in scene.readers):
            most_rise = self.most_season
        season = float(np.clip(season, -most_rise, self.most_season))
        falls = fall[possible > 0.5] - season
        while (falls > cut).any():
            higher = min(CUT_SHARE * float(falls[falls > cut].mean()), highest)
            if higher <= cut:
                break
            cut = higher
        return replace(self, season=season, cut=cut)


def _require_one_season(scene: Scene) -> None:
    if days := scene.days:
        apart = (days[1] - days[0]).days % 365.25
        if SAME_SEASON < apart < 365.25 - SAME_SEASON:
            name = scene.sample.pair.name
            raise InputError("event-or-season", name, first=days[0], second=days[1])


def _commonest(values: np.ndarray, width: float) -> float:
    """The middle of the fullest span of this width."""
    ordered = np.sort(values)
    ends = np.searchsorted(ordered, ordered + width, side="right")
    start = int((ends - np.arange(len(ends))).argmax())
    return float(np.median(ordered[start : ends[start]]))


def fit_burn(scene: Scene) -> Loss:
    dates, title = scene.readers, "burn: a fall in the burn ratio"
    # Burn severity is conventionally low from a fall of 0.1, and moderate from 0.27.
    rule = Loss(partial(_burn, *dates, 0.0), title, 1.8, (0.075, 0.27), 0.1)
    if "nbr" in dates[0].roles:
        return replace(rule, measure=partial(_index_fall, *dates, "nbr", -1.0)).fit(scene)
    # The bands show which ground could be a scar, so there half of the least cut will do.
    rule = replace(rule, most_greening=0.04).fit(scene)
    if not (dates[1].calibrated and dates[1].roles.keys() >= {"swir16", "swir22"}):
        return rule
    # The fringe of a scar looks like a harvest, so it counts only where most of the fall is char.
    found, charring = scene.at_pixels(
        lambda *blocks: [rule.evidence(*blocks), trim(_charring(dates[1], blocks[1]), rule.halo)],
        rule.halo,
    )
    if (found < 0).all() or np.median(charring[found >= 0]) > _STUBBLE:
        return rule
    tell("burn-like-harvest")
    return replace(rule, measure=partial(_burn, *dates, _CHAR))


def fit_optical_loss(scene: Scene) -> Loss:
    measure = partial(_browning, *scene.readers)
    if "ndvi" in scene.readers[0].roles:
        measure = partial(_index_fall, *scene.readers, "ndvi", _GREEN)
    title = "vegetation loss: a fall in NDVI"
    return Loss(measure, title, 1.0, (0.15, 0.3), 0.15, like_autumn=True).fit(scene)


def fit_radar_loss(scene: Scene) -> Loss:
    title = "vegetation loss: a fall in cross-polarised backscatter"
    # Frost and rain move a whole scene by up to 3 dB.
    rule = Loss(partial(_thinning, *scene.readers), title, 2.5, (2.0, 3.0), 3.0, reach(LOOK_SIGMA))
    return rule.fit(scene)


_GREEN = 0.35  # the least NDVI of vegetation
_CANOPY = -12.0  # the least level of a canopy, in decibels of VV: -18.5 dB of VH
_CHARRED = 0.25  # the highest burn ratio of a scar
_STUBBLE, _CHAR = 0.78, 0.88  # the longer shortwave band over the shorter
_BRIGHTEST_SOIL = 0.3  # in red; cloud and snow are brighter


def _ratio(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first - second) / (first + second)


def _charring(read: Reader, date: np.ndarray) -> np.ndarray:
    return read.reflectance(date, "swir22") / read.reflectance(date, "swir16")


def _burn(
    earlier: Reader, later: Reader, char: float, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    near = earlier.reflectance(before, "nir"), later.reflectance(after, "nir")
    shortwave = (
        earlier.reflectance(before, "swir22", "swir16"),
        later.reflectance(after, "swir22", "swir16"),
    )
    ratio = _ratio(near[1], shortwave[1])
    fall, possible = _ratio(near[0], shortwave[0]) - ratio, near[1] < near[0]
    if not later.calibrated:
        return fall, possible
    # Ground that was in shadow brightens though it burns, so there the scar alone must show it.
    possible = (possible & (ratio < _CHARRED)) | (ratio < 0)
    if later.roles.keys() & {"red", "green"}:
        visible = (
            earlier.reflectance(before, "red", "green"),
            later.reflectance(after, "red", "green"),
        )
        possible &= near[0] > visible[0]  # water has no fuel
        possible &= shortwave[1] > visible[1]  # cloud, snow and water are the other way round
        possible &= visible[1] < np.maximum(1.4 * visible[0], 0.12)  # stubble is pale, char dark
    return fall, possible & (_charring(later, after) > char) if char else possible


def _browning(
    earlier: Reader, later: Reader, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    red = earlier.reflectance(before, "red"), later.reflectance(after, "red")
    was = _ratio(earlier.reflectance(before, "nir"), red[0])
    now = _ratio(later.reflectance(after, "nir"), red[1])
    possible = red[1] > 0.9 * red[0]  # leaves absorb red, and a shadow darkens it further
    if later.calibrated:
        possible &= (was > _GREEN) & (now > 0) & (red[1] < _BRIGHTEST_SOIL)
    return was - now, possible


def _index_fall(
    earlier: Reader, later: Reader, index: str, least: float, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    was = earlier.value(before, index)
    return was - later.value(after, index), was > least


def _thinning(
    earlier: Reader, later: Reader, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    (role,) = earlier.roles
    was = earlier.decibels(before, role)
    # Speckle takes a canopy well under its mean at this scale.
    canopy = _CANOPY - 1 if earlier.calibrated else -np.inf
    return was - later.decibels(after, role), was > canopy
