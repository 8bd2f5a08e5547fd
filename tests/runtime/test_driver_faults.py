"""Each OpenCL call fails in turn, and must give an exception, leak nothing and spoil nothing.

The functions that are not tests run in a process that has the shim.
"""

import functools
import gc
import itertools
import sys

import numpy as np
import pytest

import cltensor as ct
import shim
from support import assert_equal, assert_same_bits, new_device, run_python, sample

pytestmark = [pytest.mark.device, pytest.mark.linux, pytest.mark.quick]

MATRIX = sample((6, 6), "int32")
BIG = np.arange(1 << 20, dtype=np.int32)
UNITS = ct.default_device()._info["compute_units"]
SOURCE = "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }"


def mixed_work(tensor, pending):
    """Each kind of kernel and of transfer, writes, a profile, and waits both short and long."""
    total = (tensor * 2 + ct.asarray(MATRIX)).sum(axis=0, dtype="int32")
    assert_equal(total, (MATRIX * 3).sum(axis=0, dtype="int32"))
    copy = tensor.copy()
    copy[1:3] = pending[:2]
    assert np.asarray(memoryview(copy))[1:3].tolist() == (MATRIX[:2] + 1).tolist()
    assert_equal(ct.sort(tensor @ tensor).cumsum(0), np.sort(MATRIX @ MATRIX).cumsum(0))
    assert_equal(tensor[ct.asarray([2, 0])], MATRIX[[2, 0]])
    assert np.array_equal(ct.asarray(BIG).numpy(), BIG)
    with ct.profile():
        ct.realize(tensor - 1)
    doubled = tensor.copy()
    ct.Kernel(SOURCE, "twice")((36,), None, doubled)
    ct.synchronize()
    assert_equal(doubled, MATRIX * 2)


def fail_each_call(error):
    """Print the functions whose failure was raised, then those whose failure was overcome."""
    raised, overcome = set(), set()
    with new_device():
        mixed_work(ct.asarray(MATRIX), ct.asarray(MATRIX) + 1)
    gc.collect()
    gc.freeze()
    objects = shim.objects()
    for call in itertools.count(1):
        with new_device():
            tensor = ct.asarray(MATRIX)
            pending = tensor + 1
            try:
                with shim.failing(call, error=int(error)):
                    mixed_work(tensor, pending)
                overcome.add(shim.failed())
            except (ct.DeviceError, ct.OutOfMemoryError) as caught:
                assert "CL_" in str(caught)
                raised.add(shim.failed())
            assert_equal(tensor, MATRIX)
            assert_equal(pending, MATRIX + 1)
            del tensor, pending
            gc.collect()
            assert ct.stats()["live_bytes"] == 0, shim.failed()
        assert shim.objects() == objects, shim.failed()
        if not shim.failed():
            print(*raised, "|", *overcome - {None})
            return


def outcomes(function, *arguments, **settings):
    output = shim.run(function, *arguments, **settings).stdout
    return [set(part.split()) for part in output.split("|")]


@pytest.mark.parametrize("disguise", [False, True], ids=["as it is", "as a discrete GPU"])
def test_every_failure_is_raised(disguise):
    raised, overcome = outcomes(fail_each_call, shim.CL_INVALID_OPERATION, disguise=disguise)
    assert {"clCreateBuffer", "clSetKernelArg", "clEnqueueNDRangeKernel", "clFlush"} < raised
    assert {"clEnqueueWriteBuffer", "clEnqueueReadBuffer", "clEnqueueMapBuffer"} < raised
    assert overcome <= {"clSetEventCallback", "clSetMemObjectDestructorCallback"}  # Wine has none


def test_one_shortage_of_memory_is_overcome():
    raised, overcome = outcomes(fail_each_call, shim.CL_MEM_OBJECT_ALLOCATION_FAILURE)
    assert {"clCreateBuffer", "clEnqueueNDRangeKernel"} <= overcome
    assert "clEnqueueNDRangeKernel" not in raised


def gradients(function, *operands):
    operands = [ct.asarray(x.copy(), requires_grad=True) for x in operands]
    result = function(*operands)
    return result, *ct.grad(result, operands, gradient=result.detach())


def added_at(values):
    sums = ct.zeros(5, ct.float32)
    ct.add.at(sums, ct.asarray([4, 0, 4, 1]), values)
    return (sums,)


# The work, the shapes of its operands, and settings. Most take scratch memory and several launches.
PATHS = {
    "scatter": (added_at, [(4,)], {}),
    "fft": (lambda x: (ct.fft.irfft2(ct.fft.rfft2(x)) + x,), [(4, 74)], {}),
    "linalg": (lambda a: (ct.linalg.inv(a),), [(40, 40)], {}),
    "correlate": (lambda x, taps: (ct.correlate(x, taps),), [(50,), (7,)], {}),
    "segments": (lambda x: (ct.add.reduceat(x, [0, 3, 200]),), [(600,)], {}),
    "fused product": (
        lambda x, w, b: (ct.maximum(x @ (w * 2).T + b, 0),),
        [(1, 3000), (24, 3000), (24,)],
        {},
    ),
    "convolution": (functools.partial(gradients, ct.nn.conv2d), [(2, 3, 9, 9), (4, 3, 3, 3)], {}),
    "cut launch": (lambda x: (x + x,), [(4096 * UNITS + 5,)], {"launch_limit": 1}),
}


def fail_each_call_of_a_path(name, error):
    """Whatever fails, the operands stay, and pending results can be read again, bit for bit."""
    work, shapes, settings = PATHS[name]
    arrays = [sample(shape, seed=seed) for seed, shape in enumerate(shapes)]
    with new_device(jit="always", **settings):
        expected = [x.numpy() for x in work(*map(ct.asarray, arrays))]
        gc.collect()
        tables = ct.stats()["live_bytes"]  # which a handle keeps for its transforms
    gc.freeze()
    objects, failed = shim.objects(), set()
    for call in itertools.count(1):
        with new_device(jit="always", **settings):
            tensors, results = [ct.asarray(x) for x in arrays], ()
            try:
                with shim.failing(call, error=int(error)):
                    results = work(*tensors)
                    ct.realize(*results)
                assert not shim.failed() or int(error) != shim.CL_INVALID_OPERATION, shim.failed()
            except (ct.DeviceError, ct.OutOfMemoryError) as caught:
                assert "CL_" in str(caught)
            results = results or work(*tensors)
            for pair in zip((*results, *tensors), expected + arrays, strict=True):
                assert_same_bits(*pair, f"after {shim.failed()} failed")
            del tensors, results, pair
            gc.collect()
            assert ct.stats()["live_bytes"] == tables, shim.failed()
        assert shim.objects() == objects, shim.failed()
        if not shim.failed():
            return failed
        failed.add(shim.failed())


def fail_each_path():
    errors = (shim.CL_INVALID_OPERATION, shim.CL_MEM_OBJECT_ALLOCATION_FAILURE)
    for name, error in itertools.product(PATHS, errors):
        print(name, file=sys.stderr)
        failed = fail_each_call_of_a_path(name, error)
        assert {"clCreateBuffer", "clEnqueueNDRangeKernel"} <= failed
        assert "clFlush" in failed or name != "cut launch"


def test_a_failure_in_a_primitive_loses_nothing():
    shim.run(fail_each_path, disguise=True, matmul="portable")


def fail_each_call_of_a_build():
    """Every round has a new source, as a built one would make no more calls."""
    raised, tensor = set(), ct.asarray(MATRIX)
    for call in itertools.count(1):
        source, objects = f"{SOURCE} // {call}", shim.objects()
        try:
            with shim.failing(call):
                ct.Kernel(source, "twice")((36,), None, tensor)
        except ct.DeviceError:
            raised.add(shim.failed())
        if shim.failed() == "clSetKernelArg":
            break
        assert shim.objects() - objects <= 2  # the program and its kernel, which are kept
    ct.Kernel(source, "twice")((36,), None, tensor)
    assert_equal(tensor, MATRIX * 2)
    print(*raised)


def test_a_build_that_fails_can_be_repeated():
    (raised,) = outcomes(fail_each_call_of_a_build)
    assert {"clCreateProgramWithSource", "clBuildProgram", "clCreateKernel"} < raised


def test_a_start_that_fails_can_be_repeated():
    code = """
        import itertools, shim, cltensor as ct
        assert shim.calls() == 0, "importing called the driver"
        for only in ("", "clCreateContext", "clCreateCommandQueue"):
            for call in itertools.count(1):
                try:
                    with shim.failing(call, count=10**6, only=only):
                        ct.asarray([1, 2]) if only else ct.default_device()
                    break
                except ct.DeviceError:
                    print(shim.failed())
                    if only:
                        break
        assert shim.objects() == 1, "only the context is open"
        assert ct.asarray([1, 2]).tolist() == [1, 2]
    """
    raised = set(run_python(code, environment=shim.environment()).stdout.split())
    assert {
        "clGetPlatformIDs",
        "clGetDeviceInfo",
        "clCreateContext",
        "clCreateCommandQueue",
    } < raised


def run_out_of_memory():
    kept = ct.asarray(MATRIX)
    ct.asarray(BIG[:1000])
    shortage = dict(count=99, error=shim.CL_MEM_OBJECT_ALLOCATION_FAILURE, only="clCreateBuffer")
    message = r"cannot allocate 4\.0 MiB on .*CL_MEM_OBJECT_ALLOCATION_FAILURE"
    with shim.failing(1, **shortage), pytest.raises(ct.OutOfMemoryError, match=message):
        ct.asarray(BIG)
    assert ct.stats()["pooled_bytes"] < 1000
    assert_equal(kept, MATRIX)
    assert_equal(ct.asarray(BIG), BIG)


def test_a_driver_out_of_memory_gets_the_pool_back():
    shim.run(run_out_of_memory)


def count_the_calls_of_a_loop():
    tensor = ct.asarray(MATRIX)

    def calls(name, step):
        step()
        with shim.counting(name):
            for _ in range(1024):
                step()
        return shim.calls()

    assert calls("clCreateBuffer", lambda: ct.realize(tensor + tensor)) == 0
    assert calls("clSetKernelArg", lambda: ct.realize(tensor + tensor)) == 0
    assert calls("clWaitForEvents", lambda: ct.realize(tensor + tensor)) in (3, 4, 5)
    assert calls("clFinish", lambda: ct.asarray(MATRIX)) == 0
    assert calls("", lambda: tensor * tensor + 1) == 0


def test_a_steady_loop_asks_little_of_the_driver():
    shim.run(count_the_calls_of_a_loop, jit="always")


@pytest.mark.parametrize(
    ("release", "warnings"),
    [("22.3.6", 0), ("23.0.0", 1), ("25.0.7-2", 1), ("26.0.8", 1), ("26.1.0", 0), ("27.0.1", 0)],
)
def test_a_mesa_that_miscompiles_is_named_once(release, warnings):
    code = """
        import warnings, cltensor as ct
        warnings.simplefilter("always")
        x = ct.asarray([1, 2], "int32")
        assert ((x + x).tolist(), (x * x).tolist()) == ([2, 4], [1, 4])
    """
    process = run_python(code, environment=shim.environment() | {"SHIM_MESA": release})
    assert process.stderr.count("use Mesa 26.1 or later") == warnings


def test_a_vector_width_for_doubles_is_not_float64():
    code = """
        import cltensor as ct
        x = ct.asarray([1.0, 2.0]) * 0.5
        assert (x.dtype, x.tolist()) == (ct.float32, [0.5, 1])
    """
    run_python(code, environment=shim.environment() | {"SHIM_NO_FP64": "1"})
