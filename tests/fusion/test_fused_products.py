"""Elementwise work inside a matrix product's kernels: the same bits, in fewer launches and bytes.

Each case compiles a kernel, so a CPU driver runs only a choice of them.
"""

import re

import numpy as np
import pytest

import cltensor as ct
from support import (
    assert_same_bits,
    counting,
    new_device,
    require_full_groups,
    sample,
    shared_device,
)

pytestmark = pytest.mark.device
GPU = ct.default_device().kind == "gpu"
NAMES = vars(ct) | vars(ct.nn)


def further_on_a_gpu(*cases):
    return list(cases) if GPU else []


def realized(tensor):
    ct.realize(tensor)
    return tensor


def upload(**arrays):
    if any(array.dtype not in ct.default_device().dtypes for array in arrays.values()):
        pytest.skip("the device has no float64")
    return {name: realized(ct.asarray(array)) for name, array in arrays.items()}


def on_route(tensor, route):
    if f"by route {route}:" not in ct.explain(tensor):
        assert route in ("skinny", "wgmma", "dmma", "split", "mma")
        pytest.skip(f"the device has no {route} route")


def launches_of(*tensors):
    with counting() as change:
        ct.realize(*tensors)
    return change.launches


AFTER = {
    "bias": "relu(y + bias)",
    "residual": "(y * 0.3 + bias) * scale + residual",
    "activation": "gelu(y + bias, approximate='tanh'), y",
    "casts": "(y * 3).astype('int8'), y > bias",
    "complex": "(y * (1 + 2j) + bias).real, y + residual",
    "another shape": "y.reshape(-1, 3) * bias[:3] + arange(3, dtype='f4')",
    "integers": "(y >> 3) + bias",
}
EPILOGUES = [
    ("direct", "cpu", "float32", (7, 3, 5), "bias"),
    ("narrow", "cpu", "float32", (1 << 14, 3, 3), "residual"),
    ("packed", "cpu", "float32", (30, 40, 48), "activation"),
    ("packed", "cpu", "float16", (30, 40, 21), "another shape"),
    ("packed", "cpu", "float32", (20, 20_000, 20), "bias"),
    ("real", "cpu", "complex64", (30, 100, 27), "complex"),
    ("tiled", "gpu", "float32", (130, 256, 130), "casts"),
    *further_on_a_gpu(
        ("packed", "cpu", "float64", (30, 40, 48), "residual"),
        ("packed", "cpu", "int32", (30, 40, 21), "integers"),
        ("real", "cpu", "complex128", (30, 100, 27), "complex"),
        ("tiled", "gpu", "int32", (200, 40, 64), "integers"),
        ("tiled", "gpu", "bfloat16", (70, 20, 30), "residual"),
        ("tiled", "gpu", "complex64", (20, 40, 64), "complex"),
        ("real", "gpu", "complex64", (512, 32, 1024), "complex"),
        ("real", "gpu", "complex64", (300, 100, 901), "complex"),
        ("real", "gpu", "complex64", (64, 8192, 64), "complex"),
        ("real", "gpu", "complex128", (300, 100, 901), "complex"),
        ("vector", "gpu", "float32", (300, 200, 1), "activation"),
        ("vector", "gpu", "float16", (3, 5001, 264), "residual"),
        *(
            (route, "gpu", dtype, shape, after)
            for route, dtype, shape, afters in [
                ("wgmma", "float16", (1400, 136, 3000), ["bias", "activation", "another shape"]),
                ("wgmma", "bfloat16", (700, 136, 1001), ["residual", "casts"]),
                ("wgmma", "float16", (128, 8192, 256), ["residual"]),
                ("wgmma", "float16", (4100, 1030, 2072), ["residual"]),
                ("wgmma", "bfloat16", (4100, 520, 2072), ["activation"]),
                ("skinny", "float16", (20, 1032, 1000), ["residual"]),
                ("split", "float32", (20, 1032, 1000), ["residual"]),
                ("split", "float32", (700, 100, 1002), ["residual", "activation", "casts"]),
                ("split", "float32", (700, 100, 1001), ["bias"]),
                ("mma", "float16", (200, 136, 200), ["residual"]),
                ("mma", "float64", (200, 136, 201), ["activation"]),
                ("dmma", "float64", (2000, 600, 2000), ["residual"]),
            ]
            for after in afters
        ),
    ),
]


def check_epilogue(route, kernels, dtype, shape, after):
    if route == "tiled":
        require_full_groups()
    m, k, n = shape
    with shared_device(host="never", jit="always", kernels=kernels):
        shapes = dict(x=(m, k), w=(k, n), bias=(n,), scale=(m, 1), residual=(m, n))
        arrays = {name: sample(s, dtype, seed) for seed, (name, s) in enumerate(shapes.items())}
        names = NAMES | upload(**arrays)
        bare = names["x"] @ names["w"]
        on_route(bare, route)
        ct.realize(bare)  # with any self-check
        launches = launches_of(names["x"] @ names["w"])
        results = eval(f"[{AFTER[after]}]", names | {"y": names["x"] @ names["w"]})
        assert launches_of(*results) == launches
    with shared_device(host="auto"):
        names = NAMES | upload(**arrays, y=bare.numpy())
        for result, expected in zip(results, eval(f"[{AFTER[after]}]", names), strict=True):
            assert_same_bits(result, expected.numpy())


@pytest.mark.parametrize("case", EPILOGUES, ids=str)
def test_work_after_a_product_goes_into_its_store(case):
    check_epilogue(*case)


# Weights of `n` lines of `k` elements, from bytes `q`, words `p` and half-precision floats `h`.
BEFORE = {
    "float16": "h",
    "8 bits": "q.view('int8') * scale[:, :1]",
    "stacked 4 bits": "grouped(stack([q2 & 15, q2 >> 4], -1))",
    "signed 4 bits": "stack([(s := q2.view('int8')) << 4 >> 4, s >> 4], -1).reshape(n, -1)",
    "shifted 4 bits": "grouped((p[..., None] >> arange(0, 32, 4, dtype='u4')) & 15)",
    "4 bits by a table of shifts": "grouped((p[..., None] >> shifts) & 15)",
    "4 bits in blocks": "grouped(concat([(b := q2.reshape(n, -1, 16)) & 15, b >> 4], -1))",
    "unaligned 8 bits": "odd[:, 1:] * scale[:, :1]",
}
PROLOGUES = [
    ("cpu", "float32", (1, 200, 130), "8 bits", True),
    ("cpu", "float32", (3, 128, 130), "stacked 4 bits", True),
    ("cpu", "float32", (2, 150, 130), "float16", False),
    ("gpu", "float32", (1, 256, 130), "signed 4 bits", True),
    ("gpu", "float32", (3, 256, 130), "8 bits", False),
    *further_on_a_gpu(
        *(("gpu", "float32", (1, 4160, 4200), before, True) for before in BEFORE),
        ("gpu", "float32", (1, 4160, 4200), "stacked 4 bits", False),
        ("gpu", "float32", (1, 301, 203), "8 bits", True),
        ("gpu", "float32", (1, 100_000, 5), "float16", True),
        ("gpu", "float32", (8, 2048, 4200), "8 bits", True),
        ("gpu", "float16", (1, 2048, 9000), "stacked 4 bits", True),
        ("gpu", "float16", (2, 2080, 9000), "stacked 4 bits", True),
        ("gpu", "float16", (7, 2048, 904), "8 bits", False),
        ("gpu", "bfloat16", (5, 2048, 900), "8 bits", False),
        ("gpu", "float64", (1, 2048, 900), "8 bits", True),
        ("gpu", "complex64", (1, 2048, 900), "float16", True),
        ("cpu", "float64", (1, 256, 130), "4 bits in blocks", True),
    ),
]


def weights(n, k, dtype):
    """The names that BEFORE uses."""
    rng = np.random.default_rng(0)
    packed = rng.integers(0, 256, (n, k // 8 * 4), "u1")
    names = upload(
        q=rng.integers(0, 256, (n, k), "u1"),
        odd=rng.integers(-128, 128, (n, k + 1), "i1"),
        q2=packed,
        p=packed.view("u4"),
        h=sample((n, k), "float16"),
        scale=sample((n, max(k // 32, 1)), dtype),
        shifts=np.arange(0, 32, 4, dtype="u4"),
    )

    def grouped(nibbles):
        levels = nibbles.astype(dtype).reshape(n, -1, 32) - 8
        return (levels * names["scale"][..., None]).reshape(n, k)

    return NAMES | names | {"grouped": grouped, "n": n}


def check_prologue(kernels, dtype, shape, before, along_lines):
    if kernels == "gpu":
        require_full_groups()
    rows, k, n = shape
    with shared_device(host="never", jit="always", kernels=kernels):
        names = weights(n, k, dtype)
        x = upload(x=sample((rows, k if along_lines else n), dtype))["x"]

        def product(w):
            return ct.nn.relu((x @ (w.T if along_lines else w)).real)

        fused = product(eval(BEFORE[before], names))
        text = ct.explain(fused)
        assert re.fullmatch(r"kernel 1, .*prologue.*epilogue.*\n1 kernel.*", text, re.S)
        stored = eval(BEFORE[before], names).astype(dtype).numpy()
        assert int(re.search(r"(\d+) bytes moved", text)[1]) < stored.nbytes
        fused = fused.numpy()
    # Small products run on the host, in the kernel's order. Large ones take the plain kernel.
    with shared_device(host="auto", kernels=kernels):
        x, w = ct.asarray(x.numpy()), ct.asarray(stored)
        assert_same_bits(product(w), fused)


@pytest.mark.parametrize("case", PROLOGUES, ids=str)
def test_weights_are_unpacked_as_they_are_loaded(case):
    check_prologue(*case)


@pytest.mark.quick
@pytest.mark.kernels
def test_both_attachments_briefly():
    check_prologue("gpu", "float32", (1, 64, 20), "stacked 4 bits", True)


@pytest.fixture
def attaching():
    with shared_device(host="never", jit="always", matmul="portable"):
        yield


def test_a_named_unpacking_is_never_stored_but_other_work_is(attaching):
    names = weights(130, 200, "float32")
    x, unpacked = ct.asarray(sample((200,))), eval(BEFORE["8 bits"], names)
    squared = realized(names["h"].astype("f4")) ** 2
    for named in unpacked, squared:
        assert "prologue" in ct.explain(named @ x)
        ct.realize(named.sum())
    assert "prologue" in ct.explain(unpacked @ x)
    assert "prologue" not in ct.explain(squared @ x)


def test_each_layer_of_a_residual_network_is_one_kernel(attaching):
    x, w, b = upload(x=sample((40, 40)), w=sample((40, 40)), b=sample((40,))).values()
    for _ in range(3):
        x = ct.nn.relu(ct.nn.relu(x @ w + b) @ w + b + x)
    text = ct.explain(x)
    assert text.count("epilogue") == 6
    assert "6 kernels" in text


APART = {
    "many rows": "x @ (w * 2)",
    "costly work before": "x[0] @ tanh(w)",
    "a reduction after": "(x @ w).sum(0)",
    "a transposed result": "(x @ w).T + x",
}


@pytest.mark.parametrize("code", APART.values(), ids=APART)
def test_other_work_gets_its_own_kernel(attaching, code):
    text = ct.explain(eval(code, NAMES | upload(x=sample((40, 40)), w=sample((40, 40)))))
    assert "logue" not in text
    assert "2 kernels" in text


def test_no_one_waits_for_a_kernel_with_attachments():
    with new_device(host="auto", jit="auto"):
        x, w = upload(x=sample((1, 1024)), w=sample((2048, 1024), "float16")).values()
        with counting() as change:
            first = (x @ w.T + 1).numpy()
        assert change.host_runs + change.launches > 1
    np.testing.assert_allclose(first, x.numpy() @ w.numpy().T + 1, atol=1e-2)
