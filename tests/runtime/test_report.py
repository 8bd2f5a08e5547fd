"""`python -m cltensor --report`: its families, its verdicts, and what it keeps to itself."""

import getpass
import os
import platform
import re

import numpy as np
import pytest

import cltensor as ct
from cltensor._tools.families import FAMILIES
from cltensor._tools.report import anonymous
from support import assert_equal, run_python, shared_device

# Python imports this into the report's child too.
SABOTAGE = """
import os, sys
from cltensor._tools import families

def fail(xp, x):
    print("a driver's own words on", os.getcwd(), file=sys.stderr)
    os.write(2, bytes([0x9D, 10]))  # not a letter in UTF-8, nor in Windows' Latin code page
    raise OSError(f"{os.environ['USER']} cannot open {__file__}")

sound = families.FAMILIES[0]
sound = sound._replace(operands=lambda dtype, size: families._vector(dtype, 4096))
families.FAMILIES = (
    sound,
    sound._replace(name="wrong", reference=lambda x: x * 2.001),
    sound._replace(name="raises", work=fail),
    sound._replace(name="crashes", work=lambda xp, x: os._exit(3)),
    sound._replace(name="idle", work=lambda xp, x: x),
    sound._replace(name="last"),
)
"""


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_a_familys_reference_agrees_and_can_disagree(family):
    """On the host, as the kernels have tests of their own."""
    if not ct.Device(ct.default_device()._info["index"])._uses_host:
        pytest.skip("the host is turned off")
    operands = family.operands(ct.float32 if "f" in family.kinds else ct.complex64, 1024)
    with shared_device():
        results = family.run(*map(ct.asarray, operands))
        assert family.error(operands, results) <= family.epsilons
        assert family.error(operands, [x + 1 for x in results]) > family.epsilons
        if np.issubdtype(results[0].dtype, np.inexact):
            assert family.error(operands, [x * ct.nan for x in results]) > family.epsilons


@pytest.mark.device
def test_the_report_goes_on_past_failures_and_names_nobody(tmp_path):
    folder = tmp_path / "secret plans"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(SABOTAGE)
    path = os.pathsep.join([str(folder), os.getenv("PYTHONPATH", "")])
    code = "import runpy; runpy.run_module('cltensor', run_name='__main__')"
    environment = {"PYTHONPATH": path, "USER": "ada", "POCL_NOTE": str(folder)}
    environment["PYTHONIOENCODING"] = "cp1252"
    process = run_python(code, "--report", check=False, environment=environment)
    text = process.stdout
    verdicts = re.findall(r"(?m)^\w+ +float32 +(\w+)", text)
    assert verdicts == ["ok", *["FAILED"] * 4, "ok"], text + process.stderr
    assert (process.returncode, process.stderr) == (1, "")
    assert re.search(r"(?m)^bandwidth .* 100%$", text)
    for words in ("wrong values", "<name> cannot open <path>", "own words on <path>", "status 3"):
        assert words in text
    assert "did not run on the device" in text
    assert not re.search(r"secret|plans|\bada\b", text)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("/tmp/my notes/a.cl:3:1: error: no", "<path>:3:1: error: no"),
        (r"in 'C:\Users\Ada King\x.cl', line 2", "in '<path>', line 2"),
        (r"\\server\share\a", "<path>"),
        ("CLTENSOR_CACHE_DIR=cache/of/mine", "CLTENSOR_CACHE_DIR=<path>"),
        (f"{getpass.getuser()}@{platform.node().upper()}", "<name>@<name>"),
        ("CL_OUT_OF_RESOURCES", "CL_OUT_OF_RESOURCES"),
    ],
    ids=range(6),
)
def test_paths_and_names_are_taken_out(text, left):
    assert anonymous(text) == left


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64"])
def test_the_quick_reference_of_integer_products_is_numpys(dtype):
    (family,) = [family for family in FAMILIES if family.name == "matmul"]
    a, b = family.operands(np.dtype(dtype), 4000)
    assert_equal(family.reference(a, b), a @ b)
