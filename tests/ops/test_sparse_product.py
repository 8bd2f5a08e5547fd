"""The primitive under CSR products: rows that span chunks, and chunks of many rows."""

import numpy as np
import pytest

import cltensor as ct
from cltensor.scipy.sparse._product import Rows
from sides import assert_sides_agree, each_shape, each_side, in_kernels, whole
from support import assert_equal, sample

# The first row ends with the first chunk, and the second leaves only its end to the third.
LENGTHS = [1023, 1024, 0, 3, *[0] * 1500, 17, 1, 3300, 15, 16, *[2] * 400, 0]
INDPTR = np.cumsum([0, *LENGTHS])
INDICES = np.random.default_rng(0).integers(37, size=INDPTR[-1])


def with_offset(array):
    return ct.asarray(np.concatenate([array[:1], array]))[1:]


def multiply(values, x, index_dtype=np.int32):
    rows = Rows(*(with_offset(a.astype(index_dtype)) for a in (INDPTR, INDICES)), None)
    return rows.multiply(values, x)


def check(dtype, columns, **options):
    values, x = whole(INDICES.size, dtype), whole((37, *columns), dtype, seed=1)
    dense = np.zeros((len(LENGTHS), 37), dtype)
    np.add.at(dense, (np.repeat(np.arange(len(LENGTHS)), LENGTHS), INDICES), values)
    result = multiply(with_offset(values), with_offset(x), **options)
    assert_equal(result.numpy().astype(dtype), dense @ x)


@each_side("iufc", "float32")
def test_vectors_and_matrices(side, dtype):
    if dtype.itemsize == 2 and dtype.kind not in "iu":
        dtype = np.dtype(np.float32)  # in which those are summed
    with side():
        for columns in (), (3,), (4,), (130,):
            check(dtype, columns)


@pytest.mark.kernels
@each_shape
def test_kernels_on_wide_indices(shape):
    with in_kernels(shape):
        for columns in (2,), (5,):
            check(np.dtype(np.int32), columns, index_dtype=np.int64)


@each_shape
def test_the_host_adds_in_the_kernels_order(shape):
    assert_sides_agree(shape, multiply, sample(INDICES.size), sample(37))
