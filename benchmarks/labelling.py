"""The labelling page on a whole tile, in Chromium, beside one `detect` run on the same labels.

    python -m benchmarks.labelling [--pair NAME]...

The scene has no overviews. CPU time and memory are the server's; wall time runs until the page
holds every tile of its view. It needs Linux and Chromium.
"""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
import shapely
from playwright.sync_api import sync_playwright
from scipy import ndimage

from benchmarks.common import data_option, print_table
from benchmarks.mosaics import CRS, TRANSFORM, Cost, Mosaic, cost_of, read
from changekit.io.dataset import as_crs
from changekit.io.vectors.vector_output import write_features

SCREEN = {"width": 1600, "height": 900}
#: The screen's pixels for one of the scene's. None shows it whole.
VIEWS = {"whole scene": None, "1:4": 0.25, "1:1": 1, "1:1, past 2,000 labelled pixels": 1}
CLICKS = 3

#: Resolves when the view is drawn with a map later than this version, and gives that map's.
_DRAWN = """async (version) => {
  const { feed, looking } = changekit;
  const layers = [looking.map, ...looking.dates];
  for (;;) {
    await new Promise(requestAnimationFrame);
    if (feed.state.map.version > version && layers.every((layer) => layer.settled)) break;
  }
  return feed.state.map.version;
}"""
_IDLE = """async () => {
  const { feed } = changekit;
  return (await feed.when((state) => state.surveyed === 1 && !state.map.busy)).map.version;
}"""
_LOOK = """async (scale) => {
  const { viewer } = changekit;
  scale ? viewer.look(viewer.centre, scale) : viewer.show();
}"""


class Server(subprocess.Popen):
    def __init__(self, folder, labels):
        command = ["changekit", "label", "before.tif", "after.tif", "--labels", labels]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._start = time.perf_counter()
        super().__init__([*command, "--no-browser"], cwd=folder, text=True, **pipes)

    def used(self):
        """Since it started."""
        ticks = Path(f"/proc/{self.pid}/stat").read_text().split()[13:15]
        peak = Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        cpu = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        return np.array([cpu, time.perf_counter() - self._start, int(peak) / 1024])


@contextmanager
def opened(browser, folder, labels):
    page = browser.new_page(viewport=SCREEN)
    with Server(folder, labels) as server:
        try:
            page.goto(server.stdout.readline().strip(), timeout=0)
            page.wait_for_selector("#classes button", timeout=0)
            yield server, page
        finally:
            page.close()
            server.terminate()


def write_clicks(pair, path, size):
    """The pair's 60 clicks, each on a random copy of its place in the mosaic."""
    small = read(pair / "labels_patches_0.tif")[0]
    patches, count = ndimage.label(small != 255)
    places = np.array(ndimage.minimum_position(small, patches, range(1, count + 1)))
    classes, period = np.where(small[*places.T], "changed", "unchanged"), 2 * np.array(small.shape)
    rows, columns = (
        places + period * np.random.default_rng(0).integers(size // period, size=places.shape)
    ).T
    squares = shapely.box(*TRANSFORM @ (columns, rows + 3), *TRANSFORM @ (columns + 3, rows))
    layer = {"geometry_type": "Polygon", "crs": as_crs(CRS), "overwrite": True}
    write_features(path, [(squares, {"class": classes})], **layer)


def measure(browser, folder):
    """The cost of each step, by name."""
    with opened(browser, folder, "none.gpkg") as (server, page):
        page.evaluate(_DRAWN, 0)
        yield "first view, with the label-free map", Cost(*server.used())
    with opened(browser, folder, "clicks.gpkg") as (server, page):
        page.evaluate(_DRAWN, 0)
        yield "first view, with the map of 60 clicks", Cost(*server.used())
        page.evaluate(_IDLE)
        page.keyboard.press("1")
        for at, (name, scale) in enumerate(VIEWS.items()):
            page.evaluate(_LOOK, scale)
            if at == len(VIEWS) - 1:
                page.keyboard.type("]]]]]")  # squares of 45 pixels
            page.evaluate(_DRAWN, 0)
            costs = []
            for step in range(CLICKS):
                version = page.evaluate(_IDLE)
                page.evaluate(_DRAWN, 0)
                start = server.used() * (1, 1, 0)
                page.mouse.click(400 + 50 * step, 250 + 50 * at)
                page.evaluate(_DRAWN, version)
                costs.append(server.used() - start)
            yield f"click to redrawn view, {name}", Cost(*np.median(costs, axis=0))
        start = server.used() * (1, 1, 0)
        page.keyboard.press("w")
        page.wait_for_selector("#finished[open]", timeout=0)
        yield "Finish: map, report, polygons and model", Cost(*server.used() - start)


def report(folder, title):
    command = "changekit detect before.tif after.tif --labels clicks.gpkg -o map.tif --overwrite"
    whole = cost_of(command, folder, repeats=3)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        costs = {"`detect`": whole, **dict(measure(browser, folder))}
    rows = [
        [
            name,
            *map("{:.2f}".format, (c.cpu, c.cpu / whole.cpu, c.wall, c.wall / whole.wall)),
            f"{c.megabytes:.0f}",
        ]
        for name, c in costs.items()
    ]
    print_table(title, ["Step", "CPU s", "of `detect`", "Wall s", "of `detect`", "Peak MB"], rows)


@click.command(help=__doc__)
@data_option
@click.option(
    "--pair",
    "pairs",
    multiple=True,
    default=["ottawa", "taizhou"],
    help="A real pair to mirror to size. By default ottawa, of one band, and taizhou, of six.",
)
@click.option("--size", default=10_980, type=click.IntRange(4096), help="The clicks need room.")
def main(data, pairs, size):
    for pair in pairs:
        with Mosaic(data / "pairs" / pair, size) as folder:
            write_clicks(data / "pairs" / pair, folder / "clicks.gpkg", size)
            report(folder, f"Labelling {pair} at {size:,}²")


if __name__ == "__main__":
    main()
