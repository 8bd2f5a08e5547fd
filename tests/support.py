"""What the tests share: dtypes, sample data, layouts, comparisons, counters and settings.

for layout in LAYOUTS:
    array, tensor = pair(sample((3, 5), "float32", special=True), layout)
    assert_close(ct.exp(tensor), np.exp(array))
"""

import contextlib
import contextvars
import functools
import os
import re
import subprocess
import sys
import textwrap
import threading
import types
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import cltensor as ct

# ---- Dtypes

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
ALL_DTYPES = (*map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2".split()), BFLOAT16)
ALL_DTYPES += tuple(map(np.dtype, "f4 f8 c8 c16".split()))
DTYPES = tuple(dtype for dtype in ALL_DTYPES if dtype in ct.default_device().dtypes)
HAS_DOUBLE = np.dtype("float64") in DTYPES
DEFAULT_FLOAT = np.dtype("float64" if HAS_DOUBLE else "float32")
ROUNDS_EXACTLY = ct.default_device()._info["rounds_exactly"]

needs_double = pytest.mark.skipif(not HAS_DOUBLE, reason="the device has no float64")
# On Windows and on Apple's processors, NumPy's longdouble is float64.
HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant > np.finfo(np.float64).nmant
needs_long_double = pytest.mark.skipif(not HAS_LONG_DOUBLE, reason="longdouble is float64")
# For further cases of what is tested anyway, each of which takes a CPU seconds to compile.
only_on_a_gpu = pytest.mark.skipif(ct.default_device().kind != "gpu", reason="slow to compile")


def kind(dtype):
    """NumPy's kind letter, but "f" for bfloat16."""
    return "f" if dtype == BFLOAT16 else np.dtype(dtype).kind


def dtypes(kinds="biufc"):
    """The default device's dtypes of these kinds."""
    return [dtype for dtype in DTYPES if kind(dtype) in kinds]


def on_device(dtype):
    """The dtype that the default device gives where NumPy gives `dtype`."""
    dtype = np.dtype(dtype)
    return dtype if dtype in DTYPES else np.dtype("complex64" if dtype.kind == "c" else "float32")


# ---- Data


def special_values(dtype):
    """The values of `dtype` at which arithmetic goes wrong. No subnormals: devices may flush."""
    dtype = np.dtype(dtype)
    if kind(dtype) == "b":
        return np.array([False, True])
    if kind(dtype) in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, info.bits - 1, info.bits, info.max - 1, info.max]
        return np.array(values + [-1, -2, info.min, info.min + 1] * (info.min < 0), dtype)
    if kind(dtype) == "f":
        values = [0.0, 0.5, 1.0, 2.5, float(ml_dtypes.finfo(dtype).max), np.inf]
        return np.array([*values, *(-value for value in values), np.nan]).astype(dtype)
    parts = [0.0, -0.0, 1.0, -2.5, np.inf, -np.inf, np.nan]
    return np.array([complex(real, imag) for real in parts for imag in parts], dtype)


def sample(shape, dtype="float32", seed=0, *, special=False):
    """Seeded values: integers below 100 in size, normal floats. `special` replaces a third."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if kind(dtype) == "b":
        values = rng.random(shape) < 0.5
    elif kind(dtype) in "iu":
        values = rng.integers(-99 if kind(dtype) == "i" else 0, 100, shape)
    else:
        values = rng.standard_normal(shape)
        if kind(dtype) == "c":
            values = values + 1j * rng.standard_normal(shape)
    values = np.array(values).astype(dtype)
    if special:
        chosen = rng.random(shape) < 1 / 3
        values[chosen] = rng.choice(special_values(dtype), np.count_nonzero(chosen))
    return values


# ---- Layouts

FAITHFUL_LAYOUTS = ("contiguous", "offset", "stepped", "reversed", "permuted")
SHAPED_LAYOUTS = (*FAITHFUL_LAYOUTS, "broadcast")
LAYOUTS = (*SHAPED_LAYOUTS, "empty", "0-d")


def pair(values, layout="contiguous", device=None):
    """A new ndarray and a new tensor, the same view of equal memory.

    FAITHFUL_LAYOUTS hold `values`. "broadcast" repeats `values[:1]` along axis 0, read-only;
    "empty" is `values[:0]`; "0-d" is the last element. Other numbers surround a partial view.
    """
    values = np.asarray(values)
    shape = values.shape
    if layout == "permuted":
        base = np.array(values.T, order="C")
        axes = tuple(reversed(range(values.ndim)))
        return base.T, ct.permute_dims(ct.asarray(base, device=device), axes)
    if layout == "broadcast":
        base = np.array(values[:1] if shape else values, order="C")
        return np.broadcast_to(base, shape), ct.broadcast_to(ct.asarray(base, device=device), shape)
    if layout in ("empty", "0-d"):
        base = np.array(values, order="C", ndmin=1)
        key = (slice(0),) if layout == "empty" else (-1,) * base.ndim + (...,)
    else:
        length_of, cut = {
            "contiguous": (lambda n: n, slice(None)),
            "offset": (lambda n: n + 2, slice(1, -1)),
            "stepped": (lambda n: 2 * n + 1, slice(1, None, 2)),
            "reversed": (lambda n: n, slice(None, None, -1)),
        }[layout]
        base = np.full([length_of(n) for n in shape], 77).astype(values.dtype)
        key = (cut,) * values.ndim + (...,)
        base[key] = values
    return base[key], ct.asarray(base, device=device)[key]


# ---- Comparisons. Each takes tensors or arrays, and checks shape and dtype too.


def host(value):
    """`value` as an ndarray."""
    return value.numpy() if isinstance(value, ct.Tensor) else np.asarray(value)


def _comparable(actual, expected, message):
    """Both as arrays, with `expected` rounded if the device lacks its dtype."""
    dtype = host(expected).dtype
    if isinstance(actual, ct.Tensor):
        dtype = on_device(dtype)
    with np.errstate(all="ignore"):
        actual, expected = host(actual), host(expected).astype(dtype)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), (
        f"got {actual.dtype}{list(actual.shape)}, not {dtype}{list(expected.shape)} {message}"
    )
    return actual, expected


def _parts(array):
    """Real numbers that NumPy's testing functions understand."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1)
    return array.astype(np.float32) if array.dtype == BFLOAT16 else array


def assert_equal(actual, expected, message=""):
    """Equal values. NaN equals NaN, and -0.0 equals 0.0."""
    actual, expected = _comparable(actual, expected, message)
    np.testing.assert_array_equal(_parts(actual), _parts(expected), err_msg=str(message))


def assert_same_bits(actual, expected, message=""):
    """Equal values and equal signs of zero. A NaN's sign and payload are the driver's business."""
    actual, expected = _comparable(actual, expected, message)
    assert_equal(actual, expected, message)
    if kind(actual.dtype) in "fc":
        signs = [np.signbit(x) & ~np.isnan(x) for x in (_parts(actual), _parts(expected))]
        np.testing.assert_array_equal(*signs, err_msg=f"signs of zero differ {message}")
    else:
        assert actual.tobytes() == expected.tobytes(), f"bytes differ {message}"


def assert_close(actual, expected, message="", *, ulps=16, rtol=None, atol=None):
    """Within `atol + rtol * abs(expected)`; both default to `ulps` epsilons. Integers are equal."""
    actual, expected = _comparable(actual, expected, message)
    if kind(actual.dtype) not in "fc":
        assert_equal(actual, expected, message)
        return
    tolerance = ulps * float(ml_dtypes.finfo(actual.dtype).eps)
    wide = np.complex128 if kind(actual.dtype) == "c" else np.float64
    np.testing.assert_allclose(
        actual.astype(wide),
        expected.astype(wide),
        rtol=tolerance if rtol is None else rtol,
        atol=tolerance if atol is None else atol,
        err_msg=str(message),
    )


def assert_runs_like_numpy(code, compare=assert_same_bits, **arrays):
    """Run `code` with `xp` as NumPy and as cltensor on copies of `arrays`; compare variables."""
    scopes = [
        {"xp": xp, "np": np} | {name: xp.asarray(array.copy()) for name, array in arrays.items()}
        for xp in (ct, np)
    ]
    for scope in scopes:
        exec(code, scope)
    for name, expected in scopes[1].items():
        if isinstance(expected, np.ndarray | np.generic):
            compare(scopes[0][name], expected, f"in `{name}` after `{code}`")


# ---- Counters, settings and processes


@contextlib.contextmanager
def counting():
    """Yield an object that, after the block, holds how each of `ct.stats()` changed in it.

    Its `runs` are the launches and the host's runs together.
    """
    change, before = types.SimpleNamespace(), ct.stats()
    yield change
    vars(change).update({name: count - before[name] for name, count in ct.stats().items()})
    change.runs = change.launches + change.host_runs


def _variables(settings):
    return {f"CLTENSOR_{name.upper()}": str(value) for name, value in settings.items()}


def require_long_loops():
    """Skip the test on a device that cuts a work-item's loops short."""
    if "llvmpipe" in ct.default_device().name:
        pytest.skip("llvmpipe ends a loop after 65,535 turns")


def require_full_groups():
    """Skip the test on a device whose groups are too small for most kernels in the GPU's shape."""
    if ct.default_device()._info["max_group_size"] < 256:
        pytest.skip("needs groups of 256")


def require_exact_rounding():
    """Skip the test on a device whose float32 is not the host's."""
    if not ROUNDS_EXACTLY:
        pytest.skip("the device flushes subnormal numbers, or does not round division correctly")


def require_interpreter():
    """Skip the test on a driver for which every kernel is generated."""
    if ct.default_device()._info["platform"] == "rusticl":
        pytest.skip("Mesa has no interpreter")


def new_device(**settings):
    """A new handle on the default device, with zeroed stats, as if these variables were set.

    with new_device(jit="always", kernels="gpu"): ...
    """
    device, variables = ct.default_device(), _variables(settings)
    if settings.get("kernels") == "cpu" and device.kind == "gpu":
        pytest.skip("a GPU's compiler takes minutes over the CPU's wide vectors")
    if settings.get("kernels") == "cpu":
        require_long_loops()
    if "disable" in settings:
        variables["CLTENSOR_DISABLE"] += "," + os.environ.get("CLTENSOR_DISABLE", "")
    with mock.patch.dict(os.environ, variables):
        return device.new_queue()


_remembered_device = functools.cache(new_device)


def shared_device(**settings):
    """`new_device`, but one handle serves all the tests that ask for the same."""
    return _remembered_device(**{"host": os.environ.get("CLTENSOR_HOST", "auto")} | settings)


def fresh_thread(target):
    """A thread that starts with no settings, even where Python lets threads inherit them."""
    inherits = getattr(sys.flags, "thread_inherit_context", False)
    return threading.Thread(target=target, **{"context": contextvars.Context()} if inherits else {})


def run_python(code, *arguments, timeout=600, check=True, environment=None, **settings):
    """Run `code` in a new interpreter, with settings as for `new_device`. Returns the process."""
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | _variables(settings) | (environment or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    process.stderr = re.sub(r"(?m)^MESA: warning: .*\n", "", process.stderr)  # its compiler's own
    assert not check or process.returncode == 0, f"exit {process.returncode}\n{process.stderr}"
    return process
