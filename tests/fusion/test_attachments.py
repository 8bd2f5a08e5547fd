"""Elementwise work inside a primitive's kernels: the same bits, in fewer launches.

The FFT is the primitive that takes it. All cases share two short lengths, as each one compiles.
"""

import numpy as np
import pytest

import cltensor as ct
from support import (
    assert_same_bits,
    counting,
    needs_double,
    new_device,
    only_on_a_gpu,
    sample,
    shared_device,
)

pytestmark = pytest.mark.device
NAMES = vars(ct) | vars(ct.fft)


@pytest.fixture
def attaching():
    """A device that attaches work to transforms of any size."""
    with shared_device(host="never", jit="always"):
        yield


def operands():
    x, z = sample((3, 5, 4)), sample((3, 5, 4), "complex64", 1)
    arrays = dict(x=x, z=z, h=x.astype("f2"), i=(9 * x).astype("i1"), k=x[0, :, :1], t=x.mT.copy())
    return {name: ct.asarray(array) for name, array in arrays.items()}


def run(code):
    """The results of `code`, and the launches that they took."""
    results = eval(f"[{code}]", NAMES | operands())
    with counting() as change:
        ct.realize(*results)
    return results, change.launches


def check(code, launches):
    with shared_device(host="never", jit="always"):
        results, count = run(code)
    with shared_device(host="never", jit="auto"):
        expected, _ = run(code)
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted.numpy())
    assert count == launches


@pytest.mark.kernels
@pytest.mark.quick
def test_a_filter_takes_only_the_passes_of_its_transforms():
    check("irfft(rfft(x * x) * k) + x", 2)


ATTACHED = {
    "narrow dtypes": "abs(fft(where(i > 0, h * h, 1.5) + i)).astype('float16') > h",
    "joins, counts": "fft(pad(z[..., :3], [(0, 0), (0, 0), (1, 0)]) * arange(4, dtype='f4')) * k",
    "strides, and padded columns": "fft(z[:1, :3, ::-1] * x[:, :1] + 2j, 4, 1).real * 2",
    "the transform, and results of its parts": "(s := fft(z)), s.real * 2, s.imag + x",
}


@pytest.mark.parametrize("code", ATTACHED.values(), ids=ATTACHED)
def test_work_on_both_sides_takes_no_launch(code):
    check(code, 1)


@needs_double
@only_on_a_gpu
def test_complex128():
    check("(s := fft(z.astype('complex128') * 0.1)) / 3j + s.imag", 1)


APART = {
    "a reduction before": "fft(z - z.sum(-1, keepdims=True))",
    "a reduction after": "fft(z).sum(-1)",
    "a transposed operand": "fft(z * t.mT)",
    "a result that is reversed": "fft(z)[::-1] * 2",
    "a result that is read in two places": "(s := fft(z)) + s[:1]",
    "a result that is read as another dtype": "fft(z).view('int32')[..., ::2] + 1",
    "a part of the result": "fft(z)[:2] * 2",
    "an input that is wanted too": "fft(y := z * 2), y",
}


@pytest.mark.parametrize("code", APART.values(), ids=APART)
def test_other_work_gets_its_own_kernel(attaching, code):
    text = ct.explain(*eval(f"[{code}]", NAMES | operands()))
    assert "logue" not in text
    assert "2 kernels" in text


@only_on_a_gpu
def test_the_first_and_the_last_of_several_passes_take_it():
    array = sample((72 * 72, 2), "complex64")
    with shared_device(host="never", jit="always"):
        z = ct.asarray(array)
        expected = ct.fft.fft(ct.asarray(array * 2), axis=0).numpy() + array
        with counting() as change:
            assert_same_bits(ct.fft.fft(z * 2, axis=0) + z, expected)
    assert change.launches == 2


def test_no_transform_is_computed_twice(attaching):
    z = operands()["z"]
    named = -ct.fft.fft(z)
    ct.realize(named * 2)
    assert "fft" not in ct.explain(named)


def test_a_named_input_is_stored_at_its_second_use(attaching):
    named = -operands()["z"]
    first = ct.fft.fft(named)
    assert "prologue" in ct.explain(first)
    ct.realize(first)
    assert "prologue" not in ct.explain(ct.fft.fft(named))


def test_explain_shows_both_and_counts_their_bytes(attaching):
    x = operands()["x"]
    text = ct.explain(ct.fft.irfft(ct.fft.rfft(x * x)) + x)
    assert "  prologue: multiply\n" in text
    assert "  epilogue: add\n" in text
    assert text.endswith(f"2 kernels, {3 * x.nbytes + 2 * 15 * 3 * 8} bytes moved")


@pytest.mark.parametrize(
    ("settings", "size", "is_attached"),
    [
        ({}, 2**16, True),
        ({}, 2**15, False),
        ({"jit": "never"}, 2**16, False),
        ({"disable": "fusion"}, 2**16, False),
    ],
)
def test_only_large_transforms_are_compiled_for_it(settings, size, is_attached):
    with new_device(**{"host": "never", "jit": "auto"} | settings) as device:
        if "rusticl" in device._info["platform"]:
            pytest.skip("this driver always compiles")
        z = ct.asarray(np.ones(size, np.complex64))
        assert ("prologue" in ct.explain(ct.fft.fft(-z))) == is_attached


@only_on_a_gpu
@pytest.mark.parametrize("size", [2**19, 2**20])
def test_beside_the_host_they_must_be_larger(size):
    with new_device(host="auto", jit="auto"):
        z = ct.asarray(np.ones(size, np.complex64))
        assert ("prologue" in ct.explain(ct.fft.fft(-z))) == (size == 2**20)


def test_no_room_for_an_epilogues_results_loses_nothing():
    array = sample((2**12, 4), "complex64")
    with new_device(host="never", jit="always", memory_limit=5 * array.nbytes // 2):
        z = ct.asarray(array)
        spectrum = ct.fft.fft(z)
        doubled = spectrum * 2
        with pytest.raises(ct.OutOfMemoryError):
            ct.realize(doubled)
        assert ct.stats()["live_bytes"] == z.nbytes
        del spectrum
        np.testing.assert_allclose(doubled, 2 * np.fft.fft(array), atol=1e-5)
