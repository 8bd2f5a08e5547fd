"""The kernel families, each with a workload that reaches its kernels and a reference on the host.

    for family in FAMILIES:
        for dtype in family.dtypes(device):
            operands = family.operands(dtype, size)
            results = family.run(*(ct.asarray(x, device=handle) for x in operands))

`handle` comes from `without_host(device)`. `size` is about the number of elements in the largest
operand; kernels are chosen by size, and a GPU takes those for large work from about 2^22.
"""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import cltensor as ct

from .. import _core

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]
Operands = Callable[[DType, int], Sequence[Array]]

_BINS = 1000
_MEDIAN_SIZES = (25, 129)


def without_host(device: ct.Device) -> ct.Device:
    """A new handle on which all work is done by generated kernels."""
    with mock.patch.dict(os.environ, CLTENSOR_JIT="always"):
        return device.new_queue()


def _kind(dtype: DType) -> str:
    return "f" if dtype == ct.bfloat16 else dtype.kind


def _widened(array: Array) -> Array:
    wide = {"f": np.float64, "c": np.complex128}.get(_kind(array.dtype))
    return array.astype(wide) if wide else array


class Family(NamedTuple):
    """`work(xp, *operands)` gives one result or several, with `xp` as cltensor or as NumPy."""

    name: str
    kinds: str  # NumPy's letters for the dtypes that it takes, and "h" for 16-bit floats
    operands: Operands
    work: Callable[..., Any]
    epsilons: float = 16  # the error allowed, relative to a result's largest element
    reference: Callable[..., Any] | None = None  # for NumPy in place of `work`, without `xp`

    def dtypes(self, device: ct.Device) -> list[DType]:
        """Those of `device` that the family has kernels for."""
        halves = (ct.float16, ct.bfloat16)
        return [x for x in device.dtypes if ("h" if x in halves else x.kind) in self.kinds]

    def run(self, *operands: ct.Tensor) -> list[ct.Tensor]:
        """Queue the work, and return its results."""
        results = _listed(self.work(ct, *operands))
        ct.realize(*results)
        return results

    def error(self, operands: Sequence[Array], results: Sequence[ct.Tensor]) -> float:
        """How far `results` are from NumPy's, in epsilons. Integers are exact or infinitely far."""
        wide = [_widened(x) for x in operands]
        expected = self.reference(*wide) if self.reference else self.work(np, *wide)
        pairs = zip(results, _listed(expected), strict=True)
        return max(_distance(ours.numpy(), np.asarray(numpys)) for ours, numpys in pairs)


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def _distance(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return math.inf
    if _kind(actual.dtype) not in "fc":
        return 0 if np.array_equal(actual, expected) else math.inf
    scale = float(ct.finfo(actual.dtype).eps) * (np.abs(expected).max() or 1)
    distance = float(np.abs(_widened(actual) - expected).max() / scale)
    return math.inf if math.isnan(distance) else distance


# ---- Operands


def _numbers(dtype: DType, *shape: int, seed: int = 0) -> Array:
    """Floats between -1 and 1, or integers below 100."""
    rng = np.random.default_rng(seed)
    if _kind(dtype) not in "fc":
        return rng.integers(2 if dtype.kind == "b" else 100, size=shape).astype(dtype)
    real = rng.uniform(-1, 1, shape)
    return (real + 1j * rng.uniform(-1, 1, shape) if dtype.kind == "c" else real).astype(dtype)


def _vector(dtype: DType, size: int) -> list[Array]:
    return [_numbers(dtype, size)]


def _vectors(dtype: DType, size: int) -> list[Array]:
    return [_numbers(dtype, size, seed=seed) for seed in range(2)]


def _square(dtype: DType, size: int) -> list[Array]:
    return [_numbers(dtype, math.isqrt(size), math.isqrt(size))]


def _squares(dtype: DType, size: int) -> list[Array]:
    return [_numbers(dtype, math.isqrt(size), math.isqrt(size), seed=seed) for seed in range(2)]


def _keyed(bins: Callable[[int], int]) -> Operands:
    """Values, and for each an index below `bins(size)`."""
    return lambda dtype, size: [
        _numbers(dtype, size),
        np.random.default_rng(1).integers(bins(size), size=size, dtype=np.int32),
    ]


def _table_and_values(dtype: DType, size: int) -> list[Array]:
    table = np.sort(_widened(_numbers(dtype, _BINS, seed=1))).astype(dtype)
    return [table, _numbers(dtype, size)]


def _segments(dtype: DType, size: int) -> list[Array]:
    starts = np.random.default_rng(1).integers(size, size=size // 64 + 1)
    return [_numbers(dtype, size), np.unique(starts)]


def _definite(dtype: DType, order: int, *stack: int) -> list[Array]:
    """Hermitian matrices whose eigenvalues are all within a few times of one another."""
    a = _widened(_numbers(dtype, *stack, order, order))
    return [(a + a.conj().mT + 5 * math.sqrt(order) * np.eye(order)).astype(dtype)]


def _large_definite(dtype: DType, size: int) -> list[Array]:
    return _definite(dtype, max(math.isqrt(size) // 8, 40))


# ---- Work that takes more than an expression


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _heads(dtype: DType, size: int) -> list[Array]:
    """Queries, keys and values."""
    lines = min(size // 64 + 20, 600)
    return [_numbers(dtype, size // (256 * lines) + 1, lines, 64, seed=seed) for seed in range(3)]


def _attention(xp: Any, *operands: ct.Tensor) -> tuple[ct.Tensor, ...]:
    """The result, that of one query alone, and the gradients."""
    attend = ct.nn.scaled_dot_product_attention
    q, k, v = operands
    tracked = [ct.asarray(each.copy(), requires_grad=True) for each in operands]
    result = attend(tracked[0], tracked[1], tracked[2])
    return result.detach(), attend(q[:, :1], k, v), *ct.grad(result, tracked, gradient=q)


def _attention_reference(q: Array, k: Array, v: Array) -> tuple[Array, ...]:
    weights = _softmax(q @ k.mT / 8)
    shares = weights * (q @ v.mT) / 8
    d_scores = shares - weights * shares.sum(-1, keepdims=True)
    return weights @ v, weights[:, :1] @ v, d_scores @ k, d_scores.mT @ q, weights.mT @ q


def _scattered(xp: Any, values: Any, keys: Any) -> Any:
    sums, lasts = (xp.zeros(_BINS, values.dtype, device=values.device) for _ in range(2))
    xp.add.at(sums, keys, values)
    lasts[keys] = values
    return sums, lasts


def _planes(dtype: DType, size: int) -> list[Array]:
    return [_numbers(dtype, size // 1024 + 1, 32, 32)]


def _pools(xp: Any, x: Any) -> Any:
    """Maxima, means, and the gradient that takes each mean to its window's maximum."""
    x = ct.asarray(x.copy(), requires_grad=True)
    maxima, means = ct.nn.max_pool2d(x, 2), ct.nn.avg_pool2d(x, 2)
    return maxima, means, *ct.grad(maxima, [x], gradient=means)


def _pooled_blocks(x: Array) -> tuple[Array, ...]:
    blocks = x.reshape(-1, 16, 2, 16, 2).swapaxes(2, 3).reshape(-1, 16, 16, 4)
    shares = (blocks.argmax(3, keepdims=True) == np.arange(4)) * blocks.mean(3, keepdims=True)
    gradient = shares.reshape(-1, 16, 16, 2, 2).swapaxes(2, 3).reshape(x.shape)
    return blocks.max(3), blocks.mean(3), gradient


def _images(dtype: DType, size: int) -> list[Array]:
    """A batch with 32 channels, and 3 x 3 filters."""
    return [_numbers(dtype, size // 2**16 + 1, 32, 16, 16), _numbers(dtype, 64, 32, 3, 3, seed=1)]


def _convolutions(xp: Any, *operands: Any) -> Any:
    """The result, and the gradients of half the sum of its squares."""
    x, w = (ct.asarray(each.copy(), requires_grad=True) for each in operands)
    y = ct.nn.conv2d(x, w, padding=1)
    return y, *ct.grad(y, [x, w], gradient=y.detach())


def _sums_over_windows(x: Array, w: Array) -> tuple[Array, ...]:
    def windows(images: Array) -> Array:
        padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))

    y = np.einsum("nchwrs,kcrs->nkhw", windows(x), w, optimize=True)
    dx = np.einsum("nkhwrs,kcrs->nchw", windows(y), w[..., ::-1, ::-1], optimize=True)
    return y, dx, np.einsum("nchwrs,nkhw->kcrs", windows(x), y, optimize=True)


def _quantised(dtype: DType, size: int) -> list[Array]:
    """Four rows, 8-bit weights and their scales."""
    side = math.isqrt(size) // 16 * 16 + 128
    weights = _numbers(np.dtype("int8"), side, side)
    return [_numbers(dtype, 4, side), weights, _numbers(dtype, side, 1, seed=1)]


def _quantised_products(xp: Any, x: Any, weights: Any, scales: Any) -> Any:
    return x[0] @ (weights * scales).T, x @ (weights * scales).T, x[0] @ (weights * scales)


def _singular_vectors(xp: Any, a: Any) -> Any:
    """Their signs are free, so they are judged by the product that they give."""
    u, values, vh = xp.linalg.svd(a)
    return values, (u * values[..., None, :]) @ vh


def _eigenvectors(xp: Any, a: Any) -> Any:
    values, vectors = xp.linalg.eigh(a)
    return values, (vectors * values[..., None, :]) @ vectors.conj().mT


def _small_factorisations(xp: Any, a: Any) -> Any:
    linalg = xp.linalg
    factors = linalg.cholesky(a), linalg.inv(a), *linalg.qr(a)
    return *factors, linalg.eigvalsh(a), linalg.svdvals(a)


def _medians(xp: Any, x: Any) -> Any:
    """By a network, and by counting."""
    from ..scipy import ndimage

    return tuple(ndimage.median_filter(x, size, mode="wrap") for size in _MEDIAN_SIZES)


def _sorted_windows(x: Array) -> tuple[Array, ...]:
    windows = ([np.roll(x, i - n // 2) for i in range(n)] for n in _MEDIAN_SIZES)
    return tuple(np.median(window, axis=0) for window in windows)


def _sparse_operands(dtype: DType, size: int) -> list[Array]:
    """Entries in rows of uneven length, and a dense operand."""
    values, columns = _keyed(lambda size: _BINS)(dtype, size)
    starts = np.append(0, _segments(dtype, size)[1])
    return [values, columns, np.append(starts, size), _numbers(dtype, _BINS, 8, seed=1)]


def _sparse_products(xp: Any, values: Any, columns: Any, indptr: Any, x: Any) -> Any:
    from ..scipy import sparse

    matrix = sparse.csr_array((values, columns, indptr), (indptr.size - 1, _BINS))
    return matrix @ x[:, 0], matrix @ x


def _sums_of_rows(values: Array, columns: Array, indptr: Array, x: Array) -> tuple[Array, Array]:
    sums = np.zeros((indptr.size - 1, x.shape[1]), x.dtype)
    np.add.at(sums, np.repeat(np.arange(len(sums)), np.diff(indptr)), values[:, None] * x[columns])
    return sums[:, 0], sums


def _product(a: Array, b: Array) -> Array:
    """NumPy takes a minute over large integer matrices. These are small enough for floats."""
    if _kind(a.dtype) in "fc":
        return a @ b
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(a.dtype)


def _inverse_functions(xp: Any, x: Any) -> Any:
    return xp.arcsin(x / 2) * xp.arctanh(x / 2) + (x + 2) ** x / xp.sqrt(x + 3) + xp.log1p(x / 2)


def _philox_block(counters: Array) -> Array:
    """Philox4x32-10 with a zero key and stream: a row of four words for each counter."""
    mask, zeros = np.uint64(2**32 - 1), np.zeros_like(counters)
    x, y, z, w = zeros, zeros, counters, zeros
    for turn in range(10):
        first, second = x * np.uint64(0xD2511F53), z * np.uint64(0xCD9E8D57)
        x, y = (second >> 32) ^ y ^ (turn * 0x9E3779B9 % 2**32), second & mask
        z, w = (first >> 32) ^ w ^ (turn * 0xBB67AE85 % 2**32), first & mask
    return np.stack([x, y, z, w], axis=1).astype("<u4")


def _philox(positions: Array) -> tuple[Array, Array]:
    """The first numbers of 32 bits, and the first of 64."""
    words = _philox_block(positions[: positions.size // 2 + 1]).reshape(-1)
    return words[: positions.size], words.view("<u8")[: positions.size]


_ALL, _ORDERED = "biuhfc", "biuhf"

FAMILIES = (
    Family("bandwidth", _ALL, _vector, lambda xp, x: x + x),
    Family("map", _ALL, _vectors, lambda xp, a, b: a * b + a),
    Family(
        "functions",
        "hfc",
        _vector,
        lambda xp, x: xp.exp(x) * xp.sin(x) + xp.log(x + 2) / xp.cos(x) + xp.tanh(x),
    ),
    Family("inverse functions", "hfc", _vector, _inverse_functions),
    Family("powers", "iuhf", _vectors, lambda xp, a, b: (abs(a) + 1) ** (b % 3) + a // 7),
    Family("transposed map", _ALL, _squares, lambda xp, a, b: a + b.T),
    Family("stencil", "hf", _square, lambda xp, u: u[:-2, 1:] + u[2:, 1:] - 2 * u[1:-1, :-1]),
    Family("total", _ALL, _vector, lambda xp, x: abs(x).mean()),
    Family("row sums", _ALL, _square, lambda xp, x: x.sum(1)),
    Family("column sums", _ALL, _square, lambda xp, x: x.sum(0)),
    Family("argmax", _ORDERED, _square, lambda xp, x: x.argmax(1)),
    Family("softmax", "hf", _square, lambda xp, x: ct.nn.softmax(x), reference=_softmax),
    Family("gather", _ALL, _keyed(lambda size: size), lambda xp, x, keys: x[keys]),
    Family("scatter", _ALL, _keyed(lambda size: _BINS), _scattered, 64),
    Family("bincount", "f", _keyed(lambda size: _BINS), lambda xp, _, keys: xp.bincount(keys)),
    Family("scan", _ALL, _vector, lambda xp, x: x.cumsum(), 256),
    Family("sort", _ALL, _vector, lambda xp, x: xp.sort(x)),
    Family("row argsort", _ALL, _square, lambda xp, x: xp.argsort(x, kind="stable")),
    Family("select", _ORDERED, _vector, lambda xp, x: xp.partition(x, len(x) // 3)[len(x) // 3]),
    Family("search", _ORDERED, _table_and_values, lambda xp, t, x: xp.searchsorted(t, x)),
    Family("compress", _ALL, _vector, lambda xp, x: x[x.real > 0]),
    Family("segments", _ALL, _segments, lambda xp, x, starts: xp.add.reduceat(x, starts)),
    Family(
        "correlate",
        _ALL,
        lambda dtype, size: [_numbers(dtype, size), _numbers(dtype, 33, seed=1)],
        lambda xp, x, taps: xp.correlate(x, taps),
    ),
    Family(
        "rank filter",
        _ORDERED,
        lambda dtype, size: _vector(dtype, size // 16 + 1),
        _medians,
        0,
        _sorted_windows,
    ),
    Family("pool", "f", _planes, _pools, reference=_pooled_blocks),
    Family("sparse product", _ALL, _sparse_operands, _sparse_products, 64, _sums_of_rows),
    Family(
        "matmul",
        _ALL,
        lambda dtype, size: _squares(dtype, size // 4),
        lambda xp, a, b: a @ b,
        reference=_product,
    ),
    Family(
        "dense layer",
        "hf",
        lambda dtype, size: _squares(dtype, size // 4),
        lambda xp, a, b: xp.maximum(a @ b + b[0], 0),
    ),
    Family("quantised matvec", "hf", _quantised, _quantised_products),
    Family("convolution", "hf", _images, _convolutions, 64, _sums_over_windows),
    Family("matvec", _ALL, _square, lambda xp, a: (a @ a[0], a[0] @ a)),
    Family("attention", "hf", _heads, _attention, 64, _attention_reference),
    Family("fft", "c", _vector, lambda xp, x: xp.fft.fft(x)),
    Family("real fft", "f", _square, lambda xp, x: xp.fft.rfft2(x)),
    Family("cholesky", "fc", _large_definite, lambda xp, a: xp.linalg.cholesky(a)),
    Family("lu", "fc", _large_definite, lambda xp, a: xp.linalg.inv(a), 64),
    Family("qr", "fc", _large_definite, lambda xp, a: tuple(xp.linalg.qr(a)), 64),
    Family("eigh", "fc", _large_definite, _eigenvectors, 256),
    Family("svd", "fc", _large_definite, _singular_vectors, 256),
    Family(
        "small matrices",
        "fc",
        lambda dtype, size: _definite(dtype, 4, size // 256 + 1),
        _small_factorisations,
        64,
    ),
    Family(
        "random",
        "f",
        lambda dtype, size: [np.arange(size, dtype=np.uint64)],
        lambda xp, at: (_core.philox32(at, 0, 0), _core.philox64(at, 0, 0)),
        reference=_philox,
    ),
    Family(
        "normal numbers",
        "f",
        _vector,
        lambda xp, chances: xp.erf(_core.normal(chances) / math.sqrt(2)),
        256,
        lambda chances: np.sign(chances) - chances,
    ),
)
