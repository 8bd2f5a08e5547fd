"""The FFT's kernels: each kind of pass, accuracy, memory, and devices with less to offer."""

import re
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
import shim
from support import (
    HAS_DOUBLE,
    HAS_LONG_DOUBLE,
    assert_same_bits,
    counting,
    new_device,
    only_on_a_gpu,
    require_full_groups,
    run_python,
    sample,
)

pytestmark = pytest.mark.device
DOUBLE = "complex128" if HAS_DOUBLE else "complex64"


def signals(name, outer, n, inner, dtype="complex64"):
    if name in ("rfft", "ihfft"):
        return sample((outer, n, inner), np.finfo(dtype).dtype)
    return sample((outer, n // 2 + 1 if name in ("irfft", "hfft") else n, inner), dtype)


def check(name, outer, n, inner, dtype="complex64"):
    """The error against long double is at most twice NumPy's. Returns what `explain` said.

    With any other norm, NumPy may compute float32 in float64.
    """
    array, numpys = signals(name, outer, n, inner, dtype), getattr(np.fft, name)
    exact = numpys(array.astype(np.result_type(array, np.longdouble)), n, 1, "ortho")
    result = getattr(ct.fft, name)(ct.asarray(array), n, 1, "ortho")
    plan, expected = ct.explain(result), numpys(array, n, 1, "ortho")
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    allowed = 2 * np.linalg.norm(expected - exact)
    if not HAS_LONG_DOUBLE and expected.dtype == exact.dtype:  # NumPy's own error is then in it
        allowed = 8 * np.finfo(exact.dtype).eps * np.linalg.norm(exact)
    assert np.linalg.norm(result.numpy() - exact) <= allowed
    return plan


SHORT = {
    "short rows, by way of the tile": ("fft", 70, 21, 1),
    "rows of three stages": ("ifft", 3, 1000, 1),
    "columns": ("fft", 2, 96, 11),
    "real rows": ("rfft", 9, 512, 1),
    "back to real columns": ("irfft", 1, 30, 75),
    "back to real rows of odd length": ("hfft", 30, 91, 1),
    "a convolution": ("ifft", 9, 127, 1),
}
FURTHER = {
    "the longest columns": ("fft", 1, 4096, 12),
    "the longest rows": ("fft", 3, 16384, 1),
    "long convolved columns": ("ifft", 2, 2039, 4),
    "a long line with a large prime factor": ("irfft", 1, 2 * 37 * 72, 2),
    "a convolution of real rows": ("rfft", 30, 74, 1),
}


@pytest.mark.kernels
@pytest.mark.parametrize("case", SHORT.values(), ids=SHORT)
def test_each_kind_of_pass(case):
    check(*case)


@pytest.mark.parametrize(("name", "n"), [("fft", 72 * 72), ("ihfft", 2 * 72 * 72)])
def test_long_lines_take_several_passes(name, n):
    assert "passes" in check(name, 1, n, 2)


@only_on_a_gpu
@pytest.mark.parametrize("case", FURTHER.values(), ids=FURTHER)
def test_further_passes(case):
    check(*case)


@pytest.mark.quick
def test_a_round_trip():
    array = sample((6, 6))
    np.testing.assert_allclose(ct.fft.irfft(ct.fft.rfft(ct.asarray(array))), array, atol=2e-6)


def test_the_roots_in_the_kernels_are_right():
    source = (Path(__file__).parents[2] / "kernels/fft/roots.cl").read_text()
    lists = re.findall(r"#define ROOTS_(\d+) (ROOT\([^#]*)", source)
    assert len(lists) == 12
    for order, text in lists:
        roots = np.array(re.findall(r"\((.*), (.*)\)", text), float) @ [1, 1j]
        expected = np.exp(2j * np.pi * np.arange(int(order) // 2 + 1) / int(order))
        np.testing.assert_allclose(roots, expected, rtol=0, atol=1e-15)


@only_on_a_gpu
@pytest.mark.parametrize("n", [9 * 11 * 13, 14 * 15, 17 * 19, 23 * 4, 29 * 2, 31])
def test_every_radix(n):
    check("fft", 40, n, 1, DOUBLE)


def test_a_long_prime_length_is_accurate():
    assert "convolution" in check("ifft", 1, 65_537, 1, DOUBLE)


@only_on_a_gpu
@pytest.mark.parametrize(
    ("name", "n", "dtype"),
    [
        ("fft", 1_000_003, "complex64"),
        ("fft", 43 * 37 * 256, DOUBLE),
        ("ifft", 1_000_003, DOUBLE),
        ("irfft", 2 * 65_537, DOUBLE),
        ("rfft", 65_537, DOUBLE),
    ],
)
def test_other_long_prime_lengths_are_accurate(name, n, dtype):
    assert "convolution" in check(name, 1, n, 1, dtype)


CONVOLVED = [pytest.param(n, marks=only_on_a_gpu) for n in (74, 127)]


@pytest.mark.parametrize("n", [6, 91, *CONVOLVED])
def test_a_real_signal_ignores_what_a_hermitian_spectrum_cannot_have(n):
    spectrum = sample((3, n // 2 + 1), "complex64")
    spoiled = spectrum.copy()
    spoiled.imag[:, [0, -1] if n % 2 == 0 else 0] = np.nan
    result = ct.fft.irfft(ct.asarray(spoiled), n)
    np.testing.assert_allclose(result, np.fft.irfft(spectrum, n), atol=1e-6)


@pytest.mark.parametrize("n", [512, *CONVOLVED])
def test_the_bins_that_must_be_real_are(n):
    bins = ct.fft.rfft(ct.asarray(sample((3, n)))).numpy()
    assert not bins.imag[:, [0, -1] if n % 2 == 0 else 0].any()


@pytest.mark.parametrize(("name", "n"), [("fft", 21), ("fft", 127), ("rfft", 512)])
def test_a_bad_line_spoils_no_other(name, n):
    array = signals(name, 5, n, 1)[..., 0]
    clean = getattr(ct.fft, name)(ct.asarray(array)).numpy()
    array[1, 3], array[3, 0] = np.nan, np.inf
    result = getattr(ct.fft, name)(ct.asarray(array)).numpy()
    assert_same_bits(result[::2], clean[::2])
    assert not np.isfinite(result[1::2]).any()


def test_both_directions_any_batch_and_nearby_primes_share_a_kernel():
    ct.realize(ct.fft.fft(ct.asarray(sample((2, 127), "complex64"))))
    inputs = [ct.asarray(sample(shape, "complex64")) for shape in [(1, 127), (50, 127), (3, 113)]]
    with counting() as change:
        ct.realize(*(ct.fft.ifft(x, norm="ortho") for x in inputs))
    assert (change.compiles, change.launches) == (0, 3)


def test_tables_are_kept_and_scratch_is_given_back():
    require_full_groups()  # With more passes, making the filter takes scratch of its own.
    with new_device():
        x = ct.asarray(sample((4, 65_537), DOUBLE))
        ct.realize(ct.fft.fft(x))
        tables = ct.stats()["live_bytes"] - x.nbytes
        with counting() as change:
            ct.realize(ct.fft.ifft(x))
        assert (change.live_bytes, change.bytes_to_device) == (0, 0)
        assert ct.stats()["peak_bytes"] - tables - 2 * x.nbytes <= 3 * 2 * x.nbytes


def test_tables_keep_to_a_share_of_the_memory():
    limit = 16 * 8000
    with new_device(memory_limit=limit):
        for n in (113, 118, 122, 123, 127, 113):
            check("fft", 9, n, 1)
            assert 0 < ct.stats()["live_bytes"] <= limit // 16


def test_no_room_for_scratch_loses_nothing():
    array = sample(65_537, DOUBLE)
    with new_device(memory_limit=3 * array.nbytes):
        x = ct.asarray(array)
        with pytest.raises(ct.OutOfMemoryError):
            ct.realize(ct.fft.fft(x))
        assert_same_bits(x, array)
        assert ct.stats()["live_bytes"] <= x.nbytes + 3 * x.nbytes // 16  # and some tables


def test_a_device_without_float64():
    with new_device(disable="fp64"):
        check("fft", 70, 6, 1)
        assert ct.fft.fft(ct.asarray([1, 2])).dtype == ct.complex64
        assert ct.fft.fftfreq(4).dtype == ct.float32


def test_a_device_with_little_local_memory_and_small_groups():
    code = """
        import numpy as np, cltensor as ct
        array = np.random.default_rng(0).standard_normal((144, 6), np.float32).view(np.complex64)
        result = ct.fft.fft(ct.asarray(array), axis=0)
        assert "in 2 passes" in ct.explain(result)
        np.testing.assert_allclose(result, np.fft.fft(array, axis=0), atol=2e-5)
    """
    limits = {"SHIM_LOCAL_BYTES": "1024", "SHIM_KERNEL_GROUP": "24"}
    run_python(code, environment=shim.environment(disguise=True) | limits, disable="ptx")


@pytest.mark.huge
@pytest.mark.parametrize("shape", [(2**21 + 2, 1024), (1, 2**31 + 2**29)])
def test_positions_past_31_bits(shape):
    x = ct.zeros(shape, ct.float32)
    x[-1, -1] = 1
    bins = np.array([0, 1, shape[1] // 3, shape[1] // 2])
    result = ct.fft.rfft(x)[-1, bins]
    np.testing.assert_allclose(result, np.exp(2j * np.pi * bins / shape[1]), atol=1e-6)
