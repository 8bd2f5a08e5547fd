"""cltensor.scipy.ndimage beside SciPy: values, dtypes, boundary modes, outputs and errors."""

import inspect
import itertools
import pickle

import numpy as np
import pytest

import cltensor as ct
from cltensor.scipy import ndimage as nd
from cltensor.scipy.ndimage import _selection
from support import DTYPES, FAITHFUL_LAYOUTS, HAS_DOUBLE, needs_double, new_device, pair

reference = pytest.importorskip("scipy.ndimage")

FILTER_MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
MODES = [*FILTER_MODES, "grid-mirror", "grid-constant", "grid-wrap"]
CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 1], [1, 0, 0]], bool)

# A program with dozens of loads is too wide for the interpreter, and PoCL takes seconds to compile
# each. Those are tested on the host, and as kernels on a GPU.
RUNS_WIDE = ct.default_device()._uses_host or ct.default_device().kind == "gpu"
wide = pytest.mark.skipif(not RUNS_WIDE, reason="each wide kernel takes seconds to compile")


def noise(shape, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "b":
        return rng.random(shape) < 0.75
    if np.dtype(dtype).kind in "iu":
        return rng.integers(0 if np.dtype(dtype).kind == "u" else -120, 127, shape).astype(dtype)
    imaginary = 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else 0
    return np.asarray(rng.standard_normal(shape) + imaginary, dtype)


def assert_matches(actual, expected, message=""):
    assert isinstance(actual, ct.Tensor)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), message
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual.numpy(), expected, message)
        return
    # Without float64, coordinates are float32 too.
    tolerance = np.finfo(expected.dtype).eps * (64 if HAS_DOUBLE else 256)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual.numpy(), expected, 0, tolerance * scale, err_msg=message)


def check(name, image, *args, layout="contiguous", **options):
    array, tensor = pair(image, layout)
    expected = getattr(reference, name)(array, *args, **options)
    assert_matches(getattr(nd, name)(tensor, *args, **options), expected, f"{name} {options}")


# The arguments of each filter for an image of two axes.
FILTERS = {
    "correlate": [noise((3, 4), seed=1)],
    "convolve": [noise((2, 3), seed=2)],
    "correlate1d": [[0.1, 0.3, 0.2, 0.4]],
    "convolve1d": [[0.3, 0.1, -0.3], 0],
    "gaussian_filter": [(0.6, 1.1)],
    "gaussian_filter1d": [0.8, 0, 1],
    "gaussian_laplace": [0.6],
    "gaussian_gradient_magnitude": [0.6],
    "uniform_filter": [(3, 4)],
    "uniform_filter1d": [5],
    "sobel": [],
    "prewitt": [0],
    "laplace": [],
    "minimum_filter": [(2, 3)],
    "maximum_filter": [None, CROSS],
    "minimum_filter1d": [4, 0],
    "maximum_filter1d": [3],
    "median_filter": [3],
    "rank_filter": [-2, None, CROSS],
    "percentile_filter": [30, (2, 4)],
}
TRANSFORMS = {
    "map_coordinates": [noise((2, 3, 5), seed=3) * 4 + 3],
    "affine_transform": [[[0.91, 0.313], [-0.217, 1.13]], (0.71, -1.37)],
    "shift": [(1.37, -2.71)],
    "zoom": [(1.6, 0.7)],
    "rotate": [33],
}


def test_signatures_are_scipys():
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    for name in nd.__all__:
        function = getattr(nd, name)
        assert described(function) == described(getattr(reference, name)), name
        assert function.__doc__
        assert function.__module__ == "cltensor.scipy.ndimage"
        assert pickle.loads(pickle.dumps(function)) is function
    assert {name for name in vars(nd) if not name.startswith("_")} == set(nd.__all__)


def test_a_missing_name_is_scipys_with_a_warning():
    with pytest.warns(ct.HostFallbackWarning, match="scipy.ndimage.label"):
        labels, count = nd.label(ct.asarray([1, 0, 1, 1]))
    assert (labels.tolist(), count) == ([1, 0, 2, 2], 2)


# ---- Filters


@pytest.mark.quick
@pytest.mark.parametrize("name", FILTERS)
def test_filters_in_every_mode(name):
    for mode in FILTER_MODES:
        check(name, noise((7, 9)), *FILTERS[name], mode=mode, cval=1.5)
    check(name, noise((7, 9)), *FILTERS[name], mode="constant")


@pytest.mark.parametrize("mode", MODES)
def test_a_filter_may_be_larger_than_the_image(mode):
    for shape in [(1, 1), (2, 3)]:
        check("correlate1d", noise(shape), noise(9), mode=mode, cval=2)
        check("uniform_filter", noise(shape), 7, mode=mode, cval=2)
    check("correlate", noise((1, 2)), noise((3, 5)), mode=mode, cval=2)


@needs_double
@pytest.mark.parametrize("name", FILTERS)
def test_filters_round_integers_as_scipy_does(name):
    for dtype in ("uint8", "int16", "int64"):
        check(name, noise((7, 9), dtype), *FILTERS[name])
    for cval in (2.5, -3, 300):
        check(name, noise((7, 9), "uint8"), *FILTERS[name], mode="constant", cval=cval)
    for given, output in [("uint8", "float32"), ("float32", np.int16), ("float32", float)]:
        check(name, noise((7, 9), given) * 2, *FILTERS[name], output=output)


@needs_double
def test_a_flat_image_blurs_to_scipys_integers():
    """Each sum is a whole number but for its last bit, so the order of its terms decides."""
    levels = np.arange(256, dtype=np.uint8)[:, None].repeat(2, axis=1)
    for sigma in (0.7, 2, 8):
        check("gaussian_filter1d", levels, sigma)
    check("correlate", levels, np.full((1, 7), 1 / 7))


@needs_double
@pytest.mark.parametrize(
    "name", ["correlate", "gaussian_filter", "minimum_filter", "shift", "zoom"]
)
def test_cval_is_as_precise_as_the_output(name):
    image, arguments = noise((7, 9)), (FILTERS | TRANSFORMS)[name]
    options = dict(mode="grid-constant", output=float) | (
        {"order": 1} if name in TRANSFORMS else {}
    )
    for cval in (-5.1, -1e40):
        check(name, image, *arguments, cval=cval, **options)


@pytest.mark.parametrize(
    "name", ["correlate", "uniform_filter", "median_filter", "shift", "rotate"]
)
def test_cval_may_be_a_tensor(name):
    image, arguments = noise((7, 9)), (FILTERS | TRANSFORMS)[name]
    options = dict(mode="constant") | ({"order": 1} if name in TRANSFORMS else {})
    expected = getattr(reference, name)(image, *arguments, cval=image.max(), **options)
    x = ct.asarray(image)
    assert_matches(getattr(nd, name)(x, *arguments, cval=x.max(), **options), expected)


@pytest.mark.parametrize("layout", FAITHFUL_LAYOUTS)
def test_any_layout(layout):
    for name in ("convolve", "median_filter"):
        check(name, noise((7, 9)), *FILTERS[name], layout=layout)
    check("zoom", noise((7, 9)), 1.3, order=1, layout=layout)
    check("rotate", noise((3, 4, 5)), 20, (0, 2), order=1, layout=layout)


@pytest.mark.parametrize("origin", [(-2, -1), (1, 0), (0, 1), -1])
def test_origins(origin):
    image = noise((7, 9))
    for name in ("correlate", "convolve"):
        check(name, image, noise((4, 3)), origin=origin)
        check(f"{name}1d", image, noise(4), origin=np.ravel(origin)[0])
    for name in ("uniform_filter", "minimum_filter", "median_filter"):
        check(name, image, (4, 3), origin=origin)
    check("maximum_filter", image, footprint=CROSS, origin=origin)
    for name in ("binary_erosion", "binary_dilation"):
        check(name, image > -0.5 if name == "binary_erosion" else image > 1, CROSS, origin=origin)


@pytest.mark.parametrize("axes", [(0, 2), pytest.param((2, 0), marks=wide), (-2, -1)])
def test_axes(axes):
    image = noise((4, 5, 6))
    check("correlate", image, noise((2, 3)), origin=(0, -1), axes=axes)
    check("gaussian_filter", image, (0.5, 1), (0, 2), mode=("wrap", "nearest"), axes=axes)
    check("gaussian_laplace", image, (0.5, 1), mode=("wrap", "mirror"), truncate=1, axes=axes)
    check("uniform_filter", image, (2, 3), mode=("constant", "mirror"), cval=3, axes=axes)
    check("laplace", image, axes=axes)
    check("maximum_filter", image, (2, 3), origin=(0, 1), axes=axes)
    check("median_filter", image, (2, 3), axes=axes)
    check("binary_dilation", image > 1, axes=axes)


def test_convolve_reverses_an_even_filter_on_some_axes():
    image, weights = noise((3, 5, 6)), noise((2, 4))
    check("convolve", image, weights, origin=(-1, 1), axes=(1, 2))


@pytest.mark.parametrize(
    "shape", [(11,), (3, 4, 5), pytest.param((2, 3, 2, 3), marks=wide), (0, 4)]
)
def test_any_rank(shape):
    image = noise(shape)
    check("convolve", image, noise((2,) * len(shape)))
    check("gaussian_filter", image, 0.5)
    check("sobel", image, 0)
    check("median_filter", image, 2)
    check("binary_erosion", image > -1, border_value=1)
    check("shift", image, 0.3, order=1, mode="nearest")


def test_an_image_without_axes_is_copied():
    check("gaussian_filter", np.float32(3), 1)
    check("laplace", np.float32(3))


def test_long_filters():
    image = noise((3, 400))
    for axis in (0, 1):
        check("correlate1d", image, noise(70), axis, origin=3)
    check("gaussian_filter", image, 9, radius=(2, 31))
    for size in (33, 48, 600):
        check("uniform_filter1d", image, size)
        check("minimum_filter1d", image, size, mode="constant", cval=9)


def test_complex_images_and_weights():
    image, weights = noise((5, 6), "complex64"), noise((2, 3), "complex64", 1)
    for name in ("correlate", "convolve"):
        check(name, image, weights, mode="constant", cval=1 + 2j)
        check(name, image.real, weights)
        check(f"{name}1d", image, weights[0])
    check("gaussian_filter", image, 0.5)
    check("uniform_filter", image)
    check("shift", image, 0.4, order=3 if RUNS_WIDE else 1, cval=2j)


def test_a_zero_weight_hides_a_nan_where_it_does_in_scipy():
    image = noise((5, 6))
    image[2, 3] = np.nan
    check("correlate", image, CROSS)
    check("sobel", image)


def test_16_bit_floats_are_summed_in_float32():
    image = noise((7, 9)).astype(np.float16)
    expected = reference.correlate(image.astype(np.float32), CROSS * 0.1).astype(np.float16)
    np.testing.assert_allclose(
        nd.correlate(image, CROSS * 0.1).numpy(), expected, 1e-3, strict=True
    )


@pytest.mark.parametrize("count", range(2, _selection._LARGEST_NETWORK + 1))
def test_a_network_selects_every_rank(count):
    """A network that is right for all zeros and ones is right."""
    inputs = np.array(list(itertools.product([0, 1], repeat=count))).T
    ordered = np.sort(inputs, axis=0)
    for rank in range(count):
        wires = list(inputs)
        for low, high, needs_low, needs_high in _selection.network(count, rank):
            a, b = wires[low], wires[high]
            wires[low] = np.minimum(a, b) if needs_low else None
            wires[high] = np.maximum(a, b) if needs_high else None
        assert (wires[rank] == ordered[rank]).all()


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "uint32", "int64", "float32", "float64"]
)
@wide
def test_large_footprints(dtype):
    if np.dtype(dtype) not in DTYPES:
        pytest.skip("needs float64")
    image = noise((9, 12), dtype)
    if image.dtype.kind != "b":
        extremes = np.iinfo(dtype) if image.dtype.kind in "iu" else None
        if dtype != "int64":  # which SciPy passes through float64
            image[:3], image[-3:] = (extremes.min, extremes.max) if extremes else (-np.inf, np.inf)
    check("median_filter", image, 7)


@wide
@pytest.mark.parametrize("dtype", [np.float16, ct.bfloat16, np.int16, np.uint64])
def test_medians_of_other_dtypes(dtype):
    image = noise((3, 9, 4), "uint8") - np.float32(0 if dtype is np.uint64 else 60)
    result = nd.median_filter(ct.asarray(image.astype(dtype)).T, (2, 5, 3))
    assert result.dtype == dtype
    assert_matches(result.astype(ct.float32), reference.median_filter(image.T, (2, 5, 3)))


@wide
def test_any_rank_under_a_large_footprint():
    image = noise((9, 12))
    check("median_filter", image, 5)
    check("percentile_filter", image, -20, footprint=noise((9, 10), bool), origin=(1, -1))


@wide
@pytest.mark.parametrize("size", [3, 7])
def test_a_medians_gradient_goes_to_the_chosen_neighbours(size):
    image = noise((9, 12))
    x = ct.asarray(image)
    x.requires_grad = True
    nd.median_filter(x, size, mode="constant", cval=9).sum().backward()
    chosen = reference.median_filter(image, size, mode="constant", cval=9)
    assert_matches(x.grad, (image[..., None] == chosen.ravel()).sum(-1, np.float32))


def test_ranks_of_booleans_and_of_one_neighbour():
    check("median_filter", noise((7, 9), bool), 3)
    check("maximum_filter", ~noise((7, 9), bool), 2)
    for percentile in (0, 100):
        check("percentile_filter", noise((7, 9)), percentile, 3)
    check("median_filter", noise((7, 9)), footprint=[[0, 0, 1]])


# ---- Morphology


@pytest.mark.quick
@pytest.mark.parametrize("name", ["erosion", "dilation", "opening", "closing"])
def test_binary_morphology(name):
    name, image, mask = f"binary_{name}", noise((9, 11), bool), noise((9, 11), bool, 1)
    for picture in (image, ~image, image * np.float32(0.5)):
        check(name, picture)
    check(name, image, CROSS, border_value=1)
    check(name, ~image, np.ones((2, 2)), 2, mask=mask)
    check(name, image, iterations=-1, mask=mask, brute_force=True)
    check(name, image, np.zeros((3, 3)))


def test_filling_runs_until_nothing_changes():
    maze = np.ones((9, 9), bool)
    maze[1::4, :-1] = maze[3::4, 1:] = False
    seed = np.arange(81).reshape(9, 9) == 0
    assert nd.binary_propagation(seed, mask=ct.asarray(maze)).numpy().tolist() == maze.tolist()
    check("binary_fill_holes", noise((9, 11), bool))


def test_binary_structures():
    for arguments in [(0, 1), (1, 0), (2, 1), (3, 2)]:
        expected = reference.generate_binary_structure(*arguments)
        assert_matches(nd.generate_binary_structure(*arguments), expected)


# ---- Interpolation


@needs_double
@pytest.mark.parametrize("order", range(6))
@pytest.mark.parametrize("mode", MODES)
def test_coordinates_far_outside_and_on_every_knot(mode, order):
    places = np.concatenate([np.arange(-70, 90, 0.25), noise(50, float) * 30])[None]
    for length in (1, 2, 3, 5, 20):
        # SciPy's own prefilter for these modes is inexact on short lines.
        prefilter = RUNS_WIDE and (length == 20 or mode not in ("reflect", "grid-mirror"))
        options = dict(order=order, mode=mode, cval=0.5, prefilter=prefilter)
        check("map_coordinates", noise(length, float), places, **options)


@pytest.mark.quick
@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("order", [0, 1, pytest.param(3, marks=wide)])
def test_transforms(name, order):
    for mode in ("constant", "grid-wrap"):
        check(name, noise((8, 9)), *TRANSFORMS[name], order=order, mode=mode, cval=-2)


@needs_double
@pytest.mark.parametrize("mode", MODES)
def test_separable_transforms_in_every_mode(mode):
    image = noise((14, 15))
    for order in (0, 1, 3) if RUNS_WIDE else (0, 1):
        check("shift", image, (17.5, -2), order=order, mode=mode)
        check("affine_transform", image, [1.3, -0.7], (-2.2, 5), order=order, mode=mode)
        if mode not in ("constant", "wrap"):
            check("zoom", image, (2, 0.6), order=order, mode=mode, grid_mode=True)


@needs_double
@pytest.mark.parametrize("mode", MODES)
def test_shifts_within_the_image(mode):
    """These are filters, whose edges must fall where the coordinates would put them."""
    image = noise((17, 16), float)
    for distances in (1, -2), (15.75, -0.25), (1e-17, -1e-17), (-16, 15.5):
        for order in range(6) if RUNS_WIDE else (0, 1):
            check("shift", image, distances, order=order, mode=mode, cval=3, prefilter=order < 4)
    check("shift", noise((5, 4), "uint8"), (2, -1.2), order=0, mode=mode, cval=300)


@needs_double
@pytest.mark.parametrize("name", TRANSFORMS)
def test_interpolation_rounds_and_saturates_integers(name):
    stark = noise((8, 9), bool).astype(np.uint8) * 255
    for order in (1, 3) if RUNS_WIDE else (1,):
        check(name, stark, *TRANSFORMS[name], order=order, cval=300)
        check(name, stark, *TRANSFORMS[name], order=order, mode="grid-constant", cval=-3.5)
        check(name, noise((8, 9)) * 100, *TRANSFORMS[name], output=np.int8, order=order)
    check("shift", noise((8, 9), "int16"), 0.5, order=1)


@needs_double
def test_rotations_and_matrices():
    image = noise((5, 7))
    for angle in (90, 180, -90, 450, 200):
        check("rotate", image, angle, order=1)
    for angle in (45, -45, 135):  # where some points lie midway between two samples
        check("rotate", noise((2, 17)), angle, order=0)
    homogeneous = np.array([[1.1, 0.2, -1], [0.1, 0.9, 0.3], [0, 0, 1]])
    for matrix in (homogeneous, homogeneous[:2]):
        check("affine_transform", image, matrix, output_shape=(4, 9), order=1)
    check("affine_transform", image, [[0.5], [0.7]], output_shape=(6,), order=1)
    check("zoom", image, 1)


@wide
def test_cubics_on_three_axes():
    check("rotate", noise((4, 3, 5)), 40, (2, 0), False, mode="nearest", layout="permuted")
    check("zoom", noise((3, 4, 3)), (1.5, 0.3, 1), layout="reversed")


def test_zoom_keeps_its_last_sample():
    """At some of these lengths, rounding puts its coordinate just past the end."""
    for length in range(180, 200):
        assert nd.zoom(ct.ones(28, dtype=ct.float32), length / 28, order=0).all()


@needs_double
@pytest.mark.parametrize("order", [2, 3, 4, 5])
@wide
def test_spline_filters(order):
    for mode in MODES:
        check("spline_filter1d", noise((22, 2), "int16"), order, 0, mode=mode)
    check("spline_filter", noise((4, 1, 5)), order)
    check("spline_filter", noise((4, 5)), order, np.float32)


@pytest.mark.parametrize("mode", MODES)
def test_wild_coordinates_read_nothing_outside(mode):
    places = np.float32([[np.nan, np.inf, -np.inf, 1e30, -1e30, 2]])
    result = nd.map_coordinates(np.float32([4, 5, 6, 7]), places, order=1, mode=mode, cval=-1)
    assert result[-1] == 6
    assert mode != "constant" or (result[:-1] == -1).all()


# ---- Outputs, gradients, errors and kernels


@pytest.mark.parametrize(
    "name",
    ["gaussian_filter", "median_filter", pytest.param("shift", marks=wide), "binary_erosion"],
)
def test_outputs(name):
    image, arguments = noise((7, 9)).clip(-1) + 1, (FILTERS | TRANSFORMS).get(name, [])
    expected = getattr(reference, name)(image, *arguments).astype(np.float32)
    x, array = ct.asarray(image), np.zeros_like(image)
    assert getattr(nd, name)(x, *arguments, output=array) is array
    assert getattr(nd, name)(x, *arguments, output=x) is x
    assert_matches(x, expected)
    assert_matches(ct.asarray(array), expected)


def test_a_result_never_shares_the_input():
    x = ct.ones((3, 3), dtype=ct.float32)
    for result in [
        *(nd.gaussian_filter(x, 0), nd.minimum_filter1d(x, 1), nd.median_filter(x, 1)),
        *(nd.zoom(x, 1), nd.correlate1d(x, [1]), nd.spline_filter1d(x, 1, output=ct.float32)),
    ]:
        result[...] = 0
    assert x.all()


def test_gradients_reach_the_image_the_weights_and_the_coordinates():
    image, weights, probe = noise((5, 6)), noise((3, 3), seed=1), noise((5, 6), seed=2)
    x, w = ct.asarray(image), ct.asarray(weights)
    x.requires_grad = w.requires_grad = True
    (nd.correlate(x, w, mode="wrap") * probe).sum().backward()
    assert_matches(x.grad, reference.convolve(probe, weights, mode="wrap"))
    units = np.eye(9).reshape(9, 3, 3)
    slopes = [(reference.correlate(image, unit, mode="wrap") * probe).sum() for unit in units]
    assert_matches(w.grad, np.float32(slopes).reshape(3, 3))

    places = ct.asarray(np.float32([[0.5, 1.25]]))
    places.requires_grad = True
    nd.map_coordinates(np.float32([0, 2, 7]), places, order=1).sum().backward()
    assert places.grad.tolist() == [[2, 5]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("correlate(x, [1, 2])", RuntimeError, "does not fit 2 axes"),
        ("correlate(x, [[1]], mode='edge')", RuntimeError, "boundary mode"),
        ("correlate(x, [[1]], mode=['wrap'] * 2)", RuntimeError, "boundary mode"),
        ("correlate1d(x, [])", RuntimeError, "nonempty vector"),
        ("convolve1d(x, [1, 2], origin=1)", ValueError, "origin must be from -1 to 0"),
        ("gaussian_filter(x, [1, 2, 3])", RuntimeError, "sigma has 3 values for 2 axes"),
        ("gaussian_filter(x, 1, radius=1.5)", ValueError, "radius"),
        ("gaussian_filter(x, 1, axes=(0, 0))", ValueError, "repeated"),
        ("gaussian_filter(x, 1, output=x[1:])", RuntimeError, "output has shape"),
        ("gaussian_filter(x * 1j, 1, output=x)", RuntimeError, "must be complex"),
        ("uniform_filter1d(x, 0)", RuntimeError, "at least 1"),
        ("sobel(x, 2)", np.exceptions.AxisError, "out of bounds"),
        ("median_filter(x)", RuntimeError, "size or a footprint"),
        ("median_filter(x * 1j, 3)", TypeError, "complex"),
        ("minimum_filter(x, footprint=[[0]])", ValueError, "no true element"),
        ("rank_filter(x, 9, 3)", RuntimeError, "no rank 9"),
        ("percentile_filter(x, 101, 3)", RuntimeError, "101"),
        ("binary_erosion(x, mask=x[1:])", RuntimeError, "mask has shape"),
        ("binary_erosion(x, iterations=1.5)", TypeError, "integer"),
        ("shift(x, 1, order=6)", RuntimeError, "order must be"),
        ("map_coordinates(x, [[1, 2]])", RuntimeError, "coordinates must have shape"),
        ("affine_transform(x, [[1, 0, 0]] * 3)", ValueError, "homogeneous"),
        ("affine_transform(x, [[1, 0]])", RuntimeError, "does not map"),
        ("rotate(x[0], 10)", ValueError, "no plane"),
    ],
)
def test_errors_have_scipys_types(call, error, message):
    with pytest.raises(error):
        eval(f"module.{call}", {"module": reference, "x": noise((4, 4))})
    with pytest.raises(error, match=message):
        eval(f"module.{call}", {"module": nd, "x": ct.asarray(noise((4, 4)))})


@pytest.mark.device
@pytest.mark.parametrize(
    ("call", "most"),
    [
        ("correlate(x, [[1, 2, 3, 4, 5]] * 5)", 2),
        ("gaussian_filter(x, 2)", 3),
        ("sobel(x)", 2),
        ("laplace(x)", 1),
        ("median_filter(x, 3)", 2),
        ("median_filter(x, 9)", 4),
        ("shift(x, (2.5, -1.25), order=1)", 1),
        ("rotate(x, 30, order=1)", 1),
        ("rotate(x, 30)", 4),
    ],
)
def test_kernel_counts(call, most):
    with new_device(host="never", kernels="gpu"):
        result = eval(f"nd.{call}", {"nd": nd, "x": ct.empty((512, 512), dtype=ct.float32)})
        assert 1 <= int(ct.explain(result).splitlines()[-1].split()[0]) <= most
