"""Hypothesis strategies that several test modules share."""

import operator

from hypothesis import strategies as st

from changekit.kernels import RBF, Linear, Polynomial


def vector_kernels(width):
    """Sums, products and weights of vector kernels on some of ``width`` columns."""
    positive = st.floats(0.05, 3)
    basic = st.one_of(
        st.just(Linear()),
        st.builds(RBF, positive),
        st.builds(Polynomial, st.integers(1, 4), st.floats(0.05, 0.5), st.sampled_from([0.0, 1.0])),
    )
    columns = st.lists(st.integers(0, width - 1), min_size=1, max_size=width)
    return st.recursive(
        st.builds(lambda kernel, chosen: kernel.on(chosen), basic, columns),
        lambda inner: st.one_of(
            st.builds(operator.add, inner, inner),
            st.builds(operator.mul, inner, inner),
            st.builds(operator.mul, positive, inner),
        ),
        max_leaves=4,
    )
