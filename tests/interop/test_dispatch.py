"""NumPy's own functions and operators, given tensors."""

import numpy as np
import pytest

import cltensor as ct
from support import assert_close, assert_equal, counting, needs_long_double, pair, sample

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error::cltensor.HostFallbackWarning")]


@pytest.mark.parametrize(
    "code",
    [
        "np.exp(x)",
        "np.arctan2(x, 2)",
        "np.power(2, x)",
        "np.add(x, 1, dtype='complex64')",
        "np.divmod(x, 2)[1]",
        "np.add.reduce(x, axis=1)",
        "np.maximum.accumulate(x)",
        "np.subtract.outer(x[0], x[1])",
        "host * x",
        "host < x",
        "host @ x.T",
        "np.float32(2) - x",
        "np.sum(x, axis=0)",
        "np.sum(a=x, axis=0, out=None)",
        "np.var(x, 1, ddof=1)",
        "np.concatenate([x, host])",
        "np.where(x > 0, x, 0)",
        "np.clip(x, a_min=0, a_max=1)",
        "np.zeros_like(x, subok=True, shape=(2,))",
        "np.ones(3, 'int8', like=x)",
        "np.linalg.norm(x)",
        "np.block([[x, x], [x, x]])",
        "np.frexp(x, casting='no')[1]",
        "np.var(x, mean=x[:1])",
        "np.ravel(x, 'K')",
        "np.pad(x, 1, 'mean')",
        "np.lib.stride_tricks.sliding_window_view(x[0], 2)",
    ],
)
def test_stays_on_the_device(code):
    host, x = pair(sample((3, 4)))
    with counting() as change:
        result = eval(code, {"np": np, "host": host, "x": x})
    assert isinstance(result, ct.Tensor)
    assert change.bytes_to_host == 0
    assert_close(result, eval(code, {"np": np, "host": host, "x": host}))


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("np.sort_complex(x)", "numpy.sort_complex"),
        ("np.spacing(x)", "spacing"),
        ("np.linalg.qr(x, 'raw')[1]", "numpy.linalg.qr"),
        ("np.polyadd(x[0], x[1])", "numpy.polyadd"),
        ("np.frexp(x, signature='f->fi')[1]", "frexp"),
        ("np.histogram(x, 'stone')[0]", "numpy.histogram"),
        ("np.array_equal(x, None)", "numpy.array_equal"),
        ("[np.copyto(y := np.empty((3, 4)), x), y][1]", "numpy.copyto"),
    ],
)
def test_what_we_lack_runs_on_the_host_with_a_warning(code, name):
    host, x = pair(sample((3, 4)))
    with pytest.warns(ct.HostFallbackWarning, match=f"^{name} ran") as caught:
        result = eval(code, {"np": np, "x": x})
    expected = eval(code, {"np": np, "x": host})
    assert [warning.filename for warning in caught] == ["<string>"]
    assert type(result) is type(expected)
    np.testing.assert_array_equal(result, expected)


def test_out_is_written_wherever_it_is():
    host, x = pair(sample(5))
    total, target = np.ones(5, np.float32), ct.zeros(5, "float32")
    total += x
    assert type(total) is np.ndarray
    assert_equal(total, host + 1)
    assert np.negative(x, out=target) is target
    assert_equal(target, -host)
    assert np.add(x, 1, out=target, where=x > 0) is target
    assert_equal(target, np.where(host > 0, host + 1, -host))
    with pytest.warns(ct.HostFallbackWarning):
        assert np.spacing(x, out=target) is target
    assert_equal(target, np.spacing(host))


def test_a_write_to_a_snapshot_is_never_lost_in_silence():
    x = ct.zeros(3, "float32")
    with pytest.raises(ValueError, match="read-only"):
        np.apply_along_axis(lambda row: row.fill(1), 0, x)
    with pytest.raises(TypeError, match="mapped"):
        np.spacing.at(x, [0])
    np.add.at(x, [0, 0], 1)
    assert x.tolist() == [2, 0, 0]


def test_what_numpy_refuses_too_gets_our_error():
    with pytest.raises(ValueError, match="must be one of 'constant'"):
        np.pad(ct.zeros(3), 1, "mien")


def test_the_host_never_cuts_a_gradient_silently():
    x = ct.asarray([1.0, 2.0], requires_grad=True)
    with pytest.raises(RuntimeError, match=r"numpy\.i0 runs on the host"):
        np.i0(x)
    with pytest.warns(ct.HostFallbackWarning):
        assert np.array_equiv(x, x)
        assert np.i0(x.detach()).shape == (2,)


def test_a_mask_is_kept():
    masked, x = np.ma.array([1, 2], mask=[True, False]), ct.asarray([10, 20])
    assert (x + masked).tolist() == (masked + x).tolist() == [None, 22]
    with pytest.warns(ct.HostFallbackWarning):
        assert np.add(x, masked).tolist() == [None, 22]


def test_describing_a_tensor_computes_nothing():
    x = ct.arange(6).reshape(2, 3) * 2
    with counting() as change:
        facts = np.shape(x), np.ndim(x), np.size(x), np.iscomplexobj(x), np.result_type(x, "f4")
    assert facts == ((2, 3), 2, 6, False, np.float64)
    assert change.launches == 0


def test_another_array_type_has_its_turn():
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "ufunc"

        def __array_function__(self, *args):
            return "function"

        def __radd__(self, other):
            return "operator"

    x = ct.arange(2)
    assert (np.add(x, Other()), np.stack([x, Other()])) == ("ufunc", "function")
    assert x + Other() == "operator"


def test_numpys_assertions():
    host, x = pair(sample((3, 4)))
    np.testing.assert_allclose(x, host)
    np.testing.assert_array_equal(host, x)
    with pytest.raises(AssertionError, match="Mismatched"):
        np.testing.assert_allclose(x + 1, host)


@pytest.mark.parametrize("function", [np.shares_memory, np.may_share_memory])
def test_only_views_share_memory(function):
    def answers(x):
        pairs = [(x, x.T), (x[0], x[1]), (x[:, 0], x[:, 1]), (x[::-1][0], x[2, 1:]), (x, x[:0])]
        pairs += [(x, x.copy()), (x, x.view("uint8")[1]), (x, np.array(x)), (x, [1])]
        return [function(*each) for each in pairs]

    array, tensor = pair(sample((3, 4)))
    assert answers(tensor) == answers(array)


@needs_long_double
@pytest.mark.parametrize(
    "code",
    [
        "np.var(x, 0, np.longdouble, out) is out, out",
        "np.std(x, 0, np.longdouble, out=out) is out, out",
    ],
)
def test_the_host_may_write_to_what_the_call_allows(code):
    def run(xp):
        x = xp.asarray([[3, 1, 2], [0, 5, 4]], "float32")
        results = eval(f"[{code}]", {"np": np, "x": x, "out": xp.zeros(3, "float32")})
        return [np.array(result).tolist() for result in results]

    with pytest.warns(ct.HostFallbackWarning):
        assert run(ct) == run(np)
