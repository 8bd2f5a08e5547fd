"""Compiles in the background: nobody waits for one needlessly, and their troubles lose nothing.

Each scenario runs in a new process with an empty cache, where the shim holds up the compiler.
"""

import os
import signal
import sys
import threading
import time
import warnings

import numpy as np
import pytest

import cltensor as ct
import shim
from support import assert_same_bits, counting, run_python, sample

pytestmark = [pytest.mark.device, pytest.mark.linux]

LONG = 300  # seconds, so that a compile ends only when the test lets it


def run(scenario, folder, *arguments):
    return shim.run(scenario, *arguments, cache_dir=folder, host="auto", timeout=LONG / 2)


def step():
    """Integer work that is large enough for any device. Returns how the counters changed."""
    values = sample(1 << 22, "int32")
    x = ct.asarray(values)
    with counting() as change:
        assert_same_bits((x * 7 + 3) // (x | 1), (values * 7 + 3) // (values | 1))
    return change


def start_a_compile(seconds):
    shim.hold_compiles(seconds)
    change = step()
    assert (change.host_runs, change.launches) == (1, 0)
    while shim.seconds_held() == seconds:
        time.sleep(0.01)


def stand_in():
    start_a_compile(LONG)
    assert step().launches == 0
    assert shim.seconds_held() > 0
    shim.hold_compiles(0)
    ct.synchronize()
    change = step()
    assert (change.host_runs, change.launches, ct.stats()["compiles"]) == (0, 1, 1)


def start_warm():
    step()  # A discrete GPU is still being opened.
    ct.synchronize()
    assert (step().launches, ct.stats()["compiles"]) == (1, 0)
    assert ct.default_device().kind != "cpu" or ct.stats()["host_runs"] == 0


def test_the_host_stands_in_for_a_kernel_and_a_second_process_finds_it_cached(tmp_path):
    run(stand_in, tmp_path)
    run(start_warm, tmp_path)


def interrupt():
    os.environ["CLTENSOR_HOST"] = "never"
    x = ct.asarray([1, 2, 3], "int32", device=ct.default_device().new_queue())
    shim.hold_compiles(LONG)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        (result := ct.cumsum(x, dtype="int32")).tolist()
    assert shim.seconds_held() > 0
    shim.hold_compiles(0)
    assert result.tolist() == [1, 3, 6]


def test_ctrl_c_ends_the_wait_for_a_compile(tmp_path):
    run(interrupt, tmp_path)


def fail():
    with shim.failing(1, count=99, only="clBuildProgram"), pytest.warns() as caught:
        for _ in range(3):
            assert step().launches == 0
            ct.synchronize()
    (warning,) = caught
    assert "failed to compile" in str(warning.message)
    assert "CL_INVALID_OPERATION" in str(warning.message)


def test_a_failed_compile_is_one_warning_and_the_results_are_right(tmp_path):
    run(fail, tmp_path)


def fork_and_exit():
    start_a_compile(2)
    with warnings.catch_warnings(action="ignore"):  # of forking with threads
        child = os.fork()
    if not child:
        with pytest.raises(ct.DeviceError, match="spawn"):
            step()
        sys.exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    shim.hold_compiles(0.5)


def test_fork_and_exit_with_a_compile_in_flight(tmp_path):
    assert run(fork_and_exit, tmp_path).stderr == ""


def first_calls():
    shim.hold_compiles(LONG)
    for xp in (ct, np):
        x = xp.asarray([3, 1, 2], "float32")
        z, m = x + 1j * x[::-1], xp.arange(9, dtype="float32").reshape(3, 3)
        results = [x * 2 + 1, x.sum(), x.argmax(), z * z, z @ z, xp.sort(x), x.cumsum(), x[x > 1]]
        results += [m @ m, m.max(axis=0), xp.histogram(x, 2)[0], xp.unique(x), x[xp.argsort(x)]]
        print([result.tolist() for result in results])
    ct.random.default_rng(0).standard_normal(3, "float32").tolist()
    ct.synchronize()
    assert (ct.stats()["launches"], shim.seconds_held()) == (0, LONG)


def test_small_work_needs_no_compiler(tmp_path):
    ours, numpys = run(first_calls, tmp_path).stdout.splitlines()
    assert ours == numpys


def test_warm_fills_the_cache(tmp_path):
    """With one kernel in place of the common ones, which take a minute."""
    code = """
        import sys, cltensor.__main__ as main
        main._common_work = lambda x: [x.sum(1)] * (x.dtype == "float32")
        sys.exit(main.main())
    """
    run_python(code, "--warm", cache_dir=tmp_path, host="auto")
    code = """
        import numpy, cltensor as ct
        x = ct.asarray(numpy.ones((2048, 2048), "float32"))
        assert x.sum(1).tolist() == [2048] * 2048
        assert (ct.stats()["launches"], ct.stats()["compiles"]) == (1, 0)
    """
    run_python(code, cache_dir=tmp_path, jit="always")
