"""Promotion between dtypes and with Python's scalars, and the cast between every pair."""

import itertools

import numpy as np
import pytest

import cltensor as ct
import support
from support import BFLOAT16, DTYPES, assert_equal, assert_same_bits, kind, on_device, pair, sample

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != BFLOAT16]


@pytest.mark.quick
def test_every_pair_promotes_as_in_numpy():
    for dtypes in itertools.product(NUMPY_DTYPES, repeat=2):
        (a, s), (b, t) = (pair(sample(5, dtype, seed)) for seed, dtype in enumerate(dtypes))
        support.assert_close(s + t, a + b, dtypes)
        assert_equal(s < t, a < b, dtypes)
        assert (s / t).dtype == on_device((a / b).dtype)
        assert (s + b[0]).dtype == (s + t[0]).dtype == on_device((a + b[0]).dtype)


@pytest.mark.parametrize(
    ("other", "result"),
    [("bool", "bfloat16"), ("int8", "bfloat16"), ("float16", "float32"), ("c8", "complex64")],
)
def test_bfloat16_promotion(other, result):
    assert (ct.ones(1, dtype=BFLOAT16) + ct.ones(1, dtype=other)).dtype == result


@pytest.mark.quick
@pytest.mark.parametrize("scalar", [True, 3, 2.5, 1 - 2j])
def test_python_scalars_are_weak(scalar):
    for dtype in NUMPY_DTYPES:
        a, t = pair(sample(5, dtype))
        support.assert_close(t * scalar, a * scalar, dtype)
        assert_equal(ct.where(t > 0, scalar, t), np.where(a > 0, scalar, a), dtype)
    expected = "complex64" if isinstance(scalar, complex) else "bfloat16"
    assert (ct.ones(1, dtype=BFLOAT16) * scalar).dtype == expected


@support.needs_double
def test_a_numpy_float_is_strong_although_it_is_a_python_float():
    assert (ct.ones(2, dtype="float32") * np.float64(2)).dtype == np.float64


def test_int64_compares_exactly_with_uint64():
    a = np.array([-1, 2**63 - 1, 2**62 + 1, 5], np.int64)
    b = np.array([2**64 - 1, 2**63, 2**62, 5], np.uint64)
    support.assert_runs_like_numpy("c, d, e, f = a < b, a == b, b <= a, b != a", a=a, b=b)


def castable_values(source):
    """Values whose cast is defined for every target, and for floats those that only floats take."""
    if kind(source) in "biu":
        return np.concatenate([sample(40, source), support.special_values(source)]), None
    values = (np.abs(sample(40, source)) * 25).astype(source)
    return values, sample(40, source, special=True)


def check_casts(source, targets):
    values, specials = castable_values(source)
    for array in (values, specials) if specials is not None else (values,):
        chosen = [target for target in targets if array is values or kind(target) not in "iu"]
        chosen = [target for target in chosen if kind(source) != "c" or kind(target) in "bc"]
        results = [ct.asarray(array).astype(target) for target in chosen]
        for result, target in zip(results, chosen, strict=True):
            assert_same_bits(result, array.astype(target), f"from {source} to {target}")


@pytest.mark.quick
@pytest.mark.parametrize("source", DTYPES)
def test_cast_to_every_dtype(source, kernel_shape):
    check_casts(source, DTYPES)


def test_every_cast_in_generated_kernels(kernel_shape):
    """Each chain of casts passes every ordered pair that starts at one of its dtypes."""
    real = support.dtypes("biuf")[1:]
    mine = real[::2] if kernel_shape == "cpu" else real[1::2]
    values = sample(50, "uint8")
    with support.shared_device(kernels=kernel_shape, jit="always"):
        tensor = ct.asarray(values)
        for first, second in itertools.product(mine, real):
            tensor = tensor.astype(first).astype(second)
        assert_equal(tensor, values.astype(real[-1]))


@pytest.mark.quick
def test_floats_truncate_towards_zero():
    a = np.array([-2.9, -0.9, -0.0, 0.9, 2.5, 3.5, 127.9, -128.9], np.float32)
    support.assert_runs_like_numpy("b, c, d = (a.astype(t) for t in ('i1', 'i4', 'i8'))", a=a)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_survives_float32(dtype, kernel_shape):
    values = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    if dtype == "bfloat16":  # Its subnormals are float32's, which a device may flush.
        values = values[~(np.abs(values.astype(np.float32)) < np.finfo(np.float32).tiny)]
    wide = ct.asarray(values).astype("float32")
    assert_same_bits(wide, values.astype(np.float32))
    assert_same_bits(wide.astype(dtype), values)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_ties_round_to_even(dtype, kernel_shape):
    neighbours = np.arange(0x0100, 0x7BFF, dtype=np.uint16).view(dtype).astype(np.float32)
    ties = neighbours[:-1] / 2 + neighbours[1:] / 2
    values = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    assert_same_bits(ct.asarray(values).astype(dtype), values.astype(dtype))


@support.needs_double
def test_float64_rounds_once_on_its_way_to_float16(kernel_shape):
    values = np.array([1 + 2.0**-11 + 2.0**-40, 1 + 3 * 2.0**-11 - 2.0**-40, 65519.999999])
    assert_same_bits(ct.asarray(values).astype("float16"), values.astype(np.float16))


@pytest.mark.parametrize("dtype", [dtype for dtype in support.dtypes("iuf") if dtype.itemsize >= 4])
def test_wide_numbers_round_once_on_their_way_to_bfloat16(dtype, kernel_shape):
    """Each is one step from a tie, where a trip through float32 might put it."""
    is_float = kind(dtype) == "f"
    least, most = (0, 1e38) if is_float else (2**10, np.iinfo(dtype).max)
    neighbours = np.arange(0 if support.ROUNDS_EXACTLY else 0x80, 0x7F80, dtype="u2").view(BFLOAT16)
    neighbours = neighbours[(least <= neighbours.astype("f8")) & (neighbours.astype("f8") < most)]
    ties = (neighbours[:-1].astype("f8") / 2 + neighbours[1:].astype("f8") / 2).astype(dtype)
    step = np.spacing(ties) if is_float else 1
    values, expected = np.r_[ties - step, ties + step], np.r_[neighbours[:-1], neighbours[1:]]
    assert_same_bits(ct.asarray(values).astype(BFLOAT16), expected)
    if kind(dtype) != "u":
        assert_same_bits(ct.asarray(-values).astype(BFLOAT16), -expected)


def test_a_python_number_rounds_once_on_its_way_to_bfloat16():
    x = ct.zeros(3, BFLOAT16)
    x[0], x[1], x[2] = 1 + 2**-8 + 2**-30, 2**40 + 2**32 + 1, -(2**60 + 2**52 + 1)
    assert x.tolist() == [1 + 2**-7, 2**40 + 2**33, -(2**60 + 2**53)]


@pytest.mark.quick
def test_a_device_without_doubles():
    with support.new_device(disable="fp64") as device:
        assert np.dtype("float64") not in device.dtypes
        assert ct.asarray([1.5]).dtype == (ct.arange(3) / 2).dtype == np.float32
        assert (ct.arange(3) * 1j).dtype == np.complex64
        for dtype in ("float64", "complex128"):
            with pytest.raises(TypeError, match=r"float32|complex64"):
                ct.zeros(3, dtype=dtype)
