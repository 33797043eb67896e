"""The model of an event. It stores its name and bands, and fits its rule to each pair."""

import zlib
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from changekit.change.cloud import CloudTest, clear_ground, fit_cloud_test
from changekit.change.event_table import EVENTS
from changekit.change.events.bands import Bands, band_choices, find_bands
from changekit.change.events.indices import Indices
from changekit.change.events.losses import fit_burn, fit_optical_loss, fit_radar_loss
from changekit.change.events.optical_flood import fit_optical_flood
from changekit.change.events.radar_flood import fit_radar_flood
from changekit.change.events.readers import Reader
from changekit.change.events.rule import Rule, Scene
from changekit.change.model import Model
from changekit.errors import InputError, ModelError
from changekit.features.filters import at_pixels
from changekit.imagery.band_roles import POLARISATIONS
from changekit.imagery.pair import Pair
from changekit.imagery.sampling import SceneSample, draw_pixels

REVISION = 2
_FIT_PIXELS = 30_000
_UNSTORED = {"stored": False}
_OPTICAL_RULES = {"flood": fit_optical_flood, "burn": fit_burn, "vegetation-loss": fit_optical_loss}
_RADAR_RULES = {"flood": fit_radar_flood, "vegetation-loss": fit_radar_loss}


@dataclass(frozen=True, eq=False)
class EventModel(Model):
    event: str
    seed: int = 0
    bands: Bands = ()
    #: A stored model keeps its maps, so it names the rules that it was made with. Revision 2 hides
    #: cloud, finds rough water and discounts no greening.
    revision: int = REVISION
    fitted: Rule | None = field(default=None, metadata=_UNSTORED)
    cloud: CloudTest | None = field(default=None, metadata=_UNSTORED)
    #: Tells the pair that was fitted from others, so that it is not fitted and warned of twice.
    fitted_to: tuple = field(default=(), metadata=_UNSTORED)

    def __post_init__(self) -> None:
        if self.event not in EVENTS:
            raise InputError("event-unknown", self.event, known=", ".join(EVENTS))
        if self.bands and tuple(role for role, _, _ in self.bands) not in band_choices(self.event):
            raise ValueError(f"these are not bands that show {self.event}")
        if not all(isinstance(at, int) and at >= 0 for _, *both in self.bands for at in both):
            raise ValueError("the positions of the bands must be whole numbers")
        if not (isinstance(self.seed, int) and self.seed >= 0):
            raise ValueError("the seed must be a whole number")
        if self.revision not in range(1, REVISION + 1):
            raise ValueError(f"there is no revision {self.revision} of the rules")

    def fit(self, sample: SceneSample) -> "EventModel":
        checksums = [zlib.crc32(date[:, ::7, ::7].tobytes()) for tile in sample for date in tile]
        mark = checksums, [(image.name, image.bands) for image in sample.images]
        if mark == self.fitted_to:
            return self
        bands = find_bands(self.event, sample, self.bands)
        readers, is_radar = _readers(sample, bands), bands[0][0] in POLARISATIONS
        cloud = None
        if self.revision > 1 and not is_radar:
            # Pale ground may burn or flood, and a clearing leaves it.
            pale = (False, True) if self.event == "vegetation-loss" else (True, False)
            cloud = fit_cloud_test(sample, tuple(one.radiometry for one in readers), pale)
        if cloud and self.event == "burn":  # a scar shows what lay under an earlier shadow
            cloud = replace(cloud, shaded=(False, cloud.shaded[1]))
        pixels = draw_pixels(clear_ground(sample, cloud), _FIT_PIXELS, sample.seed)
        scene = Scene(sample, readers, self.revision, partial(at_pixels, sample, pixels))
        rule = (_RADAR_RULES if is_radar else _OPTICAL_RULES)[self.event](scene)
        _require_order(self.event, scene, rule)
        return replace(self, bands=bands, fitted=rule, cloud=cloud, fitted_to=mark)

    def for_scene(self, pair: Pair) -> "EventModel":
        return self.fit(pair.sample(seed=self.seed))

    @property
    def rule(self) -> Rule:
        if self.fitted is None:
            raise ModelError("event-unfitted", self.event)
        return self.fitted

    @property
    def halo(self) -> int:
        return self.rule.halo + (self.cloud.halo if self.cloud else 0)

    @property
    def method(self) -> str:
        return f"label-free, {self.fitted.method if self.fitted else self.event}"

    def evidence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        if self.cloud:
            before, after = self.cloud.as_gaps(before, after)
        return self.rule.evidence(before, after)

    def indices(self, sample: SceneSample) -> Indices:
        """The event's physical measures. They need no fitted rule."""
        bands = self.bands if self.fitted else find_bands(self.event, sample, self.bands)
        return Indices(self.event, _readers(sample, bands))

    def summary(self) -> dict[str, Any]:
        return {"event": self.event}


def _require_order(event: str, scene: Scene, rule: Rule) -> None:
    """Refuse dates that are given the wrong way round, as they would map nothing."""
    if not (days := scene.days) or days[0] <= days[1]:
        return
    if event == "flood":  # the dry image may well be the later one
        backwards = replace(rule, readers=scene.readers[::-1])  # type: ignore[type-var]

        def both_ways(before: np.ndarray, after: np.ndarray) -> list[np.ndarray]:
            return [rule.evidence(before, after), backwards.evidence(after, before)]

        flooded, drained = (scene.at_pixels(both_ways, rule.halo) >= 0).mean(axis=1)
        if flooded > drained:
            return
    before, after = (image.name for image in scene.sample.images)
    raise InputError("event-dates-swapped", before, after=after, later=days[0], earlier=days[1])


def _readers(sample: SceneSample, bands: Bands) -> tuple[Reader, Reader]:
    roles = {role: at for role, at, _ in bands}, {role: at for role, _, at in bands}
    radiometry = sample.radiometry
    if any(own.items() - date.roles.items() for own, date in zip(roles, radiometry, strict=True)):
        # A stored model knows roles that the names of these bands do not show.
        images = []
        for image, own in zip(sample.images, roles, strict=True):
            names = {at: role for role, at in own.items()}
            images.append(image.renamed([names.get(at) for at in range(image.count)]))
        radiometry = sample.pair.with_images(images, same_values=True).radiometry
    return Reader(radiometry[0], roles[0]), Reader(radiometry[1], roles[1])
