"""CPU time for one exact EMD, beside POT and OpenCV.

python -m benchmarks.emd_speed
"""

import time
from collections.abc import Callable
from itertools import combinations

import cv2
import numpy as np
import ot
from scipy.spatial.distance import cdist

import changekit as ck
from changekit.scenes import Signature, pairwise_emd

SIGNATURES = 300
FOR_PEERS = 60  # they are timed on the pairs among the first signatures
ROUNDS = 5


def random_signatures(length: int) -> list[Signature]:
    """Like those of images: each is a cloud of colours round a mean of its own."""
    rng = np.random.default_rng(0)
    return [
        Signature(rng.normal(rng.normal(0, 15, 3), 15, (length, 3)), rng.dirichlet([2] * length))
        for _ in range(SIGNATURES)
    ]


def by_changekit(signatures: list[Signature]) -> np.ndarray:
    return pairwise_emd(signatures)[np.triu_indices(len(signatures), 1)]


def by_pot(signatures: list[Signature]) -> np.ndarray:
    pairs = combinations(signatures, 2)
    return np.array([ot.emd2(a.weights, b.weights, cdist(a.centres, b.centres)) for a, b in pairs])


def by_opencv(signatures: list[Signature]) -> np.ndarray:
    tables = [np.column_stack([s.weights, s.centres]).astype(np.float32) for s in signatures]
    return np.array([cv2.EMD(a, b, cv2.DIST_L2)[0] for a, b in combinations(tables, 2)])


def microseconds(solver: Callable[[list[Signature]], np.ndarray], signatures: list) -> float:
    start = time.process_time()
    pairs = len(solver(signatures))
    return (time.process_time() - start) / pairs * 1e6


def main() -> None:
    print("| clusters | changekit, µs | POT, µs | OpenCV, µs | largest difference from POT |")
    print("|---|---|---|---|---|")
    for length in (5, 10, 20):
        signatures = random_signatures(length)
        few = signatures[:FOR_PEERS]
        difference = abs(by_changekit(few) - by_pot(few)).max()
        entrants = (by_changekit, signatures), (by_pot, few), (by_opencv, few)
        rounds = [[microseconds(*entrant) for entrant in entrants] for _ in range(ROUNDS)]
        ours, *peers = np.median(rounds, axis=0)
        cells = " | ".join(f"{peer:.1f} ({peer / ours:.1f}×)" for peer in peers)
        print(f"| {length} | {ours:.2f} | {cells} | {difference:.0e} |")


if __name__ == "__main__":
    with ck.workers(1):
        main()
