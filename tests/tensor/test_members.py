"""The members that ports from NumPy and CuPy expect: `shape =`, `flags`, `base`, `get` and more."""

import ctypes
import gc
import pickle
from collections.abc import Hashable
from types import SimpleNamespace

import numpy as np
import pytest

import cltensor as ct
from support import LAYOUTS, assert_equal, pair, sample

pytestmark = pytest.mark.quick

VIEWS = ["x", "x.T", "x[1]", "x[:, 1]", "x[::-1]", "x[:1, :2]", "x[:0]", "x[None]", "x.diagonal()"]
COPIES = ["x + 1", "x.copy()", "x[1].copy()", "x.T.copy('F')", "x.flatten()", "x[1, 1]"]


@pytest.mark.parametrize("code", VIEWS + COPIES)
def test_flags_and_base(code):
    def facts(x):
        y = eval(code)
        keys = ["C", "F_CONTIGUOUS", "FNC", "FORC", "OWNDATA", "ALIGNED", "W"][: 7 if y.ndim else 6]
        return [y.flags[key] for key in keys], y.flags.c_contiguous, y.base is x, y.base is None

    array, tensor = pair(sample((3, 4)))
    assert facts(tensor) == facts(array.copy())


def test_a_view_outlives_its_base():
    x = ct.arange(6)
    a, b = x[1:3], x[::-2]
    del x
    base = a.base
    assert base.tolist() == list(range(6))
    assert b.base is base and base.base is None
    base[1] = 9
    assert a[0] == b[2] == 9


def test_setting_the_shape():
    x = ct.arange(6) * 1
    before, view = x + 0, x[:]
    x.shape = -1, 3
    x[1, 0] = 9
    assert (x.shape, view.tolist(), before[3]) == ((2, 3), [0, 1, 2, 9, 4, 5], 3)
    with pytest.raises(ValueError, match="4"):
        x.shape = 4
    with pytest.raises(AttributeError, match="needs a copy"):
        x.T.shape = 6
    with pytest.raises(AttributeError, match="scalar"):
        x.sum().shape = 1
    with pytest.raises(AttributeError, match="deleted"):
        del x.shape
    assert x.shape == (2, 3)


def test_a_gradient_follows_the_shape():
    x = ct.asarray([1, 2, 3, 4], "float32", requires_grad=True)
    y = x * x
    x.shape = y.shape = 2, 2
    y[1].sum().backward()
    assert x.grad.tolist() == [[0, 0], [6, 8]]


def test_writeable():
    x = ct.zeros(3, "int32")
    x.flags.writeable = False
    for target in x, x[1:]:
        with pytest.raises(ValueError, match="read-only"):
            target[0] = 1
    with pytest.raises(ValueError, match="read-only tensor"):
        x[1:].flags["WRITEABLE"] = True
    x.setflags(write=True)
    x[0] = 1
    assert x.tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="repeat"):
        ct.broadcast_to(x, (2, 3)).setflags(True)
    assert repr(x.flags) == repr(np.zeros(3).flags)


def test_only_scalars_hash():
    x = ct.asarray([1, 2.5, 1, np.nan], "float32")
    assert {x[0], x[1], x[2]} == {1, 2.5}
    assert {(1, 2.5): "found"}[tuple(x[:2])] == "found"
    nan = x[3]
    assert nan in {nan}
    assert hash((x * 1j)[1]) == hash(2.5j)
    assert not isinstance(x, Hashable)
    for array in x, ct.asarray(1):
        with pytest.raises(TypeError, match="unhashable"):
            hash(array)


@pytest.mark.parametrize("sep", ["", ","])
def test_tofile(sep, tmp_path):
    for name, x in zip("ab", pair(sample((3, 4), "int16")), strict=True):
        x.T[::-1].tofile(tmp_path / name, sep)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.filterwarnings("ignore::cltensor.HostFallbackWarning")
def test_choose_and_compress():
    array, x = pair(np.array([1, 0, 1]))
    assert x.choose([x, -x]).tolist() == array.choose([array, -array]).tolist()
    assert_equal(x.compress([True, True, False]), array[:2])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3, 4), "uint8"), ((3, 4, 3), "uint8"), ((3, 4), "float32"), ((3, 4), "bool")],
)
def test_pillow(shape, dtype):
    image = pytest.importorskip("PIL.Image")
    array, x = pair(sample(shape, dtype))
    pictures = image.fromarray(x), image.fromarray(x[::-1, ::2])
    x[...] = 0
    assert pictures == (image.fromarray(array), image.fromarray(array[::-1, ::2]))


def test_the_array_interface_keeps_its_data_alive():
    seen = np.asarray(SimpleNamespace(__array_interface__=ct.arange(3).__array_interface__))
    gc.collect()
    assert seen.tolist() == [0, 1, 2] and not seen.flags.writeable
    assert np.asarray(ct.ones(1, ct.bfloat16)).dtype == ct.bfloat16


def test_cupys_names():
    array, x = pair(sample((3, 4)))
    for result in x.get(), ct.asnumpy(x), x.get(order="F"), x.get(out=np.empty_like(array)):
        assert type(result) is np.ndarray and result.flags.writeable
        np.testing.assert_array_equal(result, array)
    assert x.get(order="F").flags.fnc and x.T.get(order="A").flags.fnc
    assert ct.asnumpy(array) is array
    assert ct.get_array_module(array, 1) is np
    assert ct.get_array_module(array, x).__name__ == "cltensor.numpy"
    with pytest.raises(TypeError, match="float32"):
        x.get(out=np.empty((3, 4), int))
    with pytest.raises(ValueError, match=r"\(3, 4\)"):
        x.get(out=np.empty((2, 3, 4), "float32"))
    with pytest.raises(ValueError, match="stream"):
        x.get(stream=1)


# ---- Bytes, pointers and sizes


def test_no_member_of_an_ndarray_is_missing():
    removed = {"itemset", "newbyteorder", "ptp", "tostring"}  # stubs, in older releases of NumPy
    assert {name for name in dir(np.ndarray) if name[0] != "_"} - removed <= set(dir(ct.Tensor))


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint32", "complex64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_byteswap_and_data(dtype, layout):
    array, x = pair(sample((3, 4), dtype), layout)
    assert x.data.readonly and x.data.tobytes() == array.tobytes()
    assert x.byteswap().tobytes() == array.byteswap().tobytes()
    assert_equal(x, array)
    if layout != "broadcast":
        assert x.byteswap(True) is x and x.tobytes() == array.byteswap(True).tobytes()


def test_fields_are_views_of_some_bytes():
    array, x = pair(sample((3, 4), "int32"), "reversed")
    for each in array, x:
        each.setfield(7, "uint8", 1)
    assert_equal(x, array)
    assert_equal(x.getfield("int16", 2), array.getfield("int16", 2))
    with pytest.raises(ValueError, match="not within int32"):
        x.getfield("int16", 3)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(), (0,), (2, 2), (6, 2), (4, 5)])
def test_resize_in_place(order, shape):
    array = sample((3, 4)).copy(order)
    x = ct.asarray(array)
    earlier, expected = x + 1, array + 1
    array.resize(shape, refcheck=False)
    assert x.resize(shape) is None
    assert_equal(x, array)
    assert_equal(earlier, expected)


def test_resize_leaves_no_view_behind_unless_told_to():
    x = ct.arange(6)
    view = x[:4]
    for refused in x, view, x[::2], x.sum():
        with pytest.raises(ValueError, match="resize"):
            refused.resize(2, 4)
    view.resize(2, 2)
    view[1] = 9
    x.resize(7, refcheck=False)
    assert (x.tolist(), view.tolist()) == ([0, 1, 9, 9, 4, 5, 0], [[0, 1], [9, 9]])


def test_a_foreign_function_reads_and_writes_through_ctypes():
    source, target = ct.arange(6, dtype="int32").reshape(2, 3).T, ct.zeros(8, "int32")
    ctypes.memmove(target[1:].ctypes, source.ctypes.data_as(ctypes.c_void_p), source.nbytes)
    assert target.tolist() == [0, 0, 1, 2, 3, 4, 5, 0]
    assert (list(source.ctypes.shape), list(source.ctypes.strides)) == ([3, 2], [4, 12])

    pointer = target.ctypes.data_as(ctypes.POINTER(ctypes.c_int32))
    pointer[0] = 9
    with pytest.raises(RuntimeError, match="mapped"):
        target + 1
    del pointer
    assert target[0] == 9
    with pytest.raises(BufferError, match="no lasting address"):
        _ = target.ctypes.data
    with pytest.raises(ValueError, match="contiguous"):
        target[::2].ctypes.data_as(ctypes.c_void_p)


def test_dump_and_is_integer(tmp_path):
    x = ct.asarray([1.5, 2.5])
    x.dump(tmp_path / "x")
    for data in x.dumps(), (tmp_path / "x").read_bytes():
        assert_equal(pickle.loads(data), x)
    assert [y.is_integer() for y in (x.sum(), x[0], x[0] / 0, x.argmax())] == [1, 0, 0, 1]


def test_the_combinations_of_flags():
    def facts(x):
        views = x, x.T, x.diagonal()
        return (
            [[y.flags["CARRAY"], y.flags.behaved] for y in views],
            x.flags.farray,
            x.T.flags["FA"],
        )

    array, tensor = pair(sample((3, 4)))
    assert facts(tensor) == facts(array)
