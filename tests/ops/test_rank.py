"""The primitive under rank filters, by a network and by counting."""

import numpy as np
import pytest

import cltensor as ct
from sides import COMPILES_FAST, each_shape, in_kernels, on_host
from support import assert_equal

# The neighbours, a rank, the bits of a key, and the outputs.
CASES = [(35, 17, 32, 700), (130, 65, 8, 4200), (129, 127, 64, 5), (49, 24, 32, 4200)]
CASES += [(64, 1, 64, 300), (128, 77, 16, 1), (81, 40, 32, 900), (13, 4, 64, 9000)]


def check(count, rank, bits, outputs):
    rng = np.random.default_rng(count)
    offsets = np.sort(rng.choice(200, count, replace=False))
    keys = rng.integers(2**bits, size=outputs + offsets[-1] + 1, dtype=f"u{max(bits // 8, 4)}")
    keys[::5], keys[1::7] = 0, 2**bits - 1
    inputs = ct.asarray(keys)[1:], ct.asarray(np.append(0, offsets))[1:]
    (result,) = ct._core.call("rank", inputs, rank, bits, outputs)
    assert_equal(result, np.sort(keys[1 + np.arange(outputs)[:, None] + offsets])[:, rank])


@pytest.mark.quick
def test_on_the_host():
    with on_host():
        for case in CASES:
            check(*case)


@pytest.mark.kernels
@each_shape
def test_both_kernels_at_a_ragged_end(shape):
    with in_kernels(shape):
        check(35, 17, 32, 21)
        check(130, 65, 2, 21)


@each_shape
def test_in_kernels(shape):
    with in_kernels(shape):
        for case in CASES if COMPILES_FAST else CASES[:3]:
            check(*case)
