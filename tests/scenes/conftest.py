import numpy as np
import pytest
from PIL import Image

from changekit.scenes import EMDClassifier


def _scene(kind, rng, shape=(24, 24)):
    """Water differs in colour. Crops and forest have the same colours, in rows or at random."""
    rows = np.sin(np.arange(shape[1]) + rng.uniform(0, 6)) * np.ones(shape)
    shade = {
        "crops": rows,
        "forest": rng.permutation(rows.ravel()).reshape(shape),
        "water": 0 * rows,
    }
    colour = (30, 60, 150) if kind == "water" else (90, 140, 60)
    noise = rng.normal(0, 3, 3) + rng.normal(0, 2, (*shape, 3))
    return (colour + 25 * shade[kind][..., None] + noise).round().astype(np.uint8)


@pytest.fixture(scope="session")
def make_scenes():
    def make(count, seed=0, shape=(24, 24)):
        rng, kinds = np.random.default_rng(seed), np.resize(["crops", "forest", "water"], count)
        return [_scene(kind, rng, shape) for kind in kinds], kinds

    return make


@pytest.fixture(scope="session")
def trained(make_scenes):
    return EMDClassifier().fit(*make_scenes(18))


@pytest.fixture
def examples(make_scenes, tmp_path):
    """A folder of PNG files for each class."""
    for number, (image, kind) in enumerate(zip(*make_scenes(15), strict=True)):
        (tmp_path / "examples" / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "examples" / kind / f"{number}.png")
    return tmp_path / "examples"
