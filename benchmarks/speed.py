"""Every figure of speed and memory in the manual, each beside its peer in the same run.

    python -m benchmarks.speed [--only NAME]...

It needs Linux, `changekit` on the PATH, 15 GB of scratch space, and Orfeo Toolbox for `orfeo`.
"""

import os
import shutil
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

import click
import numpy as np
from sklearn.svm import SVC

import changekit as ck
from benchmarks import plain_recipe
from benchmarks.common import data_option, labelled_pairs, print_table
from benchmarks.mosaics import STRIPS, Mosaic, cost_of, read
from changekit.change.screen import Screen
from changekit.features.filters import with_halo
from changekit.io.geotiff import Header, open_outputs
from changekit.io.tiles import compress
from changekit.kernels import RBF
from changekit.support.grid.area import AreaTally

HERE = Path(__file__).parent
FREE = "changekit detect before.tif after.tif -o map.tif --overwrite"
DETECT = f"{FREE} --labels labels.tif"
DELIVERED = (
    f"{DETECT} --min-area 0.5 --report report.html"
    " && changekit polygons map.tif -o patches.gpkg --overwrite"
)
FLOOR = f"{sys.executable} {HERE / 'floor.py'}"
HEADER = "job", "CPU s", "wall s", "peak MB"


def row(name, cost, *more):
    return [name, f"{cost.cpu:.3g}", f"{cost.wall:.3g}", f"{cost.megabytes:.0f}", *more]


def cpu_seconds(function, repeats=1):
    """The least CPU time of some calls, and the result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def orfeo(pairs):
    if not shutil.which("otbcli_ImageClassifier"):
        print("\nOrfeo Toolbox is not installed, so the race is left out.")
        return
    for name in "ottawa", "taizhou":
        with Mosaic(pairs / name, 8192) as folder:
            peer = cost_of(f"sh {HERE / 'orfeo.sh'}", folder)
            cost_of(f"{FREE} && {DELIVERED}", folder)  # warms the compile cache
            jobs = {"changekit": DETECT, "`--exact`": f"{DETECT} --exact", "no labels": FREE}
            jobs["with a minimum area, a report and polygons"] = DELIVERED
            costs = {job: cost_of(command, folder, 3) for job, command in jobs.items()}
            costs = {"Orfeo forest": peer, **costs, "decode and write": cost_of(FLOOR, folder, 3)}
        rows = [row(job, cost, f"{peer.cpu / cost.cpu:.1f}") for job, cost in costs.items()]
        print_table(f"{name}, 8,192²", [*HEADER, "Orfeo's CPU over it"], rows)


def scale(pairs):
    jobs = [
        ("3,472²", 3472, {}, [DETECT]),
        ("10,980²", 10980, {}, [DETECT, FREE, FLOOR]),
        ("10,980², strips", 10980, {"layout": STRIPS}, [DETECT]),
        ("10,980², scattered labels", 10980, {"scattered": True}, [DETECT]),
    ]
    rows = []
    for name, size, options, commands in jobs:
        with Mosaic(pairs / "ottawa", size, **options) as folder:
            for command in commands:
                variant = {FREE: ", no labels", FLOOR: ", decode and write"}.get(command, "")
                rows.append(row(name + variant, cost_of(command, folder, 3)))
    print_table("ottawa at other sizes and layouts", HEADER, rows)


def workers(pairs):
    rows = []
    for name, size in ("ottawa", 10980), ("taizhou", 8192):
        with Mosaic(pairs / name, size) as folder:
            one, two = (cost_of(f"{DETECT} --workers {n}", folder, 3).wall for n in (1, 2))
        rows.append([f"{name}, {size:,}²", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"])
    print_table("Wall seconds by workers", ["scene", "one", "two", "ratio"], rows)


def paper(pairs):
    """Both sides train on, and map, arrays that are in memory."""
    with Mosaic(pairs / "ottawa", 4096) as folder:
        before, after, labels = (read(folder / f"{n}.tif") for n in ("before", "after", "labels"))
    pair, known = ck.open_pair(before, after), labels.ravel() != 255
    fitting, ours = cpu_seconds(lambda: ck.ChangeDetector("paper").fit(pair, labels=labels[0]), 2)
    mapping, found = cpu_seconds(lambda: ours.predict(pair, exact=True).values.ravel(), 3)
    table = [["changekit, `--exact`", f"{fitting:.1f}", f"{mapping:.1f}", "", "", ""]]

    features = ours.model_.rule.features.members[0]
    describing, stack = cpu_seconds(lambda: plain_recipe.features(before, after, features))
    rows, groups = stack.reshape(12, -1).T, features.subgroups.values()
    training, plain = cpu_seconds(
        lambda: plain_recipe.fit(rows[known], labels.ravel()[known], groups)
    )
    for name, predict in ("`SVC.predict`", plain.predict_by_svc), ("NumPy", plain.predict):
        deciding, expected = cpu_seconds(partial(predict, rows))
        slow = describing + deciding
        ratios = f"{slow / mapping:.0f}", f"{(slow + training) / (mapping + fitting):.0f}"
        times = f"{training:.1f}", f"{slow:.1f}"
        table.append(
            [f"libraries, by {name}", *times, *ratios, f"{np.mean(found == expected):.3%}"]
        )
    header = "job", "train CPU s", "map CPU s", "ratio, map", "ratio, both", "same class"
    print_table("The paper's recipe, 4,096²", header, table)


def decision(pairs):
    rng, rows = np.random.default_rng(0), []
    for width in 4, 12, 40:
        x, unseen = rng.normal(size=(900, width)), rng.normal(size=(100_000, width))
        y = x[:, 0] * x[:, 1] + x[:, 2] > 0
        peer = SVC(gamma=1 / width).fit(x, y)
        ours = ck.AdditiveKernelSVC(None, [RBF(1 / width)], standardize=False).fit(x, y)
        slow, expected = cpu_seconds(partial(peer.predict, unseen), 2)
        fast, found = cpu_seconds(partial(ours.predict, unseen), 5)
        each = 1e9 / len(unseen) / len(peer.support_)
        times = f"{slow * each:.1f}", f"{fast * each:.2f}", f"{slow / fast:.0f}"
        rows.append([width, *times, int((found != expected).sum())])
    header = "columns", "scikit-learn", "ours", "ratio", "labels that differ"
    print_table("RBF decision, ns for each sample and support vector", header, rows)


def unseen_half(source, labels):
    """A mosaic repeats itself, which flatters the first stage. Here it is fitted to one half of the
    real pair and tried on the other. The worse of the two ways round counts."""
    before, after = read(source / "before.tif"), read(source / "after.tif")
    rule = ck.ChangeDetector().fit(before, after, source / labels).model_.rule
    dates = with_halo((before.astype("f4"), after.astype("f4")), rule.halo, rule.alignment)
    exact, middle, shares = rule.predict_block(*dates, 0.0).change, before.shape[1] // 2, []
    for seen, unseen in permutations([slice(0, middle), slice(middle, before.shape[1])]):
        screen = Screen.fit(ck.open_pair(before[:, seen], after[:, seen]), rule, 0.0)
        quick = replace(rule, screen=screen).predict_block(*dates, 0.0).change
        shares.append(np.mean(quick[unseen] != exact[unseen]))
    return max(shares)


def first_stage(pairs):
    rows = []
    for source in labelled_pairs(pairs.parent):
        with Mosaic(source, 4096) as folder:
            pair = ck.open_pair(folder / "before.tif", folder / "after.tif")
            detector = ck.ChangeDetector().fit(pair, labels=folder / "labels.tif")
            quick, exact = (detector.predict(pair, exact=exact).values for exact in (False, True))
        halves = [unseen_half(source, f"labels_{name}.tif") for name in ("random_0", "patches_1")]
        rows.append([source.name, *(10_000 * np.array([np.mean(quick != exact), *halves]))])
    header = "pair", "4,096²", "unseen half", "unseen half, 60 clicks"
    print_table("The first stage: pixels in 10,000 that differ", header, rows)


def writer(pairs):
    """What the one writer of a cluster must do itself, for each pixel of a finished map."""
    with Mosaic(pairs / "ottawa", 8192) as folder:
        dates = folder / "before.tif", folder / "after.tif"
        detector = ck.ChangeDetector().fit(*dates, folder / "labels.tif")
        mapping, change = cpu_seconds(lambda: detector.predict(*dates).values)
        grid = ck.open_pair(*dates).grid
        windows, header = list(grid.window.tiles(1024, 1024)), Header(grid, "u1", 255, [], {})

        def write(encoded):
            with open_outputs({folder / "map.tif": header}, overwrite=True) as (file,):
                for window in [] if encoded else windows:
                    block = change[window.within(grid.window)]
                    AreaTally(grid).measure(window, block)
                    encoded.append(compress(window, block))
                for tiles in encoded:
                    file.write(tiles)

        encoded = []
        both, alone = (cpu_seconds(partial(write, encoded), repeats)[0] for repeats in (1, 3))
    figures = change.size / alone / 1e6, (mapping + both - alone) / alone
    header = "million pixels a second", "cores that it keeps busy on one band"
    print_table("The writer", header, [[f"{figure:.0f}" for figure in figures]])


def start(pairs):
    """A small job, and the same with an empty compile cache."""
    with Mosaic(pairs / "ottawa", 512) as folder, tempfile.TemporaryDirectory() as caches:
        cost_of(f"{FREE} && {DETECT}", folder)
        jobs = {
            "decode and write": FLOOR,
            "changekit": DETECT,
            "no labels": FREE,
            "first run": f"NUMBA_CACHE_DIR=$(mktemp -d -p {caches}) {DETECT}",
        }
        costs = {job: cost_of(command, folder, 5) for job, command in jobs.items()}
    floor = costs["decode and write"].cpu
    rows = [row(job, cost, f"{cost.cpu / floor:.1f}") for job, cost in costs.items()]
    print_table("ottawa, 512²", [*HEADER, "CPU over the floor"], rows)


PARTS = {
    f.__name__: f for f in (orfeo, scale, workers, paper, decision, first_stage, writer, start)
}


@click.command(help=__doc__)
@data_option
@click.option("--only", multiple=True, type=click.Choice(list(PARTS)), help="May be repeated.")
def main(data, only):
    warnings.simplefilter("ignore")
    print(f"{os.cpu_count()} cores")
    with ck.workers():
        for name in only or PARTS:
            PARTS[name](data.resolve() / "pairs")


if __name__ == "__main__":
    main()
