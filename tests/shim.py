"""Builds shim.c, and steers it from inside a process that has it preloaded.

The wrappers are generated from the OpenCL headers for every call in csrc/runtime, so a call that
is added there is failed in the tests with no further work.
"""

import collections
import contextlib
import ctypes
import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

IS_AVAILABLE = sys.platform == "linux"

TESTS = Path(__file__).parent
CSRC = TESTS.parent / "csrc"
CL_MEM_OBJECT_ALLOCATION_FAILURE = -4
CL_INVALID_OPERATION = -59


def _wrapper(result, name, parameters):
    names = [re.search(r"(\w+)(\)\s*\(.*\))?$", p.strip(), re.S)[1] for p in _split(parameters)]
    returns_code = result == "cl_int"
    gives_back = re.match("clRelease|clEnqueueUnmap", name)
    objects = "-1" if gives_back else "1" if re.match("clRetain", name) or not returns_code else "0"
    if name.startswith("clEnqueue"):
        objects += " + (event != NULL)"
    fail = "return shim_error;" if returns_code else "*errcode_ret = shim_error; return NULL;"
    # Nothing could be done about a failure to give something back.
    return f"""{result} {name}({parameters}) {{
        if ({0 if gives_back else 1} && fails("{name}")) {{ {fail} }}
        {_SHORTCUTS.get(name, "")}
        {result} result = ((__typeof__(&{name}))dlsym(RTLD_NEXT, "{name}"))({", ".join(names)});
        if ({"!" * returns_code}result) shim_objects += {objects};
        {f"after_{name}(param_name, param_value);" * (name in _DISGUISED)}
        return result;
    }}"""


_SHORTCUTS = {
    "clGetDeviceInfo": "if (before_clGetDeviceInfo(param_name, param_value)) return CL_SUCCESS;",
    "clEnqueueNDRangeKernel": """if (too_wide(local_work_size)) return CL_INVALID_WORK_GROUP_SIZE;
        if (skips_launch(work_dim, global_work_size, local_work_size)) return CL_SUCCESS;""",
}
_DISGUISED = ("clGetDeviceInfo", "clGetKernelWorkGroupInfo", "clGetPlatformInfo")


def _split(parameters):
    """At the commas that are not among a callback's own parameters."""
    return re.split(r",(?![^(]*\))", parameters)


@functools.cache
def _build():
    folder = tempfile.TemporaryDirectory()
    compiler = ["cc", "-xc"]
    ours = "".join(file.read_text() for file in (CSRC / "runtime").glob("*.c"))
    source = (TESTS / "shim.c").read_text()
    headers = subprocess.check_output([*compiler, "-E", "-P", "-"], input=source, text=True)
    for name in sorted(set(re.findall(r"\b(cl[A-Z]\w+)\(", ours))):
        found = re.search(rf"extern\s+(\w+[\s*]+){name}\((.*?)\)\s*(__attr[^;]*)?;", headers, re.S)
        source += _wrapper(found[1].strip(), name, found[2])
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl"]
    command = [*compiler, "-", *flags, "-o", f"{folder.name}/shim.so"]
    subprocess.run(command, input=source, text=True, check=True)
    return folder


def library():
    """The path of the built shim. Where there can be none, the test is skipped."""
    if not IS_AVAILABLE:
        import pytest

        pytest.skip("needs Linux, to preload the shim")
    return Path(_build().name, "shim.so")


def environment(*, disguise=False):
    """The variables of a process that has the shim, and can import the tests' modules."""
    import cltensor as ct

    return {
        # A disguise changes the names by which the device may have been chosen.
        "CLTENSOR_DEVICE": str(ct.default_device()._info["index"]),
        "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library()}",
        "PYTHONPATH": os.pathsep.join(
            map(str, [TESTS, TESTS / "runtime", os.getenv("PYTHONPATH", "")])
        ),
    } | ({"SHIM_DISGUISE": "1"} if disguise else {})


# ---- For use in that process


@functools.cache
def _variable(name, kind=ctypes.c_long):
    return kind.in_dll(ctypes.CDLL(None), f"shim_{name}")


def objects():
    """How many references to OpenCL objects are held."""
    return _variable("objects").value


def calls():
    """How many calls there have been since the latest `failing` began."""
    return _variable("calls").value


def failed():
    """The function that the latest `failing` made fail, or None."""
    name = _variable("failed", ctypes.c_char_p).value
    return name and name.decode()


@contextlib.contextmanager
def failing(first, *, count=1, error=CL_INVALID_OPERATION, only=""):
    """Fail `count` calls from the `first`, counted from 1, of every function or of `only` one."""
    _variable("only", ctypes.c_char * 64).value = only.encode()
    _variable("failed", ctypes.c_char_p).value = None
    for name, value in dict(calls=0, error=error, first=first, last=first + count - 1).items():
        _variable(name).value = value
    try:
        yield
    finally:
        _variable("last").value = 0


Launch = collections.namedtuple("Launch", "items groups flushes")


@contextlib.contextmanager
def launches(*, skip=False):
    """Yield a list that, after the block, holds what the driver was asked to launch in it.

    With `skip` nothing runs, so the work may be of any size.
    """
    found, table = [], _variable("launches", ctypes.c_long * 3 * 4096)
    _variable("launched").value, _variable("skips_launches").value = 0, skip
    try:
        yield found
    finally:
        _variable("skips_launches").value = 0
    found += (Launch(*table[index]) for index in range(_variable("launched").value))


def hold_compiles(seconds):
    """Hold up the compiler for this long. 0 lets it go on."""
    _variable("hold").value = int(seconds * 1000)


def seconds_held():
    """What is left of that time, which runs only while a compile is waiting."""
    return _variable("hold").value / 1000


def counting(only):
    """Make `calls` count the calls of one function."""
    return failing(1, count=0, only=only)


def run(function, *arguments, disguise=False, **settings):
    """Call a test module's `function`, with strings, in a new process that has the shim."""
    from support import run_python

    module, name = function.__module__, function.__name__
    code = f"import sys, {module}; {module}.{name}(*sys.argv[1:])"
    return run_python(code, *arguments, environment=environment(disguise=disguise), **settings)
