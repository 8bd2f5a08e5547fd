"""A seeded, quick run of the fuzzer, and proof that it finds and shrinks a fault."""

import functools

import numpy as np
import pytest

import cltensor as ct
from fuzz import words
from fuzz.author import write_program
from fuzz.judge import judge, shrink
from support import require_interpreter

pytestmark = [pytest.mark.device, pytest.mark.filterwarnings("ignore")]


def first_failure(seeds, kernels, tiers, **options):
    write = functools.partial(write_program, **{"compiled_dtypes": [np.dtype("int32")]} | options)
    verdicts = (judge(functools.partial(write, seed=seed), kernels, tiers) for seed in seeds)
    return next((shrink(verdict) for verdict in verdicts if verdict.failed), None)


@pytest.mark.quick
@pytest.mark.parametrize(("kernels", "seeds"), [("cpu", range(300)), ("gpu", range(300, 500))])
def test_interpreted_and_host_programs(kernels, seeds):
    require_interpreter()
    failure = first_failure(seeds, kernels, ["interpreted", "host", "mixed"])
    assert not failure, str(failure)


@pytest.mark.parametrize(("kernels", "seed"), [("cpu", 0), ("gpu", 1)])
def test_generated_programs(kernels, seed):
    failure = first_failure([seed], kernels, ["generated", "mixed"], small=True, compiled_dtypes=[])
    assert not failure, str(failure)


def test_a_fault_is_found_and_shrunk(monkeypatch):
    export = words.export
    monkeypatch.setattr(words, "export", lambda x: x if isinstance(x, ct.Tensor) else export(x))
    failure = first_failure(range(300), "auto", ["interpreted"])
    assert len(failure.steps) <= 6
    exec(str(failure), {})
