"""Norms over the whole range of each dtype, against exact arithmetic."""

import decimal
import math

import ml_dtypes
import numpy as np
import pytest

import cltensor as ct
from support import assert_close, assert_same_bits, counting, dtypes, sample


def exact_norm(row, p):
    p = decimal.Decimal(p)
    return float(sum(decimal.Decimal(abs(complex(x))) ** p for x in row) ** (1 / p))


def rows_of_every_size(dtype):
    """(3, -4, 1) times each power of two at which they and their norms are normal numbers."""
    limits = ml_dtypes.finfo(dtype)
    powers = 2.0 ** np.arange(limits.minexp + 2, limits.maxexp - 5)
    row = [3j, -4, 0.6 + 0.8j] if dtype.kind == "c" else [3, -4, 1]
    return (powers[:, None] * row).astype(dtype), powers, limits.dtype


@pytest.mark.parametrize("dtype", dtypes("fc"))
@pytest.mark.parametrize("p", [2, 3, 64, -2, -64])
def test_a_norm_that_the_dtype_can_hold_is_right(dtype, p):
    rows, powers, real = rows_of_every_size(dtype)
    expected = (powers * exact_norm([3, 4, 1], p)).astype(real)
    assert_close(ct.linalg.vector_norm(ct.asarray(rows), axis=1, ord=p), expected, ulps=4, atol=0)


@pytest.mark.parametrize(
    ("row", "p"),
    [
        ([3e19, 4e19], 2),
        ([3e-25, 4e-25], 2),
        ([1e30, 1e-30], 2),
        ([1, 5], 64),
        ([1, 5], 1e6),
        ([1e30, 1e-30], -3),
        ([1e30, 1e-30], 0.5),
    ],
)
def test_mixed_sizes(row, p):
    x = np.array(row, "float32")
    expected = np.float32(max(row) if p == 1e6 else exact_norm(x, p))
    assert_close(ct.linalg.norm(ct.asarray(x), p), expected, atol=0)


@pytest.mark.parametrize("p", [2, 3, -3])
def test_zeros_infinities_and_nan(p):
    x = np.array([[0, 0], [0, 2], [np.inf, 2], [np.inf, np.inf], [np.nan, 2], [np.nan, np.inf]])
    x = x.astype("float32")
    assert_close(ct.linalg.norm(ct.asarray(x), p, 1), np.linalg.norm(x, p, 1))


@pytest.mark.parametrize("size", [1e19, 1e-25])
def test_matrices(size):
    x = ct.asarray([[3 * size, 0], [0, 4 * size]], "float32")
    for p, expected in [("fro", 5), ("nuc", 7), (2, 4), (1, 4), (-math.inf, 3)]:
        assert_close(ct.linalg.matrix_norm(x, ord=p), np.float32(expected * size), atol=0)
    assert_close(ct.linalg.cond(x, "fro"), np.float32(25 / 12))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_an_ordinary_2_norm_has_the_bits_of_the_plain_formula(axis):
    x = ct.asarray(sample((300, 500)))
    assert_same_bits(ct.linalg.norm(x, axis=axis), ct.sqrt((x * x).sum(axis)))


@pytest.mark.parametrize("p", [2, 3])
@pytest.mark.parametrize("axis", [0, 1])
def test_the_norms_of_rows_or_columns_are_one_launch(p, axis):
    x = ct.asarray(sample((300, 500)))
    with counting() as change:
        ct.realize(ct.linalg.norm(x, p, axis))
    assert (change.runs, change.bytes_to_host) == (1, 0)


@pytest.mark.device
def test_a_2_norm_reads_its_elements_once():
    x = ct.asarray(sample(1 << 22))
    moved = int(ct.explain(ct.linalg.norm(x)).split()[-3])
    assert x.nbytes <= moved < 1.1 * x.nbytes


def test_the_largest_elements_have_a_gradient():
    x = ct.asarray([3e38, 1.0], "float32", requires_grad=True)
    assert_close(ct.grad(ct.linalg.norm(x), [x])[0], np.array([1, 0], "float32"))


@pytest.mark.parametrize("p", [2, 64])
def test_the_gradient_is_the_same_at_every_size(p):
    rows, _, _ = rows_of_every_size(np.dtype("float32"))
    x = ct.asarray(rows[8:], requires_grad=True)
    (gradient,) = ct.grad(ct.linalg.norm(x, p, 1).sum(), [x])
    expected = [1, -1, 1] * (np.array([3, 4, 1]) / exact_norm([3, 4, 1], p)) ** (p - 1)
    assert_close(gradient, np.broadcast_to(expected, x.shape).astype("float32"))
