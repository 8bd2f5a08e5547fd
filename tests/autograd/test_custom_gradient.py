"""Functions that bring their own backward."""

import math
import pickle
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cltensor as ct
from finite_differences import check_gradients, leaf, spaced, spaced_complex
from support import DEFAULT_FLOAT, assert_close, counting, dtypes, new_device

pytestmark = pytest.mark.quick

OPAQUE_EXP = ct.elementwise("exp(x)", "x")
SINCOS = ct.Kernel(
    """kernel void both(global const float *x, global float *out) {
        out[get_global_id(0)] = sin(x[get_global_id(0)]);
        out[get_global_id(0) + get_global_size(0)] = cos(x[get_global_id(0)]);
    }""",
    "both",
)


@ct.custom_gradient
def exp(x):
    """Has no gradient but its own."""
    y = OPAQUE_EXP(x)
    return y, lambda g: g * y


def with_backward(backward):
    """The identity, with any backward."""
    return ct.custom_gradient(lambda x: (x, backward))


def derivatives(y, x, count):
    """The first `count` derivatives of an elementwise function."""
    return [y := ct.grad(y.sum(), [x], create_graph=True)[0] for _ in range(count)]


# ---- Inputs and results


def test_the_backward_replaces_the_functions_own():
    rounded = ct.custom_gradient(lambda x: (ct.round(x), lambda g: g))
    x = leaf([0.25, 1.75])
    y = rounded(x)
    (y * y).sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([0, 2], [0, 4])


def test_several_inputs_and_results_to_second_order():
    @ct.custom_gradient
    def polar(radius, scale, angle, *, offset):
        with ct.no_grad():
            x, y = radius * ct.cos(angle) * scale, radius * ct.sin(angle) * scale
        return (x, y, angle + offset), lambda gx, gy, ga: (
            (gx * x + gy * y) / radius,
            (gy * x - gx * y).sum(0) + ga,
        )

    def function(xp, radius, angle):
        x, y, turned = (
            polar(radius, 2, angle, offset=1)
            if xp is ct
            else (2 * radius * np.cos(angle), 2 * radius * np.sin(angle), angle + 1)
        )
        return x * turned + y

    check_gradients(function, spaced((2, 1), 1, 2), spaced(3))


def test_complex_values():
    @ct.custom_gradient
    def product(z, x):
        return z * x, lambda g: (g * x, g * z.conj())

    check_gradients(
        lambda xp, z, x: product(z, x) if xp is ct else z * x, spaced_complex(3), spaced(3, seed=1)
    )


def test_an_unused_result_gets_zeros_and_an_integer_one_none():
    seen = []

    @ct.custom_gradient
    def peak(x, positions):
        place = x.argmax()

        def backward(of_value, of_place, of_rest):
            seen.extend([of_value.item(), of_place, of_rest.tolist()])
            return ct.where(positions == place, of_value, 0), None

        return [x.max(), place, x * 2], backward

    x = leaf([1, 5, 2])
    value, place, rest = peak(x, ct.arange(3))
    assert (value.requires_grad, place.requires_grad, rest.requires_grad) == (True, False, True)
    (3 * value).backward()
    assert (place.item(), x.grad.tolist(), seen) == (1, [0, 3, 0], [3, None, [0, 0, 0]])


def test_a_lone_integer_result_is_a_constant():
    x = leaf([1, 5])
    assert not ct.custom_gradient(lambda x: (x.argmax(), lambda g: g))(x).requires_grad


def test_many_inputs_and_results():
    @ct.custom_gradient
    def exponentials(*xs):
        ys = [OPAQUE_EXP(x) for x in xs]
        return ys, lambda *gs: [g * y for g, y in zip(gs, ys, strict=True)]

    xs = [leaf(i / 40) for i in range(40)]
    total = sum(exponentials(*xs))
    for _ in range(2):
        gradients = ct.grad(total, xs, create_graph=True)
        assert_close(ct.stack(gradients), np.exp(np.arange(40) / 40))
        total = sum(gradients)


def test_the_backward_runs_once_a_pass_and_only_if_needed():
    calls = []
    x, other = leaf([1]), leaf([1])
    y = with_backward(lambda g: calls.append(g.item()))(x)
    total = y + 2 * y + other
    ct.grad(total, [other])
    assert calls == []
    total.backward()
    assert (calls, x.grad.tolist()) == ([3], [0])


@pytest.mark.parametrize("dtype", dtypes("fc"))
def test_gradients_have_the_dtypes_of_their_tensors(dtype):
    def backward(g):
        assert g.dtype == dtype
        return ct.asarray([2, 3])

    x = leaf([1, 1], dtype)
    with_backward(backward)(x).real.sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (dtype, [2, 3])


@pytest.mark.parametrize(
    "answer", [np.ones((4, 2, 3), "f4"), ([[4, 4, 4]] * 2,), [np.full((2, 3), 4)]]
)
def test_a_gradient_may_be_host_data_or_a_broadcast_of_its_argument(answer):
    x = leaf([[1], [2]])
    with_backward(lambda g: answer)(x).sum().backward()
    assert x.grad.tolist() == [[12], [12]]


@pytest.mark.parametrize(
    "view", ["x.T", "x[::-1, 1:]", "x[1, 1]", "x[:0]", "ct.broadcast_to(x[0], (4, 3))"]
)
def test_views_as_arguments_and_results(view):
    x = leaf(spaced((2, 3)))
    y = eval(view)
    (expected,) = ct.grad(ct.exp(y).sum(), [x])
    for result in exp(y), ct.exp(with_backward(lambda g: g)(y)):
        assert_close(ct.grad(result.sum(), [x])[0], expected)


def test_a_scalar_result_acts_as_one():
    total = before = ct.custom_gradient(lambda x: (x.sum(), lambda g: g))(leaf([1, 2]))
    total += 1
    assert (before.item(), total.item()) == (3, 4)


def test_without_gradients_it_is_the_plain_function():
    with ct.no_grad():
        assert not exp(leaf([0])).requires_grad
    for x in ct.zeros(1), np.zeros(1, "f4"), leaf([0]).detach():
        assert (exp(x).requires_grad, exp(x).tolist()) == (False, [1])


def test_it_keeps_the_functions_name_and_pickles_and_binds():
    class Layer:
        scale = 3

        @ct.custom_gradient
        def __call__(self, x):
            return x, lambda g: g * self.scale

    x = leaf(1)
    assert ct.grad(Layer()(x), [x])[0].item() == 3
    assert (exp.__name__, exp.__doc__) == ("exp", "Has no gradient but its own.")
    assert pickle.loads(pickle.dumps(exp)) is exp


def test_it_fuses():
    x = leaf(np.linspace(-1, 1, 100))
    with counting() as change:
        (exp(x * 2) * x).sum().backward()
    assert change.launches <= 1


# ---- Higher orders


def test_any_order_through_a_result():
    x = leaf([0.5, -1])
    for order, derivative in enumerate(derivatives(exp(2 * x), x, 4), 1):
        assert_close(derivative, 2**order * np.exp([1, -2]), ulps=64)


def test_any_order_through_arguments_and_intermediates():
    @ct.custom_gradient
    def fifth(x):
        square = x * x
        return (square * square * x).detach(), lambda g: 5 * g * square * x * x

    x = leaf(2)
    assert [each.item() for each in derivatives(fifth(x), x, 5)] == [80, 160, 240, 240, 120]


def test_a_held_result_is_differentiated_by_the_backward_and_not_by_the_body():
    @ct.custom_gradient
    def odd(x):
        y = x * 3
        return y, lambda g: g * y

    x = leaf(2)
    assert [each.item() for each in derivatives(odd(x), x, 3)] == [6, 6, 6]


def test_a_held_intermediate_that_has_no_gradient_is_an_error():
    @ct.custom_gradient
    def expm1(x):
        power = OPAQUE_EXP(x)
        return power - 1, lambda g: g * power

    x = leaf(1)
    with pytest.raises(RuntimeError, match="elementwise has no gradient"):
        derivatives(expm1(x), x, 2)


@pytest.mark.parametrize("form", ["rows", "whole", "another view"])
def test_any_order_around_a_kernel(form):
    @ct.custom_gradient
    def sincos(x):
        out = ct.empty((2, x.size), "float32")
        SINCOS(x.size, None, x.detach(), out)
        if form == "rows":
            return tuple(out), lambda of_sin, of_cos: of_sin * out[1] - of_cos * out[0]
        return out if form == "whole" else out[...], lambda g: g[0] * out[1] - g[1] * out[0]

    at = np.array([0.5, 2, -1], "float32")
    x = leaf(at, "float32")
    for order, derivative in enumerate(derivatives(sincos(x)[0], x, 4), 1):
        assert_close(derivative, np.sin(at + order * math.pi / 2))


def test_functions_nest_in_the_body_and_in_the_backward():
    @ct.custom_gradient
    def sinh(x):
        return (exp(x) - exp(-x)) / 2, lambda g: g * (exp(x) + exp(-x)) / 2

    x = leaf(0.5)
    expected = [math.cosh(0.5), math.sinh(0.5), math.cosh(0.5)]
    assert_close(ct.stack(derivatives(sinh(x), x, 3)), np.array(expected))


def test_the_backward_can_differentiate_the_body():
    def doubled(x, copies):
        y = x**3
        return y.copy() if copies else y, lambda g: 2 * ct.grad(y, [x], True, gradient=g)[0]

    x, doubled = leaf(2), ct.custom_gradient(doubled)
    assert [each.item() for each in derivatives(doubled(x, True), x, 3)] == [24, 24, 12]
    y = doubled(x, False)
    with pytest.raises(RuntimeError, match="return a copy"):
        derivatives(y, x, 1)
    assert ct.grad(y, [x])[0].item() == 24


def test_the_body_can_have_leaves_of_its_own():
    @ct.custom_gradient
    def cube(x):
        inner = x.detach()
        inner.requires_grad = True
        y = inner**3
        (slope,) = ct.grad(y, [inner])
        return y, lambda g: g * slope

    x = leaf(2)
    assert ct.grad(cube(x * 1), [x])[0].item() == 12


# ---- Writes


@pytest.mark.parametrize("is_lent", [False, True])
@pytest.mark.parametrize("write", ["t *= 0", "t[0] = 0", "t[[1, 0]] = 0"])
def test_later_writes_cannot_spoil_the_gradient(write, is_lent):
    @ct.custom_gradient
    def scaled_exp(x, scale):
        y = scale * ct.exp(x - 1)
        return y, lambda g: (g * (y + scale + x), None)

    x, scale = leaf([1, 1]), ct.asarray([2.0, 3.0])
    if is_lent:
        x.detach().cl_buffer(), scale.cl_buffer()
    y = scaled_exp(x, scale)
    total = y.sum()
    with ct.no_grad():
        for t in x, scale, y:
            exec(write, {"t": t})
    total.backward()
    assert x.grad.tolist() == [5, 7]


def test_writes_to_an_argument_and_to_a_result_are_differentiated():
    x = leaf([0, 0])
    a = x + 0
    y = exp(a)
    a *= 5
    y[0] *= 2
    assert [each.tolist() for each in derivatives(y + a, x, 2)] == [[7, 6], [2, 1]]


def test_a_write_to_an_argument_is_refused_and_not_lost():
    @ct.custom_gradient
    def counted(x, count):
        count += 1
        return x, lambda g: (g, None)

    count = ct.zeros(1)
    with pytest.raises(ValueError, match="read-only"):
        counted(leaf(1), count)
    counted(leaf(1), count=count)
    assert count.tolist() == [1]


def test_the_backward_may_write_to_its_gradient():
    def backward(g):
        g[0] = 0
        return g

    x = leaf([1, 2])
    y, seed = with_backward(backward)(x), ct.ones(2)
    of_x, of_y = ct.grad(y, [x, y], gradient=seed)
    assert (of_x.tolist(), of_y.tolist(), seed.tolist()) == ([0, 1], [1, 1], [1, 1])


# ---- Mistakes


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda g: (g, g), ValueError, "2 gradients for 1 tensor"),
        (lambda g: (), ValueError, "0 gradients for 1 tensor"),
        (lambda g: g[:1], ValueError, r"shape \(1,\) for an argument of shape \(2,\)"),
        (lambda g: ct.ones((2, 3)), ValueError, r"shape \(2, 3\)"),
        (lambda g: 0, ValueError, r"shape \(\)"),
        (lambda g: "text", TypeError, "<U4"),
        (lambda: None, TypeError, "positional argument"),
        (lambda g: {}["missing"], KeyError, "missing"),
    ],
)
def test_a_bad_backward_is_an_error_and_changes_nothing(answer, error, message):
    x, other = leaf([1, 2]), leaf(1)
    total = with_backward(answer)(x).sum() * other
    with pytest.raises(error, match=message):
        total.backward()
    with pytest.raises(error, match=message), ct.no_grad():
        ct.grad(total, [x], create_graph=True)
    assert (x.grad, other.grad, (x * 2).requires_grad) == (None, None, True)


@pytest.mark.parametrize("answer", ["x", "x, x", "(), abs", "(x, 1.0), abs", "x, abs, abs", "None"])
def test_a_bad_answer_of_the_function_names_it(answer):
    @ct.custom_gradient
    def broken(x):
        return eval(answer)

    with pytest.raises(TypeError, match="broken must return"):
        broken(leaf(1))


def test_results_on_two_devices_are_refused():
    spread = ct.custom_gradient(lambda x: ((x, x.to_device(new_device())), lambda a, b: a))
    with pytest.raises(ValueError, match="one device"):
        spread(leaf(1))


def test_a_result_may_be_on_another_device():
    x, device = leaf([1, 2]), new_device()
    moved = ct.custom_gradient(lambda x: (x.to_device(device), lambda g: 2 * g))(x)
    moved.sum().backward()
    assert (x.grad.tolist(), x.grad.device) == ([2, 2], x.device)


@pytest.mark.parametrize("call", ["f(x)", "f(x, by=other)", "f(x, [other])", "f(x, by=derived)"])
def test_a_gradient_that_would_be_dropped_is_an_error(call):
    x, other = leaf([1]), leaf([2])

    @ct.custom_gradient
    def f(x, by=other):
        return x * by[0], lambda g: g

    names = {"f": f, "x": x, "other": other, "derived": 2 * x}
    with pytest.raises(RuntimeError, match="not a positional argument"):
        eval(call, names)
    with ct.no_grad():
        assert eval(call, names).tolist() == [2]


def test_a_graph_works_again_after_its_backward_raised():
    errors = [KeyboardInterrupt()]

    @ct.custom_gradient
    def flaky(x):
        y = OPAQUE_EXP(x)

        def backward(g):
            if errors:
                raise errors.pop()
            return g * y

        return y, backward

    x = leaf(0)
    y = flaky(x)
    with pytest.raises(KeyboardInterrupt):
        derivatives(y, x, 1)
    assert [each.item() for each in derivatives(y, x, 2)] == [1, 1]


# ---- Lifetime and threads


@pytest.mark.parametrize("order", [0, 1, 3])
def test_a_dropped_graph_frees_its_backward_and_its_memory_at_once(order):
    watched = []

    @ct.custom_gradient
    def both(x):
        y = OPAQUE_EXP(ct.stack([x, -x]).detach())

        def backward(rising, falling):
            return rising * y[0] - falling * y[1]

        watched.append(weakref.ref(backward))
        return tuple(y), backward

    with new_device():
        x = leaf(np.zeros(1 << 10))
        y = exp(both(x)[0])
        ct.realize(y, *derivatives(y, x, order))
        assert watched[0]() is not None
        del x, y
        ct.synchronize()
        assert (watched[0](), ct.stats()["live_bytes"]) == (None, 0)


def test_threads_share_a_graph():
    @ct.custom_gradient
    def slow_exp(x):
        with ct.no_grad():
            y = ct.exp(x)

        def backward(g):
            time.sleep(0.001)
            return g * y

        return y, backward

    x, start = leaf([0, 0]), threading.Barrier(4)
    y = slow_exp(x)

    def work(_):
        start.wait()
        y.sum().backward()
        return [each.tolist() for each in derivatives(y * y, x, 3)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [[[2, 2], [4, 4], [8, 8]]] * 12
    assert_close(x.grad, np.full(2, 12, DEFAULT_FLOAT))
