"""Complex gradients: that of the real part plus i times that of the imaginary, as in PyTorch."""

import numpy as np
import pytest
from test_gradients import CASES, INPUTS, OPS, REAL_OPS, apply

import cltensor as ct
from finite_differences import check_gradients, leaf, spaced, spaced_complex
from support import assert_close, assert_equal, counting, dtypes, on_device

COMPLEX = on_device("complex128")
Z, W = (spaced_complex((3, 3), -0.9, 0.9, seed) for seed in (1, 2))


@pytest.mark.quick
@pytest.mark.parametrize("dtype", dtypes("c"))
def test_the_convention(dtype):
    z = leaf([3 + 4j], dtype)
    for loss, expected in [
        (z.real, 1),
        (z.imag, 1j),
        (abs(z), 0.6 + 0.8j),
        ((z * z.conj()).real, 6 + 8j),
        ((z * (1 + 2j)).real, 1 - 2j),
    ]:
        assert_close(ct.grad(loss, [z])[0], np.array([expected], dtype))
    (z * z).backward([1j])
    assert_equal(z.grad, np.array([1j * (6 - 8j)], dtype))


def test_a_complex_output_needs_a_gradient():
    z = leaf(1j, COMPLEX)
    with pytest.raises(RuntimeError, match="complex output"):
        (z * z).backward()
    assert z.grad is None


def takes_complex(op):
    try:
        return op(*[ct.asarray([0.5j])] * op.nin).dtype.kind in "fc"
    except TypeError:
        return False


# Whatever is added to the op table appears here unasked.
COMPLEX_OPS = [name for name in REAL_OPS if takes_complex(OPS[name]) and name != "where"]


@pytest.mark.parametrize("name", COMPLEX_OPS)
def test_op(name):
    check_gradients(apply(name), *[Z[:2], W[0]][: OPS[name].nin])


@pytest.mark.parametrize("name", [name for name in COMPLEX_OPS if OPS[name].nin == 2])
def test_op_with_a_real_operand_or_a_scalar(name):
    def function(xp, z, x):
        op = apply(name)
        return op(xp, z, x) + op(xp, x, z) + op(xp, z, 0.1 - 0.7j) + op(xp, 0.5 + 1j, x)

    check_gradients(function, Z[0], spaced(3, 0.3, 1.2))


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("name", "sqrt log asin acos atanh acosh asinh atan".split())
def test_on_a_branch_cut_the_sign_of_zero_picks_the_side(name, side):
    def gradient(distance):
        parts = [(x, side * distance) for x in (-2, -0.5, 2)]
        z = leaf([complex(*(p[::-1] if name in ("asinh", "atan") else p)) for p in parts], COMPLEX)
        return ct.grad(getattr(ct, name)(z), [z], gradient=[1 + 2j] * 3)[0]

    assert_close(gradient(0.0), gradient(1e-20))


@pytest.mark.parametrize("function", [abs, ct.angle, ct.sign, ct.linalg.norm, ct.std])
def test_at_zero_there_is_no_nan(function):
    z = leaf([0, 0], COMPLEX)
    assert ct.grad(function(z).real.sum(), [z])[0].tolist() == [0, 0]


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("c = ")])
def test_reductions_products_views_scans_and_writes(name):
    """The real cases, but for those that write to a real tensor of their own."""
    code = CASES[name].__code__
    inputs = [INPUTS[each] for each in code.co_varnames[1 : code.co_argcount]]
    inputs = [x + 1j * spaced(x.shape, -1, 1, seed=20 + i) for i, x in enumerate(inputs)]
    check_gradients(CASES[name], *inputs)


# Each of these sets `y` from the complex `z` and `w`, and the real `x`, which has 3 by 6 elements.
PARTS = [
    "y = z.real * w.imag + z.imag",
    "y = z.T[::-1].imag[1:] * z[0].real",
    "y = z[1, 2].imag * z[1, 2] + z.sum().real",
    "y = z.view(x.dtype) * x",
    "y = z.view(x.dtype)[:, [0, 3, 3]] * w",
    "y = z.view(x.dtype)[1:, 2:].view(z.dtype) * z[0, 0]",
    "y = x.view(z.dtype) * z + x[:, ::2]",
    "y = (x * x)[1:].view(z.dtype).imag",
    "y = x.reshape(-1)[:5].copy()[:4].view(z.dtype) * z[0, 0]",
    "y = x.astype(z.dtype)[:, :3] * z",
    "y = x[:, :3] @ z + w @ x[:, 3:]",
    "y = xp.where(x[:, :3] > 0, z, x[:, 3:])",
    "y = xp.concat([z, x], axis=1)",
    "y = z * w; y.real = x[:, :3]",
    "y = z * w; y.imag *= y.real",
    "y = z * w; y.imag[[0, 2]] = x[1:, :3]; y[1] *= y[0]",
    "y = z * w; y[1:] = x[0, :3]",
    "y = z * w; y.view(x.dtype)[...] *= x",
    "y = z * w; xp.add.at(y.real, [0, 0], x[1:, :3])",
    "y = z * w; xp.add.at(y, [1, 1], x[1:, :3])",
    "y = x * x; y.view(z.dtype)[1:] *= z[0]",
    "y = x * x; y.view(z.dtype)[...] *= z; y[0] *= y[1]",
    "y = xp.zeros((3, 3), z.dtype); y.real = x[:, :3]; y.imag = x[:, 3:]; y *= z",
    "y = xp.zeros((3, 6), x.dtype); y.view(z.dtype)[0] = z[0]; y *= x",
    "y = x[:, :3].copy(); y += abs(z)",
    "y = x[0, :3].prod(dtype=z.dtype) * z + x[:, :3].cumprod(0, z.dtype)",
]
COMPOSED = [
    *(
        f"y = xp.{name}(z)"
        for name in """angle average corrcoef cov diff exp2 linalg.norm median nan_to_num nancumprod
        nancumsum nanmax nanmean nanprod nanstd nansum nanvar ptp sinc trapezoid unique""".split()
    ),
    *(
        f"y = xp.{name}(z[0], w[1])"
        for name in """append convolve correlate cross dot fmax inner kron linspace outer polyval
        vdot vecdot""".split()
    ),
    "y = xp.gradient(z)[1]",
    "y = xp.linalg.norm(z[0], 3) + xp.linalg.norm(w, 1)",
    "y = xp.linalg.matrix_power(z, 3)",
    "y = xp.interp(x, [-1.5, 0.01, 1.5], z[0])",
    "y = xp.average(z, 0, w + 2)",
    "y = z.var(1, where=x[0, :3] > -9) + z.prod(0, where=w.real > 0)",
    "y = xp.multiply(z, w, where=w.real > 0, out=z * z)",
]


@pytest.mark.parametrize("statements", PARTS + COMPOSED)
def test_parts_and_composed_functions(statements):
    def function(xp, z, w, x):
        names = {"xp": xp, "z": z, "w": w, "x": x}
        exec(statements, names)
        return names["y"]

    check_gradients(function, Z, W, spaced((3, 6), seed=3))


def test_a_part_of_a_leaf_can_be_an_input():
    z = leaf([1 + 2j, 3 + 4j], COMPLEX)
    real, imag = ct.grad((z * z).imag.sum(), [z.real, z.imag])
    assert (real.tolist(), imag.tolist()) == ([4, 8], [2, 6])


def test_the_parts_of_a_leaf_share_its_grad():
    z = leaf([1 + 2j], COMPLEX)
    (z * z).imag.backward()
    assert (z.grad.tolist(), z.real.grad.tolist(), z.imag.grad.tolist()) == ([4 + 2j], [4], [2])
    z.imag.grad = ct.ones(1)
    assert z.grad.tolist() == [1j]
    z.real.zero_grad()
    assert z.grad is None


@pytest.mark.parametrize("source", dtypes("fc"))
@pytest.mark.parametrize("target", dtypes("c"))
def test_casts_give_the_gradient_in_the_leafs_dtype(source, target):
    x = leaf([1.5, -2], source)
    (x.astype(target) * (2 + 3j)).real.sum().backward()
    assert_equal(x.grad, np.full(2, 2 - 3j if source.kind == "c" else 2).astype(source))


@pytest.mark.parametrize(
    "make",
    [lambda p: ct.optim.SGD(p, 0.1, momentum=0.5), lambda p: ct.optim.Adam(p, 0.1)],
    ids=["SGD", "Adam"],
)
def test_an_optimizer_treats_a_complex_number_as_two_real_ones(make):
    z, pairs = leaf(Z, COMPLEX), leaf(Z.view(float))
    target = ct.asarray(W, COMPLEX)
    for parameter, as_complex in (z, z), (pairs, pairs.view(COMPLEX)):
        optimizer = make([parameter])
        for _ in range(5):
            optimizer.zero_grad()
            (abs(as_complex - target) ** 2).sum().backward()
            with counting() as step:
                optimizer.step()
            assert step.launches <= 1
    assert_close(z.detach(), pairs.numpy().view(COMPLEX))
    assert np.linalg.norm(z.numpy() - W) < 0.8 * np.linalg.norm(Z - W)
