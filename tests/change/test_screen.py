"""The first stage and the cells spare work, and must not show in the map."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import changekit as ck
from changekit.change.screen import UNSURE, Screen
from changekit.features.columns import CELL
from tests.pairs import make_case

CASE = make_case((400, 400), labelled=900)
PAIR = ck.open_pair(*CASE[:2])


@pytest.fixture(scope="module")
def rule():
    """Of labels all over the scene, some of them wrong, so that the term of place matters."""
    slips = (np.random.default_rng(0).random(CASE.labels.shape) < 0.02) & (CASE.labels != 255)
    return ck.ChangeDetector().fit(PAIR, labels=CASE.labels ^ slips).model_.rule


def mapped(rule, pair):
    return rule.predict_block(*pair.read(pair.grid.window.grow(rule.halo)), 0.0).change


def test_most_pixels_are_settled_although_labels_are_everywhere(rule):
    screen, axis = Screen.fit(PAIR, rule, 0.0), np.arange(400)
    columns = rule.features.describe(*PAIR.read(PAIR.grid.window.grow(rule.halo)))
    verdicts, kept = screen(columns, rule.corrections.bounds(axis, axis))
    exact, unsure = mapped(rule, PAIR), np.nonzero(verdicts == UNSURE)
    np.testing.assert_array_equal(columns.at(*unsure, kept), columns.at(*unsure))
    assert np.mean(verdicts == UNSURE) < 0.3
    np.testing.assert_array_equal(verdicts[verdicts != UNSURE], exact[verdicts != UNSURE])
    assert (exact != mapped(replace(rule, corrections=None), PAIR)).sum() > 50


def test_no_change_of_a_few_pixels_is_lost_though_the_sample_held_none(rule):
    quick, other = replace(rule, screen=Screen.fit(PAIR, rule, 0.0)), make_case((400, 400), seed=1)
    for at, (row, column) in enumerate(np.ndindex(18, 18)):
        side, gain = 1 + at % 5, (0.3, 0.1, 0.02)[at % 3]
        other.after[0, 21 * row + 9 :, 21 * column + 9 :][:side, :side] *= gain
    pair = ck.open_pair(*other[:2])
    exact = mapped(rule, pair)
    sizes = np.bincount(ndimage.label(exact)[0].ravel())
    assert (sizes < 10).sum() > 20
    found = mapped(quick, pair)
    assert found[exact == 1].all() and np.mean(found != exact) < 1e-4


def test_outlines_do_not_favour_the_edges_of_cells(rule):
    """Of a wide feature alone, as the fine ones would hide any steps."""
    columns = rule.features.describe(*PAIR.read(PAIR.grid.window.grow(rule.halo)))
    area = columns[..., :, :][rule.features.names.index("after_16_less_before_16")] < -0.7
    for edges in np.diff(area, axis=0).nonzero()[0], np.diff(area, axis=1).nonzero()[1]:
        assert len(edges) > 1000
        assert np.bincount(edges % CELL).max() < 0.33 * len(edges)  # steps would put all on one


@given(st.integers(0, 380), st.integers(0, 380), st.integers(1, 20))
def test_the_term_of_place_stays_within_bounds_that_no_block_alters(rule, top, left, side):
    corrections, axis = rule.corrections, np.arange(400)
    rows, columns = axis[top : top + side], axis[left : left + side]
    bounds = corrections.bounds(rows, columns)
    bounds = np.zeros((2, side, side)) if bounds is None else bounds
    np.testing.assert_array_equal(bounds, corrections.bounds(axis, axis)[:, rows][..., columns])

    places = np.add(np.argwhere(np.ones((side, side))), (top, left))
    vectors = corrections.machine.vectors
    nearest = np.hypot(*(vectors[:, -2:] - (top, left)).T).argmin()
    added = corrections.decide(np.tile(vectors[nearest, :-2], (side**2, 1)).astype("f4"), places)
    assert (added <= bounds[0].ravel() + 0.02).all() and (-added <= bounds[1].ravel() + 0.02).all()
