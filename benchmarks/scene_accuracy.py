"""Five-fold accuracy of the scene recipes on folders of images.

python -m benchmarks.scene_accuracy [DIR...]

Each DIR holds a folder for each class. By default they are those under $CHANGEKIT_DATA/scenes.
"""

import argparse
import os
import time
from pathlib import Path

import changekit as ck
from changekit.scenes import cross_validate, labelled_images

ENTRANTS = {
    "`paper`: colour": ck.EMDClassifier("paper"),
    "`exponential`: colour, texture and layout": ck.EMDClassifier(method="exponential"),
    "`default`: those and the statistics": ck.EMDClassifier(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="DIR")
    parser.add_argument("--seed", type=int, default=0, help="seed of the folds")
    options = parser.parse_args()
    if not (options.folders or "CHANGEKIT_DATA" in os.environ):
        parser.error("give a folder, or set CHANGEKIT_DATA")
    folders = options.folders or sorted(Path(os.environ["CHANGEKIT_DATA"], "scenes").glob("*/"))

    print("| images | recipe | accuracy | kappa | CPU seconds |\n|---|---|---|---|---|")
    for folder in folders:
        paths, classes = labelled_images(folder)
        for name, classifier in ENTRANTS.items():
            start = time.process_time()
            result = cross_validate({name: classifier}, paths, classes, seed=options.seed)[name]
            seconds, confusion = time.process_time() - start, result.confusion
            figures = f"{confusion.accuracy:.3f} | {confusion.kappa:.3f} | {seconds:.0f}"
            print(f"| {folder.name} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    with ck.workers(1):
        main()
