"""The host gives the very bits of the device's products, scans and sorts."""

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_same_bits, counting, sample, shared_device

pytestmark = [pytest.mark.device, pytest.mark.skipif(not support.HAS_DOUBLE, reason="no float64")]


def assert_sides_agree(kernels, function, *arrays):
    results = []
    for host in ("auto", "never"):
        with shared_device(kernels=kernels, host=host):
            tensors = [ct.asarray(array) for array in arrays]
            with counting() as change:
                results.append(function(*tensors).numpy())
        assert (change.launches if host == "never" else change.host_runs) > 0
    assert_same_bits(*results, [array.shape for array in arrays])


PRODUCTS = [
    (1, 700, 1),
    (9, 301, 1),
    (1, 150, 70),
    (40, 1030, 1),
    (13, 3, 5),
    (33, 300, 21),
    (2, 2500, 3),
    (6, 1101, 11),
]


@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
@pytest.mark.parametrize("dtype", ["float64", "complex64", "float16"])
def test_products(kernels, dtype):
    for m, k, n in PRODUCTS:
        a, b = sample((m, k), dtype), sample((k, n), dtype, seed=1)
        assert_sides_agree(kernels, ct.matmul, a, b)
        assert_sides_agree(kernels, ct.matmul, np.asfortranarray(a), np.asfortranarray(b))


@pytest.mark.quick
@pytest.mark.parametrize("dtype", support.dtypes("biu"))
def test_exact_products_of_views(dtype):
    a, b = sample((3, 20, 90), dtype), sample((90, 40), dtype, seed=1)
    with shared_device(host="auto"):
        for key in (np.s_[::-2, ::3], np.s_[::2, 1], np.s_[:45]):
            assert_same_bits(ct.asarray(a)[..., 1::2] @ ct.asarray(b)[key], a[..., 1::2] @ b[key])


@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_scans(kernels, dtype):
    for shape, axis in [(7, 0), (300, 0), (9000, 0), ((5, 70), 1), ((300, 3), 0), ((2, 4200), 1)]:
        x = sample(shape, dtype)
        assert_sides_agree(kernels, lambda x, axis=axis: x.cumsum(axis), x)
        assert_sides_agree(kernels, lambda x, axis=axis: x.cumprod(axis), 1 + x / 64)


@pytest.mark.quick
@pytest.mark.parametrize("dtype", support.dtypes())
def test_sorts_are_stable_and_in_numpys_order(dtype):
    for shape in (5, 17, (3, 400), 2000 if dtype.itemsize < 16 else 700):
        x = sample(shape, dtype, special=True)
        keys = x.astype("float32") if dtype == support.BFLOAT16 else x
        with shared_device(host="auto"), counting() as change:
            order = np.argsort(keys, stable=True)
            assert_same_bits(ct.argsort(ct.asarray(x)), order)
            assert_same_bits(ct.sort(ct.asarray(x)), np.take_along_axis(x, order, -1))
        assert change.launches == 0
