"""The templates that only large or unusual work reaches, each on the least that does.

With the other tests marked `kernels`, these bring every portable kernel before Oclgrind.
"""

import os

import numpy as np
import pytest

import cltensor as ct
from support import assert_equal, assert_runs_like_numpy, require_full_groups, sample, shared_device

pytestmark = [pytest.mark.device, pytest.mark.kernels]

CASES = [
    ("cpu", "partial reduce", "b = a.max(0)", (65_540, 2), "int8"),
    ("gpu", "partial reduce", "b = a.max(0)", (16_390, 2), "int8"),
    ("cpu", "reduce", "b, c = a.sum(0), a.argmax(1)", (21, 37), "int32"),
    ("gpu", "reduce", "b, c = a.sum(0), a.argmax(1)", (21, 37), "int32"),
    ("cpu", "sort: move", "b = xp.sort(a)", (65_600,), "uint8"),
    ("cpu", "scan: totals", "b = a.cumsum(dtype='int32')", (66_000,), "int32"),
    ("gpu", "matmul: sum", "b = a @ a.T", (20, 520), "int32"),
]


@pytest.mark.parametrize(("kernels", "label", "code", "shape", "dtype"), CASES, ids=str)
def test_a_template_is_reached(kernels, label, code, shape, dtype):
    if label == "scan: totals" and os.cpu_count() == 1:
        pytest.skip("a single core scans in one pass")
    if label == "matmul: sum":
        require_full_groups()
    with shared_device(kernels=kernels, jit="always", matmul="portable"), ct.profile() as profile:
        assert_runs_like_numpy(code, a=sample(shape, dtype))
    assert any(launch.label.startswith(label) for launch in profile.launches)


def test_gathers_scatters_and_updates_in_place(engine):
    code = """
i = xp.asarray([4, 0, 4, -1])
b = a[i] + 1
a[i[:2], 1:] = b[:2, :-1]
a[1:, 2:] += 3
a[2, 3:4] += 1
xp.add.at(a, i, b)"""
    assert_runs_like_numpy(code, a=sample((7, 9), "int32"))


def test_random_bits_are_the_same_in_every_kernel(engine):
    def draw():
        return ct.random.default_rng(0).integers(100, size=70, dtype="int32").numpy()

    with shared_device():
        expected = draw()
    assert_equal(draw(), expected)
    assert len(np.unique(expected)) > 35
