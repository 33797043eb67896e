"""Weights for a sum of kernels, by centred alignment with the classes (Cortes et al., 2012)."""

import numpy as np


def alignment(gram: np.ndarray, classes: np.ndarray) -> float:
    """The cosine between the centred matrix and the ideal one, which is 1 within a class."""
    members = np.eye(classes.max() + 1)[classes]
    members -= members.mean(axis=0)
    row_means, count = gram.mean(axis=1), len(gram)
    # ‖HKH‖², expanded so that the centred matrix is never built.
    squared_norm = (
        np.vdot(gram, gram) - 2 * count * (row_means @ row_means) + (count * row_means.mean()) ** 2
    )
    if squared_norm <= 1e-12 * np.vdot(gram, gram):
        return 0.0
    agreement = np.vdot(members, gram @ members)
    return max(float(agreement / np.sqrt(squared_norm) / np.linalg.norm(members.T @ members)), 0.0)
