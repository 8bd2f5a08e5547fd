"""Every gradient rule, to first and second order, against finite differences."""

import math

import numpy as np
import pytest

import cltensor as ct
from cltensor import _core
from finite_differences import check_gradients, leaf, spaced
from support import DEFAULT_FLOAT, assert_close, assert_equal, counting, dtypes

# ---- The op table

OPS = {name: op for name, op in vars(_core).items() if isinstance(op, _core.ufunc)}
DOMAINS = {
    **dict.fromkeys(["acos", "asin", "atanh", "tan"], (-0.8, 0.8)),
    **dict.fromkeys(["log", "log10", "log1p", "log2", "pow", "reciprocal", "sqrt"], (0.4, 2.5)),
    "acosh": (1.3, 3),
}


def gives_floats(op):
    try:
        return op(*[ct.asarray([0.5])] * op.nin).dtype.kind == "f"
    except TypeError:
        return False


def apply(name):
    def function(xp, *operands):
        if xp is ct:
            return OPS[name](*operands)
        return np.vectorize(math.erf)(*operands) if name == "erf" else getattr(np, name)(*operands)

    return function


# Whatever is added to the table appears here unasked, and fails until it has a rule.
REAL_OPS = [name for name, op in OPS.items() if hasattr(ct, name) and gives_floats(op)]


def test_the_op_table_is_found():
    assert {"abs", "erf", "floor", "pow", "where"} <= set(REAL_OPS)


@pytest.mark.parametrize("name", [name for name in REAL_OPS if name != "where"])
def test_op(name):
    first = spaced((2, 3), *DOMAINS.get(name, (-2, 2)))
    second = np.array([-1.3, 0.7, 1.9])
    check_gradients(apply(name), *[first, second][: OPS[name].nin])


@pytest.mark.parametrize("name", [name for name in REAL_OPS if OPS[name].nin == 2])
def test_op_with_a_scalar(name):
    x = spaced(4, 0.4, 2.5, seed=2)
    check_gradients(lambda xp, x: apply(name)(xp, x, 1.7) + apply(name)(xp, 1.7, x), x)


# ---- Everything composed from it. A case's parameters choose its inputs.

INPUTS = {
    "s": spaced((), seed=1),
    "v": spaced(4, seed=2),
    "u": spaced(3, seed=3),
    "x": spaced((3, 4), seed=4),
    "y": spaced((3, 4), seed=5),
    "m": spaced((4, 2), seed=6),
    "q": spaced((3, 3), seed=7),
    "t": spaced((2, 3, 4), seed=8),
    "e": np.zeros((0, 4)),
}
MASK = INPUTS["y"] > 0
REPEATS = np.array([2, 0, 2, 2, -1])

BROADCASTS = {
    "where": lambda xp, x, v: xp.where(MASK, x, v),
    "where computed": lambda xp, x: xp.where(x > 0, x * x, 0.5),
    "0-d": lambda xp, s, x: s * x + s,
    "outer": lambda xp, u, v: u[:, None] * v,
    "empty": lambda xp, e, v: (e * v).sum(axis=0) + v,
    "one operand twice": lambda xp, x: x * x / (x + 5),
    "clip": lambda xp, x, s: xp.clip(x, s - 1, s + 1),
    "integer powers": lambda xp, x: x**2 + x**3 + x**1 + x**0 + (x + 5) ** -1,
    "roots": lambda xp, x: (x + 3) ** 0.5 + (x + 3) ** -0.5,
    "integer operand": lambda xp, v: v * xp.arange(4, dtype=xp.int8),
}
REDUCTIONS = {
    f"{name} {axis} {keepdims}": (
        lambda xp, t, *, name=name, axis=axis, keepdims=keepdims: getattr(xp, name)(
            t * 0.7, axis=axis, keepdims=keepdims
        )
    )
    for name in ["sum", "prod", "mean", "var", "std", "max", "min"]
    for axis, keepdims in [(None, False), (1, True), ((0, 2), False)]
} | {
    "no axes": lambda xp, x: x.sum(axis=()),
    "of 0-d": lambda xp, s: s.sum() * s.max(),
    "ddof": lambda xp, x: x.var(axis=1, ddof=1),
    "of a broadcast": lambda xp, v: xp.broadcast_to(v, (3, 4)).prod(axis=0),
    "norm": lambda xp, x: xp.linalg.norm(x, axis=1),
    "median": lambda xp, x: xp.median(x, axis=1),
}
PRODUCTS = {
    "matrices": lambda xp, x, m: x @ m,
    "matrix and vector": lambda xp, x, v: x @ v,
    "vector and matrix": lambda xp, u, x: u @ x,
    "vectors": lambda xp, v: v @ v[::-1],
    "batch and matrix": lambda xp, t, m: t @ m,
    "matrix and batch": lambda xp, q, t: q @ t,
    "batch and vector": lambda xp, t, v: t @ v,
    "vector and batch": lambda xp, u, t: u @ t,
    "broadcast batches": lambda xp, t: t[:, None] @ t.mT * 0.2,
    "transposed": lambda xp, x, y: x.T @ y[::-1],
    "transposed weights": lambda xp, t, x: t @ x.T,
    "transposed batches": lambda xp, t: t.mT @ t * 0.2,
    "nothing inside": lambda xp, e, v: e.T @ e + v,
    "einsum": lambda xp, t, x: xp.einsum("bij,ij->bj", t, x),
    "tensordot": lambda xp, t, x: xp.tensordot(t, x, 2),
    "trace": lambda xp, q: xp.trace(q @ q),
}
VIEWS = {
    "stepped": lambda xp, t: t[1, ::-2, 1::2],
    "element": lambda xp, x: x[1, 2] * x[-1, 0],
    "new axes": lambda xp, x: x[None, ..., None],
    "empty slice": lambda xp, x: x[2:2].sum() + x[0],
    "overlapping slices": lambda xp, v: v[1:] * v[:-1],
    "permuted": lambda xp, t: xp.permute_dims(t, (2, 0, 1)),
    "with its transpose": lambda xp, q: q * q.T,
    "reshaped": lambda xp, t: t.reshape(4, -1),
    "reshaped by copying": lambda xp, x: x.T.reshape(2, 6),
    "view of a reshape of a view": lambda xp, t: t[1:].reshape(6, 2)[::-2].T,
    "of a pending value": lambda xp, x: xp.sin(x.T)[1:, ::-1],
    "of a column-major value": lambda xp, x: (x.T * 2).T.reshape(-1)[1::3],
    "broadcast": lambda xp, u: xp.broadcast_to(u[:, None], (2, 3, 4)),
    "slice of a broadcast": lambda xp, v: xp.broadcast_to(v, (3, 4))[1:, ::2],
    "flip": lambda xp, t: xp.flip(t, (0, 2)),
    "diagonal": lambda xp, x: xp.diagonal(x, 1),
    "windows": lambda xp, x: (np.lib.stride_tricks if xp is np else ct).sliding_window_view(
        x, (2, 2)
    ),
    "copy": lambda xp, x: x.T.copy(),
    "rows": lambda xp, x: math.prod(x),
}
JOINS = {
    "concat": lambda xp, x, y: xp.concat([x, y[:, :1], x], axis=1),
    "concat with constants": lambda xp, x, e: xp.concat([e, x, xp.ones((1, 4))]),
    "stack": lambda xp, x, y: xp.stack([x, y], axis=-1),
    "split": lambda xp, x: xp.split(x, 2, axis=1)[1],
    "tile": lambda xp, u: xp.tile(u, (2, 2)),
    "repeat": lambda xp, u: xp.repeat(u, xp.asarray([2, 0, 3])),
    "roll": lambda xp, x: xp.roll(x, (1, -1), (0, 1)),
    "pad": lambda xp, x: xp.pad(x, 1) + xp.pad(x, 1, mode="reflect"),
    "triu": lambda xp, x: xp.triu(x),
    "diag": lambda xp, u: xp.diag(u),
}
GATHERS = {
    "repeats": lambda xp, x: x[REPEATS],
    "pairs": lambda xp, x: x[REPEATS, REPEATS[::-1]],
    "beside slices": lambda xp, t: t[::-1, REPEATS, 1:],
    "from a broadcast": lambda xp, v: xp.broadcast_to(v, (3, 4))[REPEATS],
    "mask": lambda xp, x: x[MASK],
    "computed mask": lambda xp, x: x[x > 0],
    "computed indices": lambda xp, x, v: x[:, (v > 0) * 2] * x[x[:, 0].argmax()],
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, x.argmin(axis=1, keepdims=True), 1),
}
SEQUENCES = {
    "cumsum": lambda xp, x: xp.cumsum(x, axis=0) * xp.cumsum(x[::-1], axis=1),
    "flat cumsum": lambda xp, x: xp.cumsum(x.T),
    "cumprod": lambda xp, x: xp.cumprod(x, axis=1),
    "running maximum": lambda xp, x: xp.maximum.accumulate(x, axis=1),
    "running minimum": lambda xp, x: xp.minimum.accumulate(x[::-1], axis=0),
    "running maximum of a row": lambda xp, x: xp.maximum.accumulate(x[1]),
    "diff": lambda xp, x: xp.diff(x, n=2),
    "sort": lambda xp, t: xp.sort(t, axis=1),
    "sort of a view": lambda xp, x: xp.sort(x.T[::-1]),
    "descending": lambda xp, v: ct.sort(v, descending=True) if xp is ct else np.sort(v)[::-1],
}


def writing(statements):
    """The case that runs `statements` on `a`, an intermediate, and on `b`, which it may read."""

    def case(xp, x, y):
        names = {"xp": xp, "a": xp.sin(x), "b": y * 0.5, "MASK": MASK, "REPEATS": REPEATS}
        exec(statements, names)
        return names["a"] + names["b"]

    return case


WRITES = {
    statements: writing(statements)
    for statements in [
        "a += b",
        "a *= a",
        "a *= b; a /= b + 3; a -= b[0]",
        "xp.exp(b, out=a)",
        "a[...] = b[1]",
        "a[1] = b[2] * a[0]",
        "a[1, 2] = b[0, 0]",
        "a[::2, ::-1] = 3",
        "a[:, 1:] *= a[:, :-1]",
        "a[:, :3] += a[:, :3].T",
        "a[0, 0], a[1, 1] = a[1, 1], a[0, 0]",
        "a.T[1:3] = b[:, 0]",
        "a.reshape(-1)[2:7] *= b[1, 1]",
        "row = a[1]; a *= b; b = b * row",
        "b = a * a * b; a[1:] = 0; a += 1",
        "b = xp.exp(a) + b; kept = b * 2; b[0] = 1; a = a * kept",
        "c = xp.zeros((3, 4)); c[1:] = a[:2]; c[2] *= b[0]; a = c",
        "c = xp.ones((3, 4)); view = c[:2]; c *= a; a = view.sum() * b",
        "for i in 1, 2: a[i] = a[i - 1] * b[i]",
        "a[MASK] = 0",
        "a[MASK] = b[MASK] ** 2",
        "a[[2, 0]] = b[:2] * a[1]",
        "a[REPEATS, 1] = b.reshape(-1)[:5]",
        "a[REPEATS] += b[0]",
        "xp.add.at(a, (REPEATS, 0), b.reshape(-1)[:5])",
        "xp.add.at(a.T, REPEATS, b[:, 0])",
    ]
}

CASES = BROADCASTS | REDUCTIONS | PRODUCTS | VIEWS | JOINS | GATHERS | SEQUENCES | WRITES


@pytest.mark.parametrize("name", CASES)
def test_composition(name):
    code = CASES[name].__code__
    check_gradients(CASES[name], *(INPUTS[each] for each in code.co_varnames[1 : code.co_argcount]))


@pytest.mark.quick
def test_a_small_network():
    check_gradients(
        lambda xp, x, m: xp.cumsum(xp.tanh(x[REPEATS] @ m).max(axis=1)), INPUTS["x"], INPUTS["m"]
    )


def test_fused_backward_kernels(engine):
    x = leaf(INPUTS["x"], "float32")
    (gradient,) = ct.grad((ct.tanh(x) * x).sum(), [x])
    tanh = np.tanh(INPUTS["x"])
    assert_close(gradient, (tanh + INPUTS["x"] * (1 - tanh * tanh)).astype("float32"))


@pytest.mark.parametrize("source", dtypes("f"))
@pytest.mark.parametrize("target", dtypes("f"))
def test_casts_give_the_gradient_in_the_leafs_dtype(source, target):
    x = leaf([1.5, -2], source)
    (x.astype(target) ** 2).sum().backward()
    assert_equal(x.grad, np.array([3, -4], source))


# ---- Where finite differences cannot say: kinks, ties and zeros


@pytest.mark.parametrize(
    ("function", "at", "expected"),
    [
        (lambda x: x**2, [0, -3], [0, -6]),
        (lambda x: x**3.0, [0, -2], [0, 12]),
        (lambda x: x**1, [0, -2], [1, 1]),
        (lambda x: x**0, [0, -2], [0, 0]),
        (lambda x: x**-2, [-2], [0.25]),
        (lambda x: x ** ct.asarray([0.0, 1.0, 2.0, 4.0]), [0, 0, 0, -1], [0, 1, 0, -4]),
        (lambda x: x**0.5, [0], [np.inf]),
        (lambda x: 0.0**x, [2], [0]),
        (lambda x: ct.asarray([0.0, 1.0]) ** x, [3, 3], [0, 0]),
        (abs, [0, -1], [0, -1]),
        (ct.max, [3, 1, 3], [0.5, 0, 0.5]),
        (ct.min, [1, 1, 1, 1], [0.25] * 4),
        (lambda x: x.max(axis=1), [[2, 2], [1, 2]], [[0.5, 0.5], [0, 1]]),
        (ct.max, [-np.inf, -np.inf], [0.5, 0.5]),
        (lambda x: ct.maximum(x[0], x[1]), [2, 2], [0.5, 0.5]),
        (lambda x: ct.minimum(x, x), [2], [1]),
        (ct.prod, [2, 0, 3], [0, 6, 0]),
        (ct.prod, [0, 2, 0], [0, 0, 0]),
        (ct.cumprod, [2, 0, 3], [1, 8, 0]),
        (lambda x: ct.sort(x) * ct.asarray([1.0, 2.0, 3.0]), [5, 5, 0], [2, 3, 1]),
        (ct.maximum.accumulate, [1, 1, 0, 2], [1, 2, 0, 1]),
        (ct.tanh, [1000, -1000], [0, 0]),
        (lambda x: ct.logaddexp(x, 0.0), [1000, -1000], [1, 0]),
        (lambda x: ct.where(x > 0, x, np.nan)[:1], [1, -1], [1, 0]),
    ],
)
def test_special_points(function, at, expected):
    x = leaf(at)
    function(x).sum().backward()
    assert_close(x.grad, np.array(expected, DEFAULT_FLOAT))


def changed_at(op, x):
    target = ct.ones(3)
    op.at(target, [0, 0, 1], x[0])
    return target


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("normal", lambda x: _core.normal(x * 0.01)),
        ("view", lambda x: x.astype("float32").view("float16")),
        ("maximum.at", lambda x: changed_at(ct.maximum, x)),
        ("minimum.at", lambda x: changed_at(ct.minimum, x)),
        ("multiply.at", lambda x: changed_at(ct.multiply, x)),
        ("eigvals", lambda x: ct.linalg.eigvals(x)),
    ],
)
def test_no_rule_is_an_error_that_names_the_op(name, function):
    x = leaf(INPUTS["q"])
    with pytest.raises((NotImplementedError, RuntimeError, TypeError), match=name):
        (function(x).sum() + x.sum()).backward()
    assert x.grad is None


# ---- The parts of a split


@pytest.mark.quick
def test_the_gradients_of_any_large_slices_add_up():
    rng = np.random.default_rng(0)
    for _ in range(60):
        x, expected = leaf(np.zeros((3, 4, 20)), "float32"), np.zeros((3, 4, 20), "float32")
        order, loss = rng.permutation(3), 0
        for axis in rng.integers(3, size=3):
            start, stop = sorted(rng.choice(x.shape[axis] + 1, 2, replace=False))
            key = [slice(None, None, rng.choice([1, 1, 1, -1, 2])) for _ in range(3)]
            key[axis] = slice(start, stop)
            weights = rng.integers(9, size=expected[*key].shape).astype("float32")
            expected[*key] += weights
            loss += (x[*key].transpose(order) * weights.transpose(order)).sum()
        assert_equal(ct.grad(loss, [x])[0], expected)


def test_the_gradients_of_a_split_are_joined_by_one_kernel():
    x = leaf(spaced((5, 3, 2, 16)))
    q, k, v = ct.moveaxis(x, 0, 2)
    with counting() as change:
        (q * k + v).sum().backward()
    assert change.runs == 1
    values = x.numpy()
    assert_equal(x.grad, np.stack([values[:, 1], values[:, 0], np.ones_like(values[:, 0])], 1))
