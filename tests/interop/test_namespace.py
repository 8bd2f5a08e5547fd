"""The Array API entry points, dtype functions, refusals, and what the composed functions cost."""

import itertools
import math

import numpy as np
import pytest

import cltensor as ct
from expressions import evaluate, lines
from support import BFLOAT16, DEFAULT_FLOAT, DTYPES, assert_equal, counting, new_device, sample

STANDARD_DTYPES = [dtype for dtype in DTYPES if dtype not in (ct.float16, BFLOAT16)]


def test_namespace():
    x = ct.asarray(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is ct
    assert isinstance(x, ct.ndarray)
    with pytest.raises(ValueError, match="1999"):
        x.__array_namespace__(api_version="1999.12")


def test_namespace_info():
    info = ct.__array_namespace_info__()
    assert info.default_device() in info.devices()
    assert list(info.dtypes().values()) == STANDARD_DTYPES
    assert list(info.dtypes(kind=("bool", "signed integer"))) == [
        "bool",
        "int8",
        "int16",
        "int32",
        "int64",
    ]
    assert info.default_dtypes()["real floating"] == DEFAULT_FLOAT
    assert info.default_dtypes(device=new_device(disable="fp64"))["complex floating"] == "complex64"
    most = info.capabilities()["max dimensions"]
    assert ct.tile(ct.ones((1,) * most), 2).size == 2
    with pytest.raises(ValueError, match=str(most)):
        ct.ones((1,) * (most + 1))


def test_result_type_is_what_arithmetic_gives():
    tensors = [ct.ones((), dtype) for dtype in DTYPES]
    for a, b in itertools.product(tensors, [*tensors, True, 1, 1.0, 1j, np.int16(1)]):
        assert ct.result_type(a, b) == (a + b).dtype, (a.dtype, b)


@pytest.mark.parametrize("casting", ["no", "safe", "same_kind", "unsafe"])
def test_can_cast(casting):
    for a, b in itertools.product([*STANDARD_DTYPES, ct.float16], repeat=2):
        assert ct.can_cast(a, b, casting) == np.can_cast(a, b, casting), (a, b)


def test_kinds_and_limits():
    assert ct.isdtype(ct.bfloat16, "real floating")
    assert ct.isdtype(ct.uint8, ("bool", ct.uint8))
    assert not ct.isdtype(ct.bool_, "numeric")
    assert ct.issubdtype(ct.bfloat16, ct.floating)
    assert ct.issubdtype(ct.intp, ct.integer)
    assert not ct.issubdtype(ct.dtype("float32"), ct.complexfloating)
    assert ct.can_cast(ct.int8, ct.bfloat16)
    assert not ct.can_cast(ct.float16, ct.bfloat16)
    assert ct.finfo(ct.bfloat16).eps == 2**-7
    assert ct.finfo(ct.ones(1, "complex64")).dtype == ct.float32
    assert type(ct.finfo("float32").max) is float
    info = ct.iinfo(ct.ones(1, "int8"))
    assert (info.bits, info.max, info.min) == (8, 127, -128)


def test_python_round():
    assert round(ct.asarray(2.5)) == math.trunc(ct.asarray(2.5)) == 2
    assert round(ct.asarray(0.375), 2).item() == pytest.approx(0.38)


def test_descending_sorts_are_stable():
    x = ct.asarray([1, 3, 1, 3])
    assert ct.sort(x, descending=True).tolist() == [3, 3, 1, 1]
    assert ct.argsort(x, descending=True).tolist() == [1, 3, 0, 2]


# For `x` of shape (3, 4): the code, the error, and a part of its message.
REFUSED = lines(r"""
    xp.concat([]) | ValueError | nothing to join
    xp.concat((x, x.T)) | ValueError | \(3, 4\) and \(4, 3\)
    xp.concat((x, x), dtype="int32") | TypeError | float32 to int32
    xp.stack((x, x[0])) | ValueError | \(3, 4\) and \(4,\)
    xp.split(x, 2) | ValueError | into 2 equal parts
    xp.array_split(x, 0) | ValueError | into 0
    xp.unpack(x, [0, 2, 1, 3]) | ValueError | must rise from 0 to 3
    xp.unpack(x, [0, 2]) | ValueError | must rise from 0 to 3
    xp.unpack(x, [0.0, 3.0]) | ValueError | integers
    xp.squeeze(x, 0) | ValueError | length 1
    xp.expand_dims(x, (0, 0)) | ValueError | repeated
    xp.flatten(x, 1, 0) | ValueError | comes after
    xp.permute_inv(x, (0,)) | ValueError | does not list
    xp.moveaxis(x, (0, 1), 0) | ValueError | cannot move
    xp.sliding_window_view(x, 5, 1) | ValueError | does not fit
    xp.sliding_window_view(x, 2, 1).fill(0) | ValueError | read-only
    xp.diagonal(x).fill(0) | ValueError | read-only
    xp.tile(x, -1) | ValueError | -1
    xp.repeat(x, [1, -2, 1], 0) | ValueError | -2
    xp.repeat(x, [1, 2], 0) | ValueError | do not fit
    xp.repeat(x, 1.5) | TypeError | integers
    xp.pad(x, -1) | ValueError | negative
    xp.pad(x, 1, "mien") | ValueError | 'mien'
    xp.pad(x, 1, "edge", constant_values=1) | ValueError | constant_values
    xp.take(x, [12]) | IndexError | index 12
    xp.take(x, [0], mode="fold") | ValueError | 'fold'
    xp.take(x, [0], 0, x) | ValueError | does not fit
    xp.take_along_axis(x, xp.asarray([[4]]), 1) | IndexError | index 4
    xp.take_along_axis(x, xp.asarray([[0], [0]]), 1) | IndexError | broadcast
    xp.take_along_axis(x, xp.asarray([0]), 1) | ValueError | axes
    xp.unravel_index([6], (2, 3)) | ValueError | 6
    xp.ravel_multi_index(([2], [0]), (2, 3)) | ValueError | outside the shape
    xp.insert(x, 4, 0, 0) | IndexError | index 4
    xp.put(x, [0, 12], 1) | IndexError | index 12
    xp.put(x, None, 1) | IndexError | NoneType
    xp.delete(x, None) | IndexError | NoneType
    xp.delete(x, True) | ValueError | mask must have the shape \(12,\)
    xp.copyto(x, 1j) | TypeError | same_kind
    xp.add(x, x, out=x, where=x) | TypeError | bools
    xp.geomspace(-1, 1) | ValueError | no ratio
    xp.r_["row", x] | ValueError | directive
    xp.mgrid[3, 4] | TypeError | slices
    xp.errstate(divide="raise") | ValueError | 'ignore'
    xp.polynomial | AttributeError | numpy.polynomial
    xp.where(x, 1) | ValueError | both
    xp.sort(x, kind="bogo") | ValueError | 'bogo'
    xp.partition(x, 4) | ValueError | kth 4
    xp.searchsorted(x, 1) | ValueError | \(3, 4\)
    xp.digitize(x, [0, 2, 1]) | ValueError | only rise
    xp.cumulative_sum(x) | ValueError | needs an axis
    xp.quantile(x, 1.5) | ValueError | 1.5
    xp.quantile(x, 0.5, method="hazy") | ValueError | 'hazy'
    xp.nanargmax(x * np.nan) | ValueError | all NaN
    xp.nanmean(x, dtype="int32") | TypeError | must be a float, not int32
    xp.nanstd(x, dtype=bool) | TypeError | must be a float, not bool
    xp.interp(x * 1j, [0], [1]) | TypeError | complex64
    xp.digitize(x * 1j, [0]) | TypeError | complex64
    xp.bincount([1, -1]) | ValueError | -1
    xp.bincount(x[0]) | TypeError | float32
    xp.histogram(x, "stone") | ValueError | 'stone'
    xp.histogram(x * np.nan) | ValueError | not finite
    xp.average(x, weights=[1, 2, 3]) | TypeError | need an axis
    xp.tensordot(x, x, 1) | ValueError | do not match
    xp.vecdot(x, x[:, :1]) | ValueError | differ along
    xp.cross(x, x) | ValueError | 3 elements
    xp.einsum("ij,jk", x, x) | ValueError | 'j'
    xp.einsum("ii", x) | ValueError | 'i'
    xp.einsum("i", x) | ValueError | 2 axes
    xp.einsum("ij->k", x) | ValueError | 'k'
    xp.einsum("i.j", x) | ValueError | letters
    xp.einsum("ij,ij", x) | ValueError | 2 operands
    xp.negative.reduce(x) | ValueError | two operands
    xp.add.at(x, [3], 1) | IndexError | index 3
    xp.add.at(x.astype("int32"), [0], 0.5) | TypeError | same_kind
    xp.add.at(np.zeros(3), [0], 1) | TypeError | ndarray
    xp.fmax(x, x, out=x.astype("int32")) | TypeError | int32
    xp.isdtype(x.dtype, "float") | ValueError | 'float'
    xp.linalg.norm(x, 3) | ValueError | not 3
    xp.linalg.matrix_power(x, 2) | np.linalg.LinAlgError | not square
""")


@pytest.mark.parametrize("row", REFUSED)
def test_refusals(row):
    code, error, message = row.split(" | ")
    x = ct.asarray(sample((3, 4)))
    with pytest.raises(eval(error), match=message):
        evaluate(code, ct, x, x)
    assert_equal(x, sample((3, 4)))


@pytest.mark.parametrize(
    "code",
    lines("""
        xp.roll(x, 1, 0) + xp.roll(x, -1, 1) - 2 * x
        xp.pad(x, 1, "reflect") * 2
        xp.take(x, xp.arange(9), 1, mode="wrap") + 1
        xp.tril(x) + xp.tri(3, 4, dtype="float32")
        xp.nan_to_num(x)
        xp.isclose(x, y)
        xp.nansum(x, 0)
        xp.vecdot(x, y)
        xp.linalg.norm(x - y, axis=1)
        xp.searchsorted(x[0], y)
    """),
)
def test_one_launch_and_no_wait(code):
    x, y = ct.asarray(sample((3, 4))), ct.asarray(sample((3, 4), seed=1))
    with counting() as change:
        ct.realize(evaluate(code, ct, x, y))
    assert (change.runs, change.bytes_to_host) == (1, 0)


@pytest.mark.parametrize("join", [ct.concat, ct.stack])
def test_joining_thousands_of_tensors_writes_each_once(join):
    rows = sample((5000, 3))
    with new_device():
        parts = list(ct.asarray(rows))
        with counting() as change:
            joined = join(parts)
        assert change.runs <= len(parts)
        assert ct.stats()["peak_bytes"] <= 3 * rows.nbytes
        assert_equal(joined.reshape(rows.shape), rows)


@pytest.mark.parametrize(
    "code",
    lines("""
        x[[0, 2], 1:], x[np.eye(3, 4) > 0], xp.concat((x, np.ones((1, 4), "float32")))
        xp.isclose(x, 1), xp.tril(x), xp.pad(x, 1), xp.repeat(x, [1, 2, 0], 0), xp.isin(x, [1])
        *xp.unique_all(x), xp.median(x), xp.nanquantile(x, [0.5]), *xp.histogram(x), *xp.pack([x])
        xp.select([x > 0], [1], 2), xp.interp(x, [0, 1], [1, 2]), xp.diff(x, prepend=0)
        xp.r_[x[0], 0:3], x.sum(where=[True] * 4, initial=1)
        xp.take([1, 2], (x > 0) * 1), xp.repeat([1] * 4, x[0] > 0), xp.delete([1] * 4, x[0] > 0)
        xp.take_along_axis([1, 2], (x[0] > 0) * 1), xp.insert([1.0], 0, x[0])
        xp.pad([1.0], 1, constant_values=x[0, 0]), xp.diff([1], prepend=x[0]), xp.clip(1, x, 5)
        xp.bincount([1] * 4, x[0]), *xp.histogram([1] * 4, weights=x[0]), xp.select([True], [x])
        xp.trapezoid([1] * 4, x[0]), xp.searchsorted([1] * 4, 1, sorter=xp.argsort(x[0]))
        xp.nn.mse_loss([1] * 4, x[0]), xp.nn.layer_norm([1] * 4, x[0])
        xp.nn.cross_entropy([[1, 2]] * 4, (x[0] > 0) * 1),
    """),
)
def test_results_are_on_the_operands_device(code):
    device = new_device()
    x = ct.asarray(sample((3, 4)), device=device)
    assert {result.device for result in evaluate(f"({code})", ct, x, x)} == {device}
