"""Making tensors, from host data and from nothing, and reading them back."""

import array

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_close, assert_equal, assert_runs_like_numpy, counting, pair, sample

pytestmark = pytest.mark.quick

SOURCES = [
    True,
    7,
    2**63,
    -0.0,
    1j,
    [],
    [[], []],
    [[1, 2], (3, 4)],
    [1, 2.5, True],
    range(3),
    np.float16(2),
    [np.int8(1), np.uint8(2)],
    [np.arange(2), np.arange(2)],
    bytearray(b"abc"),
    array.array("h", [1, -2]),
    np.arange(6, dtype=">u4").reshape(2, 3).T,
    np.frombuffer(bytes(range(9)), np.int32, offset=1),
    np.zeros(3, "i1,i4")["f1"],
]


@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_from_host_data(source):
    expected = np.asarray(source)
    expected = expected.astype(expected.dtype.newbyteorder("="))
    for make in (ct.asarray, ct.Tensor):
        support.assert_same_bits(make(source), expected)
        assert_equal(make(source, dtype="complex64"), expected.astype(np.complex64))


@pytest.mark.parametrize("dtype", support.DTYPES)
def test_round_trip(dtype):
    for layout in support.LAYOUTS:
        a, t = pair(sample((3, 19), dtype, special=True), layout)
        support.assert_same_bits(t, a, layout)
        support.assert_same_bits(ct.asarray(a), a, layout)
        assert (t.ndim, t.size, t.nbytes) == (a.ndim, a.size, a.nbytes)
        assert repr(t.tolist()) == repr(a.tolist())


@pytest.mark.parametrize("dtype", support.DTYPES)
def test_constants(dtype, kernel_shape):
    code = f"""
b, c, d = xp.zeros((2, 3), dtype='{dtype}'), xp.ones(35, dtype='{dtype}'), xp.full((), 3, '{dtype}')
e, f, g = xp.zeros_like(a), xp.ones_like(a.T), xp.full_like(a, 5, dtype='int16')
h = xp.empty_like(a); h.fill(2); i = xp.empty((0, 2), dtype='{dtype}')
j, k = xp.eye(3, dtype='{dtype}'), xp.eye(2, 5, k=-1, dtype='{dtype}')"""
    assert_runs_like_numpy(code, a=sample((3, 4), dtype))


@pytest.mark.parametrize(
    "call",
    [
        "arange(5)",
        "arange(0)",
        "arange(5, 1)",
        "arange(10, -3, -4)",
        "arange(2**40, 2**40 + 3)",
        "arange(0, 1, 0.125)",
        "arange(-3, 3, dtype='int8')",
        "linspace(0, 1, 9)",
        "linspace(2, -3, 7, endpoint=False, dtype='float32')",
        "linspace(4, 5, 1)",
        "linspace(4, 5, 0)",
    ],
)
def test_ranges(call):
    assert_runs_like_numpy(f"a = xp.{call}", assert_close)


def test_constants_cost_nothing_until_they_are_stored():
    with counting() as change:
        total = (ct.arange(1000) * ct.ones((50, 1), dtype="int8")).sum().item()
    assert total == 50 * 499_500
    assert change.bytes_to_device < 1000


def test_python_scalars_come_back():
    t = ct.asarray([[2.5, 0]], dtype="float32")
    assert (t[0, 0].item(), float(t[0, 0]), int(t[0, 0]), complex(t[0, 0])) == (2.5, 2.5, 2, 2.5)
    assert (bool(t[0, 1]), len(t), [row.shape for row in t]) == (False, 1, [(2,)])
    assert ct.asarray(2**64 - 1).item() == 2**64 - 1
    assert "abc"[ct.asarray(1)] == "b"
