"""`cltensor.numpy`: no name is missing, and programs give what they give with NumPy."""

import copy
import importlib
import io
import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
import cltensor.numpy as cnp
from cltensor._interop import fallback
from expressions import lines
from support import DEFAULT_FLOAT, HAS_LONG_DOUBLE, assert_equal, counting, new_device, run_python

pytestmark = pytest.mark.filterwarnings("error::cltensor.HostFallbackWarning", "ignore:the matrix")

ROOT = Path(__file__).parents[2]
MODULES = ["", ".linalg", ".fft", ".random", ".lib", ".lib.stride_tricks", ".testing"]


def public(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


def run(code, xp):
    """The value of the last statement, for a float32 matrix `x` of `xp` and an ndarray `a`."""
    a = np.array([[3, 1, 2], [0, 5, 4]], "float32")
    names = {"np": xp, "numpy": np, "io": io, "a": a, "x": xp.array(a)}
    *steps, last = code.split("; ")
    exec("\n".join(steps), names)
    return eval(last, names)


def assert_same(actual, expected, numeric=ct.Tensor):
    """The same structure and values, with each numeric array of the type `numeric`."""
    if isinstance(expected, tuple | list):
        assert isinstance(actual, tuple) == isinstance(expected, tuple)
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, numeric)
    elif type(expected) is np.ndarray and expected.dtype.kind in "biufc":
        assert type(actual) is numeric
        assert actual.shape == expected.shape
        assert actual.dtype == expected.dtype or DEFAULT_FLOAT != "float64"
        np.testing.assert_allclose(np.array(actual), expected, rtol=1e-5, atol=1e-6)
    elif isinstance(actual, ct.Tensor):
        assert actual.item() == pytest.approx(expected)
    else:
        assert type(actual) is type(expected)
        np.testing.assert_equal(actual, expected)


# ---- Names


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("path", MODULES)
def test_no_name_is_missing(path):
    theirs, ours = (importlib.import_module(root + path) for root in ("numpy", "cltensor.numpy"))
    names = public(theirs) | {name for name in getattr(theirs, "__all__", ()) if name[0] != "_"}
    assert names <= set(dir(ours))
    for name in names:
        value = getattr(ours, name)
        assert value is getattr(ours, name)
        assert callable(value) == callable(getattr(theirs, name)), name
        if callable(value) and value is not getattr(theirs, name):
            assert pickle.loads(pickle.dumps(value)) is value
    assert public(ours) - public(theirs) <= {"asnumpy", "get_array_module"}
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = ours.no_such_name


def test_no_method_is_missing():
    assert public(np.random.Generator) <= set(vars(cnp.random.Generator)) | {"bit_generator"}
    assert public(np.random.RandomState) <= set(vars(cnp.random.RandomState))
    assert [name for name in public(np.add) if not hasattr(cnp.add, name)] == []


def test_the_page_of_names_is_current():
    """Only for the names that this NumPy shares with the one that the page was written from."""
    tool = runpy.run_path(str(ROOT / "tools" / "numpy_names.py"))
    listed, places = tool["listed"](tool["PAGE"].read_text("utf-8")), tool["places"]()
    shared = listed.keys() & places.keys()
    assert len(shared) > 0.9 * len(places)
    stale = {name for name in shared if listed[name] != places[name]}
    assert stale == set(), "run `python tools/numpy_names.py`"


def test_imports():
    run_python("""
        import sys, numpy, cltensor
        assert "cltensor.numpy" not in sys.modules
        cltensor.spacing = lambda x: "gained"
        import cltensor.numpy.linalg, cltensor.numpy.ma
        from cltensor.numpy.lib.stride_tricks import as_strided
        from cltensor.numpy.lib.recfunctions import append_fields
        from cltensor.numpy.polynomial.legendre import Legendre
        from cltensor.numpy.random import default_rng
        from cltensor.numpy.typing import NDArray
        from cltensor.numpy import *
        assert Legendre is numpy.polynomial.Legendre and ma is numpy.ma
        assert type(zeros(2)) is cltensor.Tensor and spacing([1]) == "gained"
    """)
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("cltensor.numpy.no_such_module")


# ---- Programs


@pytest.mark.parametrize(
    "code",
    lines("""
        x * np.float32(0.1), x.astype(np.intc), np.zeros(2, np.ubyte), np.ones(2, dtype=np.csingle)
        np.float32(0.1), np.int_(3), np.sqrt(2.0), np.add(np.int8(1), 2), np.finfo(x.dtype).epsneg
        np.sum(a=x, axis=0), np.zeros_like(x, subok=True), np.add(x, 1, casting="same_kind")
        np.add.reduce(x), np.maximum.accumulate(x), np.multiply.outer(x[0], x[1]), np.add.nin
        np.add.at(x, ([0, 0], 1), 1); x
        np.r_[x[0], 1], np.c_[x[0], x[1]], np.mgrid[:2, :3], x[np.s_[:, 1:]], np.r_["0,2", [1], [2]]
        np.linalg.norm(x, axis=0), np.fft.rfft(x), np.lib.stride_tricks.sliding_window_view(x[0], 2)
        np.loadtxt(io.StringIO("1 2\\n3 4")), np.frombuffer(b"abcd", np.uint8)
        np.fromfunction(lambda i, j: np.hypot(i, j), (2, 2), dtype="float32"), np.emath.sqrt([-1])
        np.array(["a", "bc"]), np.unique(["b", "a", "b"]), np.array([None, 1]), np.zeros(2, "i4,f4")
        np.arange("2020-01", "2020-03", dtype="M8[M]"), np.diff(np.array([1, 3], "m8[s]"))
        np.char.upper(["a"]), np.where([True, False], "a", "b"), np.argsort(["b", "a"])
        np.unique_counts(["b", "b"]), np.array(2**70), np.ones(2, np.longdouble).sum()
        np.array([1], dtype=">u2").tobytes(), np.fromiter([1], int), np.cumsum([1], dtype=object)
        np.array([1], ">u2").tobytes(), np.zeros(1, numpy.dtype(">f4")).dtype.str
        x.view(np.ndarray), x.view(numpy.ndarray), x.view("int32", np.ndarray), x.flat.copy()
        x.flat > 2, x.flat <= x.T.flat, x.flat.base is x, np.trim_zeros([0, 1])
        np.testing.assert_equal([x], [a]), np.bmat("x;a").tolist()
        old = np.seterr(all="raise"); np.seterr(**old)
        np.linalg.eig(x[:, :2]), np.linalg.eigvals(x[:, :2]), np.linalg.eig([[0, 1], [-1, 0]])
        np.shares_memory(x, x[0]), np.may_share_memory(x, x + 1), np.isfortran(x.T), np.iterable(x)
        np.triu_indices_from(x), np.einsum_path("ij,kj", x, x)[0], np.common_type(x)
        np.ndarray((2, 3), "int8").shape, np.ndarray(2, np.int8, order="F") * 0
        [isinstance(each, np.ndarray) for each in (x, a, [1], np.float32(1))]
        isinstance(np.add, np.ufunc), isinstance(numpy.add, np.ufunc), np.abs is np.absolute
        Sub = type("Sub", (np.ndarray,), {}); isinstance(x, Sub), Sub(2).shape, a.view(Sub).ndim
        np.exp(np.ma.array([1, 2], mask=False)).mask.tolist(), type(np.sum(np.ma.array(a), 0))
        np.asarray(a), np.asarray(np.ma.array(a)), np.array(a, order="A"), np.asarray(a, order="A")
        np.vectorize(lambda v: np.abs(v) + 1)([1, -2]), np.add(x, 1, out=a) is a, a.sum()
    """),
)
def test_as_numpy_with_no_warning(code):
    assert_same(run(code, cnp), run(code, np))


@pytest.mark.parametrize(
    "code",
    lines("""
        np.spacing(x), np.roots(x[0]), np.sort_complex(x), np.polyder(x[0])
        np.apply_along_axis(lambda row: np.sort(row)[:2], 1, x), np.vectorize(lambda v: v * 2)(x)
        f = io.StringIO(); np.savetxt(f, x); f.getvalue()
        np.bmat(x).tolist(), np.array2string(x), np.array(x, dtype=str), np.asarray(x, object)
        out = np.zeros_like(x); np.spacing(x, out=out) is out, np.spacing(x, x) is x, out, x
        out = np.zeros((2, 3), "int8"); np.spacing(x, out=out, casting="unsafe") is out, out
        x.astype(str), x.astype(object), x.astype(">f4").tobytes(), x[0, 0].astype("U3")
        x.astype("i4").astype("m8[s]"), x.view("f4,f4,f4"), x.view(np.matrix).tolist()
        np.spacing.at(x, (0, [1, 2])); x
        np.copyto(x[:, ::2], np.array(["7", "8"]), casting="unsafe"); x
        view = np.require(x.T, requirements="A"); view[0] = 9; view, x
        view = np.apply_over_axes(lambda v, axis: v[:1, ::-2], x, 0); view[...] = 9; view, x
        view = np.apply_over_axes(lambda v, axis: v.T[1:], x[::-1, ::2], 0); view[0] = 9; view, x
        np.datetime64("2020-01-30") + np.arange(3), np.arange(3) * np.timedelta64(2, "h")
        np.array([1], object) + np.arange(2), np.arange(2) - np.array([1], object)
        np.add.reduce(x, dtype=object), np.emath.sqrt(x - 1)
    """),
)
def test_as_numpy_with_a_warning(code):
    with pytest.warns(ct.HostFallbackWarning, match=r"^\S+ ran on the host") as caught:
        actual = run(code, cnp)
    blamed = {each.filename for each in caught if each.category is ct.HostFallbackWarning}
    assert blamed == {"<string>"}
    assert_same(actual, run(code, np))


@pytest.mark.parametrize(
    "code",
    lines("""
        np.ravel(a)[:2] = 0; a
        np.reshape(a, -1)[0] = np.transpose(a=a)[1] = np.flip(a)[0, 0] = 7; a
        np.split(a, 2)[1][...] = np.atleast_3d(a)[0, 0] = np.real(a)[0, 1] = 7; a
        np.lib.stride_tricks.as_strided(a, (2,), (8,))[...] = 7; a
        np.fill_diagonal(a, 7); np.put(a, [1], 8); np.copyto(a, 9, where=a == 4); a
        np.putmask(a, a > 3, 7); np.place(a, a < 1, [8]); np.add.at(a, ([0, 0], 1), 1); a
        np.array(a, copy=False)[0] = np.asarray(a, copy=False)[1, 1] = 7; a
        np.negative(a, a); np.cumsum(a, 1, out=a); a
        a[0, 0] = np.nan; np.nan_to_num(a, copy=False); a
        raw = bytearray(2); np.frombuffer(raw, "u1")[0] = 7; np.ndarray(2, "u1", raw)
    """),
)
def test_views_and_writes_reach_an_ndarray(code):
    assert_same(run(code, cnp), run(code, np), np.ndarray)


@pytest.mark.parametrize(
    "code",
    lines("""
        np.concatenate([x, x.T])
        np.sum(x, axis=2)
        np.pad(x, 1, "mien")
        np.zeros(2, "no dtype")
        np.testing.assert_equal(x, a + 1)
        np.linalg.inv(x[:, :2] * 0)
        np.spacing(x, out=np.broadcast_to(x[0], (2, 3)))
    """),
)
def test_errors_are_numpys(code):
    with pytest.raises(Exception) as expected:
        run(code, np)
    with pytest.raises(expected.type):
        run(code, cnp)


def test_what_we_have_stays_on_the_device():
    x = ct.asarray([1.0, 2.0], "float32", requires_grad=True)
    with counting() as change:
        cnp.sum(a=cnp.square(cnp.ravel(x))).backward()
    assert change.bytes_to_host == 0
    assert x.grad.tolist() == [2, 4]


def test_the_host_never_cuts_a_gradient_silently():
    x, out = ct.asarray([1.0, 2.0], requires_grad=True), ct.zeros(2)
    with pytest.raises(RuntimeError, match=r"numpy\.spacing runs on the host"):
        cnp.spacing(x, out=out)
    assert out.tolist() == [0, 0]
    with ct.no_grad(), pytest.warns(ct.HostFallbackWarning):
        assert not cnp.spacing(x).requires_grad


def test_results_of_the_host_go_to_the_operands_device():
    device = new_device(disable="fp64")
    x = ct.arange(3, device=device)
    with pytest.warns(ct.HostFallbackWarning):
        result = cnp.spacing(x)
    assert (result.device, result.dtype) == (device, "float32")
    with device:
        assert cnp.loadtxt(["1.5"]).dtype == "float32"
        assert type(cnp.zeros(2, cnp.float64)) is np.ndarray
    with pytest.raises(ValueError, match="different devices"):
        cnp.add(x, ct.arange(3))


def test_files(tmp_path):
    x = cnp.arange(3)
    cnp.save(tmp_path / "one", x)
    cnp.save(tmp_path / "words", ["a"])
    cnp.savez_compressed(tmp_path / "many", x, words=["a"])
    assert_equal(cnp.load(tmp_path / "one.npy"), np.arange(3))
    assert isinstance(cnp.load(tmp_path / "one.npy", mmap_mode="r"), np.memmap)
    assert cnp.load(tmp_path / "words.npy").tolist() == ["a"]
    with cnp.load(tmp_path / "many.npz") as archive:
        assert_same(list(dict(archive).values()), [np.array(["a"]), np.arange(3)])


def test_pandas_keeps_its_types():
    series = pytest.importorskip("pandas").Series([1.0, 4.0], ["a", "b"])
    assert cnp.sqrt(series)["b"] == 2
    assert cnp.cumsum(series)["b"] == 5
    assert isinstance(cnp.asarray(series.astype("int32")), ct.Tensor)


def test_forwarding_another_library():
    original = pytest.importorskip("scipy.stats")
    x = ct.asarray([3, 1, 2], "float32")
    stats, ndimage = fallback.forwarding("scipy")("stats"), fallback.forwarding("scipy.ndimage")
    with pytest.warns(ct.HostFallbackWarning, match="scipy.stats.norm.cdf"):
        assert isinstance(stats.norm.cdf(x), ct.Tensor)
    with pytest.warns(ct.HostFallbackWarning):
        assert stats.ttest_1samp(x[:, None], 0).df.tolist() == [2]
        assert stats.mode(x, keepdims=True).mode.tolist() == [1]
        ndimage("grey_erosion")(x.copy(), 2, output=x)
    assert x.tolist() == [3, 1, 1]
    assert stats.rv_continuous is original.rv_continuous


# ---- Random numbers


def draws(source):
    """From the device, and from the host."""
    return source.uniform(size=3).tolist(), source.zipf(1.5, 8).tolist()


def test_a_seed_gives_cltensors_bits_and_a_bit_generator_numpys():
    assert_equal(cnp.random.default_rng(1).random(4), ct.random.default_rng(1).random(4).numpy())
    cnp.random.seed(ct.asarray(1))
    assert_equal(cnp.random.rand(4), ct.random.default_rng(1).random(4).numpy())
    ours, numpys = (xp.random.Generator(xp.random.MT19937(1)) for xp in (cnp, np))
    assert_same([ours.random(3), ours.choice(9, 2)], [numpys.random(3), numpys.choice(9, 2)])


@pytest.mark.parametrize("make", [cnp.random.default_rng, cnp.random.RandomState])
def test_generators(make):
    rng, items = make(1), [ct.full(2, i) for i in range(20)]
    assert isinstance(rng, np.random.Generator | np.random.RandomState)
    assert draws(rng) == draws(make(1)) != draws(make(2))
    clones = copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))
    assert draws(clones[0]) == draws(clones[1]) == draws(rng) != draws(rng)
    assert isinstance(rng.vonmises(0, 1, 3), ct.Tensor)
    assert rng.choice(["a", "b"]) in "ab" and len(rng.bytes(3)) == 3
    rng.shuffle(items)
    rng.shuffle(array := np.arange(20))
    for order in [int(item[0]) for item in items], array.tolist():
        assert order != sorted(order) == list(range(20))


def test_a_saved_state_holds_both_sources():
    rng = cnp.random.default_rng(1)
    state, expected = json.dumps(rng.bit_generator.state), draws(rng)
    rng.bit_generator.state = json.loads(state)
    assert draws(rng) == expected
    first, second = rng.spawn(2)
    assert draws(cnp.random.default_rng(1).spawn(1)[0]) == draws(first) != draws(second)
    for source in cnp.random, cnp.random.RandomState(1):
        for state in source.get_state(), source.get_state(False), np.random.get_state():
            source.set_state(state)
            expected = draws(source)
            source.set_state(pickle.loads(pickle.dumps(state)))
            assert draws(source) == expected != draws(source)


def test_a_jump_of_the_bit_generator_moves_the_devices_draws_too():
    def first_draws():
        bits = [cnp.random.default_rng(1).bit_generator for _ in range(4)]
        moved = bits[0], bits[1].jumped(), bits[2].jumped(2), bits[3].advance(5)
        return [cnp.random.Generator(each).random(1).item() for each in moved]

    assert first_draws() == first_draws() and len(set(first_draws())) == 4


def test_r_gives_numpys_matrices():
    assert type(cnp.r_["c", [1, 2], 3]) is np.matrix


def test_a_scalar_made_from_no_tensor_is_a_number():
    calls = lines("""
        np.prod(x.shape), np.round(a[0, 0], 1), np.clip(5, 0, 3), np.linalg.norm(a), np.sum(a=[1])
        np.random.rand(), np.random.randint(3), np.random.normal(), np.random.poisson(2)
        g = np.random.default_rng(0); g.random(), g.integers(3), g.choice([1, 2]), g.binomial(3, 1)
    """)
    for code in calls:
        assert list(map(type, run(code, cnp))) == list(map(type, run(code, np))), code
    assert run("x * np.random.default_rng(0).random()", cnp).dtype == "float32"
    assert {*map(type, run("np.sum(x), np.mean([x[0, 0], 1]), np.array(1)", cnp))} == {ct.Tensor}


def test_numpy_never_takes_over_where_a_tensor_is_due():
    x = ct.ones(2, "float32")
    with pytest.raises(TypeError, match="not supported"):
        ct.eye(2, dtype=object)
    if HAS_LONG_DOUBLE:
        with pytest.raises(TypeError, match="not supported"):
            x += np.longdouble(1)
    assert ct.eye(2, dtype=">f4").dtype == "float32"
    with pytest.warns(ct.HostFallbackWarning):
        assert not x.view("f4,f4").flags.writeable
    x.requires_grad = True
    with pytest.raises(RuntimeError, match="no gradient"):
        x.astype(">f4")
