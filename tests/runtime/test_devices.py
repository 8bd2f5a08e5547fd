"""Choosing a device, the CLTENSOR_ variables, and what is said when there is no device."""

import os
import shutil

import numpy as np
import pytest

import cltensor as ct
import shim
from support import assert_equal, new_device, run_python

pytestmark = pytest.mark.quick

EXPLAIN_NO_DEVICE = """
    import cltensor as ct
    assert ct.devices() == []
    try:
        ct.zeros(3)
    except ct.NoDeviceError as error:
        print(error)
"""


def test_every_form_of_spec_finds_its_device():
    seen = {"gpu": 0, "cpu": 0}
    for index, device in enumerate(ct.devices()):
        assert ct.Device(index) is ct.Device(str(index)) is device
        assert ct.Device(device.name[1:].swapcase()).name == device.name
        if device.kind in seen:
            assert ct.Device(device.kind.upper()).kind == device.kind
            assert ct.Device(f"{device.kind}:{seen[device.kind]}") is device
            seen[device.kind] += 1


@pytest.mark.parametrize("spec", [255, -12345, "gpu:99", "cpu:", "cpu:-1", "abacus", "9" * 30])
def test_a_spec_that_fits_nothing_lists_the_devices(spec):
    with pytest.raises(ct.NoDeviceError) as caught:
        ct.Device(spec)
    assert f"'{spec}'" in str(caught.value)
    assert all(device.name in str(caught.value) for device in ct.devices())


def test_the_variable_chooses_the_default_device():
    code = """
        import os, cltensor as ct
        try:
            ct.default_device()
        except ct.NoDeviceError as error:
            print(error)
        os.environ["CLTENSOR_DEVICE"] = str(len(ct.devices()) - 1)
        assert ct.default_device() is ct.devices()[-1]
    """
    assert "CLTENSOR_DEVICE='abacus'" in run_python(code, device="abacus").stdout


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("jit", "sometimes", "auto, always and never"),
        ("kernels", "gp", "auto, gpu and cpu"),
        ("matmul", "cublas", "auto, clblast and portable"),
        ("disable", "ptx,fp16", "'fp16' is not one of fp64, ptx, fusion and subnormals"),
        ("memory_limit", "1GB", "'1GB' is not a positive whole number of bytes"),
        ("launch_limit", "0.1", "'0.1' is not a positive whole number of microseconds"),
        ("memory_limit", "0", "'0'"),
        ("memory_limit", "-5", "'-5'"),
    ],
)
def test_a_bad_variable_is_an_error_that_names_it(name, value, advice):
    with pytest.raises(ValueError, match=f"CLTENSOR_{name.upper()}: .*{advice}"):
        new_device(**{name: value})


def test_a_disabled_float64_is_refused_with_advice():
    with new_device(disable=" PTX, fp64,") as device:
        assert np.dtype("float64") not in device.dtypes
        with pytest.raises(TypeError, match="has no complex128: use complex64"):
            ct.zeros(3, dtype="complex128")


def test_handles_share_programs_but_not_counters():
    for compiles in (range(3), [0]):
        with new_device():
            assert not any(ct.stats().values())
            assert_equal(ct.asarray([1, 2], dtype="int32") + 1, np.int32([2, 3]))
            assert ct.stats()["compiles"] in compiles


def test_a_tensor_keeps_its_handle_alive():
    tensor = ct.asarray([1, 2], dtype="int32", device=new_device()) * 3
    assert_equal(tensor, np.int32([3, 6]))


@pytest.fixture
def hidden(tmp_path, monkeypatch):
    """The variables of a process that finds no driver, and looks for libraries in `tmp_path`."""
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return {"OCL_ICD_VENDORS": str(tmp_path), "LD_LIBRARY_PATH": str(tmp_path)}


@pytest.mark.linux
def test_no_device_says_what_to_install(tmp_path, hidden):
    # An empty file hides an NVIDIA driver that is really there.
    (tmp_path / "libnvidia-opencl.so.1").touch()
    assert "pocl-opencl-icd" in run_python(EXPLAIN_NO_DEVICE, environment=hidden).stdout


@pytest.mark.linux
def test_no_loader_says_what_to_install(tmp_path, hidden):
    (tmp_path / "libOpenCL.so.1").touch()
    advice = run_python(EXPLAIN_NO_DEVICE, environment=hidden).stdout
    assert "libOpenCL.so.1, is missing" in advice
    assert "ocl-icd-libopencl1" in advice


@pytest.mark.linux
def test_an_unregistered_nvidia_driver_is_recognised(tmp_path, hidden):
    shutil.copy(shim.library(), tmp_path / "libnvidia-opencl.so.1")
    advice = run_python(EXPLAIN_NO_DEVICE, environment=hidden).stdout
    assert "echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd" in advice


@pytest.mark.linux
def test_a_child_process_inherits_every_driver():
    drivers = os.environ.get("OCL_ICD_FILENAMES", "libfirst.so") + ":liblast.so"
    code = "import cltensor, os; cltensor.devices(); os.system('echo $OCL_ICD_FILENAMES')"
    environment = shim.environment() | {"OCL_ICD_FILENAMES": drivers, "SHIM_CUT_FILENAMES": "1"}
    assert run_python(code, environment=environment).stdout.strip() == drivers
