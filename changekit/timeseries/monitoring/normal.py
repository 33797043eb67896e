"""What the history of a scene settles for all later passes: its channels, rules and orbits."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np

from changekit.imagery.cube import Cube
from changekit.timeseries.background import Background
from changekit.timeseries.monitoring.update import Look, Rules
from changekit.timeseries.orbits import SENTINEL_1_CYCLE
from changekit.timeseries.signal import Signal

#: An alert cannot wait for its neighbours' later passes, so speckle is smoothed more.
SPECKLE_SIGMA = 1.5
#: A change that should last must outlast this, which a wet spell or a run of clouds seldom does.
_LASTING_DAYS = 12
#: The evidence that confirms an alert, and that reports it. An optical event needs less, as it
#: must show in more passes. With no event, noise has more directions to stray in.
_RADAR_EVIDENCE, _OPTICAL_EVIDENCE, _ANY_EVIDENCE = (3.4, 1.8), (3.0, 1.5), (5.0, 1.8)
#: The least prior deviation of the cycle: some ground has far more of one than the scene's usual.
_RADAR_SEASON, _OPTICAL_SEASON = 0.6, 1.2
#: Dates that fall on no more days of Sentinel-1's cycle than these are taken to follow it.
_CYCLE_DAYS = 4


@dataclass(frozen=True, eq=False)
class Normal:
    signal: Signal
    #: How much a shift in each channel raises the bands, or the event's index.
    brightening: np.ndarray
    rules: Rules
    #: The prior deviation of a pixel's yearly cycle.
    season: float
    #: The day that is counted as 0.
    epoch: date
    #: The number of each orbit, by its name or its day of the cycle. Others are new orbits.
    #: It is empty where orbits cannot be told apart, and all passes then count as one.
    orbits: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        quantities = 1 if self.signal.index else len(self.signal.positions)
        shapes = self.signal.knees.shape, self.signal.matrix.shape
        if shapes != ((quantities,), (quantities, self.channels)):
            raise ValueError("the bands and the channels do not fit together")
        if min(self.orbits.values(), default=0) < 0:
            raise ValueError("an orbit has a negative number")

    @classmethod
    def of(cls, background: Background, cube: Cube) -> "Normal":
        signal = background.signal
        needed, lasting = signal.needed, _LASTING_DAYS if signal.needed > 2 else 0
        if not signal.optical:  # no missed cloud can show twice
            needed = min(needed, 2)
        of_event = _OPTICAL_EVIDENCE if signal.optical else _RADAR_EVIDENCE
        evidence = of_event if signal.least else _ANY_EVIDENCE
        rules = Rules(float(signal.least), needed, float(lasting), *evidence)
        season = max(background.season, _OPTICAL_SEASON if signal.optical else _RADAR_SEASON)
        epoch = (cube.days[0] - np.timedelta64(1, "D")).item()
        orbits = _orbits(background, cube)
        return cls(signal, background.brightening, rules, season, epoch, orbits)

    @property
    def channels(self) -> int:
        return len(self.brightening)

    @property
    def sense(self) -> np.ndarray:
        """From a shift in the channels to the fall that the event makes. Zeros with no event."""
        return -self.brightening * np.float32(self.rules.least > 0)

    @property
    def orbit_count(self) -> int:
        return max(self.orbits.values(), default=0) + 1

    def orbit_of(self, day: date, name: str | None) -> int | None:
        """None for an orbit that has not been seen."""
        if not self.orbits:
            return 0
        return self.orbits.get(name or _day_of_cycle(day))

    def with_orbit(self, day: date, name: str | None) -> "Normal":
        return replace(self, orbits=self.orbits | {name or _day_of_cycle(day): self.orbit_count})

    def days(self, numbers: np.ndarray) -> np.ndarray:
        """The days that a state counts so, with NaT for 0."""
        days = np.datetime64(self.epoch) + numbers.astype("timedelta64[D]")
        return np.where(numbers, days, np.datetime64("NaT", "D"))

    def look(self, day: date, orbit: int, weight: float = 1.0, *, again: bool = False) -> Look:
        """``again`` is for another part of a pass that has been taken."""
        number = (day - self.epoch).days
        angle = 2 * np.pi * day.toordinal() / 365.25
        cosine, sine = float(self.season * np.cos(angle)), float(self.season * np.sin(angle))
        return Look(number, number if again else number + 1, orbit, cosine, sine, float(weight))


def _day_of_cycle(day: date) -> str:
    return f"day {day.toordinal() % SENTINEL_1_CYCLE} of the cycle"


def _orbits(background: Background, cube: Cube) -> dict[str, int]:
    """The orbits as a series tells them apart, under names that a later pass can be known by."""
    numbers = np.zeros(len(cube.days), int)
    for number, group in enumerate(background.orbits.groups):
        numbers[group] = number
    names = [
        name or _day_of_cycle(day)
        for name, day in zip(cube.orbits, cube.days.tolist(), strict=True)
    ]
    if all(cube.orbits):
        known = len(set(names)) <= len(names) / 2  # or else they count revolutions
    else:
        known = not background.signal.optical and len(set(names)) <= _CYCLE_DAYS
    if not (known or numbers.any()):
        return {}
    return dict(zip(names, numbers.tolist(), strict=True))
