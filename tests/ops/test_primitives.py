"""What every primitive has in common: it is lazy, and `explain` and `profile` show it alike."""

import re

import numpy as np
import pytest

import cltensor as ct
from support import assert_equal, counting, new_device

pytestmark = pytest.mark.quick

CALLS = {
    "xp.sort(x)": "sort",
    "xp.argsort(x, stable=True)": "sort",
    "xp.cumsum(x, 1)": "scan",
    "xp.maximum.accumulate(x, 0)": "scan",
    "x @ x": "matmul",
}
VALUES = np.random.default_rng(0).integers(-9, 9, (64, 64)).astype("float32")

each_call = pytest.mark.parametrize("call", CALLS)


def run(call, x):
    return eval(call, {"xp": ct if isinstance(x, ct.Tensor) else np, "x": x})


@pytest.fixture(autouse=True)
def _on_the_device(monkeypatch):
    monkeypatch.setenv("CLTENSOR_HOST", "never")
    with new_device():
        ct.realize(*(run(call, ct.asarray(VALUES)) for call in CALLS))  # Routes check themselves.
        yield


@each_call
def test_nothing_runs_until_the_result_is_needed(call):
    x = ct.asarray(VALUES)
    with counting() as change:
        run(call, x * 2)
        result = run(call, x * 2)
        ct.explain(result)
    assert change.runs == 0
    assert_equal(result, run(call, VALUES * 2))
    with counting() as change:
        ct.realize(result, result[1:])
    assert change.runs == 0


@each_call
@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        "x *= 0",
        "x[1] = 0",
        "x.T[[0, 2]] = 0",
        "x[1:] = result[1:]",
        "with x.mapped() as array: array[...] = 0",
        "ct.Kernel('kernel void f(global float *x) { *x = 99; }', 'f')(1, 1, x)",
    ],
)
def test_it_sees_its_operands_as_they_were(write, is_pending, call):
    x = -ct.asarray(-VALUES) if is_pending else ct.asarray(VALUES)
    result = run(call, x)
    exec(write, {"ct": ct, "x": x, "result": result})
    assert_equal(result, run(call, VALUES))


@each_call
def test_a_pending_result_takes_a_write(call):
    results = [run(call, x) for x in (ct.asarray(VALUES), VALUES)]
    for result in results:
        result[1:, ::2] += 1
    assert_equal(*results)


@pytest.mark.parametrize("call", ["xp.sort(x, 2)", "xp.cumsum(x, 2)", "x @ x[1:]"])
def test_errors_come_from_the_call(call):
    with pytest.raises(ValueError, match=r"axis 2|\(63, 64\)"):
        run(call, ct.asarray(VALUES))


@each_call
def test_explain_and_profile_agree(call):
    result = run(call, ct.asarray(VALUES) * 2) + 1
    text = ct.explain(result)
    with ct.profile() as profile:
        ct.realize(result)

    before, primitive, after = re.split(r"kernel \d, ", text)[1:]
    assert ("multiply" in before, primitive.split()[0], "add" in after) == (True, CALLS[call], True)
    assert "(64, 64)" in primitive
    assert f"reads  float32, {VALUES.nbytes} bytes" in primitive
    assert f"writes {result.dtype}, {result.nbytes} bytes" in primitive
    names = [launch.label.partition(":")[0] for launch in profile.launches]
    assert (names[0], CALLS[call] in names[1:-1], names[-1]) == ("map", True, "map")


def test_a_long_chain_of_them_stays_shallow():
    x, ones = ct.zeros((1, 2), "float32"), ct.ones((2, 2), "float32")
    for _ in range(300):
        x = ct.sort(ct.cumsum(x @ ones, 1) * 0.25)[:, 1:] + ones[:1]
    assert ct.explain(x).count("kernel") < 100
    assert x.tolist() == [[300, 300]]
