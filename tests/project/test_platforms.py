"""What differs between systems and between releases of Python stays where it belongs."""

import re
import sys
import threading
from pathlib import Path

import pytest

import cltensor as ct
from support import new_device, run_python

CSRC = Path(__file__).parents[2] / "csrc"
STANDARD = "assert ctype float inttypes limits math stdarg stdatomic stdbool stddef stdint stdio"
# All but the last are standard C, and every compiler that we support has that one.
HEADERS = {f"{name}.h" for name in f"{STANDARD} stdlib string time strings".split()}


def sources():
    """Each file of C, without its comments and strings."""
    for path in CSRC.rglob("*.[ch]"):
        text = re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", path.read_text("utf-8"), flags=re.S)
        yield path.relative_to(CSRC).as_posix(), text


def test_no_c_has_a_type_or_a_constant_that_windows_would_narrow():
    narrow = re.compile(r"\blong\b|(?<![\w.])(?:0x[\da-f]+|\d+)u?l\b", re.I)
    found = {
        name: narrow.findall(re.sub("long long|long double", "", text)) for name, text in sources()
    }
    assert len(found) > 100
    assert {name: words for name, words in found.items() if words} == {}


def test_only_the_system_files_include_a_system_s_headers():
    others = {
        name: set(re.findall(r"#include <(?!CL/|OpenCL/)(.*)>", text)) - HEADERS
        for name, text in sources()
        if not name.startswith("python/")
    }
    expected = {"base/system.h", "base/system_posix.c", "base/system_windows.c"}
    assert {name for name, headers in others.items() if headers} == expected


@pytest.mark.quick
def test_a_thread_inherits_settings_just_where_python_says_so():
    leaf, seen = ct.asarray([1.0], requires_grad=True), []

    def look():
        seen.extend([ct.zeros(1).device is device, not (leaf * 2).requires_grad])

    with new_device() as device, ct.no_grad():
        thread = threading.Thread(target=look)
        thread.start()
    thread.join()
    assert seen == [bool(getattr(sys.flags, "thread_inherit_context", False))] * 2


def test_deep_work_fits_a_small_stack():
    """A program on Windows has 1 MiB unless it asks for more, and its own calls need some."""
    code = """
        import sys, threading, numpy as np, cltensor as ct

        def work():
            leaf = ct.asarray(np.eye(4, dtype="float32"), requires_grad=True)
            for step in (
                lambda x: x + 1,
                lambda x: x.T[::-1] * 0.5,
                lambda x: x - x.mean(axis=1, keepdims=True),
                lambda x: ct.concat([x[1:], x[:1]]),
                lambda x: x[order],
                lambda x: x @ leaf,
                lambda x: ct.sort(x).cumsum(0) / 4,
            ):
                x = leaf
                for _ in range(400):
                    x = step(x)
                x.sum().backward()
                print(np.isfinite(x.numpy()).all() and leaf.grad.numpy().shape == (4, 4))

        order = ct.asarray([1, 2, 3, 0])
        threading.stack_size(int(sys.argv[1]))
        threading.Thread(target=work).start()
    """
    assert run_python(code, 768 << 10, host="auto").stdout.split() == ["True"] * 7
