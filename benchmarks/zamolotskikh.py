"""The experiments of Zamolotskikh and Cunningham (2007), as Markdown tables.

python -m benchmarks.zamolotskikh [DIR]

DIR holds a folder for each of two classes. By default it is $CHANGEKIT_DATA/scenes/mountains.
"""

import argparse
import os
import warnings
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

import changekit as ck
from benchmarks.common import print_table
from changekit.scenes import Evaluation, cross_validate, labelled_images

METHODS = ("exponential", "shift", "empirical", "knn")
LENGTHS = range(2, 21)
RANGES = ((2, 5), (5, 10), (10, 20), (2, 20))
RULES = ("silhouette", "stability", "random")
SHIFTS = (-1, -0.85, -0.5, -0.25, -0.1, 0, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16)

Results = dict[tuple, Evaluation]


def entrants() -> dict[tuple, ck.EMDClassifier]:
    fixed = {
        (method, length): ck.EMDClassifier("paper", method=method, length=length)
        for method, length in product(METHODS, LENGTHS)
    }
    chosen = {
        (method, span, rule): ck.EMDClassifier(
            "paper", method=method, length=span, length_rule=rule
        )
        for method, span, rule in product(("exponential", "knn"), RANGES, RULES)
    }
    shifted = {("by", by): ck.EMDClassifier("paper", method="shift", shift=by) for by in SHIFTS}
    return fixed | chosen | shifted


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Shares are printed as percentages."""
    cells = [[f"{100 * c:.1f}" if isinstance(c, float) else c for c in row] for row in rows]
    print_table(title, header, cells)


def accuracy(result: Evaluation) -> float:
    return result.confusion.accuracy


def length_sweep(results: Results) -> None:
    rows = [(length, *(accuracy(results[m, length]) for m in METHODS)) for length in LENGTHS]
    table("Accuracy by signature length (Figure 4)", ("length", *METHODS), rows)


def mcnemar_table(results: Results) -> None:
    rows = []
    for length, rival in product((2, 10, 13), ("knn", "shift", "empirical")):
        first, second = results["exponential", length], results[rival, length]
        test = first.against(second)
        verdict = f"{test.chi2:.2f}", "yes" if test.significant else "no"
        rows.append((length, accuracy(first), rival, accuracy(second), *verdict))
    header = "length", "exponential", "rival", "its accuracy", "χ²", "significant"
    table("McNemar's test (Table 1)", header, rows)


def length_rules(results: Results, method: str, number: int) -> None:
    rows = [(rule, *(accuracy(results[method, span, rule]) for span in RANGES)) for rule in RULES]
    fixed = [[accuracy(results[method, n]) for n in range(low, high + 1)] for low, high in RANGES]
    rows += [("best of fixed", *map(max, fixed)), ("worst of fixed", *map(min, fixed))]
    header = "length by", *(f"{low} to {high}" for low, high in RANGES)
    table(f"A length for each image, {method} (Table {number})", header, rows)


def shift_sweep(results: Results, positive: str) -> None:
    named = {str(by): results["by", by] for by in SHIFTS} | {"−λ": results["shift", 10]}
    rows = [
        (name, accuracy(result), *result.confusion.per_class[positive][:3])
        for name, result in named.items()
    ]
    header = "shift", "accuracy", "precision", "recall", "F-score"
    table(f"The diagonal shift, with {positive} as the positive class (Figure 5)", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = Path(os.environ.get("CHANGEKIT_DATA", "."), "scenes", "mountains")
    parser.add_argument("folder", nargs="?", default=usual, metavar="DIR")
    paths, classes = labelled_images(parser.parse_args().folder)
    images = [np.asarray(Image.open(path).convert("RGB")) for path in paths]  # decoded once

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = cross_validate(entrants(), images, classes)
    length_sweep(results)
    mcnemar_table(results)
    length_rules(results, "exponential", 2)
    length_rules(results, "knn", 3)
    shift_sweep(results, positive=classes[0])
    whole = ck.EMDClassifier("paper", method="shift").fit(images, classes)
    print(f"\nOn all the images, the kernel shifted by −λ is {whole.selection_[0].kernel}.")
    print(f"Warnings, such as of an SVM that did not converge: {len(caught)}.")
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print(f"- {message}")


if __name__ == "__main__":
    main()
