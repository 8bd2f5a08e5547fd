"""Views and writes: what aliases what, and that laziness never shows."""

import itertools

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_equal, assert_runs_like_numpy, pair, sample

pytestmark = pytest.mark.quick

KEYS = (
    """
1 | -1 | 1:3 | ::2 | ::-1 | -2:0:-3 | 3:1 | -99:99 | 99:-99:-1 | None | ... | () | :, 2 | ..., ::-2
1, None, 2:, -1 | None, ..., None | 1, 2, 3, ... | ::2**62 | -2**70:2**70 | np.int8(1), np.uint64(2)
""".replace("\n", "|")
    .strip("|")
    .split("|")
)
VIEWS = [f"a[{key.strip()}]" for key in KEYS] + [
    "a.T",
    "a.mT",
    "xp.permute_dims(a, (1, -1, 0))",
    "a.reshape(-1)",
    "a.reshape(2, 2, 30)",
    "a.reshape(4, 1, 5, 3, 2)",
    "a.reshape(20, 6)[::3].T[1:]",
    "a[:, :1].T.reshape(6, 4)",
]


@pytest.mark.parametrize("view", VIEWS)
def test_view_reads_and_aliases_as_in_numpy(view):
    for layout, pending in itertools.product(support.FAITHFUL_LAYOUTS, (False, True)):
        sides = []
        for xp, a in zip((np, ct), pair(sample((4, 5, 6), "int32"), layout), strict=True):
            base = a + 1 if pending else a
            v = eval(view, {"xp": xp, "np": np, "a": base})
            before = v * 2
            v += 1000
            base -= 7
            sides.append((base, v, before))
        for expected, actual in zip(*sides, strict=True):
            assert_equal(actual, expected, (layout, pending))


@pytest.mark.parametrize("dtype", support.DTYPES)
def test_assignment_leaves_the_neighbours_alone(dtype, kernel_shape):
    keys = [np.s_[1], np.s_[:, 1:-1], np.s_[::2, ::-3], np.s_[2, 17], np.s_[:, 5], np.s_[1:1]]
    a, t = pair(sample((4, 35), dtype))
    for seed, key in enumerate(keys):
        values = sample(a[key].shape, dtype, seed + 1)
        for source in (values, ct.asarray(values), 1, values[..., :1] if values.ndim else values):
            t[key], a[key] = source, support.host(source)
            support.assert_same_bits(t, a, key)


@pytest.mark.kernels
def test_shifted_reads_into_a_sliced_target(engine):
    code = "a[1:-1, 1:-1] = a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2]"
    assert_runs_like_numpy(code, a=sample((7, 41)))


@pytest.mark.parametrize(
    "code",
    [
        # A result's strides decide whether a later reshape aliases.
        "b = a.T + 1; c = b.reshape(-1); c[0] = 99",
        "b = a.T + 1; c = b.T.reshape(-1); c[0] = 99",
        "b = a.T + a; c = b.reshape(-1); c[0] = 99",
        "b = a.T.astype('int16'); c = b.reshape(-1); c[1] = 99",
        "b = a.T.copy(); c = b.reshape(-1); c[1] = 99",
        # A full integer index copies.
        "b = a[0]; b[0], b[1] = b[1], b[0]",
        "b = a[1, 2]; a[1, 2] = 99",
        "a[0], a[1] = a[1], a[0]",
        # Two equal constants, and copies, are separate storages.
        "b, c = xp.zeros(3, dtype='int32'), xp.zeros(3, dtype='int32'); b[0] = 1; c += 2",
        "b = a.copy(); c = a.copy(); b[0] = 0; a += 1",
        "b = +a; b[0] = 0",
        "b = a.astype('int32'); a[0] = 0",
        "b = a.sum(axis=()); b[0] = 0",
        "b = xp.zeros_like(a); b[...] = a; a[0] = 0; b[1] = 1",
        # Whole and partial writes, through any view.
        "b = a[1:]; a *= 2; a += 1; b -= 3",
        "b = a.T; b[...] = a * 2; b[::-1] = a + 1",
        "b = a.reshape(-1); a[::-1, ::-1] = a + 1",
        "a[1] += 1; a[1] *= a[2]; a[:, 1] -= a[1]",
        "a[...] = a; a[1] = a[1]; a[1:] = a[:-1]",
        "b = a[2]; a.fill(3); b.fill(4)",
        "a[1] = [1, 2, 3, 4, 5, 6]; a[:, 0] = np.arange(6)[::-1]; a[2, 2] = 2.9",
        "b = a * 2; xp.add(a, b, out=b[::-1]); xp.negative(a.T, out=a)",
        "for row in a: row += row[::-1]",
        "a += xp.ones(6, dtype='int64')",
    ],
)
def test_aliasing(code, kernel_shape):
    assert_runs_like_numpy(code, a=np.arange(36, dtype=np.int32).reshape(6, 6))


def test_an_upload_is_a_snapshot():
    array = np.arange(1 << 20, dtype=np.int32)
    tensor, total = ct.asarray(array), ct.zeros(1 << 20, dtype="int32")
    total[...] = array
    array[...] = -1
    assert_equal(tensor, np.arange(1 << 20, dtype=np.int32))
    assert_equal(total, tensor)


@pytest.mark.parametrize("layout", support.LAYOUTS)
def test_exports_outlast_writes_and_the_tensor(layout):
    a, t = pair(sample((4, 5), "int16"), layout)
    exports = [np.asarray(t), memoryview(t), t.numpy(), np.array(t)]
    assert [np.asarray(export).flags.writeable for export in exports] == [False, False, True, True]
    if layout != "broadcast":
        t[..., None][:1] = 0
        t += 1
    ct.realize(t)
    del t
    ct.realize(*(ct.full((4, 5), seed, dtype="int16") for seed in range(4)))
    for export in exports:
        assert_equal(np.asarray(export), a)


@pytest.mark.parametrize("layout", support.FAITHFUL_LAYOUTS)
def test_a_mapped_write_is_seen_by_views_and_not_by_earlier_work(layout):
    a, t = pair(sample((4, 5)), layout)
    earlier, snapshot, copy, row = t * 2, np.asarray(t), t.copy(), t[1]
    with t.mapped() as lent:
        assert_equal(lent, a)
        lent[1] = 9
    assert_equal(row, np.full(5, 9, np.float32))
    for value in (earlier / 2, snapshot, copy):
        assert_equal(value, a)
