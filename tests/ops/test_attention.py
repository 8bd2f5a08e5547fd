"""Attention and its gradients against NumPy, on each route."""

import re

import ml_dtypes
import numpy as np
import pytest

import cltensor as ct
from support import (
    BFLOAT16,
    FAITHFUL_LAYOUTS,
    assert_close,
    assert_equal,
    assert_same_bits,
    counting,
    needs_double,
    new_device,
    only_on_a_gpu,
    pair,
    sample,
)

attention = ct.nn.scaled_dot_product_attention


def reference(q, k, v, mask=None, *, g=None, is_causal=False, scale=None, factors=1, **_):
    """The result in float64; given its gradient `g`, also those of q, k, v and the scores."""
    shapes = k.shape, v.shape
    q, k, v = (x.astype(float) for x in (q, k, v))
    if min(q.ndim, k.ndim, v.ndim) > 2:
        k, v = (x.repeat(max(q.shape[-3] // x.shape[-3], 1), -3) for x in (k, v))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = q @ k.mT * scale
    if mask is not None:
        scores = scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(float))
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    peak = scores.max(-1, keepdims=True)
    weights = np.exp(scores - np.where(peak == -np.inf, 0, peak))
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1)
    result = weights * factors @ v
    if g is None:
        return result
    g = g.astype(float)
    d_scores = weights * (g @ v.mT * factors - (g * result).sum(-1, keepdims=True))
    spread = d_scores.mT @ q * scale, (weights * factors).mT @ g
    dk, dv = (
        x.reshape(*shape[:-2], -1, *shape[-2:]).sum(-3)
        for x, shape in zip(spread, shapes, strict=True)
    )
    return result, d_scores @ k * scale, dk, dv, d_scores


def operands(shape, dtype="float32"):
    """Queries, keys, values and a gradient of the result."""
    batch, heads, key_heads, queries, keys, width, value_width = shape
    shapes = [(heads, queries, width), (key_heads, keys, width), (key_heads, keys, value_width)]
    shapes.append((heads, queries, value_width))
    return [sample((batch, *each), dtype, seed) for seed, each in enumerate(shapes)]


def assert_near(actual, expected, message=""):
    """Within a few roundings of the largest value."""
    roundings = 3 if actual.itemsize == 2 else 24
    tolerance = roundings * float(ml_dtypes.finfo(actual.dtype).eps) * max(abs(expected).max(), 1)
    assert_close(actual, expected.astype(actual.dtype), message, rtol=0, atol=tolerance)


def differentiate(tensors, g, *arguments, **options):
    """The result, and the gradient of each of `tensors`."""
    for x in tensors:
        x.requires_grad = True
    result = attention(*tensors, *arguments, **options)
    result.backward(ct.asarray(g))
    return result.detach(), *(x.grad for x in tensors)


def check(shape, dtype="float32", mask=None, **options):
    *arrays, g = operands(shape, dtype)
    got = differentiate(list(map(ct.asarray, arrays)), g, mask, enable_gqa=True, **options)
    expected = reference(*arrays, mask, g=g, **options)
    for name, actual, wanted in zip(("result", "dq", "dk", "dv"), got, expected, strict=False):
        assert actual.dtype == dtype
        assert_near(actual, wanted, f"{name} of {shape}")


def route(result):
    return re.search(r"attention by route (\w+)", ct.explain(result))[1]


# Batch, heads, heads of keys, queries, keys, and the two widths.
SHAPES = [
    (2, 3, 3, 70, 70, 16, 16),
    (1, 4, 2, 33, 150, 40, 24),
    (1, 1, 1, 300, 65, 7, 50),
    (1, 3, 1, 130, 1, 1, 1),
    (1, 1, 1, 600, 577, 8, 8),
    (2, 2, 2, 3, 700, 32, 20),
    (2, 6, 2, 1, 300, 16, 16),
    pytest.param((1, 2, 2, 1, 1100, 64, 64), marks=only_on_a_gpu),
    pytest.param((1, 2, 1, 70, 90, 100, 120), marks=only_on_a_gpu),
]
SMALL = (2, 4, 2, 37, 70, 12, 20)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_values_and_gradients(kernel_shape, shape, is_causal):
    check(shape, is_causal=is_causal)


@pytest.mark.kernels
def test_each_kernel_on_a_small_case(kernel_shape):
    check((1, 1, 1, 18, 20, 6, 5), mask=sample((18, 20), bool), is_causal=True)
    q, k, v, _ = operands((1, 1, 1, 1, 520, 4, 4))
    assert_near(attention(q, k, v), reference(q, k, v))


@pytest.mark.quick
def test_a_small_case():
    check(SMALL, mask=sample((37, 70)), scale=-0.4)


def test_wide_heads():
    check((1, 2, 1, 20, 30, 300, 140))
    check((1, 1, 1, 2, 30, 100, 260))
    check((1, 1, 1, 2, 70, 255, 77))


@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype("float16"),
        pytest.param(BFLOAT16, marks=only_on_a_gpu),
        pytest.param(np.dtype("float64"), marks=needs_double),
    ],
)
def test_other_dtypes(dtype):
    check(SMALL, dtype, sample((37, 70), dtype), is_causal=True)


@pytest.mark.parametrize("queries", [37, 2, 1])
@pytest.mark.parametrize("dtype", [bool, "float32"])
def test_masks_broadcast(kernel_shape, dtype, queries):
    shape = (*SMALL[:3], queries, *SMALL[4:])
    for axes in [(70,), (queries, 70), (2, 1, 1, 70), (4, queries, 1), (2, 4, queries, 70), ()]:
        check(shape, mask=sample(axes, dtype, 5))


@pytest.mark.parametrize("queries", [40, 3])
def test_a_query_that_sees_nothing_gives_zeros(kernel_shape, queries):
    shape = (1, 2, 2, queries, 600, 8, 8)
    mask = np.ones((queries, 600), bool)
    mask[1], mask[2, :590] = False, False
    additive = np.where(mask, 0, -np.inf).astype("float32")
    for each in (mask, additive):
        check(shape, mask=each)
        assert not attention(*operands(shape)[:3], each)[..., 1, :].numpy().any()


def test_a_huge_finite_mask_weighs_keys_evenly(kernel_shape):
    mask = np.zeros((37, 70), "float32")
    mask[3] = mask[5, 1:] = np.finfo("float32").min
    check(SMALL, mask=mask)


@pytest.mark.parametrize("queries", [37, 3])
def test_nan_reaches_only_the_queries_that_see_it(kernel_shape, queries):
    q, k, v, _ = operands((1, 1, 1, queries, 70, 12, 20))
    k[..., 2, 5] = np.nan
    is_nan = np.isnan(attention(q, k, v, is_causal=True).numpy()[0, 0])
    assert_equal(is_nan, np.broadcast_to(np.arange(queries)[:, None] >= 2, is_nan.shape))


@pytest.mark.parametrize("layout", FAITHFUL_LAYOUTS[1:])
def test_layouts_change_no_bit(kernel_shape, layout):
    *arrays, g = operands(SMALL)
    mask = sample((37, 70), bool)
    expected = differentiate(list(map(ct.asarray, arrays)), g, mask, enable_gqa=True)
    views = [pair(x, layout)[1].detach() for x in (*arrays, g, mask)]
    for actual, wanted in zip(
        differentiate(views[:3], *views[3:], enable_gqa=True), expected, strict=True
    ):
        assert_same_bits(actual, wanted)
    if kernel_shape == "gpu" and ct.default_device().kind != "gpu":
        return  # one more kernel, which is slow to compile
    few = attention(views[0][:, :, :2].detach(), *views[1:3], enable_gqa=True)
    assert_near(few.detach(), reference(arrays[0][:, :, :2], *arrays[1:]))


def test_views_of_one_product_are_read_in_place_and_heads_join_for_free():
    fused = sample((2, 40, 3, 4, 16))
    tensor = ct.asarray(fused)
    with counting() as change:
        result = attention(*tensor.transpose(2, 0, 3, 1, 4), is_causal=True)
        joined = result.transpose(0, 2, 1, 3).reshape(2, 40, 64)
        ct.realize(joined)
    assert change.runs == 1
    assert_near(result, reference(*fused.transpose(2, 0, 3, 1, 4), is_causal=True))


def test_a_growing_cache_needs_no_new_kernel_and_no_copy(kernel_shape):
    q, k, v, _ = operands((1, 4, 2, 1, 1500, 16, 16))
    query, keys, values = map(ct.asarray, (q, k, v))
    ct.realize(attention(query, keys[:, :, :1], values[:, :, :1], enable_gqa=True))
    for length in (2, 63, 257, 1025):
        with counting() as change:
            result = attention(query, keys[:, :, :length], values[:, :, :length], enable_gqa=True)
            ct.realize(result)
        assert change.compiles == 0 and change.runs <= 2
        assert_near(result, reference(q, k[:, :, :length], v[:, :, :length]))


@pytest.mark.parametrize(
    "axes",
    [
        [(), (), (), ()],
        [(3,), (), (3,), (1,)],
        [(1, 1), (2, 3), (3,), (2, 1)],
        [(2, 3, 2), (3, 1), (2, 1, 2), (2, 1, 1)],
    ],
    ids=str,
)
def test_leading_axes_broadcast(axes):
    last = [(9, 6), (11, 6), (11, 4), (9, 11)]
    arrays = [sample((*a, *b), seed=i) for i, (a, b) in enumerate(zip(axes, last, strict=True))]
    batch = np.broadcast_shapes(*axes)
    g = sample((*batch, 9, 4), seed=9)
    spread = [np.broadcast_to(x, batch + x.shape[-2:]) for x in arrays]
    result, *gradients = reference(*spread, g=g)
    actual, *got = differentiate(list(map(ct.asarray, arrays)), g)
    assert_near(actual, result)
    for x, own, full in zip(arrays, got, gradients, strict=True):
        padded = (1,) * (full.ndim - x.ndim) + x.shape
        summed = full.sum(tuple(i for i, length in enumerate(padded) if length == 1))
        assert_near(own, summed.reshape(x.shape))


def test_keys_and_values_may_be_grouped_differently():
    q, k, v = sample((6, 9, 4)), sample((2, 7, 4), seed=1), sample((3, 7, 5), seed=2)
    assert_near(attention(q, k, v, enable_gqa=True), reference(q, k, v))


@pytest.mark.parametrize("axes", [(4, 150, 70), (2, 1, 1, 70)], ids=str)
def test_a_masks_gradient_is_found_in_blocks(monkeypatch, axes):
    monkeypatch.setattr(ct.nn._attention, "_BLOCK_SCORES", 1)
    *arrays, g = operands((2, 4, 2, 150, 70, 12, 20))
    mask = sample(axes, seed=7)
    got = differentiate(list(map(ct.asarray, [*arrays, mask])), g, is_causal=True, enable_gqa=True)
    d_scores = reference(*arrays, mask, g=g, is_causal=True)[-1]
    assert_near(got[-1], d_scores.sum(0) if len(axes) == 3 else d_scores.sum((1, 2), keepdims=True))


def dropout_factors(shape, seed, chance):
    """What dropout multiplies each weight by, as values that are an identity matrix show."""
    batch, heads, _, queries, keys, _, _ = shape
    ct.random.seed(seed)
    zeros = ct.zeros((batch, heads, queries, 4), dtype=ct.float32)
    identity = np.eye(keys, dtype="float32")
    kept = attention(zeros, identity[:, :4], identity, dropout_p=chance).numpy() != 0
    return kept / (1 - chance)


@pytest.mark.parametrize("queries", [37, 1])
def test_dropout_is_the_same_in_every_pass(kernel_shape, queries):
    shape = (*SMALL[:3], queries, 60, *SMALL[5:])
    factors = dropout_factors(shape, 3, 0.25)
    *arrays, g = operands(shape)
    arrays.append(sample((2, 4, queries, 60)))
    ct.random.seed(3)
    got = differentiate(list(map(ct.asarray, arrays)), g, dropout_p=0.25, enable_gqa=True)
    for actual, wanted in zip(got, reference(*arrays, g=g, factors=factors), strict=True):
        assert_near(actual, wanted)


def test_dropout_is_random():
    shape = (2, 2, 2, 500, 64, 1, 1)
    kept, again = (dropout_factors(shape, seed, 0.3) != 0 for seed in (0, 1))
    assert abs(kept.mean() - 0.7) < 0.005
    for other in (again, *(np.roll(kept, 1, axis) for axis in range(4))):
        assert abs((kept & other).mean() - 0.49) < 0.01
    assert not attention(*operands(SMALL)[:3], dropout_p=1, enable_gqa=True).numpy().any()


@needs_double
def test_gradients_can_be_differentiated():
    *arrays, g = operands((1, 2, 1, 5, 6, 3, 4), "float64")
    arrays.append(sample((1, 2, 5, 6), "float64", 4))
    steps = [sample(x.shape, "float64", 10 + i) for i, x in enumerate(arrays)]
    tensors = [ct.asarray(x) for x in arrays]
    for x in tensors:
        x.requires_grad = True
    loss = (attention(*tensors, is_causal=True, enable_gqa=True) * g).sum()
    first = ct.grad(loss, tensors, create_graph=True)
    second = ct.grad(sum((x * step).sum() for x, step in zip(first, steps, strict=True)), tensors)
    up, down = (
        reference(*(x + h * s for x, s in zip(arrays, steps, strict=True)), g=g, is_causal=True)[1:]
        for h in (1e-6, -1e-6)
    )
    for actual, above, below in zip(second, up, down, strict=True):
        assert_close(actual, (above - below) / 2e-6, atol=1e-7)


def test_later_writes_leave_the_gradients_alone():
    *arrays, g = operands(SMALL)
    q, k, v = map(ct.asarray, arrays)
    q.requires_grad = True
    result = attention(q, k, v, enable_gqa=True)
    k[...], v[0] = 0, 0
    result *= 2
    result.backward(ct.asarray(g))
    assert_near(q.grad, 2 * reference(*arrays, g=g)[1])


def test_memory_is_linear_and_runs_repeat():
    *arrays, g = operands((1, 1, 1, 2048, 2048, 8, 8))
    with new_device():
        runs = [[x.numpy() for x in differentiate(list(map(ct.asarray, arrays)), g)] for _ in "ab"]
        assert ct.stats()["peak_bytes"] < 2048 * 2048 * 4 // 2 + (
            ct.default_device()._info["compute_units"] << 18
        )
    for first, second in zip(*runs, strict=True):
        assert_same_bits(first, second)


@pytest.mark.parametrize("axis", range(7))
def test_empty_axes(axis):
    shape = [2, 2, 2, 3, 4, 5, 6]
    shape[axis] = 0
    shape[1] = shape[2] = min(shape[1:3])
    q, k, v, g = operands(shape)
    result, *gradients = differentiate(list(map(ct.asarray, (q, k, v))), g)
    means = v.sum(2, keepdims=True) / max(shape[4], 1)
    assert_close(result, np.broadcast_to(means, g.shape))
    assert [x.shape for x in gradients] == [x.shape for x in (q, k, v)]


def test_dtypes_promote():
    q, k, v, _ = operands((1, 1, 1, 5, 6, 4, 4))
    k = k.astype(BFLOAT16)
    assert_near(
        attention(q, k, v, sample((5, 6), "float16")), reference(q, k, v, sample((5, 6), "float16"))
    )


@pytest.mark.parametrize(
    ("shapes", "options", "error", "message"),
    [
        ([(4,), (3, 4), (3, 4)], {}, ValueError, "number of axes must be at least 2"),
        ([(2, 4), (3, 5), (3, 4)], {}, ValueError, "differ in width"),
        ([(2, 4), (3, 4), (5, 4)], {}, ValueError, "differ in number"),
        ([(1, 4, 2, 4), (1, 2, 3, 4), (1, 2, 3, 4)], {}, ValueError, "need enable_gqa"),
        ([(4, 2, 4), (3, 3, 4), (3, 3, 4)], dict(enable_gqa=True), ValueError, "must divide"),
        ([(2, 4)] * 3, dict(attn_mask=np.ones((3, 2, 2), bool)), ValueError, "does not broadcast"),
        ([(2, 4)] * 3, dict(attn_mask=np.ones((2, 2), int)), TypeError, "bools or real floats"),
        ([(2, 4)] * 3, dict(dropout_p=1.5), ValueError, "dropout_p must be from 0 to 1"),
    ],
)
def test_errors(shapes, options, error, message):
    with pytest.raises(error, match=message):
        attention(*map(sample, shapes), **options)


def test_a_scale_never_loses_its_gradient_silently():
    x, scale = sample((2, 4)), ct.asarray(0.5, "float32", requires_grad=True)
    with pytest.raises(RuntimeError, match=r"the scale of .* no gradient"):
        attention(x, x, x, scale=scale)


def test_complex_is_refused():
    with pytest.raises(TypeError, match="must be real"):
        attention(*[sample((2, 4), "complex64")] * 3)


# ---- NVIDIA's tensor cores


def require_route(name, shape, dtype):
    """Skip the test on a device whose products lack the route. On others it must be taken."""
    square = ct.empty((1024, 1024), dtype=ct.float16)
    if not re.search(f"route (wgmma|{name})", ct.explain(square @ square)):
        pytest.skip(f"the device has no route {name}")
    assert route(attention(*operands(shape, dtype)[:3], enable_gqa=True)) == name


def on_tensor_cores(*widths):
    """Routes and dtypes, each with a shape that takes it and has several partial tiles each way."""
    cases = [("wgmma", "float16", 8), ("wgmma", "float32", 6), ("mma", "float16", 2)]
    table = [
        pytest.param(
            name, dtype, (2, heads, heads // 2, 300, 422, *each), id=f"{name}-{dtype}-{each[0]}"
        )
        for name, dtype, heads in cases
        for each in widths
    ]
    return pytest.mark.parametrize(("name", "dtype", "shape"), table)


@on_tensor_cores((64, 64), (128, 104))
def test_tensor_cores(name, dtype, shape):
    require_route(name, shape, dtype)
    for is_causal in (False, True):
        check(shape, dtype, is_causal=is_causal)
        check((4, *shape[1:3], 513, 129, 56, shape[5] - 16), dtype, is_causal=is_causal)


@on_tensor_cores((64, 64))
def test_tensor_cores_read_any_layout(name, dtype, shape):
    require_route(name, shape, dtype)
    arrays = operands(shape, dtype)
    expected = differentiate(list(map(ct.asarray, arrays[:3])), arrays[3], enable_gqa=True)
    tables = [[pair(x, layout)[1] for x in arrays] for layout in FAITHFUL_LAYOUTS]
    tables.append([ct.asarray(x.swapaxes(1, 2).copy()).swapaxes(1, 2) for x in arrays])
    for *views, g in tables:
        got = differentiate([x.detach() for x in views], g, enable_gqa=True)
        for actual, wanted in zip(got, expected, strict=True):
            assert_same_bits(actual, wanted)
    (k, shared_k), (v, shared_v) = (pair(x, "broadcast") for x in arrays[1:3])
    assert_near(
        attention(arrays[0], shared_k, shared_v, enable_gqa=True), reference(arrays[0], k, v)
    )


@on_tensor_cores((64, 40))
@pytest.mark.parametrize("kind", [bool, "float32"])
def test_tensor_cores_take_masks(name, dtype, shape, kind):
    require_route(name, shape, dtype)
    for axes in [(300, 422), (2, 1, 1, 422), (shape[1], 300, 1)]:
        check(shape, dtype, sample(axes, kind, 5), scale=-0.1)
    check((*shape[:4], 421, *shape[5:]), dtype, sample((300, 421), kind, 5), is_causal=True)


@on_tensor_cores((64, 64))
def test_tensor_cores_drop_the_same_weights(name, dtype, shape):
    require_route(name, shape, dtype)
    factors = dropout_factors(shape, 3, 0.25)
    *arrays, g = operands(shape, dtype)
    mask = sample((300, 422), dtype)
    ct.random.seed(3)
    got = differentiate(list(map(ct.asarray, arrays)), g, mask, dropout_p=0.25, enable_gqa=True)
    for actual, wanted in zip(got, reference(*arrays, mask, g=g, factors=factors), strict=False):
        assert_near(actual, wanted)


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("wgmma", BFLOAT16, (11, 12, 4, 380, 300, 64, 32)),  # three warpgroups
        ("wgmma", BFLOAT16, (4, 8, 8, 200, 150, 256, 200)),
        ("mma", BFLOAT16, (1, 2, 2, 100, 150, 256, 200)),
        ("mma", "float16", (2, 8, 2, 1, 3001, 128, 128)),  # keys in pieces
        ("mma", "float16", (1, 2, 2, 70, 1000, 64, 48)),
    ],
    ids=str,
)
def test_tensor_cores_forward(name, dtype, shape):
    require_route(name, shape, dtype)
    q, k, v, _ = operands(shape, dtype)
    assert_near(attention(q, k, v, enable_gqa=True), reference(q, k, v))
