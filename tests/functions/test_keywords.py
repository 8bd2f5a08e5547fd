"""The keywords that many of NumPy's functions share: `casting`, `order`, `axes`, `like` and more.

`x` and `y` have shape (3, 4).
"""

import itertools

import numpy as np
import pytest

import cltensor as ct
from expressions import cases, check, check_everywhere, evaluate, lines
from support import (
    FAITHFUL_LAYOUTS,
    assert_close,
    assert_equal,
    counting,
    new_device,
    pair,
    sample,
)

# NumPy's, on empty operands and on vectors of two elements.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")

CALLS = cases("""
    z = xp.zeros(x.shape, "int16"); xp.multiply(x, 0.5, out=z, casting="unsafe") is z, z
    z = xp.ones(x.shape, "int16"); xp.fmax(x, 0.5, z, where=y > 0, casting="unsafe")
    xp.add(x, 1.5, dtype="int16", casting="unsafe"), xp.add(x, y, casting="no", subok=False)
    xp.less(x, y, dtype=bool, casting="no"), xp.ldexp(x, [1], dtype="float32", casting="same_kind")
    xp.logical_or(x, y, dtype=bool, casting="safe"), xp.logical_not(x, casting="no")
    z = x.copy(); xp.negative(x, out=z, where=[1, 0, 0, 1]), xp.sum(x, where=[0, 1, 1, 0])
    z = xp.zeros(x.shape, "int16"); xp.clip(x, -0.5, 40.5, out=z, casting="unsafe")
    xp.clip(x, 0, 9, dtype="float32"), xp.add.outer(x[0], y[0], dtype="float32")
    xp.divmod(x, 7, dtype="float32"), xp.modf(x, dtype="float32"), xp.frexp(x, dtype=None)
    q, r = x.copy(), y.copy(); xp.divmod(x, 7, out=(q, r), where=y > 0)
    q = x.copy(); xp.divmod(q, 7, q, None), xp.divmod.outer(x[0], [3, 5])
    m, e = xp.ones(x.shape, "f4"), xp.ones(x.shape, "i4"); xp.frexp(x, m, e, where=y > 0)
    xp.var(x, mean=1), x.std(0, mean=y[:1]), xp.var(x, 1, None, None, 1, True, mean=y[:, :1] * 0.5)
    xp.std(x, 1, "float32", where=[True, True, False, True], mean=y[:, :1])
    xp.matmul(x, y.T, dtype="float32"), xp.matmul(x, y, axes=[(1, 0), (0, 1), (1, 0)])
    xp.matmul(x[None], y[:, 0], axes=[(2, 1), 0, 0]), xp.matmul(x[0], y[0], axes=[0, 0, ()])
    z = xp.zeros((3, 3), "int16"); xp.matmul(x, y.T, z, casting="unsafe")
    xp.vecdot(x, y, keepdims=True), xp.vecdot(x, y, axis=0, keepdims=True, dtype="float32")
    xp.vecdot(x, y.T, axes=[0, 1]), xp.vecdot(x, y.T, axes=[(1,), (0,), (0,)], keepdims=True)
    xp.matvec(x, y.T[:3, :2], axes=[(1, 0), 0, 0]), xp.matvec(x, y, dtype="float32")
    xp.vecmat(x, y, axes=[0, (0, 1), 0]), xp.vecmat(y[:, 0], x, dtype="float32")
    xp.cross(x[:, :2], y[:, :2]), xp.cross(x[:, :2], y[0, :3]), xp.cross(x, y[:2], axis=0)
    xp.cross(x[0, :2], y[0, :2]), xp.cross([np.inf, 1], x[0, :3], axisc=0)
    xp.concatenate((x, y), dtype="int16", casting="unsafe"), xp.stack((x, y), casting="no")
    z = xp.zeros((6, 4), "int16"); xp.concatenate((x, y), out=z, casting="unsafe")
    xp.hstack((x, y), dtype=bool, casting="unsafe"), xp.vstack((x, y), casting="equiv")
    xp.einsum("ij,kj", x, y, dtype="int16", casting="unsafe")
    x.astype(x.dtype, "K", "no", True, False), (x > 0).astype("int8", casting="safe")
    xp.zeros_like(x, None, "K", False, (2,)), xp.broadcast_to(x, (2, 3, 4), subok=True)
    xp.array(x, subok=True), xp.copy(x, "K", True), xp.broadcast_arrays(x, y[0], subok=True)
    xp.lib.stride_tricks.sliding_window_view(x, 4, 1, subok=True, writeable=True)
    xp.ptp(x, 0, None, True)
""")


@pytest.mark.parametrize("code", CALLS)
def test_calls(code):
    if not hasattr(np, "matvec") and ("matvec" in code or "vecmat" in code):
        pytest.skip("NumPy lacks it")
    if code.startswith("xp.cross") and np.lib.NumpyVersion(np.__version__) >= "2.5.0":
        pytest.skip("NumPy no longer takes vectors of two elements")
    check_everywhere(code, (3, 4), ("float32", "int16"), layouts=("stepped", "permuted", "empty"))


def test_r_makes_rows_and_columns():
    for key in ("r", [1, 2], 3), ("c", [1, 2], 3), ("c", [[1, 2]], [[3, 4]]):
        assert_equal(ct.r_[key], np.asarray(np.r_[key]))


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
def test_each_rule_of_casting_allows_what_numpys_does(casting):
    calls = lines("""
        xp.add(x, y, casting=rule)
        xp.add(x, x, out=y, casting=rule)
        xp.fmin(x, x, dtype=y.dtype, casting=rule)
        xp.matmul(x, y, casting=rule)
        xp.concatenate((x, x), dtype=y.dtype, casting=rule)
        xp.stack((x, y), casting=rule)
        x.astype(y.dtype, casting=rule)
    """)

    def outcome(xp, code, first, second):
        x, y = xp.asarray([1, 3], first), xp.asarray([0, 2], second)
        try:
            result = evaluate(code.replace("rule", repr(casting)), xp, x, y)
        except TypeError:
            return None
        return result.dtype, result.tolist()

    for case in itertools.product(calls, *[("uint8", "int16", "float32")] * 2):
        assert outcome(ct, *case) == outcome(np, *case), case


def test_a_cast_that_must_keep_the_value():
    assert ct.asarray([2.0, -3.0]).astype("int8", casting="same_value").tolist() == [2, -3]
    assert ct.isnan(ct.asarray(np.nan).astype("float16", casting="same_value"))
    for value, dtype in (0.5, "int8"), (300, "int8"), (-1, "uint64"), (2**24 + 1, "float32"):
        with pytest.raises(ValueError, match="same_value"):
            ct.asarray([value]).astype(dtype, casting="same_value")


@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize("layout", [*FAITHFUL_LAYOUTS, "broadcast"])
def test_orders(order, layout):
    values = sample((2, 3, 4))
    walks = "x.ravel(o), x.flatten(o), xp.ravel(x.swapaxes(0, 1), o), x[:, :1].T.ravel(o)"
    walks += ", x.reshape(4, 6, order=o), x.tobytes(o)" * (order != "K")
    check(f"o = {order!r}; {walks}", values, values + 1, layout)
    made = """
        x.copy(o), x.astype("int8", o), xp.array(x, order=o), xp.ones_like(x, order=o),
        xp.add(x, x, order=o), xp.fmax(x, 0, order=o), xp.asarray(x, order=o)
    """
    array, x = pair(values, layout)
    results = (
        eval(f"[{made}]", {"xp": xp, "x": y, "o": order}) for xp, y in ((ct, x), (np, array))
    )
    for index, (actual, expected) in enumerate(zip(*results, strict=True)):
        assert_equal(actual, expected)
        if layout != "broadcast" or order != "K":
            assert actual.strides == expected.strides, index


def test_like_names_the_device():
    model = ct.zeros(1, device=new_device())
    made = [f(2, like=model) for f in (ct.empty, ct.zeros, ct.ones, ct.arange, ct.eye, ct.tri)]
    made += [f([1], like=model) for f in (ct.array, ct.asarray, ct.ascontiguousarray)]
    made += [ct.asfortranarray([1], like=model), ct.full(2, 1, like=model)]
    made += [ct.identity(2, like=model), ct.add([1], 2, where=model > 0, casting="safe")]
    assert all(x.device is model.device for x in made)


def test_keywords_fuse_and_have_gradients():
    x = ct.asarray(sample((3, 4)), requires_grad=True)
    with counting() as change:
        ct.realize(ct.var(ct.modf(x, where=x > 0, order="C")[0], mean=0.5))
    assert change.runs == 1
    centre = ct.asarray(np.float32(0.25), requires_grad=True)
    of_x, of_centre = ct.grad(ct.var(x, mean=centre), [x, centre])
    assert_close(of_x, (x.detach() - 0.25) / 6)
    assert_close(of_centre, -of_x.sum())


@pytest.mark.parametrize(
    "row",
    lines("""
        xp.add(x, 1, casting="any") | ValueError | casting
        xp.add(x, 1, order="Z") | ValueError | 'Z'
        xp.add(x, 1, dtype="int8", casting="safe") | TypeError | 'safe'
        xp.fabs(x, x, x) | TypeError | positional
        xp.modf(x, out=x) | TypeError | tuple of 2
        xp.modf(x, x, out=(x, x)) | TypeError | both
        xp.modf(x, x, x.astype("int8")) | TypeError | int8
        xp.var(x, mean=xp.ones(5)) | ValueError | broadcast
        xp.matmul(x, x, axes=[(0, 1), (1, 0)]) | ValueError | core axes
        xp.matmul(x, 2, dtype="float32") | ValueError | at least 1
        xp.vecdot(x, x, axis=0, axes=[0, 0]) | TypeError | not both
        xp.zeros(2, like=np.ones(2)) | TypeError | ndarray
        xp.asarray(2, like=[1]) | TypeError | list
    """),
)
def test_refusals(row):
    code, error, message = row.split(" | ")
    x = ct.asarray(sample((3, 4)))
    with pytest.raises(eval(error), match=message):
        evaluate(code, ct, x, x)
    assert_equal(x, sample((3, 4)))
