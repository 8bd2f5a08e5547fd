"""The kernels' constants and polynomials are what tools/coefficients.py derives."""

import runpy
import types
from pathlib import Path

import pytest

pytest.importorskip("mpmath")

tool = types.SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "tools/coefficients.py"))
)
TEXT = tool.SOURCE.read_text("utf-8")


def failures(text, bits):
    verdicts = list(tool.check(text, bits))
    assert len(verdicts) >= 18
    return [verdict.name for verdict in verdicts if not verdict.passes]


@pytest.mark.parametrize("bits", [32, 64])
def test_every_table_passes(bits):
    assert failures(TEXT, bits) == []


def test_a_changed_digit_or_an_unknown_table_fails():
    text = TEXT.replace("4.717088f", "4.7170887f").replace("-0.16666654f", "-0.1666664f")
    text = "static constant S FN(stray)[] = {1.0f};\n" + text
    assert failures(text, 32) == ["normal_tail_terms", "sin_terms", "stray"]
