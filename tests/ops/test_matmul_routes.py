"""Each matmul route that the device has, against float64, over edge sizes and layouts.

Most operands are small integers, whose products every route must get exactly right. They are
surrounded by NaN, and so are the pooled buffers that results and scratch are drawn from.
"""

import functools
import itertools
import os
import re
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import cltensor as ct
import support
from support import BFLOAT16, assert_equal, kind, run_python, shared_device

pytestmark = pytest.mark.device

# Every kernel takes a CPU driver a second or more to compile, so there only a choice is run.
GPU = ct.default_device().kind == "gpu"
LAYOUTS = ("dense", "transposed", "padded", "offset", "stepped", "repeated", "constant")
LAYOUT_PAIRS = [
    *itertools.product(LAYOUTS[:2], repeat=2),
    ("padded", "repeated"),
    ("offset", "stepped"),
    ("constant", "padded"),
]
TF32 = "tf32"


def route_of(product):
    return re.search(r"matmul by route (\w+)", ct.explain(product))[1]


def poison(shape, dtype):
    return np.full(shape, np.nan if kind(dtype) in "fc" else 77).astype(dtype)


def arrange(values, layout):
    """A stack of matrices as an array, and as a tensor with the given layout in memory."""
    batch, rows, columns = values.shape
    if layout == "dense":
        return values, ct.asarray(values)
    if layout == "transposed":
        return values, ct.asarray(np.ascontiguousarray(values.mT)).mT
    if layout in ("repeated", "constant"):
        kept = values[:1] if layout == "repeated" else values[:, :1]
        return np.broadcast_to(kept, values.shape), ct.broadcast_to(ct.asarray(kept), values.shape)
    shape, key = {
        "padded": ((batch, rows + 2, columns // 16 * 16 + 32), np.s_[:, 1:-1, 16 : 16 + columns]),
        "offset": ((batch, rows + 2, columns + 3), np.s_[:, 1:-1, 2:-1]),
        "stepped": ((batch, rows, 2 * columns), np.s_[::-1, ::-1, ::-2]),
    }[layout]
    base = poison(shape, values.dtype)
    base[key] = values
    return values, ct.asarray(base)[key]


def exact_values(shape, dtype, rng):
    if kind(dtype) == "b":
        return rng.random(shape) < max(shape[1:]) ** -0.5
    if kind(dtype) in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    real, imag = rng.integers(-3, 4, (2, *shape), np.int8)
    return (real + 1j * imag if kind(dtype) == "c" else real).astype(dtype)


def reference(a, b):
    wide = {"f": np.float64, "c": np.complex128}.get(kind(a.dtype), a.dtype)
    return a.astype(wide) @ b.astype(wide)


def check_exactly(route, dtype, shapes, layouts=LAYOUT_PAIRS, kernels=None):
    if route == "tiled" or (route == "vector" and kernels == "gpu"):
        support.require_full_groups()
    rng = np.random.default_rng(0)
    for (batch, m, k, n), (left, right) in itertools.product(shapes, layouts):
        a, x = arrange(exact_values((batch, m, k), dtype, rng), left)
        b, y = arrange(exact_values((batch, k, n), dtype, rng), right)
        ct.realize(*[ct.asarray(poison(size, dtype)) for size in (a.size, b.size, batch * m * n)])
        product = x @ y
        case = f"{batch} of {m} x {k} x {n}, {left} by {right}"
        # The tensor layer may fold a repeated operand's batch into another shape.
        assert route_of(product) == route or "repeated" in (left, right), case
        assert_equal(product, reference(a, b).astype(dtype), case)


def supported(*names):
    return [dtype for dtype in map(np.dtype, names) if dtype in support.DTYPES]


def chosen_reals(*names):
    """Every real dtype on a GPU, and else these."""
    return support.dtypes("buf") if GPU else supported(*names)


# ---- The portable routes


@pytest.mark.quick
@pytest.mark.parametrize("dtype", support.DTYPES)
def test_direct(dtype):
    check_exactly("direct", dtype, [(1, 1, 1, 1), (1, 3, 7, 5), (2, 9, 1, 4), (50, 4, 4, 4)])


@pytest.mark.parametrize("dtype", chosen_reals("?", "f2", BFLOAT16, "f4", "f8"))
def test_packed(dtype):
    shapes = [(2, 25, 33, 47), (1, 103, 517, 19), (40, 9, 9, 9), (1, 5, 9001, 7), (1, 200, 1, 130)]
    with shared_device(kernels="cpu", matmul="portable"):
        check_exactly("packed", dtype, shapes)


def test_packed_with_several_tiles_each_way():
    with shared_device(kernels="cpu", matmul="portable"):
        check_exactly("packed", np.dtype("f4"), [(1, 1100, 300, 1030)], LAYOUT_PAIRS[1:3])


@pytest.mark.parametrize(
    ("kernels", "dtype"),
    [("cpu", dtype) for dtype in supported("f2", "f4", "c8")]
    + [("gpu", dtype) for dtype in (chosen_reals() + supported("c8") if GPU else supported("f4"))],
)
def test_vector(kernels, dtype):
    shapes = [(3, 1, 304, 112), (2, 101, 301, 1), (1, 1, 70_001, 1), (1, 1, 5000, 16)]
    with shared_device(kernels=kernels):
        check_exactly("vector", dtype, shapes, kernels=kernels)


@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
@pytest.mark.parametrize("dtype", support.dtypes("f") if GPU else supported("f4"))
def test_a_few_rows_take_the_vector_route(kernels, dtype):
    shapes = [(1, 3, 304, 136), (2, 4, 131, 129), *[(1, 8, 9000, 130)] * GPU]
    with shared_device(kernels=kernels, matmul="portable"):
        check_exactly("vector", dtype, shapes, LAYOUT_PAIRS[:2], kernels)


@pytest.mark.parametrize("dtype", support.dtypes("bufc") if GPU else supported("f4", "c8"))
def test_tiled(dtype):
    with shared_device(kernels="gpu", matmul="portable"):
        check_exactly("tiled", dtype, [(2, 70, 45, 13), (1, 40, 1500, 16)])


@pytest.mark.skipif(not GPU, reason="slow to compile")
@pytest.mark.parametrize("dtype", supported("i2", "f4", "f8"))
def test_tiled_in_every_size(dtype):
    shapes = [(9, 20, 20, 20), (1, 9, 700, 30), (1, 130, 77, 70), (40, 257, 65, 130)]
    with shared_device(kernels="gpu", matmul="portable"):
        check_exactly("tiled", dtype, shapes, LAYOUT_PAIRS[2:6:3])


@pytest.mark.parametrize("dtype", supported("c8", "c16"))
def test_complex_products_take_the_real_routes(dtype):
    shapes = [(1, 300, 257, 231), (3, 130, 300, 160)] if GPU else [(2, 65, 67, 69)]
    check_exactly("real", dtype, shapes)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("kernels", "route", "shape"),
    [
        ("cpu", "direct", (2, 3, 5, 4)),
        ("cpu", "packed", (1, 7, 261, 19)),
        ("cpu", "vector", (1, 1, 701, 27)),
        ("gpu", "vector", (1, 1, 52, 12)),
        ("gpu", "tiled", (1, 35, 33, 5)),
    ],
)
def test_each_portable_kernel_briefly(kernels, route, shape):
    with shared_device(kernels=kernels, matmul="portable"):
        check_exactly(route, np.dtype("f4"), [shape], LAYOUT_PAIRS[::3], kernels)


# ---- Tensor cores


@functools.cache
def large_route(dtype):
    square = ct.empty((1024, 1024), dtype=dtype)
    return route_of(square @ square)


def need_tensor_cores(route, dtype):
    if not GPU or np.dtype("f4" if dtype is TF32 else dtype) not in support.DTYPES:
        pytest.skip("needs tensor cores")
    witness = "f4" if route == "split" else "f2" if dtype is TF32 or route == "dmma" else dtype
    if large_route(witness) not in (route, "wgmma" if route in ("mma", "dmma") else route):
        pytest.skip(f"the device has no {route} route for {dtype}")


# For each route: partial tiles, a k that is cut, and more tiles than there are multiprocessors.
TENSOR_SHAPES = {
    "mma": [(8, 72, 104, 88), (1, 17, 9001, 31), (150, 136, 72, 131)],
    "wgmma": [(3, 264, 328, 328), (1, 33, 9001, 259), (3, 1501, 72, 2000)],
    "dmma": [(80, 264, 328, 328), (1, 130, 70_001, 259), (3, 1501, 263, 2000)],
    "split": [(3, 264, 328, 200), (1, 33, 9001, 259), (3, 1000, 67, 1501)],
}


@pytest.mark.parametrize(
    ("route", "dtype"),
    [
        *itertools.product(["mma", "wgmma"], [np.dtype("f2"), BFLOAT16, TF32]),
        ("mma", np.dtype("f8")),
        ("dmma", np.dtype("f8")),
        ("split", np.dtype("f4")),
    ],
)
def test_tensor_cores(route, dtype):
    need_tensor_cores(route, dtype)
    layouts = LAYOUT_PAIRS[1:3] if dtype is BFLOAT16 else LAYOUT_PAIRS
    with ct.matmul_precision("tf32" if dtype is TF32 else "full"):
        dtype = np.dtype("f4") if dtype is TF32 else dtype
        check_exactly(route, dtype, TENSOR_SHAPES[route], layouts)


@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16])
def test_skinny(dtype):
    need_tensor_cores("mma", dtype)
    shapes = [(1, 2, 512, 128), (3, 16, 1032, 136), (1, 32, 9000, 264), (1, 24, 520, 20_008)]
    check_exactly("skinny", dtype, shapes, [*LAYOUT_PAIRS[:4], ("stepped", "padded")])


def test_split_with_few_rows():
    need_tensor_cores("split", np.dtype("f4"))
    check_exactly("split", np.dtype("f4"), [(1, 9, 4099, 515), (2, 32, 1000, 1027)])


def test_tf32_rounds_its_operands():
    need_tensor_cores("mma", TF32)
    for n in (256, 1024):
        a, b = (support.sample((n, n), "f4", seed) for seed in range(2))
        with ct.matmul_precision("tf32"):
            product = ct.asarray(a) @ ct.asarray(b)
        assert 1e-4 < relative_error(product, reference(a, b)) < 4e-4  # truncating gives 8e-4


# ---- Accuracy, on whichever route the device takes


def relative_error(product, expected):
    return np.linalg.norm(product.numpy().astype(expected.dtype) - expected) / np.linalg.norm(
        expected
    )


@pytest.mark.parametrize("dtype", support.dtypes("f"))
@pytest.mark.parametrize("shape", [(256, 512, 256), (40, 60_000, 40)])
def test_long_sums_neither_stall_nor_drift(dtype, shape):
    m, k, n = shape
    a, b = (np.random.default_rng(1).random(size).astype(dtype) for size in ((m, k), (k, n)))
    epsilons = 0.5 if dtype.itemsize == 2 else 8
    limit = epsilons * float(ml_dtypes.finfo(dtype).eps)
    assert relative_error(ct.asarray(a) @ ct.asarray(b), reference(a, b)) < limit


@pytest.mark.parametrize(
    "scales", [(1e-33, 1e30), (1e18, 1e18), (1e14, 1e14), (1e-15, 1e-15), (1e37, 1e-30)]
)
def test_float32_keeps_its_range(scales):
    a, b = (support.sample((256, 256), "f4", i) * np.float32(s) for i, s in enumerate(scales))
    assert relative_error(ct.asarray(a) @ ct.asarray(b), reference(a, b)) < 6e-7


def test_float32_keeps_every_bit_through_a_permutation():
    rng = np.random.default_rng(0)
    a = np.ldexp(rng.uniform(-2, 2, (256, 256)), rng.integers(-90, 90, (256, 256))).astype("f4")
    order = rng.permutation(256)
    x, permutation = ct.asarray(a), ct.asarray(np.eye(256, dtype="f4")[order])
    assert_equal(permutation @ x, a[order])
    assert_equal(x @ permutation.T, a[:, order])


@pytest.mark.parametrize("dtype", support.dtypes("f"))
@pytest.mark.parametrize("shape", [(5, 4, 6), (261, 301, 263)])
def test_infinities_and_nan_reach_only_their_own_lines(dtype, shape):
    m, k, n = shape
    rng = np.random.default_rng(0)
    a, b = exact_values((m, k), dtype, rng), exact_values((k, n), dtype, rng)
    a[1, 0], a[-1, -1], b[2, 3], b[-1, -1] = np.inf, np.nan, -np.inf, np.inf
    expected = np.einsum("ik,kj", a.astype("f8"), b.astype("f8")).astype(dtype)
    assert_equal(ct.asarray(a) @ ct.asarray(b), expected)


SHAPES = [(256, 256, 256), (40, 50_000, 13), (1, 30_000, 64), (900, 3, 900)]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_run_gives_the_same_bits_within_bounded_scratch(shape):
    m, k, n = shape
    a, b = support.sample((m, k), "f4"), support.sample((k, n), "f4", 1)
    first = (ct.asarray(a) @ ct.asarray(b)).numpy()
    with support.new_device():
        x, y = ct.asarray(a), ct.asarray(b)
        for _ in range(3):
            assert (x @ y).numpy().tobytes() == first.tobytes()
        assert ct.stats()["peak_bytes"] <= 4 * (a.nbytes + b.nbytes) + first.nbytes


@pytest.mark.parametrize("layout", ["transposed", "padded", "repeated"])
def test_operands_are_read_in_place_by_kernels_that_serve_any_size(layout):
    def multiply(m):
        _, x = arrange(support.sample((2, m, 128), "f4"), layout)
        _, y = arrange(support.sample((2, 128, 512), "f4"), layout)
        if "clblast" in ct.explain(x @ y):
            pytest.skip("CLBlast takes a batch one matrix at a time")
        with support.counting() as change:
            ct.realize(x @ y)
        return change

    multiply(256)
    change = multiply(272)
    assert (change.launches, change.compiles) == (1, 0)


@pytest.mark.huge
@pytest.mark.parametrize("transposed", [False, True])
def test_a_vector_meets_a_matrix_past_four_billion_elements(transposed):
    n = 65_600
    matrix = ct.zeros((n, n), dtype="f2")
    matrix[-1, -3:] = ct.asarray([1, 2, 3], dtype="f2")
    product = ((matrix.T if transposed else matrix) @ ct.ones(n, dtype="f2")).numpy()
    assert product[-3:].tolist() == ([1, 2, 3] if transposed else [0, 0, 6])
    assert not product[:-3].any()


# ---- CLBlast

needs_clblast = pytest.mark.skipif(not ct._core.has_clblast(), reason="CLBlast is not installed")


@needs_clblast
@pytest.mark.parametrize("dtype", supported("f4", "f8", "c8", "c16") if GPU else supported("c8"))
def test_clblast(dtype):
    support.require_full_groups()
    shapes = [(3, 70, 33, 67), (1, 1, 33, 1), (1, 5, 1, 7), (2, 1, 9, 20)]
    with shared_device(matmul="clblast"):
        check_exactly("clblast", dtype, shapes + [(2, 1100, 1030, 1024)] * GPU)


BROKEN_CLBLAST = """
#include <stddef.h>
#define PRECISION(X) \\
    int CLBlast##X##gemmWithTempBuffer(void) { return STATUS; } \\
    int CLBlast##X##GemmTempBufferSize(int l, int a, int b, size_t m, size_t n, size_t k, \\
        size_t ao, size_t al, size_t bo, size_t bl, size_t co, size_t cl, void *q, size_t *size) \\
    { *size = 0; return 0; }
PRECISION(S) PRECISION(D) PRECISION(C) PRECISION(Z)
#ifndef INCOMPLETE
int CLBlastClearCache(void) { return 0; }
#endif
"""


def run_with_broken_clblast(folder, code, *flags):
    if not shutil.which("cc") or not sys.platform.startswith("linux"):
        pytest.skip("needs a C compiler, on Linux")
    command = ["cc", "-shared", "-fPIC", *flags, "-xc", "-", "-o", folder / "libclblast.so.1"]
    subprocess.run(command, input=BROKEN_CLBLAST, text=True, check=True)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    return run_python(code, environment={"LD_LIBRARY_PATH": path}, matmul="clblast").stdout


@pytest.mark.parametrize(("status", "reason"), [(0, "result was wrong"), (-2048, "status -2048")])
def test_a_route_that_fails_its_self_check_is_dropped_with_one_warning(tmp_path, status, reason):
    code = """
        import warnings
        import cltensor as ct
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for device in (ct.default_device(), ct.default_device().new_queue()):
                a = ct.asarray([[1, 2], [3, 4]], dtype="float32", device=device)
                assert (a @ a).tolist() == [[7, 10], [15, 22]]
                assert "route direct" in ct.explain(a @ a)
        (warning,) = caught
        print(warning.message)
    """
    message = run_with_broken_clblast(tmp_path, code, f"-DSTATUS={status}")
    assert "clblast route failed its self-check" in message
    assert reason in message


def test_asking_for_an_absent_clblast_is_an_error(tmp_path):
    code = """
        import cltensor as ct
        a = ct.asarray([[1, 2], [3, 4]], dtype="float32")
        try:
            (a @ a).numpy()
        except ct.DeviceError as error:
            print(error)
    """
    assert "CLBlast was not found" in run_with_broken_clblast(
        tmp_path, code, "-DSTATUS=0", "-DINCOMPLETE"
    )
