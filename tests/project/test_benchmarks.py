"""The benchmarks still run, and their harness cannot pass a wrong result or a missed target."""

import importlib
import json
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from support import needs_double

ROOT = Path(__file__).parents[2]


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks._harness")


@pytest.mark.parametrize("result", [[1, 2.1], [1, np.nan], [1], [[1, 2]]])
def test_a_wrong_result_fails_and_meets_no_target(harness, result):
    row = harness.Row("case", seconds={"cltensor": 1, "NumPy": 9})
    row.check("cltensor", result, [1, 2], 1e-3)
    row.speed_at_least("NumPy", 1)
    assert "wrong result" in row.failure
    assert not row.targets


def test_targets_are_judged_both_ways(harness):
    row = harness.Row("case", seconds={"cltensor": 2, "NumPy": 3})
    for limit in (0.6, 0.7):
        row.time_at_most("NumPy", limit)
    for limit in (1.5, 1.6):
        row.speed_at_least("NumPy", limit)
    row.speed_at_least("CuPy", 1)
    assert [target.met for target in row.targets] == [False, True, True, False]


def test_a_failing_case_does_not_stop_the_next(harness):
    bench = harness.Bench("suite", types.SimpleNamespace(shrink=1))
    for divisor in (0, 1):
        with bench.case(f"over {divisor}") as row:
            row.at_most("quotient", 1 / divisor, 1)
    assert [bool(row.failure) for row in bench.rows] == [True, False]


def test_a_sample_reaches_every_column_and_the_last_element(harness):
    (picked,) = harness.sample(np.arange(3 * 12_000).reshape(-1, 3))
    assert (set(picked % 3), picked[-1]) == ({0, 1, 2}, 35_999)


def run_shrunken(arguments, folder):
    """The rows that the command line reports."""
    arguments += " --peers NumPy --shrink 2048 --seconds 0.001 --out"
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    command = [sys.executable, "-m", "benchmarks", *arguments.split(), folder]
    # It prints the folder's name, which a pipe's code page on Windows may be unable to spell.
    environment = os.environ | {"PYTHONPATH": paths, "PYTHONIOENCODING": "utf-8"}
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    return json.loads((folder / "results.json").read_text())["rows"]


def test_a_shrunken_run_writes_its_report(tmp_path):
    arguments = "fft fusion overhead primitives --only argmax recording cumsum rfft2"
    rows = run_shrunken(f"{arguments} --dtypes float32 --shapes main", tmp_path)
    assert {row["suite"] for row in rows} == {"fft", "fusion", "overhead", "primitives"}
    assert all(row["seconds"]["cltensor"] > 0 for row in rows)
    assert rows[0]["name"] in (tmp_path / "results.md").read_text("utf-8")


def test_image_functions_are_timed_beside_scipys(tmp_path):
    pytest.importorskip("scipy")
    rows = run_shrunken("ndimage --only sobel", tmp_path)
    assert [set(row["seconds"]) for row in rows] == [{"SciPy", "cltensor"}]


@pytest.fixture
def whole_programs(harness):
    return importlib.import_module("benchmarks.whole_programs")


@needs_double
def test_a_whole_program_is_timed_cold_again_and_steady(whole_programs, tmp_path):
    row, mean = run_shrunken("whole_programs --only multigrid", tmp_path)
    assert set(row["seconds"]) == {"NumPy", whole_programs.COLD, whole_programs.SECOND, "cltensor"}
    assert mean["name"].startswith("geometric mean of 1 of")


def test_a_whole_program_with_a_wrong_imaginary_part_fails(whole_programs):
    trial = whole_programs.Trial("program", None)
    trial.program = types.SimpleNamespace(tolerance=1e-9)
    trial.expected = [np.ones(2), np.array([1 + 1j])]
    trial.record("cltensor", "cltensor", (1.0, [np.ones(2), np.array([1 - 1j])]))
    assert "wrong result" in trial.row.failure


@pytest.mark.parametrize(("failure", "verdicts"), [("", [True]), ("wrong result", [])])
def test_a_mean_is_judged_only_over_every_program(harness, whole_programs, failure, verdicts):
    bench = harness.Bench("suite", types.SimpleNamespace(shrink=1, gpu=False))
    for name in whole_programs.NAMES:
        bench.add(harness.Row(name, seconds={"cltensor": 1, "NumPy": 3}))
    bench.rows[0].failure = failure
    whole_programs.summarize(bench)
    assert [target.met for target in bench.rows[-1].targets] == verdicts
