"""What `./run compilers` takes for a fault, given the records of a driver's builds."""

import importlib
import sys
from pathlib import Path
from unittest import mock

import pytest

with mock.patch.object(sys, "path", [str(Path(__file__).parents[2]), *sys.path]):
    report = importlib.import_module("tools.compilers.report")
    targets = importlib.import_module("tools.compilers.targets")

BUILT = "program 1f 0.5 -w"


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        (["workload int8 row sums", BUILT, "kernel 1f fused 0"], None),
        (["workload int8 row sums", BUILT, "kernel 1f fused 64"], "row sums of int8: fused has 64"),
        (["workload float32 svd", BUILT, "kernel 1f jacobi 64"], None),
        (["workload float32 svd", BUILT, "failure 1f"], "no such function"),
        (["workload float32 svd", BUILT, "error exit status -11"], "exit status -11"),
        (["workload int8 map"], "nothing was built"),
    ],
)
def test_errors_and_scratch_are_faults(lines, fault, tmp_path):
    (tmp_path / "1f.log").write_text("no such function")
    faults = report.faults({"tgl": targets.read_records(lines, tmp_path)})
    assert [fault in found for found in faults] == ([True] if fault else [])
