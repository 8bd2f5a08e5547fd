"""Running one line of array code with NumPy and with cltensor, and comparing all that shows.

The code sees the library as `xp`, two operands `x` and `y` of one dtype and layout, and NumPy as
`np`, for arguments that stay on the host.
"""

import ast
import functools

import numpy as np
import pytest

import cltensor as ct
from support import FAITHFUL_LAYOUTS, LAYOUTS, assert_close, assert_equal, kind, pair, sample

# Which of these NumPy raises for an operand with too few axes or elements is often an accident.
REFUSALS = (IndexError, TypeError, ValueError)


def lines(text):
    """The lines of a table of code."""
    return [line.strip() for line in text.strip().splitlines()]


def cases(text):
    """The lines of a table, with a tuple of expressions split so that each can fail alone."""
    found = []
    for line in lines(text):
        setup, semicolon, last = line.rpartition("; ")
        tree = ast.parse(last, mode="eval").body
        parts = tree.elts if isinstance(tree, ast.Tuple) else [tree]
        found += [setup + semicolon + ast.get_source_segment(last, part) for part in parts]
    return found


def assert_as_close_as(dtype, actual, expected, message):
    """Close to the precision of the result, or of the operands' `dtype` if that is lower."""
    inexact = [each for each in (dtype, actual.dtype) if kind(each) in "fc"]
    tolerance = 16 * max((ct.finfo(each).eps for each in inexact), default=0)
    assert_close(actual, expected, message, rtol=tolerance, atol=tolerance)


def assert_same_result(actual, expected, message, compare):
    """Compare tensors, Python values, and tuples or lists of them."""
    if isinstance(expected, tuple | list):
        assert isinstance(actual, list if isinstance(expected, list) else tuple), message
        assert len(actual) == len(expected), message
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same_result(ours, theirs, message, compare)
    elif isinstance(expected, np.ndarray | np.generic):
        assert isinstance(actual, ct.Tensor), message
        compare(actual, expected, message)
    else:
        assert type(actual) is type(expected), message
        assert actual == expected, message


def evaluate(code, xp, x, y):
    """The value of `code`, whose last statement is an expression."""
    *statements, expression = code.split("; ")
    names = {"xp": xp, "np": np, "x": x, "y": y}
    exec("\n".join(statements), names)
    return eval(expression, names)


def check(code, values, others, layout, *, reference=None, exact=False):
    """Both libraries give the same result, aliased alike, or both refuse."""
    message = f"in {code} on {layout} {values.dtype}"
    (x, tensor_x), (y, tensor_y) = pair(values, layout), pair(others, layout)
    try:
        expected = evaluate(reference or code, np, x, y)
    except REFUSALS:
        if layout in FAITHFUL_LAYOUTS:
            raise
        with pytest.raises(REFUSALS):
            evaluate(code, ct, tensor_x, tensor_y)
        return
    actual = evaluate(code, ct, tensor_x, tensor_y)
    if layout in FAITHFUL_LAYOUTS:  # a view must see this write, and a copy must not
        x[...], tensor_x[...] = y, tensor_y
    compare = assert_equal if exact else functools.partial(assert_as_close_as, values.dtype)
    assert_same_result(actual, expected, message, compare)


def check_everywhere(code, shape, dtypes, *, special=False, layouts=LAYOUTS, **options):
    """`check` the first of `dtypes` in every layout, and the others in one that is not plain."""
    for index, dtype in enumerate(dtypes):
        values, others = (sample(shape, dtype, seed) for seed in (1, 2))
        if special and kind(dtype) in "fc":
            values.reshape(-1)[1::5], others.reshape(-1)[::3] = np.nan, np.nan
            values.reshape(-1)[2::7], others.reshape(-1)[2::14] = np.inf, -np.inf
        for layout in layouts if index == 0 else ("reversed",):
            check(code, values, others, layout, **options)
