"""What people see: printed tensors, HTML, profiles, `python -m cltensor`, and Ctrl-C."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import cltensor as ct
import support
from support import counting, pair, require_long_loops, sample


@pytest.mark.parametrize(
    "options", [{}, dict(threshold=5, edgeitems=1), dict(precision=2, linewidth=30, sign="+")]
)
@pytest.mark.parametrize("shape", [(), (0,), (7,), (2000,), (7, 200), (2, 6, 100)])
def test_printed_as_by_numpy(shape, options):
    for dtype in ("bool", "int16", "float32", "complex64"):
        a, x = pair(sample(shape, dtype, special=True), "reversed")
        with np.printoptions(**options):
            assert str(x) == str(a)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: ct.arange(4).reshape(2, 2), "Tensor([[0, 1],\n        [2, 3]])"),
        (lambda: ct.asarray(2, "uint8"), "Tensor(2, dtype=uint8)"),
        (lambda: ct.zeros((0, 2), bool), "Tensor([], shape=(0, 2), dtype=bool)"),
        (
            lambda: ct.arange(1001),
            "Tensor([   0,    1,    2, ...,  998,  999, 1000], shape=(1001,))",
        ),
        (lambda: ct.asarray([0.5, 10], ct.bfloat16), "Tensor([ 0.5, 10. ], dtype=bfloat16)"),
        (
            lambda: ct.asarray([1], "float32", requires_grad=True),
            "Tensor([1.], dtype=float32, requires_grad=True)",
        ),
    ],
)
def test_repr(make, text):
    assert repr(make()) == text


def test_a_huge_tensor_downloads_only_its_corners():
    huge = ct.broadcast_to(ct.asarray(np.arange(1000, dtype=np.int32)), (10**6, 10**6, 1000))
    with counting() as change:
        text, html = repr(huge), huge._repr_html_()
    assert "997, 998, 999]]]" in text
    assert "(1000000, 1000000, 1000)" in html
    assert change.bytes_to_host <= 2 * 4 * 7**3


def test_a_format_applies_to_each_element():
    x = ct.asarray([[1.5, -2]], "float32")
    assert (f"{x:.3f}", f"{x[0, 0]:6.2f}", f"{x}") == ("[[1.500 -2.000]]", "  1.50", str(x))
    assert f"{ct.arange(9, 11):x} {x.astype(ct.bfloat16):.0e}" == "[9 a] [[2e+00 -2e+00]]"


def test_html_shows_the_facts_and_a_label_stays_text():
    x = ct.arange(3, dtype="int8")
    x.label = "<script>&"
    html = x._repr_html_()
    assert all(fact in html for fact in ("&lt;script&gt;&amp;", "(3,)", "int8", "[0 1 2]"))
    assert "<script>" not in html
    assert x.device.name in html
    assert x.device.name in x.device._repr_html_()


def test_a_profile_lists_its_launches():
    x = ct.asarray(sample(1000))
    with ct.profile() as profile:
        for _ in range(3):
            y = x * 2
            y.label = "<b>"
            ct.realize(y)
    assert [(launch.bytes, launch.seconds > 0) for launch in profile.launches] == [(8000, True)] * 3
    assert str(profile).splitlines()[-1].split()[:2] == ["total", "3"]
    assert "GB/s" in profile._repr_html_()
    assert "<b>" not in profile._repr_html_()


def test_the_command_reports_each_device():
    done = subprocess.run(
        [sys.executable, "-m", "cltensor"], capture_output=True, text=True, check=True
    )
    assert f"{ct.default_device().name} (default)" in done.stdout
    assert done.stdout.count("passed") == done.stdout.count("matmul") == len(ct.devices())


@pytest.mark.linux
def test_the_command_says_what_to_install(tmp_path):
    code = "import runpy; runpy.run_module('cltensor', run_name='__main__')"
    drivers = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    done = support.run_python(code, check=False, environment=drivers)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "icd" in done.stderr


def test_ctrl_c_ends_a_wait_and_nothing_is_lost():
    """One kernel outlasts every wait, which it could not if the first had waited for its end."""
    source = """kernel void spin(volatile global uint *a, int steps) {
        for (int i = 0; i < steps; i++) a[0] = 3 * a[0] + 1;
    }"""
    require_long_loops()
    steps = 400_000_000 if ct.default_device().kind == "cpu" else 4_000_000
    x = ct.asarray([0], "uint32")
    ct.Kernel(source, "spin")(1, 1, x, steps)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for wait in (np.asarray, ct.Tensor.item, lambda x: ct.synchronize(), ct.Tensor.numpy):
            timer = threading.Timer(0.005, signal.raise_signal, [signal.SIGINT])
            with pytest.raises(KeyboardInterrupt):
                timer.start()
                wait(x)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert x.__array__().tolist() == [pow(3, steps, 2**33) // 2]
