"""ct.topk against a stable sort, on both of its routes."""

import numpy as np
import pytest

import cltensor as ct
from finite_differences import leaf
from support import FAITHFUL_LAYOUTS, assert_equal, pair


@pytest.mark.quick
@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("k", [0, 1, 40, 599, 600])
def test_nan_is_largest_and_the_first_of_equals_leads(k, largest):
    values = np.random.default_rng(0).integers(1, 30, (3, 600)).astype("float32")
    values[1, ::50], values[2, 20:] = np.nan, np.nan
    keys = np.nan_to_num(values, nan=99)
    indices = np.argsort(-keys if largest else keys, kind="stable")[:, :k]
    found = ct.topk(values, k, largest=largest)
    assert_equal(found.indices, indices)
    assert_equal(found.values, np.take_along_axis(values, indices, 1))


@pytest.mark.parametrize("layout", FAITHFUL_LAYOUTS)
def test_another_axis_of_unsigned_integers(layout):
    x = pair(np.uint8([[0, 9], [255, 9], [7, 1], [3, 9]]), layout)[1]
    assert ct.topk(x, 2, 0).values.tolist() == [[255, 9], [7, 9]]
    assert ct.topk(x, 2, axis=0).indices.tolist() == [[1, 0], [2, 1]]
    assert ct.topk(x[:, :0], 2, 0).values.shape == (2, 0)


def test_the_gradient_goes_to_those_chosen():
    x = leaf([1, 5, 3, 4])
    ct.topk(x, 2).values.backward([10, 20])
    assert x.grad.tolist() == [0, 10, 0, 20]


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, r"3 elements.*\(2,\)", ([1, 2], 3)),
        (ValueError, "-1 elements", ([1, 2], -1)),
        (np.exceptions.AxisError, "1", ([1, 2], 1, 1)),
        (TypeError, "real", ([1j], 1)),
    ],
)
def test_bad_input(error, message, arguments):
    with pytest.raises(error, match=message):
        ct.topk(*arguments)
