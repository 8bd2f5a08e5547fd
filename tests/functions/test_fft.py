"""`ct.fft` against NumPy, on the host's route and on the kernels. Few lengths, as each compiles."""

import pickle
import re

import numpy as np
import pytest

import cltensor as ct
from finite_differences import check_gradients, spaced
from support import (
    DTYPES,
    SHAPED_LAYOUTS,
    assert_close,
    assert_equal,
    assert_same_bits,
    counting,
    dtypes,
    on_device,
    pair,
    run_python,
    sample,
    shared_device,
)


@pytest.fixture(
    params=["auto", pytest.param("never", marks=pytest.mark.device)], ids=["host", "kernels"]
)
def route(request):
    with shared_device(host=request.param):
        yield request.param


@pytest.fixture
def on_host():
    """For what the two routes share."""
    with shared_device(host="auto", jit="auto"):
        yield


def both(code, array, tensor):
    """The values of `code` in cltensor and in NumPy, where `z` is `x` made complex."""
    return [
        eval(code, vars(xp.fft) | {"xp": xp, "x": x, "z": x + 1j * x[::-1]})
        for xp, x in ((ct, tensor), (np, array))
    ]


def assert_near(actual, expected):
    assert_close(actual, expected, atol=4e-6 * np.abs(expected).max(initial=1))


CALLS = """
    fft(z); ifft(z); fft(z, norm="ortho"); ifft(z, norm="forward"); fft(z, None, 0, "forward")
    fft(x); ifft(x); fft(z[:, :4], 6); ifft(z[:, :1], n=6); fft(xp.tile(z, 2), 6)
    rfft(x); ihfft(x); rfft(x, norm="forward"); ihfft(x, norm="ortho"); rfft(xp.tile(x, 2), 6)
    irfft(z, 6); hfft(z, 6); irfft(z[:, :4]); hfft(z[:, :4], norm="ortho"); irfft(x, 6)
    rfft(x, 5); ihfft(x, 5); fft2(xp.stack([z, -z]))
    fft2(z); ifft2(z); fftn(z, norm="ortho"); ifftn(z, axes=(1, 0)); fftn(z, axes=[0, 0])
    rfft2(x); rfftn(x, axes=[-1]); irfft2(z[:, :4])
    fft(z[:0]); rfft(x[:0]); irfft(z[:0]); fft(z[:, :0], 6); fftn(x, axes=()); rfft2(x[:0], (2, 6))
"""


# Each of these takes a kernel of its own.
RARE_CALLS = """
    fft(z, 1); irfft(z[:, :2], 6); rfft(x[:, :3], 6); irfft(z, 5); hfft(z, 5); rfft(x, 7, 0)
    irfftn(z, (6, 5), (0, 1), "forward"); fftn(z[:4], (6, -1), (0, 1)); irfft(z, 9, 0)
    rfftn(xp.stack([x, -x], 1), axes=(0, 2)); rfft(x, 2); irfft(z, 2); rfft(x, 1); irfft(z, 1)
"""


def split(calls):
    return re.split(r"; |\n +", calls.strip())


@pytest.mark.parametrize("code", split(RARE_CALLS))
def test_rarer_calls(route, code):
    if route == "never" and ct.default_device().kind != "gpu":
        pytest.skip("slow to compile")
    assert_near(*both(code, *pair(sample((6, 6)))))


@pytest.mark.parametrize("code", split(CALLS))
def test_values_and_shapes_are_numpys(route, code):
    assert_near(*both(code, *pair(sample((6, 6)))))


@pytest.mark.parametrize("layout", SHAPED_LAYOUTS)
@pytest.mark.parametrize("name", ["fft2", "rfft2", "irfft2"])
def test_any_layout_is_read_and_left_alone(route, name, layout):
    array, x = pair(sample((6, 6), "float32" if name == "rfft2" else "complex64"), layout)
    result, expected = (getattr(xp.fft, name)(a, (6, 6)) for xp, a in ((ct, x), (np, array)))
    assert_near(result, expected)
    assert result.strides == expected.strides
    assert_same_bits(x, array)


@pytest.mark.parametrize("layout", SHAPED_LAYOUTS)
@pytest.mark.parametrize("name", ["fftn", "rfft2", "irfft2", "hfft", "ihfft"])
def test_a_large_transform_on_a_cpu_has_numpys_bits(on_host, name, layout):
    if ct.default_device().kind != "cpu":
        pytest.skip("kernels take it")
    array, x = pair(sample((20, 16, 18), "float32" if name in ("rfft2", "ihfft") else "c8"), layout)
    result = getattr(ct.fft, name)(x)
    assert f"by NumPy's {name} on the host" in ct.explain(result)
    assert_same_bits(result, getattr(np.fft, name)(array))


def test_a_batch_that_no_one_stride_walks(route):
    array, x = pair(sample((3, 4, 6, 2, 3), "complex64"), "stepped")
    assert_near(ct.fft.fft(x, axis=2), np.fft.fft(array, axis=2))


@pytest.mark.parametrize("dtype", [dtype for dtype in dtypes() if dtype != ct.bfloat16])
def test_dtypes_are_numpys(route, dtype):
    array, x = pair(sample((6, 6), dtype))
    assert_close(ct.fft.irfft(x, 6), np.fft.irfft(array, 6), ulps=1000 if dtype != "f2" else 4)
    assert ct.fft.fft(x).dtype == on_device(np.fft.fft(array).dtype)


def test_bfloat16_is_computed_as_float32(route):
    array, x = pair(sample((6, 6), ct.bfloat16))
    assert_near(ct.fft.fft(x), np.fft.fft(array.astype(np.float32)))


def test_an_empty_spectrum_is_padded_with_zeros(route):
    assert_equal(ct.fft.irfft(ct.zeros((2, 0), ct.complex64), 4), np.zeros((2, 4), np.float32))


def test_host_data_in_any_byte_order(on_host):
    array = sample(6)
    assert_near(ct.fft.rfft(array.astype(">f4")), np.fft.rfft(array))
    assert_near(ct.fft.fft([1, 2j]), np.array([1 + 2j, 1 - 2j]))


def test_a_later_write_is_not_seen(route):
    array, x = pair(sample((6, 6), "complex64"))
    result = ct.fft.fft(x)
    x[1:] = 0
    assert_near(result, np.fft.fft(array))


def test_out_may_be_a_view_or_the_input(route):
    array, x = pair(sample((6, 6), "complex64"))
    target = ct.zeros((6, 12), ct.complex64)
    ct.fft.ifft2(x, out=target[:, ::2])
    assert_near(target[:, ::2], np.fft.ifft2(array))
    assert not target[:, 1::2].any()
    assert ct.fft.fft(x, out=x) is x
    assert_near(x, np.fft.fft(array))


REFUSALS = r"""
    fft(x, 0) | ValueError | at least 1, not 0
    fft(x[:, :0]) | ValueError | at least 1, not 0
    irfft(x[:, :1]) | ValueError | irfft: the number of points
    fftn(x, (2, -2), (0, 1)) | ValueError | not -2
    fft(x, 2.5) | TypeError | float
    fft(x, axis=2) | IndexError | axis 2
    fft(x[0, 0]) | IndexError | axis -1
    fft2(x[0]) | IndexError | axis -2
    rfftn(x, axes=()) | IndexError | needs an axis
    fftn(x, (2, 2), (0,)) | ValueError | 2 lengths, for 1 axes
    fft(x, norm="unit") | ValueError | 'unit'
    rfft(x * 1j) | TypeError | must be real, not complex64
    rfft2(x * 1j) | TypeError | must be real
    fft(x, out=x) | TypeError | cast
    rfft(x, out=x * 1j) | ValueError | does not fit
    fftfreq(2.5) | ValueError | whole number
    rfftfreq(-1) | ValueError | whole number
    fftfreq(4, dtype="int32") | TypeError | real float
    fftshift(x, 2) | IndexError | axis 2
"""


@pytest.mark.parametrize("line", REFUSALS.strip().splitlines(), ids=lambda x: x.split("|")[0])
def test_bad_arguments_are_named(line):
    code, error, message = (part.strip() for part in line.split("|"))
    with pytest.raises(eval(error), match=message):
        eval(code, vars(ct.fft) | {"x": ct.ones((3, 4), ct.float32)})


def test_a_length_past_any_memory_is_refused_at_once():
    with shared_device(host="never"), pytest.raises((ct.OutOfMemoryError, ValueError)):
        ct.fft.fft(ct.ones(4, ct.complex64), 2**40 + 1)


@pytest.mark.parametrize("n", [1, 2, 7, 8])
def test_frequencies_and_shifts(n):
    for name in ("fftfreq", "rfftfreq"):
        expected = getattr(np.fft, name)(n, 0.3)
        assert_close(getattr(ct.fft, name)(n, 0.3), expected)
        assert_close(getattr(ct.fft, name)(n, d=0.3, dtype=ct.float32), expected.astype("f4"))
    array, x = pair(sample((n, 5), "int32"), "permuted")
    for name in ("fftshift", "ifftshift"):
        for axes in (None, 0, (-1,), (1, 0), ()):
            assert_equal(getattr(ct.fft, name)(x, axes), getattr(np.fft, name)(array, axes))


def test_frequencies_go_to_the_device_that_is_named():
    device = shared_device(host="never")
    assert ct.fft.fftfreq(4, device=device).device == device
    assert ct.fft.rfftfreq(4, ct.asarray(0.5, ct.float32, device=device)).device == device


# ---- Routes and other libraries


def test_numpy_takes_what_is_small_and_all_on_a_cpu():
    def runs_kernels(size, host):
        with shared_device(host=host, jit="auto"):
            return "fft of length" in ct.explain(ct.fft.fft(ct.ones(size, ct.complex64)))

    assert runs_kernels(8, "never")
    assert not runs_kernels(4096, "auto")
    assert runs_kernels(8192, "auto") == (ct.default_device().kind != "cpu")


@pytest.mark.device
def test_numpys_functions_use_ours():
    with shared_device(host="never"):
        array, x = pair(sample((6, 6)))
        with counting() as change:
            result = np.fft.irfft2(np.fft.ifftshift(np.fft.fftshift(np.fft.rfft2(x))), s=(6, 6))
            ct.realize(result)
    assert change.bytes_to_host == 0
    assert_near(result, array)


def test_scipys_functions_use_ours():
    pytest.importorskip("scipy")
    code = """
        import numpy as np, scipy.fft, cltensor as ct
        array = np.random.default_rng(0).standard_normal((6, 6), np.float32)
        names = "fft ifft rfft irfft hfft ihfft fft2 ifftn rfftn irfft2 hfftn ihfft2 fftshift"
        for name in names.split():
            result = getattr(scipy.fft, name)(ct.asarray(array))
            assert isinstance(result, ct.Tensor), name
            np.testing.assert_allclose(result, getattr(scipy.fft, name)(array), atol=1e-4)
        assert isinstance(scipy.fft.rfftfreq(6, xp=ct), ct.Tensor)
    """
    run_python(code, environment={"SCIPY_ARRAY_API": "1"})


SCIPY_CALLS = """
    fft(x); ifft(x, 4, 0, "ortho", True, -1); rfft(x=x, workers=2); irfft(x.astype("f2"))
    ihfft(x); fft2(x); ifftn(x, 4); rfftn(x, axes=0); irfft2(x, (3, 5)); hfftn(x, norm="forward")
    hfft(x, n=5); ihfft2(x); ihfftn(x); hfft2(x * 1j, axes=(0, 1))
"""


@pytest.mark.parametrize("code", split(SCIPY_CALLS))
def test_as_scipys_backend(on_host, code):
    scipys = pytest.importorskip("scipy.fft")
    array, x = pair(sample((2, 3, 4)))
    with scipys.set_backend(ct.fft):
        result, expected = (eval(code, vars(scipys) | {"x": each}) for each in (x, array))
    assert (type(result), type(expected)) == (ct.Tensor, np.ndarray)
    assert_near(result, expected)


def test_scipy_keeps_the_transforms_that_are_not_ours(on_host):
    scipys = pytest.importorskip("scipy.fft")
    array, x = pair(sample(6))
    with scipys.set_backend(ct.fft):
        np.testing.assert_array_equal(scipys.dctn(x), scipys.dctn(array))


def test_the_functions_are_numpys_and_pickle_by_their_public_names():
    assert set(ct.fft.__all__) == set(np.fft.__all__)
    assert b"cltensor.fft\nrfft2" in pickle.dumps(ct.fft.rfft2, 0)


# ---- Gradients

GRADIENTS = """
    fft(z); ifft(x, 4, 0); fft(z, 2, norm="ortho"); rfft(x); rfft(x, 5, 0, "forward"); rfft(x, 2)
    ihfft(x, 6); irfft(z); irfft(z, 5, 0); irfft(z, 2, norm="ortho"); irfft(x, 10); hfft(z, 5)
    fft2(z, (2, 5)); rfft2(x); irfft2(z, (4, 5)); fftshift(ifftn(z, axes=(0, 0)))
"""


def check_gradients_of(code, shape):
    def function(xp, x, y):
        result = eval(code, vars(xp.fft) | {"x": x, "z": x + 1j * y})
        return xp.stack([result.real, result.imag]) if result.dtype.kind == "c" else result

    check_gradients(function, spaced(shape), spaced(shape, seed=1))


@pytest.mark.parametrize("code", split(GRADIENTS))
def test_gradients_of_two_orders(on_host, code):
    check_gradients_of(code, (3, 4))


@pytest.mark.device
def test_gradients_through_the_kernels():
    check_gradients_of("irfft(rfft(x) * z[:, :4])", (2, 6))


@pytest.mark.parametrize("dtype", [d for d in ("float16", "float32", "complex64") if d in DTYPES])
def test_the_gradient_of_the_energy_is_twice_the_signal(on_host, dtype):
    array = sample(8, dtype)
    x = ct.asarray(array, requires_grad=True)
    (abs(ct.fft.fft(x, norm="ortho")) ** 2).sum().backward()
    assert_close(x.grad, 2 * array)
