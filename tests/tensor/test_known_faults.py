"""The ways in which tensor libraries are known to give silent wrong answers, one table a kind.

The faults of index width are in test_scale.py; those of CLBlast, threads and gradients lie with the
other tests of each.
"""

import gc

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_close, assert_equal, assert_runs_like_numpy, pair, sample

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

SQUARE = np.arange(36, dtype=np.int32).reshape(6, 6) * 7 % 31


@pytest.mark.parametrize(
    "code",
    [
        "xp.sort(a, axis=0)",
        "xp.argsort(a, axis=1, stable=True)",
        "xp.cumsum(a, axis=1)",
        "a @ a.T",
        "a[[2, 0], 1:]",
        "a[a > 0]",
        "xp.concat([a, a], axis=1)",
        "a.astype('float32')",
        "a.argmax()",
        "a.reshape(-1)",
        "a[:, None, :1].T + a[:, :1]",
        "xp.permute_dims(a[None, :, None], (2, 1, 3, 0)).reshape(7, 5)[1:].T[::2]",
    ],
)
def test_strides(code):
    for layout in support.SHAPED_LAYOUTS:
        a, t = pair(sample((5, 7), "int32"), layout)
        assert_equal(eval(code, {"xp": ct, "a": t}), eval(code, {"xp": np, "a": a}), layout)


@pytest.mark.parametrize("layout", support.LAYOUTS)
def test_host_buffers_of_any_layout_and_byte_order(layout):
    for dtype in ("<i2", ">i2", ">f4", ">c8"):
        array, _ = pair(sample((5, 7), dtype[1:]), layout)
        array = array.astype(dtype, copy=False)
        for source in (array, memoryview(array)):
            assert_equal(ct.asarray(source), array.astype(dtype[1:]), dtype)


@pytest.mark.parametrize(
    "code",
    [
        "b = a[[1, 2], -99:99]; c = a[99:, [0]]; a[[0, 5], 4:99] = -1",
        "b = a[True]; c = a[False]; d = a[np.True_, 1]; a[True] = 3",
        "i = xp.asarray([-1, 0, -2]); b = a[i]; a[i] = 0",
        "i = xp.asarray([0, 1]); b = a[i]; i += 2; c = a[i]; i[0] = 0",
        "b = xp.arange(300 * 300).reshape(300, 300)[xp.asarray([127, -128], dtype='int8')]",
        "b = xp.arange(300)[xp.asarray([255, 200], dtype='uint8')]",
        "a[0] = a[None, None, 1]; a[[2, 3]] = a[None, 4:]",
        "b = a[[1, 0]]; a[0] = 0",
    ],
)
def test_indexing(code):
    assert_runs_like_numpy(code, a=SQUARE)


@pytest.mark.parametrize(
    "code", ["a[[6]]", "a[:, xp.asarray([0, -7])]", "a[[0, 6]] = 9", "a[a[1:] > 0]"]
)
def test_an_index_out_of_range_writes_nothing(code):
    tensor = ct.asarray(SQUARE)
    with pytest.raises(IndexError):
        exec(code, {"xp": ct, "a": tensor})
    assert_equal(tensor, SQUARE)


@pytest.mark.parametrize(
    "code",
    [
        "b, c, d, e = a.sum(), a.prod(0), a.all(0), a.any()",
        "b, c, d, e = a.max(1), a.argmin(1), a.mean(0), a.var()",
        "b, c, d = a.T @ a, a @ a.T, a[:, 0] @ a[:, 0]",
        "b, c, d = xp.sort(a, axis=0), xp.argsort(a), xp.cumsum(a, axis=0)",
        "b, c, d = a.reshape(-1), a.reshape(3, -1), a.T.copy()",
        "a += 1; a[...] = z; b = a[:, [0, 2]]",
        "b, c, d, e = z.sum(), z.argmax(), z.reshape(-1), z[None] * z",
        "z += 1; z[...] = z * 2; b = z[()]; c = z.T",
    ],
)
def test_empty_and_0_d(code):
    assert_runs_like_numpy(code, a=np.zeros((0, 3), np.float32), z=np.array(2, np.float32))


@pytest.mark.parametrize(
    "code",
    [
        "a[1:] += a[:-1]",
        "a[:-1] += a[1:]",
        "a[:, 1:] = a[:, :-1]",
        "a += a.T",
        "a[...] = a[::-1]",
        "a -= a[0]",
        "a[1:] -= a[1:, :1]",
        "a[:3, :3] = a[:3, :3].T",
        "a[::2] = a[:3]",
        "a[0] = a.sum(0)",
        "a[1:] -= a[1:].max()",
        "a @= a",
        "a[1:] = a[:-1] @ a",
        "xp.matmul(a, a.T, out=a)",
        "a[[1, 2, 0]] = a[:3]",
        "a[0] = a[0][a[0] % 6]",
        "a.view('int8')[0, :6] = a[0]",
    ],
)
def test_overlap(code, kernel_shape):
    assert_runs_like_numpy(code, a=SQUARE)


@pytest.mark.parametrize("code", ["b += 1", "b[0, 0] = 1", "b[0][...] = 1", "ct.add(b, 1, out=b)"])
def test_a_broadcast_view_is_read_only(code):
    with pytest.raises(ValueError, match="read-only"):
        exec(code, {"ct": ct, "b": ct.broadcast_to(ct.zeros(3), (2, 3))})


@pytest.mark.parametrize("place", [0, 17, 36])
@pytest.mark.parametrize(
    "code",
    [
        "b, c, d, e = a.max(), a.min(0), a.max(1), xp.maximum(a, a[::-1])",
        "b, c, d = a.argmax(), a.argmin(1), a.T.argmax(0)",
        "b = a * 0; c = a - a; d = a == a; e = a + 0",
    ],
)
def test_nan_is_not_lost(code, place, kernel_shape):
    a = sample((5, 37))
    a[2, place], a[3, 1], a[3, 2], a[4, 0] = np.nan, np.inf, -np.inf, -0.0
    assert_runs_like_numpy(code, a=a)


def test_nan_in_sorts_and_running_extremes():
    a = np.array([1, np.inf, -np.nan, -np.inf, np.nan, 0], np.float32)
    assert_runs_like_numpy("b, c = xp.sort(a), xp.maximum.accumulate(a[::-1])", a=a)


def test_tanh_does_not_overflow(kernel_shape):
    a = np.array([-np.inf, -1e30, -100, 50, 100, 1e30], np.float32)
    assert_runs_like_numpy("b = xp.tanh(a)", a=a)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_padding_stays_out_of_reductions(axis, kernel_shape):
    code = f"""
v = a[1:-1, 1:-1]
b, c, d = (-v).max({axis}), v.min({axis}), xp.log(v).sum({axis})
e, f, g = (1 / v).sum({axis}), (v > 0).all({axis}), (v - xp.inf).argmax({axis})"""
    a = np.pad(np.full((5, 19), 2, np.float32), 1, constant_values=np.nan)
    assert_runs_like_numpy(code, assert_close, a=a)


@pytest.mark.parametrize("dtype", support.dtypes("iu"))
def test_integer_division_and_shifts(dtype, kernel_shape):
    code = """
b = a[:, None]
c, d, e, f = a // b, a % b, a << b, a >> b
g, h, i, j, k = 7 // a, 7 % a, 7 - a, 1 << a, a // 0"""
    assert_runs_like_numpy(code, a=support.special_values(dtype))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3])
def test_whole_powers_of_bools_share_a_dtype(exponent):
    mask = np.array([True, False])
    assert_equal(ct.asarray(mask) ** exponent, np.pow(mask, exponent))


def test_a_negative_integer_power():
    with pytest.raises(ValueError, match="negative"):
        ct.arange(3) ** -2
    assert_runs_like_numpy("b = 2.0 ** a; c = 2 ** -a", assert_close, a=np.int8([0, -1, -6]))


@pytest.mark.parametrize("number", [-1, 256, -(2**63) - 1, 2**63, 2**64, 10**30])
def test_unsigned_against_python_integers(number):
    for dtype in ("uint8", "uint64", "int64"):
        code = f"b, c, d = a < {number}, a == {number}, {number} <= a"
        assert_runs_like_numpy(code, a=support.special_values(dtype))
    assert (number > ct.ones((2, 3), dtype="uint8").T).strides == (1, 3)
    with pytest.raises(OverflowError):
        ct.ones(2, dtype="uint8") + number


def test_bool_bytes_other_than_0_and_1(kernel_shape):
    odd = np.array([0, 1, 2, 128, 255], np.uint8)
    for t in (ct.asarray(odd.view(bool)), ct.asarray(odd).view(bool)):
        assert (t.sum().item(), t.astype("int32").tolist()) == (4, [0, 1, 1, 1, 1])
        assert (~t).tolist() == (t ^ True).tolist() == [True, False, False, False, False]
        assert t[1:].argmax().item() == 0


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_floats_neither_stall_nor_overflow(dtype, kernel_shape):
    ones = ct.asarray(np.ones((4096, 3), dtype))
    assert_equal(ones.sum(0), np.full(3, 4096, dtype))
    assert_equal((ones * 49152).mean(), np.array(49152, dtype))
    assert_equal((ones * 49152).std(0), np.zeros(3, dtype))
    beyond = np.array([65520, -1e5, 3.4e38, -3.4e38], np.float32)
    assert_equal(ct.asarray(beyond).astype(dtype), beyond.astype(dtype))


@pytest.mark.parametrize(
    "code",
    [
        "b = a + 1; a[0] = 0; c = a + 1; a += 1",
        "b = a.sum(0); c = b * 2; a[:, 0] = 0; b[1] = 0",
        "b = a[1:] * 2; c = a.copy(); a[2, 2] = -1",
        "b = a + 1; v = b[1]; v[...] = 0; c = b * 2",
        "b = a + 1; b.T[2] += 5",
        "b = a * 2; c = b + b.T; d = b - b[::-1]",
        "b = a * 2; c = b + b.sum(0) + b.sum(1)",
        "b = a * 2; c = b - b.sum(1, keepdims=True).T",
        "b = a.max(1, keepdims=True); c = (a - b).sum(0)",
        "b = sum((a + i).copy() * xp.asarray(np.int32(i)) for i in range(300))",
        "f = lambda k: sum(xp.asarray(np.int32([i, k])) for i in range(15)); b = f(1) * f(2)",
        "b = a\nfor _ in range(200): b = b + b * b",
        "b = a\nfor _ in range(50): b = b + b.T",
    ],
)
def test_laziness(code, kernel_shape):
    assert_runs_like_numpy(code, a=SQUARE)


def test_kernels_are_told_apart_by_dtype_but_not_by_scalar():
    with support.new_device(jit="always"):
        for dtype in ("int32", "uint32", "float32"):
            a, t = pair(support.special_values(dtype)[:6])
            assert_equal(t > 1, a > 1)
        with support.counting() as change:
            for scalar in (0.1, 1e-30, np.inf, np.nan, -0.0, 0.5):
                assert_equal(t > scalar, a > scalar)
    assert change.compiles == 0


@pytest.mark.parametrize("axis", [2, -3, 32, 2**31, -(2**63), 2**64, (0, 0), (0, 5)], ids=str)
def test_a_bad_axis(axis):
    for function in (ct.sum, ct.argmax, ct.sort, ct.cumsum, ct.flip, ct.squeeze):
        with pytest.raises((ValueError, OverflowError, TypeError)):
            function(ct.ones((1, 0)), axis=axis)


def test_an_export_outlives_its_tensor_and_its_handle():
    with support.new_device():
        exports = [np.asarray(ct.asarray(SQUARE) + step) for step in range(3)]
        exports.append(np.from_dlpack(ct.asarray(SQUARE) + 3, device="cpu"))
        ct.realize(*[ct.zeros_like(ct.asarray(SQUARE)) for _ in range(8)])
        ct.empty_cache()
    gc.collect()
    assert_equal(np.stack(exports), SQUARE + np.arange(4, dtype=np.int32)[:, None, None])


def test_host_memory_may_be_freed_straight_after_an_upload():
    tensors = [ct.asarray(np.full(1 << 16, value, np.int32)) for value in range(20)]
    gc.collect()
    assert [int(t.min()) + int(t.max()) for t in tensors] == list(range(0, 40, 2))


@pytest.mark.parametrize("length", [2**62 + 9, 2**63 - 1])
@pytest.mark.parametrize("step", [1, -1, 2, 2**62 + 5, 2**70, -(2**70)])
def test_slices_of_the_longest_axes(length, step):
    repeated = ct.broadcast_to(ct.asarray(True), (length,))
    assert repeated[::step].shape == (len(range(length)[::step]),)


@pytest.mark.parametrize(
    "name", ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
)
def test_two_integer_scalars_compare_exactly(name):
    numbers = [np.uint64(2**53 + 1), np.int64(2**53), np.uint8(1), True, -1, 2**63]
    numbers += [sign * n for sign in (1, -1) for n in (2**64, 2**64 + 1, 10**400, 10**400 + 1)]
    for a in numbers:
        for b in numbers:
            assert getattr(ct, name)(a, b).item() == getattr(np, name)(int(a), int(b))


@pytest.mark.parametrize(
    "view",
    [
        "s.reshape(1)",
        "s.reshape(1, order='F')",
        "s[...]",
        "s[None]",
        "s.T",
        "s.real",
        "s.imag",
        "s.view(s.dtype)",
        "s.ravel()",
        "s.squeeze()",
        "s.transpose()",
        "xp.atleast_2d(s)",
        "xp.expand_dims(s, 0)",
        "xp.asarray(s)",
        "xp.asarray(s, s.dtype)",
    ],
)
def test_a_write_to_a_view_of_a_scalar_leaves_it_alone(view):
    def run(xp):
        s = xp.asarray([1 + 2j, 3], "complex64").sum()
        v = eval(view, {"xp": xp, "s": s})
        v += 1
        return s.tolist(), v.tolist()

    assert run(ct) == run(np)


def test_an_array_made_of_a_scalar_is_written_through_its_views():
    array = ct.asarray(ct.arange(3).sum())
    array.reshape(1)[0] = 7
    assert array.item() == 7


@pytest.mark.parametrize(
    "write",
    [
        "s[...] = 5",
        "s[None] += 2",
        "s[s != 0] = 5",
        "s.real = 5",
        "s.imag = 1; s[...] = s.real + 2 * s.imag",
        "s.flat[0] = 5",
        "s.put(0, 5)",
        "ct.add.at(s, (), 2)",
        "ct.add(s, 2, out=s)",
    ],
)
def test_a_write_to_a_scalar_itself_is_kept(write):
    s = ct.asarray([1, 2], "complex64").sum()
    exec(write, {"ct": ct, "s": s})
    assert s.item() == 5


def test_an_integer_beyond_every_float_compares_with_integers_only():
    x = ct.arange(2)
    assert ((x < 10**400) & (x > -(10**400)) & (x != 10**400)).all()
    for code in ("x + n", "x / n", "x * 0.5 < n", "x * 1j * n", "ct.asarray(n, 'f4')", "x.fill(n)"):
        with pytest.raises(OverflowError):
            eval(code, {"ct": ct, "x": x, "n": 10**400})


@pytest.mark.parametrize(
    "code",
    [
        "xp.quantile(x, np.float16(0.5))",
        "xp.nanpercentile(x, np.float32([50]))",
        "xp.percentile(x, np.int8(50))",
        "xp.angle(x > 1)",
        "xp.angle(x)",
        "xp.heaviside(x, x.astype('int8'))",
        "xp.heaviside(x, np.int16(1))",
        "xp.heaviside(x, 300)",
        "xp.heaviside(x, 0.5)",
        "xp.nanvar(x, dtype='complex64')",
        "xp.nanstd(x * np.complex64(1j), dtype='complex64')",
    ],
)
def test_result_dtypes_of_composed_functions(code):
    for dtype in ("uint8", "int16", "uint16", "float16", "float32"):
        a, t = pair(np.array([0, 2, 4], dtype))
        actual, expected = (
            eval(code, {"np": np, "xp": xp, "x": x}) for xp, x in [(ct, t), (np, a)]
        )
        assert actual.dtype == ct.result_type(actual.astype(bool), expected.dtype), dtype
        np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ct.nn.layer_norm(x, 2 + 0j, [1 + 0j] * 2, eps=0)", [-1, 3]),
        ("ct.interp(x, [0, 4], [1j, 4 + 1j])", [1 + 1j, 3 + 1j]),
        ("ct.rad2deg(ct.deg2rad(x * 1j))", [1j, 3j]),
        ("ct.nan_to_num(np.asarray(x * np.nan), copy=False)", [0, 0]),
        ("ct.concat([x.astype('int8'), 300], axis=None)", [1, 3, 300]),
        ("ct.clip(x, np.array(1.5), np.array(2.5))", [1.5, 2.5]),
    ],
)
def test_unusual_operands_that_have_an_answer(code, expected):
    result = eval(code, {"ct": ct, "np": np, "x": ct.asarray([1, 3], "float32")})
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-5)
