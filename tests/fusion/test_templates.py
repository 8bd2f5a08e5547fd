"""Each way in which a GPU's generated kernels depart from the interpreter, at sizes to reach it."""

import numpy as np
import pytest

import cltensor as ct
from support import (
    assert_close,
    assert_same_bits,
    require_exact_rounding,
    require_full_groups,
    run_python,
    sample,
    shared_device,
)

pytestmark = pytest.mark.device


def stencil(xp, x):
    return x[2:, 1:-1] + x[:-2, 1:-1] - x[1:-1, 2:]


def in_place(xp, x):
    x[1:, 1:] *= 3
    return x


def centred(xp, x):
    return (x - x.max(1, keepdims=True)) / (x * x).sum(1, keepdims=True)


# A function, its operand, and a line of the kernel that it is there to test.
CASES = {
    "banded, striped": (stencil, (21, 601), "float32", "#define TRAVERSAL 2"),
    "banded, aligned": (
        lambda xp, x: x[1:] - x[:-1][:, ::-1],
        (11, 640),
        "int16",
        "#define TRAVERSAL 2",
    ),
    "interleaved": (lambda xp, x: x.T.copy(), (1501, 3), "uint8", "#define TRAVERSAL 1"),
    "in place": (in_place, (9, 301), "float32", None),
    "short rows": (centred, (1100, 3), "float32", "    flush_store_4("),
    "short rows, packed": (centred, (1030, 2), "float16", "    flush_store_2("),
    "kept, striped": (centred, (7, 173), "float32", "#define KEPT_STEPS 3"),
    "kept, whole": (centred, (3, 1100), "float16", "#define WHOLE 1"),
    "sum in one run": (lambda xp, x: (x * x).sum(), (9001,), "float32", "#define SINGLE_RUN 1"),
    "long columns": (lambda xp, x: (x * x).sum(0), (301, 133), "float32", "#define SINGLE_RUN 0"),
}


@pytest.mark.kernels
@pytest.mark.parametrize(("function", "shape", "dtype", "line"), CASES.values(), ids=CASES)
def test_the_bits_are_the_interpreters(function, shape, dtype, line):
    if line == "#define SINGLE_RUN 1":
        require_full_groups()
    values = sample(shape, dtype)
    with shared_device(kernels="gpu", jit="always"):
        generated = function(ct, ct.asarray(values))
        assert line is None or line in ct.explain(generated, source=True)
    with shared_device(kernels="gpu", jit="never"):
        assert_same_bits(generated, function(ct, ct.asarray(values)))
    assert_close(generated, function(np, values))


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_teams_past_the_last_row_store_nothing(dtype):
    values = sample((3, 40), dtype)
    with shared_device(kernels="gpu", jit="always") as device:
        if np.dtype(dtype) not in device.dtypes:
            pytest.skip("the device has no float64")
        x = ct.asarray(values)
        centred = x - x.sum(1, keepdims=True)
        assert "#define KEPT_STEPS 3" in ct.explain(centred, source=True)
        assert_close(centred, values - values.sum(1, keepdims=True), ulps=64)


@pytest.mark.parametrize("group", [1, 8])
def test_a_device_with_small_groups(group):
    if not ct.default_device().name.startswith(("pthread-", "cpu-")):
        pytest.skip("only PoCL can be told to limit its groups")
    code = """
        import numpy as np, cltensor as ct
        values = np.arange(70 * 40, dtype=np.float32).reshape(70, 40)
        for function in (lambda x: x + 1, lambda x: x - x.sum(1)[:, None], lambda x: x.sum(0)):
            np.testing.assert_array_equal(function(ct.asarray(values)), function(values))
    """
    limit = {"POCL_MAX_WORK_GROUP_SIZE": str(group)}
    run_python(code, environment=limit, kernels="gpu", jit="always")


@pytest.mark.parametrize("jit", ["always", "never"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_moving_short_floats_keeps_every_bit(dtype, jit):
    bits = np.arange(1 << 16, dtype=np.uint16)
    backwards = np.arange(bits.size)[::-1]
    with shared_device(jit=jit):
        x = ct.asarray(bits.view(dtype))
        scattered = ct.empty_like(x)
        scattered[backwards] = x
        for moved in (x[::-1].copy(), x[backwards], scattered):
            assert_same_bits(moved.numpy().view(np.uint16), bits[::-1])


@pytest.mark.parametrize("jit", ["always", "never"])
def test_division_is_numpys_at_every_exponent(jit):
    """On NVIDIA it is written out, and must leave the ends of the range to the driver."""
    rng = np.random.default_rng(0)
    exponents = np.repeat(rng.integers(-149, 128, (2, 1 << 15)), 4, axis=1)
    a, b = np.ldexp(rng.uniform(-2, 2, exponents.shape), exponents).astype(np.float32)
    require_exact_rounding()
    with shared_device(jit=jit) as device:
        if "llvmpipe" in device.name or "Oclgrind" in device.name:
            pytest.skip("the device does not promise to round correctly")
        assert_same_bits(ct.asarray(a) / ct.asarray(b), a / b)
