"""The tape as users meet it: leaves, accumulation, no_grad, writes, misuse and length."""

from collections import UserList, deque

import numpy as np
import pytest

import cltensor as ct
from finite_differences import leaf
from support import (
    DEFAULT_FLOAT,
    HAS_LONG_DOUBLE,
    assert_close,
    counting,
    fresh_thread,
    new_device,
    run_python,
)

pytestmark = pytest.mark.quick


def test_ways_to_make_a_leaf():
    late = ct.asarray([3.0])
    assert not late.requires_grad
    late.requires_grad = True
    for x in (late, ct.Tensor([3.0], requires_grad=True), ct.asarray([3.0], requires_grad=True)):
        assert x.requires_grad
        assert x.grad is None
        (x * x).backward()
        assert x.grad.tolist() == [6]
        assert not x.grad.requires_grad


def test_a_view_can_be_made_a_leaf():
    base = ct.asarray([[1.0, 2.0], [3.0, 4.0]])
    x = base.T[::-1]
    x.requires_grad = True
    (x * x).sum().backward()
    assert x.grad.tolist() == [[4, 8], [2, 6]]
    assert not base.requires_grad


def test_a_frozen_leaf_gets_no_gradient():
    x, y = leaf([1]), leaf([2])
    y.requires_grad = False
    (x * y).backward()
    assert (x.grad.tolist(), y.grad) == ([2], None)


@pytest.mark.parametrize("dtype", ["bool", "int32"])
def test_only_floats_can_be_leaves(dtype):
    with pytest.raises(TypeError, match=dtype):
        ct.asarray([1], dtype, requires_grad=True)


def test_exact_results_are_off_the_tape():
    x = leaf([1.5, 2.5])
    assert not any(y.requires_grad for y in (x > 2, x.argmax(), x.astype("int32"), ct.argsort(x)))


def test_gradients_accumulate_until_zeroed():
    x = leaf([1, 2])
    y = (x * x).sum()
    y.backward()
    y.backward()
    (3 * x).sum().backward()
    assert x.grad.tolist() == [7, 11]
    x.zero_grad()
    assert x.grad is None
    y.backward()
    assert x.grad.tolist() == [2, 4]


def test_gradients_are_separate_and_writable():
    x, y = leaf([1, 2]), leaf([3, 4])
    total = (x + y).sum()
    total.backward()
    x.grad[0] = 5
    y.grad *= 2
    total.backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([6, 2], [3, 3])


def test_a_seed_weights_the_output_and_is_not_kept():
    x, seed = leaf([1, 2]), ct.asarray([10.0, 100.0])
    (x + 1).backward(seed)
    seed[0] = 0
    assert x.grad.tolist() == [10, 100]


def test_backward_reaches_only_the_given_inputs():
    x, y = leaf([2]), leaf([3])
    (x * y).backward(inputs=[y])
    assert (x.grad, y.grad.tolist()) == (None, [2])


def test_grad_returns_a_tuple_and_accumulates_nothing():
    x, y = leaf(2), leaf(3)
    middle = x * y
    gradients = ct.grad(middle * middle, [y, middle, y])
    assert isinstance(gradients, tuple)
    assert [gradient.item() for gradient in gradients] == [24, 12, 24]
    assert not any(gradient.requires_grad for gradient in gradients)
    assert (x.grad, y.grad) == (None, None)


def test_an_input_that_the_output_ignores_has_a_gradient_of_zero():
    assert ct.grad(leaf(1) * 2, [leaf([1, 2])])[0].tolist() == [0, 0]


def test_derivatives_of_any_order():
    x = leaf(0.5)
    y = ct.sin(2 * x)
    for order in range(1, 6):
        (y,) = ct.grad(y, [x], create_graph=True)
        assert_close(y, DEFAULT_FLOAT.type(2**order * np.sin(1 + order * np.pi / 2)))


def test_a_gradient_penalty():
    w, x = leaf(3), leaf(2)
    (slope,) = ct.grad(w * x * x, [x], create_graph=True)
    (slope * slope).backward()
    assert (w.grad.item(), x.grad.item()) == (96, 144)


def test_detach_cuts_the_graph():
    x = leaf([3])
    assert not x.detach().requires_grad
    (x * x.detach()).backward()
    assert x.grad.tolist() == [3]


def test_no_grad_nests_and_survives_an_exception():
    x = leaf([1])
    with pytest.raises(KeyError), ct.no_grad():
        with ct.no_grad():
            pass
        assert not (x * 2).requires_grad
        raise KeyError
    assert (x * 2).requires_grad


def test_no_grad_holds_for_one_thread():
    x, seen = leaf([1]), []
    with ct.no_grad():
        thread = fresh_thread(lambda: seen.append((x * 2).requires_grad))
        thread.start()
        thread.join()
    assert seen == [True]


@pytest.mark.parametrize("read", [ct.realize, ct.Tensor.numpy, ct.Tensor.tolist, np.asarray, repr])
def test_reading_midway_keeps_the_graph(read):
    x = leaf([1, 2])
    middle = x * x
    read(middle)
    total = (middle * middle).sum()
    assert float(total) == 17
    total.backward()
    assert x.grad.tolist() == [4, 32]


def write_through_map(tensor):
    with tensor.mapped() as array:
        array[...] = 0


@pytest.mark.parametrize(
    "write",
    [
        lambda t: t.fill(0),
        lambda t: t.__imul__(0),
        lambda t: t.__setitem__(0, 0),
        lambda t: t[::-1].__setitem__([0, 1], 0),
        write_through_map,
    ],
)
@pytest.mark.parametrize("realized", [False, True])
def test_later_writes_cannot_spoil_a_gradient(write, realized):
    x, constant, indices = leaf([1, 2]), ct.asarray([3.0, 4.0]), ct.asarray([1, 1])
    root = ct.sqrt(x * x)
    total = (root * x * constant).sum() + x[indices].sum()
    if realized:
        ct.realize(root, total)
    with ct.no_grad():
        for tensor in (x, constant, indices, root):
            write(tensor)
    total.backward()
    assert x.grad.tolist() == [6, 18]


def test_a_leaf_updated_under_no_grad_stays_a_leaf():
    x = leaf([4, 8])
    for _ in range(2):
        x.zero_grad()
        (x * x).sum().backward()
        with ct.no_grad():
            x -= 0.25 * x.grad
    assert (x.requires_grad, x.tolist(), x.grad.tolist()) == (True, [1, 2], [4, 8])


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__imul__(2),
        lambda x: x.__setitem__(0, x[1]),
        lambda x: x[1:].__iadd__(1),
        lambda x: x.__setitem__([0], x[1]),
        lambda x: ct.exp(x, out=x),
    ],
)
def test_writing_a_taped_value_to_a_leaf_is_an_error(write):
    x = leaf([1, 2])
    with pytest.raises((RuntimeError, ValueError), match="no_grad"):
        write(x)
    (x * x).sum().backward()
    assert (x.tolist(), x.grad.tolist()) == ([1, 2], [2, 4])


def test_gradients_cross_queues():
    x = leaf([1, 2])
    moved = (x * 2).to_device(new_device())
    (moved * moved).sum().backward()
    assert (x.grad.tolist(), x.grad.device) == ([8, 16], x.device)


@pytest.mark.parametrize(
    ("message", "misuse"),
    [
        ("require gradients", lambda x: ct.asarray(1.0).backward()),
        (r"\(2,\)", lambda x: (x * 2).backward()),
        (r"\(3,\)", lambda x: (x * 2).backward(ct.ones(3))),
        ("input", lambda x: ct.grad(x.sum(), [ct.asarray(1.0)])),
        (r"\(3,\)", lambda x: setattr(x, "grad", ct.ones(3))),
    ],
)
def test_misuse_is_an_error_and_changes_nothing(message, misuse):
    x = leaf([1, 2])
    with pytest.raises((RuntimeError, ValueError), match=message):
        misuse(x)
    assert x.grad is None


def test_backward_ops_fuse():
    x = leaf(np.linspace(-1, 1, 100))
    with counting() as change:
        (ct.tanh(x) * ct.exp(x) + x * x).sum().backward()
        ct.realize(x.grad)
    assert change.runs == 1


def test_the_tape_keeps_a_mask_instead_of_what_was_compared():
    with new_device():
        x = leaf(np.ones(1 << 12), "float32")
        hidden = x * 2
        ct.realize(hidden)
        hidden = ct.where(hidden > 0, hidden, 0)
        ct.realize(hidden)
        assert ct.stats()["live_bytes"] == 2 * x.nbytes + x.size


@pytest.mark.parametrize("transposed", [False, True])
def test_a_weights_gradient_is_one_product(transposed):
    x, weight = ct.ones((8, 8), dtype="float32") + np.float32(range(8)), leaf(np.eye(8), "float32")
    ct.realize(x, y := x @ (weight.T if transposed else weight))
    with counting() as product:
        ct.realize(x.T @ x)
    with counting() as backward:
        y.backward(x)
    assert backward.runs == product.runs


def test_a_dropped_graph_frees_its_memory():
    with new_device():
        x = leaf(np.ones((32, 32)))
        before = ct.stats()["live_bytes"]
        y = ct.exp(x @ x / 32) @ x
        (gradient,) = ct.grad(y.sum(), [x], create_graph=True)
        ct.realize(y, gradient)
        assert ct.stats()["live_bytes"] > before
        del y, gradient
        assert ct.stats()["live_bytes"] == before


@pytest.mark.parametrize(("step", "count"), [("y * -1 + 1", 100_000), ("flipped(y)", 20_000)])
def test_a_long_tape_needs_no_stack(step, count):
    process = run_python(f"""
        import threading
        import cltensor as ct

        @ct.custom_gradient
        def flipped(x):
            y = 1 - x
            return y, lambda g: -g * (x + y)

        def work():
            x = ct.asarray([1.0, 2.0], ct.float32, requires_grad=True)
            y = x
            for _ in range({count}):
                y = {step}
            (y * y).sum().backward()
            print(x.grad.tolist())

        ct.ones(2).sum().item()  # The driver's compiler does need a stack.
        threading.stack_size(1 << 20)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    """)
    assert process.stdout == "[2.0, 4.0]\n", process.stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ct.arange(x, 3),
        lambda x: ct.geomspace(x, 3),
        lambda x: ct.logspace(0, 1, base=x),
        lambda x: ct.gradient(ct.ones(3), x),
        lambda x: ct.quantile(ct.ones(3), [x, 1]),
        lambda x: ct.histogram(ct.ones(3), 2, (x, 2)),
    ],
)
def test_an_argument_read_on_the_host_never_drops_its_gradient(call):
    x = ct.asarray(0.5, requires_grad=True)
    with pytest.raises(RuntimeError, match="has no gradient"):
        call(x)
    with ct.no_grad():
        call(x)


def test_what_is_left_out_or_zero_gives_no_nan():
    x = ct.asarray([[np.nan, 3.0, 4.0], [0.0, 0.0, 0.0]], requires_grad=True)
    (gradient,) = ct.grad(ct.linalg.norm(x[:, 1:], axis=1).sum(), [x])
    assert_close(gradient, np.array([[0, 0.6, 0.8], [0, 0, 0]]))
    (gradient,) = ct.grad(x.var(where=x > 0), [x])
    assert_close(gradient, np.array([[0, -0.5, 0.5], [0, 0, 0]]))


@pytest.mark.parametrize(
    ("function", "dtype", "operands", "expected"),
    [
        (ct.atan2, "float16", (300, 400), (0.0016, -0.0012)),
        (ct.atan2, "float16", (3e-4, 4e-4), (1600, -1200)),
        (ct.atan2, "float32", (3e-25, 4e-25), (1.6e24, -1.2e24)),
        (ct.atan2, "float32", (3e25, 4e25), (1.6e-26, -1.2e-26)),
        (ct.logaddexp, "float16", (1000, 1000), (0.5, 0.5)),
        (ct.logaddexp, "float32", (-1e9, -1e9), (0.5, 0.5)),
        (ct.logaddexp, "float32", (np.inf, 0), (1, 0)),
        (ct.logaddexp, "float32", (-np.inf, 0), (0, 1)),
    ],
)
def test_gradients_at_very_large_and_small_operands(function, dtype, operands, expected):
    leaves = [leaf(operand, dtype) for operand in operands]
    gradients = [gradient.item() for gradient in ct.grad(function(*leaves), leaves)]
    np.testing.assert_allclose(gradients, expected, rtol=4e-3)


def test_a_scalar_that_cannot_be_a_leaf_stays_a_scalar():
    total = before = ct.asarray([1, 2]).sum()
    with pytest.raises(TypeError):
        total.requires_grad = True
    total += 1
    assert (before.item(), total.item()) == (3, 4)


def test_a_view_of_a_scalar_stands_for_it_on_the_tape():
    x = leaf([1.0, 2.0])
    total = x.sum()
    view = total.reshape(1)
    assert [g.tolist() for g in ct.grad(total * total, [view, ct.asarray(total)])] == [[6], 6]
    view *= 3
    (view + total).backward()
    assert x.grad.tolist() == [4, 4]


@pytest.mark.parametrize("end", ["pass", "x.requires_grad = False", "y *= 2"])
def test_a_gradient_written_from_its_own_tensor_is_freed(end):
    with new_device():
        x = leaf([1.0] * 8)
        y = x * x
        y.sum().backward(inputs=[x, y])
        x.grad[:5] += 0.5 * x[:5]
        y.grad[:5] += y[:5]
        ct.grad((x * x).sum(), [x], create_graph=True)
        assert x.grad.tolist() == [2.5] * 5 + [2] * 3
        scope = {"x": x, "y": y}
        exec(end, scope)
        scope.clear()
        del x, y
        ct.synchronize()
        assert ct.stats()["live_bytes"] == 0


@pytest.mark.parametrize("kind", [deque, UserList])
def test_tensors_in_any_sequence_keep_their_gradients(kind):
    x = leaf([1.0, 2.0])
    for nest in (kind([x, x]), [kind(x), kind(x)], kind([[0, 0], kind(x), x])):
        assert ct.grad(ct.sum(nest), [x])[0].tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="no gradient"):
        ct.quantile(x, kind([x[0]]))
    if HAS_LONG_DOUBLE:
        with pytest.raises(RuntimeError, match="no gradient"):
            np.stack(kind([x, x]), dtype=np.longdouble)


def test_only_a_kernel_that_is_launched_ends_the_tape():
    kernel = ct.Kernel("kernel void f(global int *y, local int *room) { *y = 0; }", "f")
    x = ct.asarray([1, 2], "float32", requires_grad=True)
    y = x * x
    with pytest.raises(ValueError, match="local memory"):
        kernel(1, 1, y.view("int32"), 1 << 40)
    assert ct.grad(y.sum(), [x])[0].tolist() == [2, 4]
    kernel(1, 1, y.view("int32"), 4)
    with pytest.raises(RuntimeError, match="no gradient"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("code", "values", "expected"),
    [
        ("ct.cbrt(x)", [0, -0.0, -8, np.inf], [np.inf, np.inf, 1 / 12, 0]),
        ("ct.linalg.norm(x, 3)", [0, 0], [0, 0]),
        ("ct.linalg.norm(x, 0.5)", [0, -4], [0, -1]),
        ("ct.linalg.norm(x, -1)", [0, 2], [0, 0]),
        ("ct.nn.gelu(x, approximate='tanh')", [1e30, -1e30, 0], [1, 0, 0.5]),
    ],
)
def test_gradients_at_the_ends_of_a_formulas_range(code, values, expected):
    x = ct.asarray(values, "float32", requires_grad=True)
    eval(code, {"ct": ct, "x": x}).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), expected, rtol=1e-5)
