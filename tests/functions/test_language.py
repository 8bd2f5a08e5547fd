"""Every function composed in Python, against NumPy, over layouts and dtypes.

`x` and `y` have shape (3, 4) unless a table says otherwise. Functions that sort, scan or multiply
matrices take fewer dtypes, since those kernels are compiled for each.
"""

import copy
import pickle

import numpy as np
import pytest

import cltensor as ct
from expressions import cases, check_everywhere, lines
from support import DTYPES, FAITHFUL_LAYOUTS, SHAPED_LAYOUTS, assert_equal, dtypes, shared_device

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on empty and NaN

EVERY = ("float32", *DTYPES)
FEW = ("float32", "int64")

VIEWS = cases("""
    xp.shape(x), xp.ndim(x), xp.size(x), xp.size([[1, 2]], 1)
    xp.array(x), xp.array(x, ndmin=3), xp.array(x, copy=None, ndmin=3), xp.array(x, "complex64")
    xp.array(x, order="F").ravel("F"), xp.asarray(x.T, None, "C").ravel(), xp.asanyarray(x)
    xp.asfortranarray(x).T.ravel(), x.tobytes(), x.tobytes("F"), xp.isscalar(x.sum())
    xp.iscomplexobj(x), xp.isrealobj(x), xp.isscalar(x[None]), xp.isscalar(1.5)
    x.flat[::5], x.flat[[3, -1]], x.flat[2], list(x.flat), len(x.flat)
    xp.ascontiguousarray(x), xp.ravel(x), x.ravel("F"), x.flatten(), x.flatten("F")
    xp.expand_dims(x, 0), xp.expand_dims(x, -1), xp.expand_dims(x, (0, -1))
    xp.expand_dims(x, 2)
    xp.squeeze(x[None, ..., None]), x[None, ..., None].squeeze(0), xp.squeeze(x[None], (0,))
    xp.atleast_1d(x), xp.atleast_2d(x), xp.atleast_3d(x), xp.atleast_2d(x, y, [1, 2])
    xp.atleast_2d(x[..., 0]), xp.atleast_3d(x[..., 0]), xp.atleast_3d(x[None])
    xp.broadcast_arrays(x, y[None], 1), xp.broadcast_shapes(x.shape, (2, 1, 1))
    xp.transpose(x), x.transpose(), x[None].transpose(None)
    xp.transpose(x[None], (2, 0, 1)), x[None].transpose(1, 2, 0), x.transpose((-1, 0))
    xp.swapaxes(x[None], 0, -1), x[None].swapaxes(0, 0)
    xp.moveaxis(x[None], 0, -1), xp.moveaxis(x[None], (0, 1), (2, 0))
    xp.matrix_transpose(x)
    xp.flip(x), xp.flip(x[None], 0), xp.flip(x, ())
    xp.flip(x, -1), xp.fliplr(x), xp.flipud(x)
    [xp.rot90(x, k) for k in range(-1, 5)], xp.rot90(x[None], 1, (2, 0))
    [xp.diagonal(x, k) for k in range(-4, 6)], x[None].diagonal(1, 2, 1), xp.diag(x, -1)
    xp.split(x, 2, 1), xp.split(x, [1, 9, 2]), xp.split(x, np.array([-1]), -1)
    xp.array_split(x, 3, 1), xp.array_split(x, 5)
    xp.hsplit(x, 2), xp.hsplit(x.ravel(), [5]), xp.vsplit(x, [1]), xp.dsplit(x[None], 4)
    xp.unstack(x), xp.unstack(x, axis=-1)
    xp.real(x), xp.imag(x), xp.lib.stride_tricks.sliding_window_view(x, 2, -1)
""")

COPIES = cases("""
    xp.concat((x, y)), xp.concatenate([x, y[..., :0], x[..., :1]], -1)
    xp.concat((x, y, [True]), axis=None), xp.append(x, y), xp.append(x[None], y[None], 0)
    xp.concat((x, y), dtype="complex64"), xp.concat(x)
    xp.concat((x, 1), axis=None)
    xp.stack((x, y)), xp.stack([x, y, x], -1), xp.stack([x], dtype="complex64")
    xp.hstack((x, y)), xp.vstack((x, y)), xp.dstack((x, y)), xp.column_stack((x, y))
    u, v = x.ravel(), y.ravel(); xp.hstack((u, v)), xp.vstack((u, v)), xp.column_stack((u, v))
    xp.tile(x, 2), xp.tile(x, (2, 1, 3)), xp.tile(x, 1), xp.tile(x, (0, 2)), xp.tile(x, ())
    xp.repeat(x, 2), x.repeat(3, -1), xp.repeat(x, 1, 0), xp.repeat(x, [0], 0)
    xp.roll(x, 1), xp.roll(x, -14), xp.roll(x, 0)
    xp.roll(x, 5, -1), xp.roll(x, (1, -1), (0, 1)), xp.roll(x, (1, 2), 1), xp.roll(x, 1, (0, 1))
    xp.pad(x, 1), xp.pad(x, (0, 2), constant_values=1), xp.pad(x, 0)
    xp.pad(x, ((1, 0), (2, 1)), constant_values=((1, 2), (3, 4)))
    [xp.pad(x, ((0, 7), (9, 2)), mode) for mode in ("edge", "wrap", "reflect", "symmetric")]
    xp.pad(x[:1], 2, "reflect"), xp.pad(x[:1], 2, "symmetric")
    xp.meshgrid(x, y[..., :1]), xp.meshgrid(x, y, x, indexing="ij", sparse=True), xp.meshgrid(x)
    xp.tril(x), xp.triu(x, 1), xp.tril(x[None], -1), xp.triu(x.ravel()), xp.diag(x.ravel(), -2)
    z = x.copy(); xp.fill_diagonal(z, 1); z
    xp.take(x, [2, -1, 2]), x.take(-1), xp.take(x, np.array([[1], [0]], "u1"))
    xp.take(x, xp.asarray([[3, -4]]), 1), xp.take(x, [], 0), xp.take(x, 1, -1)
    xp.take(x, [-9, 1, 9], 1, mode="wrap"), xp.take(x, xp.asarray([-9, 1, 9]), 1, mode="clip")
    xp.take_along_axis(x, xp.asarray([[3, -1, 0]]), 1), xp.take_along_axis(x, np.array([5]), None)
    z = x.copy(); xp.put_along_axis(z, xp.asarray([[3], [0], [-2]]), y[:, :1], 1); z
    z = x.copy(); xp.put_along_axis(z, np.array([[1, 0, 1]]), y[:, :3], 1); z
    xp.delete(x, 1), xp.delete(x, [0, -1, 0], 1), xp.delete(x[None], slice(1, None), -1)
    xp.insert(x, 1, y[0]), xp.insert(x, -1, y[:, 0], 1), xp.insert(x, [3], y, 0)
    xp.insert(x, [4, 0, -4, 0], y, 1), xp.insert(x[None], [], 1, 0), xp.insert(x, [1, 1], 1)
    xp.insert(x, slice(1, None, 2), 1, 1), xp.insert(x, np.array([True, False, True]), y[0], 0)
    xp.delete(x, (0, 2), 0), xp.delete(x, [True, False, True], 0)
    z = x.copy(); xp.put_along_axis(z, np.array([5, -1]), y[0, :2], None); z
    z = x.copy(); xp.put(z, (3, 5), y[0, :2]); xp.put(z, [True, True], y[1, :2]); z
    z = x.copy(); xp.put(z, True, y[0, 0]); z
    x.flat == x[0, 0], x.flat != y.flat
    xp.compress([0, 1, 1], x, 0), xp.compress(x.ravel() != 0, y)
    xp.r_[x, y], xp.r_[x.ravel() != 0, 1, 2:4], xp.c_[x, y[:, 0]], xp.c_[x[None], y[None]]
    z = x.copy(); z.T.flat[::5] = y[0, :2]; z.flat[[1, 1]] = y[1, :2]; z.flat[-1] = 1; z
    z = x.copy(); z.flat = y[0, :3]; xp.put(z, [7, 0], y[2, 0]); z.put(-1, y[1]); z
    z = x.copy(); xp.copyto(z, y[..., :1]); xp.copyto(z[None], True, where=x != y); z
    xp.where(x != y, x, y), xp.select([x == y, x != 0], [y, x], True)
    xp.count_nonzero(x, -1), xp.count_nonzero(x == y, (), keepdims=True)
    xp.nonzero(x), (x != y).nonzero(), xp.where(x == y), xp.nonzero(x[None] != 1)
    xp.flatnonzero(x), xp.argwhere(x), xp.argwhere(x != x)
    z = xp.pad(x, ((1, 2), (2, 0))); xp.trim_zeros(z), xp.trim_zeros(z, "F")
    z = xp.pad(x, ((1, 2), (2, 0))); xp.trim_zeros(z, "b", 0)
    xp.trim_zeros(x.ravel() != x.ravel()), xp.trim_zeros(x)
    xp.isin(x, y), xp.isin(x, x[..., :1], invert=True), xp.isin(x, []), xp.isin(True, x)
    xp.array_equal(x, y), xp.array_equal(x, x)
    xp.array_equal(x, x[None]), xp.array_equal(x, x, True)
""")

CONSTRUCTORS = cases("""
    xp.identity(3), xp.identity(0, "int8"), xp.tri(3), xp.tri(2, 4, -1, "bool")
    xp.tril_indices(3), xp.triu_indices(3, 1, 5)
    xp.indices((2, 3)), xp.indices((2, 0), "int8")
    xp.ix_([1, 0], [True, False, True], []), xp.unravel_index([[0, 7], [23, 11]], (2, 3, 4))
    xp.diag_indices(3), xp.ravel_multi_index(([[1], [0]], [2, 0], 3), (2, 3, 4))
    xp.eye(N=2, M=3), xp.arange(start=1, stop=4), xp.linspace(start=[0, 2], stop=4, num=3, axis=1)
    xp.mgrid[:3], xp.mgrid[1:4, 0:1:5j], xp.ogrid[:2, -1:1:0.5], xp.r_[1, 2.5], xp.c_[1:3, 4:6]
    xp.r_[3:], xp.mgrid[3:]
    xp.logspace(0, 3, 4, base=2), xp.logspace(1, 3, 2, False, dtype="int16")
    z = xp.asarray([200, 3], "uint8"); xp.clip(z, 300, 400.0), xp.clip(z, 0.5, 300)
    xp.clip(xp.zeros(2, "float16"), 0.3, xp.ones(2, "float32")), xp.clip(xp.arange(3), [1], 1.5)
    xp.can_cast("<i4", ">i4"), xp.can_cast(">f2", ">f4"), xp.can_cast("i4", "U20", "same_kind")
    xp.promote_types("int8", "uint8"), list(xp.ndindex(1, 2))
    xp.e, xp.pi, xp.inf, xp.newaxis, xp.nan != xp.nan
""")

# With NaN and infinities among the floats.
ELEMENTWISE = cases("""
    xp.round(x), x.round(1), xp.around(x, -1), xp.rint(x), xp.fabs(x), xp.absolute(x)
    xp.exp2(x % 9), xp.deg2rad(x), xp.radians(x), xp.rad2deg(x), xp.degrees(x), xp.angle(x)
    xp.arcsin(x), xp.arccos(x), xp.arctan(x), xp.arcsinh(x), xp.arccosh(x), xp.arctanh(x)
    xp.arctan2(x, y), xp.power(x, 2), xp.mod(x, y), xp.true_divide(x, y)
    xp.cbrt(x), xp.modf(x), xp.fix(x), xp.fmod(x, y), xp.fmod(x, 7), xp.heaviside(x * (y > 0), y)
    z = x.copy(); (xp.add(x, y, out=z, where=y > 0) is z, xp.abs(y, z, where=x[0, 0] > 0))[:]
    z = xp.ones(x.shape, "float32"); xp.divide(x > 0, y > 0, out=z, where=y > 0, dtype="float32")
    xp.fmax(x, y), xp.fmin(x, y), xp.fmax(x, 1), xp.isposinf(x), xp.isneginf(y), xp.conjugate(x)
    xp.nan_to_num(x), xp.nan_to_num(y, nan=2, posinf=3, neginf=4)
    z = x.copy(); xp.nan_to_num(z, False); z
    xp.isclose(x, y, 0.5, 0.5), xp.isclose(x, x), xp.isclose(x, x, equal_nan=True), xp.isclose(x, 1)
    xp.allclose(x, y), xp.allclose(x, x, equal_nan=True), xp.allclose(1, 1 + 1e-6)
    z = xp.zeros(x.shape, "float32"); (xp.fmax(x > 0, y > 0, out=z) is z, z)[:]
    xp.subtract.outer(x, y), xp.maximum.outer(x, [1, 2])
    xp.diff(x), xp.diff(x, 2, 0), xp.diff(x, 9), xp.diff(x, prepend=x[0, 0], append=y[:, :2])
""")

BITWISE = cases("""
    xp.invert(x), xp.bitwise_not(x), xp.left_shift(x, 2), xp.right_shift(x, 1)
""")

COMPLEX = cases("""
    xp.round(x, 1), xp.angle(x), xp.angle(x, True), xp.isclose(x, y, 1), xp.nan_to_num(x / 0)
    x.conj(), x.conjugate(), x.real.conj()
    xp.correlate(x[0], y[0, :2]), xp.correlate(x[0, :2], y[0], "same")
    xp.vdot(x, y), xp.vecdot(x, y), xp.nanvar(x), xp.nanmean(x, 0), xp.average(x, 0, y)
    xp.linalg.norm(x), xp.linalg.vector_norm(x, ord=1), xp.linalg.matrix_norm(x, ord=1)
    z = xp.asarray([complex(-np.inf, -1), np.nan], "complex64"); xp.nanmax(z), xp.nanmin(-z)
    xp.cov(x, dtype="complex64"), xp.corrcoef(x, dtype="complex64")
""")

# With NaN and infinities among the floats.
REDUCTIONS = cases("""
    xp.amax(x), xp.amin(x, -1), xp.ptp(y, keepdims=True)
    xp.nansum(x), xp.nansum(y, 0, keepdims=True), xp.nanprod(x, 0), xp.nansum(x, dtype="float32")
    xp.nanmax(x), xp.nanmin(y, 0), xp.nanmax(y[:, ::3], 1, keepdims=True), xp.nanmax(y[:1], 0)
    xp.nanargmax(x), xp.nanargmin(y, 1, keepdims=True)
    xp.nanmean(x), xp.nanmean(y[:1], 0), xp.nanvar(y, 1), xp.nanstd(y, 0, ddof=2, keepdims=True)
    xp.nanmean(x), xp.nanvar(x), xp.nanstd(y)
    z = xp.asarray([1, 2, 8]); xp.nanmean(z, dtype="int32"), xp.nanvar(z, ddof=3)
    xp.add.reduce(x), xp.multiply.reduce(x, None, keepdims=True), xp.add.reduce(x, initial=2)
    xp.maximum.reduce(x), xp.minimum.reduce(x, None)
    xp.logical_or.reduce(x), xp.logical_and.reduce(x)
    xp.maximum.reduce(x, 0, initial=1), xp.minimum.reduce(x, None, "float32", initial=0)
""")

SUMS = cases("""
    xp.trace(x), x[None].trace(1, 1, 2, "float32"), xp.linalg.trace(x[None], offset=-1)
    xp.trapezoid(x), xp.trapezoid(x, dx=0.5, axis=0), xp.trapezoid(x, y[0]), xp.trapezoid(x, y)
    xp.gradient(x), xp.gradient(x, 0.5, 2), xp.gradient(x[:2], 3, axis=0), xp.polyval(y[0], x)
    xp.divmod(x, 3), divmod(x, -2)
    xp.outer(x, y), xp.kron(x, y), xp.kron(x.ravel(), y[None]), xp.vdot(x, y)
    xp.vecdot(x, y), xp.vecdot(x[None], y[:, :1], axis=-2)
    xp.cross(x[:, :3], y[:1, :3]), xp.linalg.cross(x, y, axis=0)
    [xp.convolve(x.ravel(), y[0, :n], m) for n in (1, 3, 4) for m in ("full", "same", "valid")]
    xp.convolve(x[0, :2], y.ravel(), "same"), xp.convolve(x[0] > 0, y[0, :3] > 0)
    k = xp.asarray([np.inf, 1, 2], "f4"); xp.convolve(x[0], k), xp.convolve(x[0], k[::-1], "same")
    k = xp.asarray([1, np.nan], "f4"); xp.correlate(x[0], k, "full")
    [xp.correlate(x[0, :3], y[0, :n], m) for n in (2, 3, 4) for m in ("full", "same", "valid")]
    xp.sinc(x * (y > 0)), xp.geomspace(1, 1000, 4), xp.geomspace(-8, -2, 3, False)
    xp.linalg.diagonal(x[None], offset=1), xp.linalg.outer(x[0], y[:, 0])
    xp.linalg.norm(x), xp.linalg.norm(x, keepdims=True), xp.linalg.vector_norm(x, ord=np.inf)
    [xp.linalg.norm(x, p, 0) for p in (None, 0, 1, 2, 3, -1, 0.5, np.inf)]
    [xp.linalg.norm(x, p) for p in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)]
    xp.linalg.norm(x[None], 1, (2, 1), True), xp.linalg.matrix_norm(x[None], keepdims=True)
    xp.linalg.vector_norm(x[None], axis=(0, 2), keepdims=True, ord=-np.inf)
""")

PRODUCTS = cases("""
    xp.dot(x, y.T), x.dot(2), xp.inner(x, y), xp.tensordot(x, y, 0), xp.tensordot(x, y, x.ndim)
    xp.dot(x[0], y[1]), xp.dot(x, y[0]), xp.dot(x[:, 0], y), xp.dot(x[None], xp.stack((y.T, x.T)))
    xp.tensordot(x, y, np.array([[0], [0]]))
    xp.tensordot(x, y.T, 1), xp.tensordot(x, y, (0, 0)), xp.tensordot(x, y.T, ([1, 0], [0, 1]))
    [xp.linalg.matrix_power(x[:, :3], n) for n in (0, 2, 5)]
    xp.einsum("...", x), xp.einsum("...->...", x), xp.einsum("...,...", x, y)
    xp.einsum("ji", x), xp.einsum("ij->j", x), xp.einsum("ij ->", x), xp.einsum("bA", x)
    xp.einsum("ii", x[:, 1:]), xp.einsum("ii->i", x[:, : len(x)])
    xp.einsum("ii,ij->j", x[:, 1:], y)
    xp.einsum("ij,kj", x, y), xp.einsum("ij,ik->kj", x, y), xp.einsum("ij,kl->li", x, y)
    xp.einsum("ij,ij->i", x, y), xp.einsum("ij,ij", x, y), xp.einsum("ij,ij->ji", x, y[:1])
    xp.einsum("bi,bj->bij", x, y), xp.einsum("bij,bjk->bik", x[:, :, None], y[:, None])
    xp.einsum("...j,kj->...k", x[:, None], y), xp.einsum("i...,i...", x[:, None], y[..., None])
    xp.einsum("ij,kj,kl,l->i", x, y, x, y[0], optimize=True), xp.einsum(",ij", x[0, 0], y)
    xp.einsum("ij,ij", x, y, dtype=xp.result_type(x, "float32"))
    xp.cov(x), xp.cov(x, y, False, True), xp.cov(x[0]), xp.cov(x[0], y[0], ddof=2)
    xp.corrcoef(x), xp.corrcoef(x[0], y[0]), xp.corrcoef(x[0])
""")

# With NaN and infinities among the floats.
ORDERED = cases("""
    xp.cumsum(x), x.cumsum(-1), xp.cumprod(x, 0)
    x.cumprod(), xp.cumsum(x > 0), xp.cumsum(x, 0, "f4")
    xp.cumulative_sum(x, axis=0, include_initial=True)
    xp.cumulative_prod(x.ravel(), include_initial=True)
    xp.nancumsum(x), xp.nancumprod(x, 0)
    xp.add.accumulate(x), xp.multiply.accumulate(x, -1)
    xp.maximum.accumulate(x), xp.minimum.accumulate(x)
    xp.sort(x), xp.sort(x, 0, "stable")
    xp.sort(x, None), xp.argsort(x, None, stable=True), x.argsort(kind="stable")
    z = x.copy(); z.T.sort(); z
    xp.partition(x, 1)[..., 1], xp.take_along_axis(x, xp.argpartition(x[None], -1, 1)[0], 0)[-1]
    z = x.copy(); z.partition(2, 0); z[2], xp.take_along_axis(x, x.argpartition(1), -1)[:, 1]
    xp.lexsort((x[None], y[None] > 0)), xp.lexsort([x[:], y > 0, x > 0], 0), xp.lexsort(x > 0)
    t = xp.sort(x, None); xp.searchsorted(t, y), t.searchsorted(x), xp.searchsorted(t, x, "right")
    xp.searchsorted(x.ravel(), [0.5, 99], sorter=xp.argsort(x, None)), xp.searchsorted([1], x)
    xp.digitize(x, [-1, 0, 1]), xp.digitize(x, [50, 0, 0, -1], True)
    xp.unique(x), xp.unique(x, equal_nan=False), xp.unique(xp.floor(x / 2), True, True, True)
    xp.unique(x, return_counts=True), xp.unique(x, return_inverse=True)
    z = (x > 0) * 1; xp.unique(xp.vstack((z, z)), True, True, True, 0), xp.unique(z, axis=1)
    xp.unique_all(x), xp.unique_counts(xp.floor(x / 2))
    xp.unique_inverse(x), xp.sort(xp.unique_values(x))
    xp.union1d(x, y), xp.intersect1d(x, x[..., 1:]), xp.setdiff1d(x, x[..., :1])
    xp.isin(x, xp.tile(y, 3)), xp.isin(x, xp.tile(x, 3)[..., 1:])
    xp.median(x), xp.nanmedian(y), xp.median(x, keepdims=True)
    xp.median(x, 0), xp.median(y, 1, keepdims=True), xp.nanmedian(x, 0), xp.nanmedian(y[:1], 0)
    xp.repeat(x, [2, 0, 1, 3], 1), xp.repeat(x, xp.asarray([0, 0, 2]), 0)
""")

# NumPy refuses these an empty sample, or gives them an odd dtype.
NOT_EMPTY = cases("""
    xp.average(x), xp.average(x, -1, returned=True)
    xp.average(x, weights=abs(y) + 1, keepdims=True)
    xp.average(x, 0, [1, 2, 3], True), xp.average(x, (1, 0), abs(y.T) + 1)
    xp.quantile(x, 0.3), xp.quantile(x, [0, 0.5, 1]), xp.percentile(x, 80, keepdims=True)
    xp.quantile(x, [0, 1]), xp.percentile(x, 100)
    xp.quantile(x, np.array([[0.1], [0.9]]), 1)
    xp.percentile(x[None], [5, 50], (0, 1), keepdims=True)
    [xp.quantile(x, [0.25, 0.5, 1], 0, method=m) for m in ("lower", "higher", "nearest")]
    xp.quantile(x, [0.25, 0.5, 1], 0, method="midpoint")
    z = xp.where(y > 0, x, np.nan); xp.quantile(z, 0.5, 0), xp.nanquantile(z, 0.4, 0)
    z = xp.where(y > 0, x, np.nan); xp.nanpercentile(z, 75)
    z = xp.where(y > 0, x, np.nan); xp.nanquantile(z, 0.5, 1, method="higher", keepdims=True)
    z = (abs(x) * 3).astype("int64").ravel(); xp.bincount(z % 5, y.ravel())
    z = (abs(x) * 3).astype("int64").ravel(); xp.bincount(z, y.ravel(), 40)
""")

DISTRIBUTIONS = cases("""
    z = (abs(x) * 3).astype("int64").ravel(); xp.bincount(z % 5), xp.bincount(z, minlength=40)
    xp.histogram(x), xp.histogram(x, 40)
    xp.histogram(x, 3, (-1, 1)), xp.histogram(x, [-50, 0, 0, 1, 50])
    xp.histogram(x, 4, weights=y), xp.histogram(x, 40, (-2, 2), weights=y)
    xp.histogram(x, 4, density=True)
    xp.interp(x, [-1, 0.25, 0.75, 40], [3, xp.inf, xp.inf, 0])
    xp.interp(x, [-1, 0, 0.5, 40], [3, 1, 2, 0]), xp.interp(x, [0], [1], -1, 2)
    z = x.copy(); xp.add.at(z, [0, 2, 0], y); z
    z = x.copy(); xp.maximum.at(z, (xp.asarray([1, 1]), [2, 2]), y[0, :2]); z
    z = x.copy(); xp.multiply.at(z, (slice(None), [3, 3]), 2); xp.minimum.at(z, 1, y[0]); z
""")


@pytest.mark.quick
@pytest.mark.parametrize("code", VIEWS + COPIES)
def test_moving_elements(code):
    check_everywhere(code, (3, 4), EVERY, exact=True)


def test_append_makes_an_array_of_a_number():
    dtypes = [each for each in EVERY if each != "bfloat16"]  # whose promotion NumPy may refuse
    check_everywhere("xp.append(x, 1)", (3, 4), dtypes, exact=True)


@pytest.mark.parametrize("code", CONSTRUCTORS)
def test_constructors(code):
    check_everywhere(code, (1,), ["float32"], layouts=["contiguous"], exact=True)


@pytest.mark.parametrize("code", ELEMENTWISE + REDUCTIONS)
def test_formulas(code):
    check_everywhere(code, (3, 4), ["float32", "float16", *dtypes("iu")], special=True)


@pytest.mark.parametrize("code", BITWISE)
def test_bitwise_names(code):
    check_everywhere(code, (3, 4), dtypes("iu"))


@pytest.mark.parametrize("code", COMPLEX)
def test_complex_numbers(code):
    check_everywhere(code, (3, 4), ["complex64"], layouts=FAITHFUL_LAYOUTS)


@pytest.mark.parametrize("code", SUMS + PRODUCTS + DISTRIBUTIONS)
def test_sums_and_distributions(code):
    check_everywhere(code, (3, 4), FEW)


@pytest.mark.parametrize("code", NOT_EMPTY)
def test_statistics_of_samples(code):
    check_everywhere(code, (3, 4), FEW, layouts=(*SHAPED_LAYOUTS, "0-d"))


def test_cube_roots_of_cubes_are_exact():
    roots = ct.arange(-50, 50, dtype="float32")
    assert_equal(ct.cbrt(roots * roots * roots), roots.numpy())


@pytest.mark.quick
@pytest.mark.parametrize(
    "code",
    lines("""
        total = x.sum(); before = total; total += 1; before, total
        first = x[0, 0]; first *= 2; first /= 4; first, x.copy()
        t = x[0] @ y[0]; t0 = t; t -= 1; u = t + 1; u0 = u; u += 1; t0, t, u0, u
        s = x.max().astype("int32").copy(); s0 = s; s /= 2; s0, s
        cell = x[0, 0, ...]; cell += 1; x.copy()
        x[0, 0] += 0.5; x.copy()
        row = y[:, 0].argmax(); x[row][1] = 7; x[row, 2:] += 1; x.copy()
        n = (x == x).sum() // 4; [0] * n, n * (1, 2)
    """),
)
def test_scalars_behave_as_numpys(code):
    check_everywhere(code, (3, 4), FEW, layouts=FAITHFUL_LAYOUTS)


def test_a_scalar_that_becomes_a_leaf_is_updated_in_place():
    parameter = alias = ct.ones(3).sum()
    parameter.requires_grad = True
    with ct.no_grad():
        alias -= 1
    assert parameter.item() == 2


def test_statistics_of_nothing():
    nothing = ct.zeros((0, 2), "float32")
    assert_equal(ct.quantile(nothing, 0.5, 0), np.full(2, np.nan, "float32"))
    assert_equal(ct.average(nothing, weights=nothing), np.float32(np.nan))
    assert_equal(ct.bincount([], [], 2), np.zeros(2))


@pytest.mark.parametrize("code", ORDERED)
def test_ordered(code):
    check_everywhere(code, (3, 4), FEW, special=True)


@pytest.mark.parametrize(
    ("code", "reference"),
    [
        ("xp.flatten(x)", "x.reshape(-1)"),
        ("xp.flatten(x[None, ..., None], 0, -2)", "x.reshape(x.size, 1)"),
        (
            "xp.permute_inv(xp.permute_dims(x[None], (2, 0, 1)), (2, 0, -2))",
            "x[None].transpose(0, 1, 2)",
        ),
        *(
            (f"xp.sliding_window_view({rest})", f"np.lib.stride_tricks.sliding_window_view({rest})")
            for rest in ("x, (2, 3)", "x, 2, -1", "x, (2, 2, 1), (1, 1, 0)")
        ),
        (
            "xp.pack([x[:1], x[:0], y])",
            "np.concat([x[:1], y]), np.cumsum([0, len(x[:1]), 0, len(y)])",
        ),
        ("xp.unpack(x, xp.asarray([0, 0, len(x) // 2, len(x)]))", "np.split(x, [0, len(x) // 2])"),
    ],
)
def test_names_that_numpy_spells_otherwise(code, reference):
    layouts = [*FAITHFUL_LAYOUTS, "broadcast", "empty"]
    check_everywhere(code, (3, 4), EVERY, layouts=layouts, reference=reference, exact=True)


@pytest.mark.parametrize(
    "code",
    [
        "x.take(0)",
        "ct.einsum('i,i', x, x)",
        "ct.inner(x, x)",
        "ct.linalg.det(ct.diag(x))",
        "ct.nan_to_num(x[0])",
        "ct.random.default_rng(0).choice(x)",
        "x.sum().detach()",
        "x.sum().to_device(x.device.new_queue())",
        "copy.deepcopy(x.sum())",
        "pickle.loads(pickle.dumps(x.sum()))",
    ],
)
def test_adding_to_a_scalar_leaves_its_other_names_alone(code):
    total = first = eval(code, {"ct": ct, "copy": copy, "pickle": pickle, "x": ct.ones(2, "f4")})
    total += 1
    assert total.item() == first.item() + 1


def test_integers_keep_their_digits_without_float64():
    a = np.array([123456789, 2**40 + 1, 15, 25, -15, -25, -26, 0])
    with shared_device(disable="fp64"):
        for decimals in (-1, -3, -30):
            assert ct.round(a, decimals).tolist() == np.round(a, decimals).tolist()


def test_numpys_scalars_fit_a_device_without_float64():
    with shared_device(disable="fp64"):
        x, two = ct.asarray([1.0, 3.0]), np.float64(2)
        assert ct.fmax(x, two).tolist() == ct.clip(x, two, 5).tolist() == [2, 3]


def test_nan_to_num_writes_to_an_ndarray_on_request():
    array = np.array([np.nan, 1], "float32")
    ct.nan_to_num(array)
    assert np.isnan(array[0])
    ct.nan_to_num(array, copy=False)
    assert array.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ct.interp(x, [-2, 0, 2], [-4, 0, 4])", [2, 2, 2]),
        ("ct.fmod(x, 5)", [1, 1, 1]),
        ("ct.modf(x / 2)[0]", [0.5, 0.5, 0.5]),
        ("ct.linspace(x[0], x[1], 1)", [1, 0, 0]),
    ],
)
def test_a_formulas_special_case_keeps_the_gradient(code, expected):
    x = ct.asarray([-1.0, 0.0, 1.0], requires_grad=True)
    assert ct.grad(eval(code).sum(), [x])[0].tolist() == expected


def test_uint64_meets_signed_integers_exactly():
    signed = np.arange(2**62, 2**62 + 200, 2)
    unsigned = ct.asarray([2**62 + 2, 2**62 + 3], "uint64")
    assert ct.searchsorted(signed, unsigned).tolist() == [1, 2]
    assert ct.isin(unsigned, signed).tolist() == [True, False]
