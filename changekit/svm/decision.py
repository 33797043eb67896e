"""The compiled decision function.

Pixels lie across the vector lanes, and support vectors stream past them. Columns that all Gaussian
terms treat alike form a *part*, whose squared distance, ‖x‖² + ‖y‖² − 2⟨x, y⟩, those terms share.
Gaussians run in float32, and a decision too near zero for that is computed again in float64.
Polynomials, whose terms can be huge and cancel, always run in float64; linear terms fold into one
weight for each column.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from changekit.compiled.jit import helper, in_place
from changekit.compiled.simd import WIDTH, exp2, load, multiply_add, scratch, store, zeros
from changekit.errors import InputError
from changekit.kernels.algebra import Kernel
from changekit.svm.expansion import Gaussian, Power, expand, powers_of

_FLOAT32_ERROR = 2.0**-21
_MOST_DOUBT = 0.05  # of a margin; past it, float32 is of no use
#: With less, so few decisions are computed again that compiling a loop for them would not pay.
_RARE_DOUBT = 1e-3


class _Gaussians(NamedTuple):
    columns: np.ndarray  # the columns in use, part after part
    centre: np.ndarray  # taken off each, so that float32 keeps the digits that matter
    vectors: np.ndarray  # times −2, (support vectors, columns in use)
    norms: np.ndarray  # squared, (support vectors, parts)
    part_ends: np.ndarray  # where each part ends in `columns`
    term_ends: np.ndarray  # where each term ends in `parts` and `rates`
    parts: np.ndarray
    rates: np.ndarray  # −γ·log₂e
    weights: np.ndarray
    coefficients: np.ndarray  # (support vectors, pairs)


class _Polynomial(NamedTuple):
    columns: np.ndarray
    vectors: np.ndarray  # times γ
    offset: float
    degree: int
    coefficients: np.ndarray  # times the term's weight


@dataclass(frozen=True, eq=False)
class CompiledDecision:
    width: int
    intercepts: np.ndarray
    polynomials: list[_Polynomial]
    rough: _Gaussians | None
    exact: _Gaussians | None
    doubt: float  # a generous bound on the error of `rough`

    @classmethod
    def of(
        cls, kernel: Kernel, vectors: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray
    ) -> "CompiledDecision | None":
        """None for a kernel that is not made of linear, polynomial and RBF terms."""
        width = vectors.shape[1]
        terms = expand(kernel, np.arange(width), width)
        if terms is None:
            return None
        polynomials = [_pack_power(term, vectors, coefficients) for term in powers_of(terms)]
        gaussians = [term for term in terms if isinstance(term, Gaussian)]
        if not gaussians:
            return cls(width, intercepts, polynomials, None, None, 0.0)
        rough, exact = (
            _pack_gaussians(gaussians, vectors, coefficients, dtype)
            for dtype in (np.float32, np.float64)
        )
        # The rounding of an exponent grows with the vector's squared norm, in kernel widths.
        squares = (vectors - vectors.mean(axis=0)) ** 2
        slack = sum(term.weight * (1 + 2 * squares @ term.gammas) for term in gaussians)
        doubt = _FLOAT32_ERROR * float((np.abs(coefficients) @ slack).max())
        if doubt > _MOST_DOUBT:
            return cls(width, intercepts, polynomials, exact, exact, 0.0)
        return cls(width, intercepts, polynomials, rough, exact, doubt)

    def __call__(self, features: np.ndarray, *, signs: bool = True) -> np.ndarray:
        """Decisions, (pairs, samples), for finite features, (columns, samples).

        Unless their ``signs`` matter, those near zero are not computed again.
        """
        if features.ndim != 2 or len(features) != self.width:
            raise InputError("model-columns", expected=self.width, found=len(features))
        if features.dtype != np.float32:
            features = features.astype(np.float64, copy=False)
        decisions = self._evaluate(features, self.rough)
        unsure = np.flatnonzero((np.abs(decisions) < self.doubt).any(axis=0))
        if signs and len(unsure):
            assert self.exact
            few, is_rare = features[:, unsure], self.doubt < _RARE_DOUBT
            decisions[:, unsure] = self._evaluate(few, None if is_rare else self.exact)
            if is_rare:
                decisions[:, unsure] += _in_numpy(few, self.exact)
        return decisions

    def _evaluate(self, features: np.ndarray, gaussians: _Gaussians | None) -> np.ndarray:
        decisions = np.repeat(self.intercepts[:, None].astype(float), features.shape[1], axis=1)
        for polynomial in self.polynomials:
            block, totals = (_zeros(len(rows), float) for rows in (polynomial.columns, decisions))
            _add_polynomial(features, polynomial, block, totals, decisions)
        if gaussians:
            kind, ends = gaussians.centre.dtype, gaussians.part_ends
            if features.dtype != kind:  # centred before it is narrowed, and so compiled but once
                centred = features[gaussians.columns] - gaussians.centre[:, None]
                features, used = centred.astype(kind), np.arange(len(centred))
                gaussians = gaussians._replace(columns=used, centre=np.zeros(len(used), kind))
            work = [_zeros(len(rows), kind) for rows in (gaussians.columns, decisions, ends, ends)]
            features = np.require(features, requirements=["C", "W"])
            _add_gaussians(features, gaussians, decisions, *work)
        return decisions


def _in_numpy(features: np.ndarray, plan: _Gaussians) -> np.ndarray:
    """What `_add_gaussians` adds. Each sum runs along a last axis, so its order is fixed."""
    decisions = []
    for start in range(0, features.shape[1], WIDTH):
        rows = features[plan.columns, start : start + WIDTH].T - plan.centre
        squares = np.square(rows[:, None] + plan.vectors / 2, order="C")
        distances = np.add.reduceat(squares, [0, *plan.part_ends[:-1]], axis=2)
        entries = distances.take(plan.parts, axis=2) * plan.rates
        exponents = np.add.reduceat(entries, [0, *plan.term_ends[:-1]], axis=2)
        values = (np.exp2(exponents) * plan.weights).sum(axis=2)
        decisions.append(np.multiply(values[:, None], plan.coefficients.T, order="C").sum(axis=2))
    return np.concatenate(decisions).T


def _zeros(rows: int, dtype: DTypeLike) -> np.ndarray:
    lanes = scratch(rows, WIDTH, dtype=dtype)
    lanes[:] = 0
    return lanes


def _pack_power(term: Power, vectors: np.ndarray, coefficients: np.ndarray) -> _Polynomial:
    columns = np.flatnonzero(term.gammas)
    scaled, weights = (vectors * term.gammas)[:, columns], term.weight * coefficients
    if term.is_linear:
        scaled, weights = weights @ scaled, np.eye(len(weights))
    scaled, weights = np.ascontiguousarray(scaled), np.ascontiguousarray(weights.T)
    return _Polynomial(columns, scaled, float(term.offset), int(term.degree), weights)


def _pack_gaussians(
    terms: list[Gaussian], vectors: np.ndarray, coefficients: np.ndarray, dtype: type
) -> _Gaussians:
    gammas = np.array([term.gammas for term in terms])
    used = np.flatnonzero(gammas.any(axis=0))
    part_gammas, part_of = np.unique(gammas[:, used], axis=1, return_inverse=True)
    columns = used[np.argsort(part_of.ravel(), kind="stable")]
    term_of, parts = np.nonzero(part_gammas)
    centre = vectors[:, columns].mean(axis=0).astype(dtype)
    centred, part_ends = vectors[:, columns] - centre, np.cumsum(np.bincount(part_of.ravel()))
    return _Gaussians(
        columns,
        centre,
        np.ascontiguousarray(-2 * centred, dtype),
        np.ascontiguousarray(np.add.reduceat(centred**2, [0, *part_ends[:-1]], axis=1), dtype),
        part_ends,
        np.cumsum(np.bincount(term_of)),
        np.ascontiguousarray(parts),
        (-math.log2(math.e) * part_gammas[term_of, parts]).astype(dtype),
        np.array([term.weight for term in terms], dtype),
        np.ascontiguousarray(coefficients.T, dtype),
    )


@helper
def _hand_over(totals: np.ndarray, decisions: np.ndarray, start: int, count: int) -> None:
    for pair in range(len(totals)):
        for lane in range(count):
            decisions[pair, np.uintp(start + lane)] += totals[pair, lane]
        store(totals, pair * WIDTH, zeros(totals))


@in_place
def _add_gaussians(
    features: np.ndarray,
    plan: _Gaussians,
    decisions: np.ndarray,
    block: np.ndarray,
    totals: np.ndarray,
    squares: np.ndarray,
    distances: np.ndarray,
) -> None:
    columns, centre, vectors, norms, part_ends, term_ends, parts, rates, weights, coefficients = (
        plan
    )
    for start in range(0, features.shape[1], WIDTH):
        count = min(WIDTH, features.shape[1] - start)
        for row in range(len(columns)):
            column, middle = columns[row], centre[row]
            for lane in range(count):
                block[row, lane] = features[column, np.uintp(start + lane)] - middle
        row = 0
        for part in range(len(part_ends)):
            square = zeros(block)
            while row < part_ends[part]:
                square = multiply_add(load(block, row * WIDTH), load(block, row * WIDTH), square)
                row += 1
            store(squares, part * WIDTH, square)
        for vector in range(len(vectors)):
            row = 0
            for part in range(len(part_ends)):
                distance = load(squares, part * WIDTH) + norms[vector, part]
                while row < part_ends[part]:
                    factor = vectors[vector, np.uintp(row)]
                    distance = multiply_add(load(block, row * WIDTH), factor, distance)
                    row += 1
                store(distances, part * WIDTH, distance)
            value, entry = zeros(block), 0
            for term in range(len(term_ends)):
                exponent = zeros(block)
                while entry < term_ends[term]:
                    distance = load(distances, parts[entry] * WIDTH)
                    exponent = multiply_add(distance, rates[entry], exponent)
                    entry += 1
                value = multiply_add(exp2(exponent), weights[term], value)
            for pair in range(len(totals)):
                share, at = coefficients[vector, pair], pair * WIDTH
                if share:
                    store(totals, at, multiply_add(value, share, load(totals, at)))
        _hand_over(totals, decisions, start, count)


@in_place
def _add_polynomial(
    features: np.ndarray,
    plan: _Polynomial,
    block: np.ndarray,
    totals: np.ndarray,
    decisions: np.ndarray,
) -> None:
    columns, vectors, offset, degree, coefficients = plan
    for start in range(0, features.shape[1], WIDTH):
        count = min(WIDTH, features.shape[1] - start)
        for row, column in enumerate(columns):
            source = features[column, start : start + count]
            for lane in range(count):
                block[row, lane] = source[lane]
        for vector in range(len(vectors)):
            base = zeros(block) + offset
            for row in range(len(columns)):
                base = multiply_add(load(block, row * WIDTH), vectors[vector, row], base)
            value = base
            for _ in range(degree - 1):
                value = value * base
            for pair in range(len(totals)):
                share, at = coefficients[vector, pair], pair * WIDTH
                if share:
                    store(totals, at, multiply_add(value, share, load(totals, at)))
        _hand_over(totals, decisions, start, count)
