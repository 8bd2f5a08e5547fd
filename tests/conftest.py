"""Fixtures that run a test under each kernel shape and tier."""

import gc
import os
import sys

import numpy as np
import pytest

import cltensor as ct
import support

HUGE_BYTES = 18 << 30


def pytest_report_header():
    return f"device: {ct.default_device().name}"


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, np.dtype) else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs POSIX")
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")
    if item.get_closest_marker("huge"):
        device = ct.default_device()
        if device.kind != "gpu" or device.max_buffer_bytes < HUGE_BYTES:
            pytest.skip("needs a huge GPU")
        gc.collect()  # A failed test's traceback holds its tensors.
        ct.empty_cache()


@pytest.fixture(autouse=True)
def _quiet_numpy():
    """The reference meets zero divisors and overflow on purpose."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(autouse=True)
def _keep_to_the_device(request, monkeypatch):
    """The variable reaches new handles and processes, and the handle takes the default's place."""
    if not request.node.get_closest_marker("device"):
        yield
        return
    monkeypatch.setenv("CLTENSOR_HOST", "never")
    with support.shared_device():
        yield


@pytest.fixture(params=["cpu", "gpu"])
def kernel_shape(request):
    """Make the default device one with each kernel shape in turn."""
    with support.shared_device(kernels=request.param):
        yield request.param


@pytest.fixture(params=["cpu-never", "cpu-always", "gpu-never", "gpu-always"])
def engine(request):
    """Each kernel shape, interpreted and generated. Every generated kernel costs a compile."""
    kernels, jit = request.param.split("-")
    with support.shared_device(kernels=kernels, jit=jit):
        yield request.param
