"""Bad input raises NumPy's exception type at the call, names the values, and spoils nothing."""

import re

import numpy as np
import pytest

import cltensor as ct
from support import assert_equal, counting

pytestmark = pytest.mark.quick

# A statement on an int32 `a` of shape (3, 4), and what the message must mention.
CASES = [
    ("a + a.T", "(3, 4)", "(4, 3)"),
    ("xp.where(a > 0, a, a[:2])", "(3, 4)", "(2, 4)"),
    ("a[0] += a", "(4,)", "(3, 4)"),
    ("a[...] = a[:, :3]", "(3, 3)", "(3, 4)"),
    ("a[0] = [1, 2]", "(2,)", "(4,)"),
    ("a @ a", "(3, 4)"),
    ("a[0, 0] @ a", "matmul"),
    ("a[3]", "3"),
    ("a[0, -5]", "-5", "4"),
    ("a[0, 0, 0]", "3", "2"),
    ("a[..., ...]", "ellipsis"),
    ("a[1.0]", "integer"),
    ("a[::0]", "zero"),
    ("a[1.5:]", "integer"),
    ("a[2**70]", "int"),
    ("a.sum(2)", "2"),
    ("a.max(axis=-3)", "-3"),
    ("a.sum((0, -2))", "axis"),
    ("a.argmax((0, 1))", "tuple"),
    ("a.sum(1.0)", "float"),
    ("a[:0].max(0)", "max"),
    ("a[:0].argmin()", "argmin"),
    ("a.reshape(5, -1)", "12", "5"),
    ("a.reshape(-1, -1)", "one"),
    ("a.reshape(2, 5)", "12", "(2, 5)"),
    ("a.T.reshape(-1, copy=False)", "copy"),
    ("xp.permute_dims(a, (0, 0))", "axis"),
    ("xp.permute_dims(a, (0,))", "axes"),
    ("xp.permute_dims(a, (0, 2))", "2"),
    ("a[0].mT", "2"),
    ("xp.broadcast_to(a, (3, 5))", "(3, 4)", "(3, 5)"),
    ("xp.broadcast_to(a, (2, 3, 4))[0] = 1", "read-only"),
    ("a += 0.5", "int32"),
    ("a /= 2", "int32"),
    ("a + 2**31", "2147483648", "int32"),
    ("a[0] = -2**31 - 1", "-2147483649", "int32"),
    ("a ** -1", "negative"),
    ("a.astype('float32') & 1", "float32"),
    ("-(a > 0)", "bool"),
    ("a + None", "NoneType"),
    ("a.astype('no such dtype')", "no such dtype"),
    ("a[:, :3].view('int64')", "12"),
    ("bool(a)", "ambiguous"),
    ("float(a)", ""),
    ("a.item()", "(3, 4)"),
    ("len(a[0, 0])", ""),
    ("del a[0]", "delete"),
    ("xp.asarray([[1, 2], [3]])", "ragged"),
    ("xp.zeros((2, -3))", "-3"),
    ("xp.zeros((2**40, 2**40))", "1099511627776"),
    ("xp.full(3, 256, dtype='uint8')", "256", "uint8"),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_refused_as_by_numpy(case):
    code, *words = case
    array = np.arange(12, dtype=np.int32).reshape(3, 4)
    with pytest.raises((IndexError, OverflowError, TypeError, ValueError)) as expected:
        exec(code, {"xp": np, "a": array})
    kind = next(kind for kind in expected.type.__mro__ if not kind.__name__.startswith(("_", "UF")))
    pending = ct.asarray(array) + 0
    with pytest.raises(kind) as actual:
        exec(code, {"xp": ct, "a": pending})
    assert all(word in str(actual.value) for word in words), actual.value
    assert_equal(pending, array)


@pytest.mark.parametrize("data", [["text"], [object()], np.zeros(2, "M8[s]"), np.zeros(2, "i4,i4")])
def test_unsupported_dtype(data):
    with pytest.raises(TypeError, match=re.escape(str(np.asarray(data).dtype))):
        ct.asarray(data)


def test_operands_on_two_handles():
    other = ct.default_device().new_queue()
    here, there = ct.ones(3), ct.ones(3, device=other)
    for code in ("a + b", "a += b", "a @ b", "ct.where(a > 0, a, b)"):
        with counting() as change, pytest.raises(ValueError, match=re.escape(other.name)):
            exec(code, {"ct": ct, "a": here, "b": there})
        assert change.launches == 0
