import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.filters import threshold_otsu

import changekit as ck
from changekit.change.events.model import EventModel
from changekit.features.splitting import otsu
from changekit.io.opening import open_pair
from tests.events.ground import ALL, LAKE, OPTICAL, PATCH, agreement, area, named, optical, radar
from tests.helpers import read_tif, refused, run, warned, write_tif

pytestmark = pytest.mark.filterwarnings("ignore::changekit.ChangekitWarning")
DUAL = "VV", "VH"


def bytes_of(values, low, high):
    return np.round(255 * np.clip((values - low) / (high - low), 0, 1))


def decibels(power):
    return 10 * np.log10(power)


def own_stretch(power):
    return bytes_of(level := decibels(power[:1]), level.min(), level.max())


RADAR = {
    "power": (radar, lambda power: power, DUAL),
    "vv power": (radar, lambda power: power[:1], ["VV"]),
    "vh power": (radar, lambda power: power[1:], ["VH"]),
    "amplitude": (radar, np.sqrt, DUAL),
    "vv amplitude": (radar, lambda power: np.sqrt(power[:1]), ["VV"]),
    "decibels": (radar, decibels, DUAL),
    "hundredths of decibels": (radar, lambda power: np.round(100 * decibels(power)), DUAL),
    "digital numbers": (radar, lambda power: np.round(600 * np.sqrt(power)), DUAL),
    "8-bit decibels": (radar, lambda power: bytes_of(decibels(power[:1]), -27, 0), ["VV"]),
    "own stretch": (radar, own_stretch, ["VV"]),
}
REFLECTANCE = {
    "reflectance": (optical, lambda values: values, OPTICAL),
    "ten thousand": (optical, lambda values: np.round(1e4 * values), OPTICAL),
    "offset": (optical, lambda values: np.round(1e4 * values + 1000), OPTICAL),
    "landsat": (optical, lambda values: np.round((values + 0.2) / 2.75e-5), OPTICAL),
}
OPTICS = REFLECTANCE | {"8-bit": (optical, lambda values: bytes_of(values, 0, 0.45), OPTICAL)}
FORMS = RADAR | OPTICS


def dates(form, before=(), after=()):
    sensor, store, names = FORMS[form]
    return named(store(sensor(*before)), names), named(store(sensor(*after, seed=1)), names)


def evidence(event, dates, **fields):
    pair = open_pair(*dates)
    model = EventModel(event, **fields).for_scene(pair)
    return model.evidence(*pair.read(pair.grid.window.grow(model.halo)))


def found(event, dates, **fields):
    return evidence(event, dates, **fields) >= 0


def on_days(pair, *days):
    return [
        date.assign_coords(time=np.datetime64(day)) for date, day in zip(pair, days, strict=True)
    ]


CASES = [
    *(("flood", "muddy", form) for form in FORMS),
    *(("burn", "char", form) for form in OPTICS),
    *(("vegetation-loss", "soil", form) for form in (*OPTICS, "power", "decibels")),
]


@pytest.mark.parametrize(("event", "kind", "form"), CASES)
def test_the_event_is_found_and_nothing_without_it(event, kind, form):
    assert agreement(found(event, dates(form, after=[(PATCH, kind)])), area(PATCH)) > 0.85
    assert found(event, dates(form)).mean() < 0.002
    assert found(event, dates(form, before=[(PATCH, kind)])).mean() < 0.002  # the reverse


@pytest.mark.parametrize(
    ("event", "kind", "form"),
    [case for case in CASES if case[0] != "vegetation-loss" and case[2] != "own stretch"],
)
def test_a_scene_that_is_all_event(event, kind, form):
    marked = found(event, dates(form, after=[(ALL, kind), (LAKE, "water")]))
    assert marked[~area(LAKE)].mean() > 0.95
    assert marked[ndimage.binary_erosion(area(LAKE), iterations=2)].mean() < 0.01


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        *(("flood", kind) for kind in ("cloud", "shadow", "snow", "char", "soil")),
        *(("burn", kind) for kind in ("cloud", "shadow", "snow", "muddy", "soil")),
        *(("vegetation-loss", kind) for kind in ("cloud", "shadow", "snow", "muddy")),
    ],
)
def test_other_change_is_not_the_event(event, kind):
    assert not found(event, dates("reflectance", after=[(PATCH, kind)])).any()
    assert not found(event, dates("reflectance", before=[(PATCH, kind)])).any()


@pytest.mark.parametrize("event", ["flood", "burn", "vegetation-loss", None])
@pytest.mark.parametrize("kind", ["cloud", "snow"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_cloud_and_snow_are_not_seen(event, kind, when):
    pair = dates("ten thousand", **{when: [(PATCH, kind)]})
    detector = ck.ChangeDetector(event=event).fit(*pair)
    change = detector.predict(*pair).values
    assert agreement(change == 255, area(PATCH)) > 0.95
    assert (change == 1).mean() < 0.002
    np.testing.assert_array_equal(change, detector.predict(*pair, chunk_size=37))


@pytest.mark.parametrize(("event", "kind"), [("flood", "muddy"), ("burn", "char"), (None, "soil")])
def test_the_shadow_of_a_cloud_is_not_seen_and_the_change_is(event, kind):
    cloud, shadow = np.s_[22:42, 70:], np.s_[70:90, 10:40]
    pair = dates("reflectance", after=[(PATCH, kind), (cloud, "cloud"), (shadow, "shadow")])
    change = ck.ChangeDetector(event=event).fit(*pair).predict(*pair).values
    assert (change[area(cloud) | area(shadow)] == 255).all()
    assert agreement(change == 1, area(PATCH)) > 0.85


def test_new_snow_is_change_if_brighter_ground_is_sought():
    pair = dates("reflectance", after=[(PATCH, "snow")])
    change = ck.ChangeDetector(direction="brighter").fit(*pair).predict(*pair).values
    assert agreement(change == 1, area(PATCH)) > 0.85


def test_a_white_roof_and_pale_sand_are_seen():
    roof = [(np.s_[5:9, 5:9], "cloud")]
    pair = dates("reflectance", [(PATCH, "sand")], [(PATCH, "muddy"), *roof])
    assert not np.isnan(evidence("flood", pair)).any()
    assert agreement(found("flood", pair), area(PATCH)) > 0.85


@pytest.mark.parametrize("form", ["reflectance", "8-bit"])
def test_an_overcast_scene_is_not_seen(form):
    with warned("overcast"):
        assert np.isnan(evidence("flood", dates(form, after=[(ALL, "cloud")]))).all()


def test_a_real_overcast_tile_is_not_seen(real_data):
    pair = [real_data / f"suite/flood_s2/0251/{date}.tif" for date in ("before", "after")]
    assert np.isnan(evidence("flood", pair)).mean() > 0.95


def test_evergreens_are_not_lost_when_their_neighbours_come_into_leaf():
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 1, 96, 96))
    pair = [
        named(np.where(area(PATCH), 0.8, v) + n, ["ndvi"])
        for v, n in zip((0.5, 0.85), noise, strict=True)
    ]
    assert not found("vegetation-loss", pair).any()


def test_water_that_is_dark_in_vh_alone_is_flood_and_was_no_land():
    assert agreement(found("flood", dates("power", after=[(PATCH, "windy")])), area(PATCH)) > 0.85
    calmed = found("flood", dates("power", [(PATCH, "windy")], [(PATCH, "water")]))
    assert not calmed[ndimage.binary_erosion(area(PATCH), iterations=2)].any()


def test_a_model_of_the_first_revision_keeps_its_map():
    model = ck.load_model(Path(__file__).parents[1] / "models/event.ckm")
    pair = dates("power", after=[(PATCH, "windy")])
    assert (model.predict(*pair) == 1).mean() < 0.25 * area(PATCH).mean()
    cloudy = dates("reflectance", after=[(PATCH, "cloud")])
    assert (evidence("burn", cloudy, revision=1) < 0).all()


@pytest.mark.parametrize(("event", "kind"), [("burn", "char"), ("flood", "muddy")])
def test_swapped_dates_are_refused(event, kind):
    pair = on_days(dates("reflectance", after=[(PATCH, kind)]), "2020-06-01", "2020-07-01")
    assert agreement(found(event, pair), area(PATCH)) > 0.85
    with refused("event-dates-swapped"):
        found(event, pair[::-1])


def test_the_dry_image_of_a_flood_may_be_the_later_one():
    pair = on_days(dates("power", after=[(PATCH, "muddy")]), "2020-09-01", "2020-07-01")
    assert agreement(found("flood", pair), area(PATCH)) > 0.85


def test_an_image_is_not_compared_with_itself(tmp_path):
    image = write_tif(tmp_path / "a.tif", np.float32(optical()))
    with refused("image-with-itself"):
        ck.detect(image, image, tmp_path / "map.tif")


def test_a_scene_that_fades_whole_is_lost_only_within_one_season():
    pair = dates("reflectance", [(ALL, "forest")], [(ALL, "soil")])
    assert found("vegetation-loss", on_days(pair, "2020-07-01", "2021-07-20")).all()
    with refused("event-or-season"):
        found("vegetation-loss", on_days(pair, "2020-07-01", "2020-12-01"))


def test_a_stretch_that_one_ship_darkens_is_no_flood():
    before, after = dates("8-bit decibels", after=[(ALL, "muddy")])
    after.values[0, 3, 3] = 255
    with refused("flood-or-stretch"):
        found("flood", (before, after))


def test_a_lake_that_was_under_cloud_or_wind_is_no_flood():
    assert not found("flood", dates("reflectance", before=[(LAKE, "cloud")])).any()
    before, after = dates("power")
    before.values[0][LAKE] *= 5
    assert found("flood", (before, after)).mean() < 0.002


@pytest.mark.parametrize("scale", [96, 10])
@pytest.mark.parametrize("gain", [4, 20])
def test_ground_that_brightens_does_not_make_the_rest_look_wet(scale, gain):
    before, after = np.random.default_rng(0).gamma(12, scale / 12, (2, 1, 96, 96))
    after[0][PATCH] /= 6
    after[0][LAKE] *= gain
    assert (
        agreement(found("flood", (named(before, ["vv"]), named(after, ["vv"]))), area(PATCH)) > 0.85
    )


def test_ground_that_dries_is_no_flood_and_rough_water_is():
    dried = dates("power", [(PATCH, "soil")], [(PATCH, "parched")])
    with warned("flood-like-drying"):
        assert found("flood", dried).mean() < 0.002
    assert agreement(found("flood", dates("power", after=[(PATCH, "rough")])), area(PATCH)) > 0.8


def test_opera_bursts_without_a_flood(real_data):
    assert found("flood", sorted(real_data.glob("products/opera_rtc/*"))).sum() < 100


def test_a_burn_shows_under_an_earlier_shadow():
    pair = dates("reflectance", [(np.s_[10:45, 30:70], "shadow")], [(PATCH, "char")])
    assert agreement(found("burn", pair), area(PATCH)) > 0.85


@pytest.mark.parametrize("event", ["flood", "burn", "vegetation-loss"])
def test_an_offset_at_one_date_is_no_event(event):
    assert not found(event, (dates("ten thousand")[0], dates("offset")[1])).any()


@pytest.mark.parametrize("form", ["own stretch", "8-bit"])
@settings(max_examples=8)
@given(gain=st.floats(0.55, 1.0))
def test_another_stretch_is_no_flood(form, gain):
    before, after = dates(form)
    assert found("flood", (before, np.round(after * gain))).mean() < 0.002


@pytest.mark.parametrize(("event", "form"), [("flood", "own stretch"), ("burn", "reflectance")])
def test_gaps_stay_gaps_and_chunks_do_not_matter(event, form):
    pair = dates(form, after=[(PATCH, "muddy" if event == "flood" else "char")])
    pair[0].values[:, 30:34, 20:70] = np.nan
    detector = ck.ChangeDetector(event=event).fit(*pair)
    score = detector.predict_score(*pair).values
    np.testing.assert_array_equal(np.isnan(score), np.isnan(pair[0][0]))
    np.testing.assert_array_equal(score, detector.predict_score(*pair, chunk_size=37))


@pytest.mark.parametrize("names", [["vv"], ["vh"], ["ndvi"], OPTICAL])
@pytest.mark.parametrize("value", [0.1, 80, 3000])
@pytest.mark.parametrize("side", [1, 20])
def test_flat_and_tiny_scenes_are_empty(names, value, side):
    date = named(np.full((len(names), side, side), value), names)
    events = {"vv": ["flood"], "vh": ["vegetation-loss"], "ndvi": ["vegetation-loss"]}
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for event in events.get(names[0], ["flood", "burn", "vegetation-loss"]):
            assert not found(event, (date, date)).any()


def test_a_stored_model_is_fitted_to_each_pair(tmp_path):
    pair = dates("own stretch", after=[(PATCH, "muddy")])
    ck.save_model(ck.ChangeDetector(event="flood").fit(*dates("own stretch")), tmp_path / "m.ckm")
    model = ck.load_model(tmp_path / "m.ckm")
    assert model.class_names_ == {0: "unchanged", 1: "flood"}
    np.testing.assert_array_equal(model.predict(*pair) == 1, found("flood", pair))


def test_with_labels_the_evidence_is_one_more_group(tmp_path):
    pair = dates("power", after=[(PATCH, "muddy")])
    labels = np.where(np.random.default_rng(0).random(pair[0].shape[1:]) < 0.02, area(PATCH), 255)
    detector = ck.ChangeDetector(event="flood").fit(*pair, labels.astype(np.uint8))
    assert detector.model_.choice.weights["flood"] > 0.05
    ck.save_model(detector, tmp_path / "m.ckm")
    score = ck.load_model(tmp_path / "m.ckm").predict_score(*pair, chunk_size=40).values
    np.testing.assert_array_equal(score, detector.predict_score(*pair))
    assert agreement(score > 0.5, area(PATCH)) > 0.9


@given(seed=st.integers(0, 999))
def test_otsu_agrees_with_scikit_image(seed):
    rng = np.random.default_rng(seed)
    values = np.round(np.r_[rng.normal(40, 9, 300), rng.normal(80, 12, 500)]).astype(int)
    cut, between = otsu(1.0 * values)
    np.testing.assert_array_equal(values > cut, values > threshold_otsu(values))
    assert between == pytest.approx(np.corrcoef(values, values > cut)[0, 1] ** 2)


def test_the_remedy_for_unnamed_bands_works(tmp_path):
    before = write_tif(tmp_path / "a.tif", np.float32(optical()))
    after = write_tif(tmp_path / "b.tif", np.float32(optical((PATCH, "char"))))
    words = "detect", before, after, "-o", tmp_path / "map.tif", "--event", "burn"
    assert "--bands red=N,nir=N,swir16=N,swir22=N" in run(*words).stderr
    done = run(*words, "--bands", "red=2,nir=3,swir16=4,swir22=5")
    assert done.exit_code == 0
    assert agreement(read_tif(tmp_path / "map.tif") == 1, area(PATCH)) > 0.85


def test_the_burn_at_cold_springs_has_no_rim_of_shadow(real_data):
    pair = [real_data / f"pairs/cold_springs/{date}.tif" for date in ("before", "after")]
    reading = {"bands": "red=4,nir=5,swir16=6,swir22=7"}
    burnt = ck.ChangeDetector(event="burn").fit(*pair, **reading).predict(*pair, **reading) == 1
    scar = int(burnt[65:112, 65:178].sum())
    assert scar > 1500
    assert burnt.sum() - scar < 30
