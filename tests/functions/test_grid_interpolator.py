"""RegularGridInterpolator beside SciPy's."""

import inspect
import pickle

import numpy as np
import pytest

import cltensor as ct
from cltensor.scipy.interpolate import RegularGridInterpolator
from support import DEFAULT_FLOAT, FAITHFUL_LAYOUTS, HAS_DOUBLE, needs_double, pair

Reference = pytest.importorskip("scipy.interpolate").RegularGridInterpolator

GRID = ([0, 0.5, 2, 3], [4, 3, 1, 0.5, 0], [-1, 5])
VALUES = np.random.default_rng(0).standard_normal((4, 5, 2)).astype(DEFAULT_FLOAT)


def points(ndim, low=-1, high=5):
    """Eighths, many of which lie on the grid or halfway between its points."""
    eighths = np.random.default_rng(1).integers(8 * low, 8 * high + 1, (6, 20, ndim))
    return (eighths / 8).astype(DEFAULT_FLOAT)


def check(grid, values, xi, layout="contiguous", **options):
    array, tensor = pair(values, layout)
    expected = Reference(grid, array, **options)(xi)
    actual = RegularGridInterpolator(grid, tensor, **options)(xi)
    assert isinstance(actual, ct.Tensor)
    assert actual.shape == expected.shape
    assert actual.dtype == expected.dtype or not HAS_DOUBLE
    np.testing.assert_allclose(actual.numpy(), expected, atol=1e-12 if HAS_DOUBLE else 1e-4)


@pytest.mark.quick
@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_inside_outside_and_nan(method, ndim):
    xi = points(ndim)
    xi[0, 0, -1] = np.nan
    for fill_value in (np.nan, 7, None):
        check(GRID[:ndim], VALUES, xi, method=method, bounds_error=False, fill_value=fill_value)
    check(GRID[:ndim], VALUES, points(ndim, 0, 3), method=method)


@needs_double
@pytest.mark.parametrize("dtype", ["int32", "float32", "complex128"])
def test_dtypes(dtype):
    for method in ("linear", "nearest"):
        check(GRID[:1], (VALUES * 9).astype(dtype), points(1, 0, 3), method=method)


@pytest.mark.parametrize("layout", FAITHFUL_LAYOUTS)
def test_layouts(layout):
    check(GRID[:2], VALUES, points(2, 0, 3), layout)


def test_every_way_to_give_points():
    column, row = np.float32([[0.5], [1], [3]]), np.float32([0.25, 2])
    for xi in [(column, row), (1, 2), [1, 2], [1, 2, 0, 3], [[1, 2]], np.zeros((0, 2), "f4")]:
        check(GRID[:2], VALUES[..., 0], xi)
    for xi in [row, (row,)]:
        check(GRID[:1], VALUES[:, 0, 0], xi)


def test_an_axis_of_one_point():
    check(([2], GRID[1]), VALUES[:1, :, 0], points(2), bounds_error=False, fill_value=None)


@needs_double
def test_spline_methods_run_in_scipy_with_a_warning():
    xi, interpolator = points(2, 0, 3), RegularGridInterpolator(GRID[:2], VALUES, "cubic")
    with pytest.warns(ct.HostFallbackWarning, match="cubic"):
        actual = interpolator(ct.asarray(xi), nu=(1, 0))
    expected = Reference(GRID[:2], VALUES, "cubic")(xi, nu=(1, 0))
    np.testing.assert_allclose(actual.numpy(), expected, atol=1e-9)
    np.testing.assert_allclose(interpolator(xi, "linear"), Reference(GRID[:2], VALUES)(xi))


def test_it_has_scipys_parameters_and_pickles():
    for ours, theirs in [
        (RegularGridInterpolator, Reference),
        (RegularGridInterpolator.__call__, Reference.__call__),
    ]:
        assert list(inspect.signature(ours).parameters) == list(
            inspect.signature(theirs).parameters
        )
    pickled = pickle.dumps(RegularGridInterpolator([[0, 2]], [1, 5]))
    assert b"interpolate._grid" not in pickled
    assert pickle.loads(pickled)([1]).tolist() == [3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("make([[0, 1]], [1, 2], 'best')", "method must be one of"),
        ("make([[0, 1], [0, 1]], [1, 2])", "2 axes of points"),
        ("make([[0, 1, 2]], [1, 2])", "for 2 values in dimension 0"),
        ("make([[0, 2, 1]], [1, 2, 3])", "strictly ascending"),
        ("make([[0, 1]], [1, 2], fill_value=1j)", "fill_value"),
        ("make([[0, 1]], [1, 2], solver=print)", "no solver"),
        ("make([[0, 1]] * 2, [[1, 2]] * 2)([[0, 1.5]])", "out of bounds in dimension 1"),
        ("make([[0, 1]], [1, 2])([float('nan')])", "out of bounds in dimension 0"),
        ("make([[0, 1]], [1, 2])([[0, 1]])", "dimension 2, but the grid has 1"),
        ("make([[0, 1]], [1, 2])([0], nu=(1,))", "no derivatives"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError):
        eval(call, {"make": Reference})
    with pytest.raises(ValueError, match=message):
        eval(call, {"make": RegularGridInterpolator})
