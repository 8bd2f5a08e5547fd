"""The Python face of the core: arguments, protocols, host data and creation."""

import collections
import enum
import operator
import weakref

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_close, assert_equal, counting, pair, sample

pytestmark = pytest.mark.quick

MODULES = dict(collections=collections, ct=ct, enum=enum, np=np, operator=operator)


def both(code):
    """The value of `code` on a tensor `x`, and on an ndarray."""
    a, x = pair(sample((3, 4)))
    return eval(code, MODULES | {"xp": ct, "x": x}), eval(code, MODULES | {"xp": np, "x": a})


@pytest.mark.parametrize(
    "code",
    [
        "x.sum(1, 'complex64', None, True)",
        "xp.var(x, 0, None, None, 1, True)",
        "x.std(**{'cor' + 'rection'.lower(): 1}) if xp is ct else x.std(ddof=1)",
        "xp.max(x, (1, 0), None, True)",
        "x.argmin(np.int8(1), keepdims=True)",
        "x[0, 0].sum(axis=0)",
        "xp.sum([[1, 2], [3, 4]], 0)",
        "xp.mean(x, 0, out=xp.empty(4, 'complex64'))",
        "xp.sum(xp.full(2, 6e4, 'float16'), out=xp.empty((), 'float32'))",
        "xp.sum(xp.full(2, 6e4, 'float16'), out=xp.empty((), 'float32'), initial=1)",
        "xp.prod(xp.full(9, 200, 'uint8'), out=xp.empty((), 'float32'))",
        "xp.sum(x > 0, 0, out=xp.empty(4, 'uint8'))",
        "xp.mean(xp.asarray([1, 2**-11], 'float16'), out=xp.empty((), 'float32'))",
        "xp.std(x + 1j, 0, out=xp.empty(4, 'float32'))",
        "xp.add(x, 1, xp.empty((2, 3, 4), 'float32'))",
        "xp.add(x, 1, xp.empty((2, 3, 4), 'float32'), dtype='float32')",
        "xp.less(x, 0.5, dtype=bool)",
        "xp.isnan(x, dtype=bool)",
        "xp.logical_and(x, 2, dtype=bool)",
        "xp.add(xp.full(2, 100, 'int8'), 100, dtype='int16')",
        "xp.matmul(x, x.T, out=xp.empty((3, 3), 'float32'))",
        "operator.imatmul(x, xp.ones((4, 4), 'float32'))",
        "x * np.complex64(2)",
        "x.astype('int8') + np.array(3, 'int16')",
        "x.astype('int8') * enum.IntEnum('E', 'a b').b",
        "range(4) - x.astype('int8')",
        "x.reshape(2, -1, order='F')",
        "x.reshape(np.array([4, 3]))",
        "x[np.uint8(1), np.int64(-1) :]",
        "x.clip(-0.5, x[0])",
        "xp.clip(x.astype('int8'), -1000, 1000)",
        "xp.clip(x, max=0)",
        "xp.clip(abs(x).astype('uint16'), x.astype('int8'), x[0].astype('float16'))",
        "(x + 1j * x[0]).imag[::-1]",
        "x.imag",
        "xp.asarray([x[0], x[1] * 2])",
        "xp.asarray([[x[0, 0], np.float32(1)], x[1, :2]])",
        "xp.asarray((x[0, 0], 2), 'int8')",
        "xp.asarray(collections.deque([[1, 2], [3, 4]]))",
        "xp.asarray(1.9, 'int8')",
        "xp.full((2, 4), x[0])",
        "xp.full_like(x, [1, 2, 3, 4], 'int8')",
        "xp.zeros_like([1, 2], shape=(2, 2))",
        "xp.arange(stop=3)",
        "xp.arange(1, 2, 0.1, dtype='float32')",
        "xp.arange(0.5, 4, 1.5, dtype='int8')",
        "xp.arange(0, 1e-9, 1e30, dtype='float32')",
        "xp.arange(2**64 - 3, 2**64, dtype='uint64')",
        "xp.arange(5, 0, -2, dtype='uint8')",
        "xp.linspace(x[0], 2, 3)",
        "xp.linspace(-5, 5, 4, dtype='int8')",
        "xp.linspace(0, 1j, 3, retstep=True)[1]",
    ],
)
def test_as_in_numpy(code):
    assert_close(*both(code))


@pytest.mark.parametrize(
    "code",
    [
        "x.T.strides, x[::-1, ::2].strides, x.itemsize, x.nbytes",
        "xp.zeros((2, 3), 'int8', 'F').strides, x.copy('F').strides, x.T.copy().strides",
        "xp.ones_like(x.T).strides, xp.empty_like(x.T, order='C').strides, xp.copy(x.T).strides",
        "xp.asarray(np.ones((2, 3, 4), '>i2').transpose(1, 2, 0)[::-1]).astype('i2').strides",
        "x.item(5), x.item(1, -1), x.item((2, 0)), x[:1, :1].item()",
        "x.item(0) in x, 99 in x, None in x, x.astype(x.dtype, copy=False) is x",
        "[row.tolist() for row in reversed(x)]",
    ],
)
def test_equal_to_numpys(code):
    ours, numpys = both(code)
    assert ours == numpys


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("x.sum(0, axis=0)", TypeError, "multiple values for argument 'axis'"),
        ("x.mean(initial=1)", TypeError, "unexpected keyword argument 'initial'"),
        ("x.any(0, None, True, 1)", TypeError, r"at most 3 positional arguments \(4 given\)"),
        ("ct.add(x)", TypeError, "missing required argument 'x2'"),
        ("ct.sum(x=x)", TypeError, "unexpected keyword"),
        ("x.sum((0, -2))", ValueError, "axis 0 is given twice"),
        ("x.sum(2)", np.exceptions.AxisError, "2"),
        ("x.sum(True)", TypeError, "bool"),
        ("x.var(ddof=1, correction=1)", ValueError, "only one"),
        ("x.sum(0, out=ct.empty(3, 'float32'))", ValueError, r"\(4,\).*\(3,\)"),
        ("ct.exp(x, out=x.numpy())", TypeError, "out must be a Tensor"),
        ("ct.exp(x, dtype='int32')", TypeError, "float32 to int32"),
        ("ct.realize(x, 1)", TypeError, "not int"),
        ("x + 'a'", TypeError, "unsupported operand"),
        ("pow(x, 2, 3)", TypeError, "unsupported operand"),
        ("x @ 2", ValueError, "scalar"),
        ("hash(x)", TypeError, "unhashable"),
        ("float(x[:1, 0])", TypeError, r"\(1,\)"),
        ("bool(x[:0])", ValueError, "ambiguous"),
        ("operator.index(x[0, 0])", TypeError, "float32"),
        ("iter(x[0, 0])", TypeError, "0-d"),
        ("x[2**70]", IndexError, "index"),
        ("x[(None,) * 100]", IndexError, "too many"),
        ("operator.delitem(x, 0)", ValueError, "delete"),
        ("operator.setitem(x, 0, 1j)", TypeError, "complex"),
        ("operator.setitem(x.astype('int8'), 0, [1, 2, 3, 300])", OverflowError, "300"),
        ("x.fill([1, 2, 3, 4])", ValueError, "scalar"),
        ("x.copy('Z')", ValueError, "'K', 'C' or 'F', not 'Z'"),
        ("ct.asarray([1], copy=False)", ValueError, "copy=False"),
        ("ct.asarray(x, 'int8', copy=False)", ValueError, "copy=False"),
        ("ct.asarray([x[0], [1, 2]])", ValueError, "ragged"),
        ("ct.asarray([x[0], x[:, 0]])", ValueError, r"\(4,\) and \(3,\)"),
        ("ct.asarray(np.broadcast_to(np.int8(1), 2**55))", ct.OutOfMemoryError, "at most"),
        ("ct.asarray(range(2**55))", ct.OutOfMemoryError, "at most"),
        ("ct.zeros(2, device=1.5)", TypeError, "not float"),
        ("ct.arange(0, 1, 0)", ZeroDivisionError, "step"),
        ("ct.arange(np.inf)", ValueError, "inf"),
        ("ct.arange(250, 260, dtype='int8')", OverflowError, "250"),
        ("setattr(x, 'label', 3)", TypeError, "string"),
        ("ct.matmul_precision('fast').__enter__()", ValueError, "'tf32'"),
    ],
)
def test_refused(code, error, message):
    with pytest.raises(error, match=message):
        eval(code, MODULES | {"x": ct.ones((3, 4), "float32")})


def test_a_numpy_scalar_is_not_uploaded():
    x = ct.arange(3, dtype="int8")
    with counting() as change:
        results = np.int16(300) + x, x * np.array(2, "uint8")
    assert change.bytes_to_device == 0
    assert [(each.dtype, each.tolist()) for each in results] == [
        ("i2", [300, 301, 302]),
        ("i2", [0, 2, 4]),
    ]


def test_without_doubles_only_an_explicit_float64_is_refused():
    with support.shared_device(disable="fp64"):
        made = [
            ct.asarray([0.5]),
            ct.ones(1, float),
            ct.arange(0.5, 1),
            ct.linspace(0, 1),
            ct.eye(1),
        ]
        assert {x.dtype for x in made} == {ct.float32}
        made[0][:] = np.float64([3])
        made[1][0] = np.float64(4)
        assert (made[0] + made[1] + [0.5]).tolist() == [7.5]
        for explicit in (np.ones(1), np.float64(1)):
            with pytest.raises(TypeError, match="float32"):
                ct.asarray(explicit)


def test_parts_write_through_and_elements_do_not():
    z = ct.zeros(2, "complex64")
    first, second = z
    z.imag = [1, 2]
    z.real[1] = 3
    assert (z.tolist(), first.item(), second.item()) == ([1j, 3 + 2j], 0, 0)


def test_a_list_of_tensors_stays_on_their_device_and_on_the_tape():
    x = ct.asarray([1, 2], "float32", device=support.shared_device(), requires_grad=True)
    joined = ct.asarray([x * 3, [5, x[0]]], "float32")
    assert joined.device is x.device
    assert_equal(ct.grad(joined.sum(), x)[0], np.float32([4, 3]))


def test_a_weak_reference_ends_with_its_tensor():
    ended = []
    reference = weakref.ref(ct.arange(3), ended.append)
    assert (ended, reference(), weakref.getweakrefcount(ct.arange(3))) == ([reference], None, 0)


def test_settings_nest_and_belong_to_one_thread():
    outer, default = support.shared_device(), ct.default_device()
    x, seen = ct.asarray([1], "float32", requires_grad=True), []

    def look():
        seen.append((ct.ones(1).device, (x * 2).requires_grad))

    with outer, ct.no_grad():
        with default:
            look()
        look()
        thread = support.fresh_thread(look)
        thread.start()
        thread.join()
    ct.no_grad()(look)()
    look()
    assert seen == [
        (default, False),
        (outer, False),
        (default, True),
        (default, False),
        (default, True),
    ]
