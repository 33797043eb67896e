import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.features import geometry_mask
from rasterio.warp import transform_geom
from scipy import ndimage

from changekit.demo import simulate, write_sample
from tests.helpers import read_tif, refused, run

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("demo") / "new" / "folder", 256)


def polygons(path):
    features = json.loads(path.read_text())["features"]
    return [(feature["properties"]["class"], feature["geometry"]) for feature in features]


@pytest.mark.parametrize(("size", "seed"), [(64, 0), (101, 1), (200, 2), (320, 3)])
def test_the_flood_darkens_the_land_and_the_rest_keeps_its_level(size, seed):
    scene = simulate(size, seed)
    assert scene.before.shape == scene.after.shape == scene.reference.shape == (size, size)
    decibels = 10 * np.log10(scene.after / scene.before)
    flood = scene.reference == 1
    assert np.isfinite(decibels).all()
    assert 0.05 < flood.mean() < 0.25
    assert np.median(decibels[flood]) < -5
    assert abs(np.median(decibels[~flood & ~scene.seasonal])) < 1


def test_some_fields_darken_without_being_flooded():
    scene = simulate(256)
    before, after = (ndimage.uniform_filter(date, 7) for date in (scene.before, scene.after))
    assert np.mean((after < before / 2) & scene.seasonal) > 0.01
    assert not scene.reference[scene.seasonal | scene.river].any()


def test_the_seed_decides_the_scene():
    np.testing.assert_array_equal(simulate(64, 1).after, simulate(64, 1).after)
    assert not np.array_equal(simulate(64, 1).reference, simulate(64, 2).reference)


@pytest.mark.parametrize("size", [63, 2049, 100.5])
def test_sizes_out_of_range_are_refused_before_anything_is_made(size, tmp_path):
    with refused("demo-size"):
        write_sample(tmp_path / "demo", size)
    assert not list(tmp_path.iterdir())


def test_rasters_are_georeferenced_and_say_they_are_simulated(files):
    scene = simulate(256)
    for name in ("before", "after", "reference"):
        with rasterio.open(getattr(files, name)) as raster:
            assert (raster.crs.to_epsg(), raster.res) == (32633, (10, 10))
            assert "Simulated" in raster.tags()["source"]
            np.testing.assert_array_equal(raster.read(1), getattr(scene, name))


def test_each_label_covers_nine_pixels_of_its_class(files):
    labels = polygons(files.labels)
    assert len(labels) == 60
    assert {name for name, _ in labels} == {"unchanged", "flood"}
    with rasterio.open(files.reference) as raster:
        reference, names = raster.read(1), json.loads(raster.tags()["class_names"])
        for name, geometry in labels:
            shape = transform_geom("EPSG:4326", raster.crs, geometry)
            covered = reference[~geometry_mask([shape], raster.shape, raster.transform)]
            assert [names[str(value)] for value in covered] == [name] * 9


def test_one_existing_file_stops_them_all_unless_overwriting(tmp_path):
    (tmp_path / "labels.geojson").write_text("mine")
    with refused("output-exists"):
        write_sample(tmp_path, 64)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    labels = polygons(write_sample(tmp_path, 64, overwrite=True).labels)
    assert {name for name, _ in labels} == {"unchanged", "flood"}


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "demo").touch()
    with refused("folder-not-made"):
        write_sample(tmp_path / "demo", 64)


def test_the_committed_sample_is_what_the_generator_makes(files):
    for path in (files.before, files.after, files.reference):
        # Another processor may round the last of the three digits the other way.
        np.testing.assert_allclose(read_tif(SAMPLE_DATA / path.name), read_tif(path), rtol=2e-3)
    committed = polygons(SAMPLE_DATA / files.labels.name)
    for (name, made), (kept_name, kept) in zip(polygons(files.labels), committed, strict=True):
        assert name == kept_name
        assert shapely.geometry.shape(made).equals_exact(shapely.geometry.shape(kept), 1e-8)
    assert sum(path.stat().st_size for path in SAMPLE_DATA.iterdir()) < 400_000


def test_the_fire_lowers_the_burn_ratio_and_so_does_the_harvest(tmp_path):
    files = write_sample(tmp_path, 128, event="burn")
    with rasterio.open(files.before) as raster:
        nir, swir = (raster.descriptions.index(name) + 1 for name in ("nir", "swir22"))
    before, after = (
        (read_tif(path, nir) - read_tif(path, swir)) / (read_tif(path, nir) + read_tif(path, swir))
        for path in (files.before, files.after)
    )
    fall, burnt = before - after, read_tif(files.reference) == 1
    assert 0.05 < burnt.mean() < 0.25
    assert np.median(fall[burnt]) > 0.27
    assert abs(np.median(fall[~burnt])) < 0.02
    assert (fall[~burnt] > 0.27).mean() > 0.01
    assert {name for name, _ in polygons(files.labels)} == {"unchanged", "burn"}


@pytest.mark.parametrize("kind", ["burn", "town", "stack"])
def test_the_other_demos_map_what_they_simulate(tmp_path, kind):
    said = run("demo", tmp_path, "--kind", kind).stdout
    assert float(said.split("reference: ")[1].split()[0]) > 0.8
    assert list(tmp_path.glob("*.html"))
    with rasterio.open(tmp_path / "reference.tif") as raster:
        assert tuple(gpd.read_file(tmp_path / "districts.gpkg").total_bounds) == raster.bounds


def test_the_demo_of_land_cover_has_the_transitions_that_were_simulated(tmp_path):
    run("demo", tmp_path, "--kind", "cover")
    before, after, change = (read_tif(tmp_path / f"{n}.tif") for n in ("before", "after", "change"))
    assert set(np.unique(after[before != after])) == {40, 50}
    assert np.array_equal(change > 0, before != after)


def test_the_demo_of_tiles_keeps_valleys_to_test_on(tmp_path):
    said = run("demo", tmp_path, "--kind", "tiles").stdout
    assert float(said.split("reference: ")[1].split()[0]) > 0.6
    assert len({read_tif(path).tobytes() for path in tmp_path.glob("*/label/*.tif")}) == 9
