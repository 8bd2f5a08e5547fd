"""The named distributions of `Generator`: their arguments, their checks and their formulas."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._base.dtypes import int64
from .._base.operands import as_result, delivered, operand, require_cast, require_choice
from .._base.operands import integers as shape_of
from .._base.typing import ArrayLike, DType, DTypeLike, Shape, ShapeLike
from .._core import Device, Tensor, copysign, exp, log, log1p, minimum, sqrt, where
from .._functions.join_split import concat
from .._tools.custom_gradient import is_tracked
from . import _samplers, _vectors
from ._source import Source, count_of, device_of, float_request, holds, shape_and_device

Size = ShapeLike | None

_LARGEST_MEAN = 2.0**63 - 10 * 2.0**31.5  # ten deviations short of overflow

# What a parameter must be, and the test for the values that are not. As in NumPy, NaN passes the
# rules of continuous distributions, and gives NaN.
_Rule = tuple[str, Callable[[Any], Any]]
_ANY: _Rule = ("real", lambda x: False)
_POSITIVE: _Rule = ("positive", lambda x: x <= 0)
_NOT_NEGATIVE: _Rule = ("at least 0", lambda x: x < 0)
_CHANCE: _Rule = ("from 0 to 1", lambda x: (x < 0) | (x > 1) | (x != x))
_SOME_CHANCE: _Rule = ("above 0 and at most 1", lambda x: (x <= 0) | (x > 1) | (x != x))
_MEAN: _Rule = ("from 0 to 9.2e18", lambda x: (x < 0) | (x >= _LARGEST_MEAN) | (x != x))


def _checked(
    name: str, parameter: str, value: ArrayLike, rule: _Rule, dtype: DType, device: Device
) -> Tensor:
    """`value` as a tensor of `dtype`. Host data is checked on the host, so it costs no wait."""
    given: Any = value
    if not isinstance(value, Tensor):
        is_number = type(value) in (int, float) and dtype.kind == "f"
        given = np.float64(given) if is_number else _core.host_array(value)
    require_cast(name, given.dtype, dtype)
    given = given.astype(dtype, copy=False)
    wording, is_wrong = rule
    if (wrong := is_wrong(given)) is not False and wrong.any():
        raise ValueError(f"{name}: {parameter} must be {wording}, but it is {value}")
    return operand(given, device)


def _constant(name: str, shape: Tensor) -> Tensor:
    """A gradient through the accepted attempt alone would be biased, so there is none."""
    if is_tracked(shape):
        raise TypeError(f"{name}: a draw has no gradient in the distribution's shape; detach it")
    return shape


class Distributions:
    """The part of `Generator` that draws from named distributions."""

    def _next_stream(self) -> tuple[int, int]:
        raise NotImplementedError

    def _source(self, shape: Shape, dtype: DType, device: Device) -> Source:
        positions = _core.iota(count_of(shape), device).reshape(shape)
        return Source(*self._next_stream(), positions, dtype)

    def _start(
        self, name: str, size: Size, **parameters: tuple[ArrayLike, _Rule]
    ) -> tuple[Source, list[Tensor]]:
        """A source in the default float, and then the checked parameters."""
        shape, device = shape_and_device(size, *(value for value, _ in parameters.values()))
        dtype = device._default_float
        checked = [_checked(name, key, *each, dtype, device) for key, each in parameters.items()]
        return self._source(shape, dtype, device), checked

    # ---- By a formula. These are lazy, and fuse.

    def standard_exponential(
        self,
        size: Size = None,
        dtype: DTypeLike | None = None,
        method: str = "zig",
        out: Tensor | None = None,
    ) -> Tensor:
        """Exponential numbers of mean 1. Both of NumPy's methods give the same numbers here."""
        require_choice("standard_exponential", "method", method, ("zig", "inv"))
        source = self._source(*float_request("standard_exponential", size, dtype, out))
        return delivered(source.exponential(0), out)

    def exponential(self, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """Exponential numbers of mean `scale`."""
        source, (mean,) = self._start("exponential", size, scale=(scale, _NOT_NEGATIVE))
        return source.exponential(0) * mean

    def laplace(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """`loc`, plus or minus an exponential number of mean `scale`."""
        source, centre, width = self._located("laplace", loc, scale, size)
        tail = source.signed(0)
        return copysign(log(abs(tail)), tail) * width + centre

    def logistic(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """Numbers whose distribution function is the logistic one of `(x - loc) / scale`."""
        source, centre, width = self._located("logistic", loc, scale, size)
        tail = source.signed(0)
        return copysign(log(2 / abs(tail) - 1), tail) * width + centre

    def gumbel(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """Numbers from Gumbel's distribution of maxima, whose mode is `loc`."""
        source, centre, width = self._located("gumbel", loc, scale, size)
        return centre - log(source.exponential(0)) * width

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """Numbers whose logarithm is normal, with that mean and standard deviation."""
        source, (centre, width) = self._start(
            "lognormal", size, mean=(mean, _ANY), sigma=(sigma, _NOT_NEGATIVE)
        )
        return exp(source.normal(0) * width + centre)

    def rayleigh(self, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """The lengths of pairs of normal numbers whose standard deviation is `scale`."""
        source, (width,) = self._start("rayleigh", size, scale=(scale, _NOT_NEGATIVE))
        return sqrt(2 * source.exponential(0)) * width

    def weibull(self, a: ArrayLike, size: Size = None) -> Tensor:
        """Exponential numbers to the power `1 / a`, or zeros if `a` is 0."""
        source, (shape,) = self._start("weibull", size, a=(a, _NOT_NEGATIVE))
        return where(shape == 0, 0, exp(log(source.exponential(0)) / shape))

    def pareto(self, a: ArrayLike, size: Size = None) -> Tensor:
        """Numbers from Pareto's distribution of shape `a`, less 1: that is Lomax's."""
        source, (shape,) = self._start("pareto", size, a=(a, _POSITIVE))
        return _core.expm1(source.exponential(0) / shape)

    def power(self, a: ArrayLike, size: Size = None) -> Tensor:
        """Numbers from 0 to 1 whose density is `a * x ** (a - 1)`."""
        source, (shape,) = self._start("power", size, a=(a, _POSITIVE))
        return exp(-source.exponential(0) / shape)

    def standard_cauchy(self, size: Size = None) -> Tensor:
        """Numbers from Cauchy's distribution, with quartiles at -1 and 1."""
        source, _ = self._start("standard_cauchy", size)
        return 1 / _core.tan(source.signed(0) * (math.pi / 2))

    def geometric(self, p: ArrayLike, size: Size = None) -> Tensor:
        """The number of trials up to the first success, or the largest int64 if that is less."""
        source, (chance,) = self._start("geometric", size, p=(p, _SOME_CHANCE))
        failures = source.exponential(0) / -log1p(-chance.detach())
        return where(failures < 2.0**63, failures.astype(int64) + 1, 2**63 - 1)

    def _located(
        self, name: str, loc: ArrayLike, scale: ArrayLike, size: Size
    ) -> tuple[Source, Tensor, Tensor]:
        source, (centre, width) = self._start(
            name, size, loc=(loc, _ANY), scale=(scale, _NOT_NEGATIVE)
        )
        return source, centre, width

    # ---- By rejection. These wait for the device.

    def standard_gamma(
        self,
        shape: ArrayLike,
        size: Size = None,
        dtype: DTypeLike | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        """Gamma numbers of scale 1, in the same dtypes as `random`."""
        name, device = "standard_gamma", device_of(out, shape)
        kind = device._default_float if dtype is None else dtype
        lengths, kind, _ = float_request(name, size, kind, out)
        lengths, _ = shape_and_device(None if size is out is None else lengths, shape)
        k = _constant(name, _checked(name, "shape", shape, _NOT_NEGATIVE, kind, device))
        return delivered(_samplers.gamma(self._source(lengths, kind, device), k), out)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """Gamma numbers, whose mean is `shape * scale`."""
        source, (k, width) = self._start(
            "gamma", size, shape=(shape, _NOT_NEGATIVE), scale=(scale, _NOT_NEGATIVE)
        )
        return _samplers.gamma(source, _constant("gamma", k)) * width

    def chisquare(self, df: ArrayLike, size: Size = None) -> Tensor:
        """Chi-square numbers with `df` degrees of freedom."""
        source, (degrees,) = self._start("chisquare", size, df=(df, _POSITIVE))
        return 2 * _samplers.gamma(source, _constant("chisquare", degrees) / 2)

    def beta(self, a: ArrayLike, b: ArrayLike, size: Size = None) -> Tensor:
        """Beta numbers, which lie from 0 to 1 and have the mean `a / (a + b)`."""
        source, shapes = self._start("beta", size, a=(a, _POSITIVE), b=(b, _POSITIVE))
        first, second = _samplers.gamma_pair(source, *(_constant("beta", x) for x in shapes))
        return 0.5 * first / (0.5 * first + 0.5 * second)

    def f(self, dfnum: ArrayLike, dfden: ArrayLike, size: Size = None) -> Tensor:
        """Quotients of two chi-square numbers, each over its degrees of freedom."""
        source, degrees = self._start("f", size, dfnum=(dfnum, _POSITIVE), dfden=(dfden, _POSITIVE))
        above, below = (_constant("f", x) / 2 for x in degrees)
        first, second = _samplers.gamma_pair(source, above, below)
        return (first / above) / (second / below)

    def standard_t(self, df: ArrayLike, size: Size = None) -> Tensor:
        """Numbers from Student's t distribution with `df` degrees of freedom."""
        source, (degrees,) = self._start("standard_t", size, df=(df, _POSITIVE))
        half = _constant("standard_t", degrees) / 2
        body, decay = _samplers.gamma_parts(source, half)
        return source.normal(3) * sqrt(half / body) * exp(decay / degrees)

    def poisson(self, lam: ArrayLike = 1.0, size: Size = None) -> Tensor:
        """Poisson counts of mean `lam`."""
        source, (mean,) = self._start("poisson", size, lam=(lam, _MEAN))
        return as_result(_samplers.poisson(source, mean.detach()))

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Tensor:
        """The successes in `n` trials, each of which has the chance `p`."""
        shape, device = shape_and_device(size, n, p)
        trials = _trials("binomial", n, device)
        chance = _checked("binomial", "p", p, _CHANCE, device._default_float, device).detach()
        source = self._source(shape, chance.dtype, device)
        rarer = _samplers.binomial(source, trials, minimum(chance, 1 - chance))
        return as_result(where(chance > 0.5, trials - rarer, rarer))

    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Tensor:
        """The failures before `n` successes, each of which has the chance `p`."""
        name = "negative_binomial"
        source, (successes, chance) = self._start(name, size, n=(n, _POSITIVE), p=(p, _SOME_CHANCE))
        successes, odds = successes.detach(), ((1 - chance) / chance).detach()
        if not holds(odds * (successes + 10 * sqrt(successes)) < _LARGEST_MEAN):
            raise ValueError(f"{name}: the counts for n {n} and p {p} do not fit in int64")
        mean = minimum(_samplers.gamma(source, successes) * odds, _LARGEST_MEAN * (1 - 2.0**-23))
        return as_result(_samplers.poisson(source, mean, 3))

    # ---- Vectors, which lie along a new last axis.

    def dirichlet(self, alpha: ArrayLike, size: Size = None) -> Tensor:
        """Vectors that sum to 1, whose mean is in proportion to `alpha`."""
        device = device_of(alpha)
        dtype = device._default_float
        shapes = _checked("dirichlet", "alpha", alpha, _NOT_NEGATIVE, dtype, device)
        if shapes.ndim != 1 or not holds(shapes == shapes):
            raise ValueError(f"dirichlet: alpha must be a vector without NaN, not {alpha}")
        shape = (*(() if size is None else shape_of(size)), len(shapes))
        if not count_of(shape):
            return _core.empty(shape, dtype, device)
        return _vectors.dirichlet(
            self._source(shape, dtype, device), _constant("dirichlet", shapes)
        )

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Size = None) -> Tensor:
        """How many of `n` trials fall in each category. The last takes the chance that is left."""
        device = device_of(n, pvals)
        dtype, trials = device._default_float, _trials("multinomial", n, device)
        chances = _checked("multinomial", "pvals", pvals, _CHANCE, dtype, device).detach()
        if not chances.ndim or not chances.shape[-1]:
            raise ValueError(f"multinomial: pvals needs a category, but has shape {chances.shape}")
        shape, _ = shape_and_device(size, trials, chances[..., 0])
        left = 1 - _vectors.partial_sums(chances[..., :-1])[-1]
        if not holds(left >= -max(1e-12, 8 * _epsilon(pvals, dtype))):
            raise ValueError("multinomial: all but the last of pvals must sum to at most 1")
        # A last chance that rounding alone sets apart from what is left is kept, so 0 stays 0.
        last = chances[..., -1:]
        last = where(abs(left - last) <= 8 * _epsilon(pvals, dtype), last, _core.maximum(left, 0))
        return _vectors.multinomial(
            lambda lengths: self._source(lengths, dtype, device),
            _core.broadcast_to(trials, shape),
            concat([chances[..., :-1], last], axis=-1),
        )

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Tensor:
        """Normal vectors of that mean and covariance.

        Every method gives the same numbers, but "cholesky" refuses a singular `cov`, as in NumPy.
        """
        name, device = "multivariate_normal", device_of(mean, cov)
        require_choice(name, "check_valid", check_valid, ("warn", "raise", "ignore"))
        require_choice(name, "method", method, ("svd", "eigh", "cholesky"))
        dtype = device._default_float
        centre = _checked(name, "mean", mean, _ANY, dtype, device)
        matrix = _checked(name, "cov", cov, _ANY, dtype, device)
        if centre.ndim != 1 or not centre.size or matrix.shape != centre.shape * 2:
            raise ValueError(
                f"{name}: mean and cov must have shapes (n,) and (n, n), with n at least 1, "
                f"not {centre.shape} and {matrix.shape}"
            )
        noise = len(centre) * _epsilon(cov, dtype)
        vectors, missed = _vectors.factor(matrix, noise)
        if method == "cholesky" and holds(vectors[-1] == 0):
            raise np.linalg.LinAlgError(f"{name}: cov is not positive definite")
        if check_valid != "ignore" and not holds(missed <= max(tol, 16 * noise)):
            message = f"{name}: cov is not symmetric positive-semidefinite"
            if check_valid == "raise":
                raise ValueError(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        shape = (len(centre), *(() if size is None else shape_of(size)), 1)
        normals = self._source(shape, dtype, device).normal(0)
        _core.realize(normals)
        total = normals[0] * vectors[0]
        for i in range(1, len(vectors)):
            total = total + normals[i] * vectors[i]
        return total + centre

    # ---- By NumPy, on the host.

    def hypergeometric(
        self, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Size = None
    ) -> Tensor:
        """The good items among `nsample` taken without replacement. Drawn on the host."""
        return self._by_numpy("hypergeometric", ngood, nbad, nsample, size)

    def multivariate_hypergeometric(
        self, colors: ArrayLike, nsample: int, size: Size = None, method: str = "marginals"
    ) -> Tensor:
        """The items of each colour among `nsample` taken without replacement. Drawn on the host."""
        return self._by_numpy("multivariate_hypergeometric", colors, nsample, size, method)

    def logseries(self, p: ArrayLike, size: Size = None) -> Tensor:
        """Counts from the logarithmic series distribution. Drawn on the host."""
        return self._by_numpy("logseries", p, size)

    def noncentral_chisquare(self, df: ArrayLike, nonc: ArrayLike, size: Size = None) -> Tensor:
        """Noncentral chi-square numbers. Drawn on the host."""
        return self._by_numpy("noncentral_chisquare", df, nonc, size)

    def noncentral_f(
        self, dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Size = None
    ) -> Tensor:
        """Noncentral F numbers. Drawn on the host."""
        return self._by_numpy("noncentral_f", dfnum, dfden, nonc, size)

    def triangular(
        self, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Size = None
    ) -> Tensor:
        """Numbers whose density is a triangle. Drawn on the host."""
        return self._by_numpy("triangular", left, mode, right, size)

    def vonmises(self, mu: ArrayLike, kappa: ArrayLike, size: Size = None) -> Tensor:
        """Angles from von Mises's distribution. Drawn on the host."""
        return self._by_numpy("vonmises", mu, kappa, size)

    def wald(self, mean: ArrayLike, scale: ArrayLike, size: Size = None) -> Tensor:
        """Inverse Gaussian numbers. Drawn on the host."""
        return self._by_numpy("wald", mean, scale, size)

    def zipf(self, a: ArrayLike, size: Size = None) -> Tensor:
        """Counts from Zipf's distribution. Drawn on the host."""
        return self._by_numpy("zipf", a, size)

    def _by_numpy(self, name: str, *arguments: object) -> Tensor:
        """NumPy's draw, from a generator that our next stream seeds."""
        from .._interop.fallback import on_host  # which `import cltensor` need not pay for

        device = device_of(*arguments)
        method = getattr(np.random.default_rng(self._next_stream()), name)

        def draw(*given: object) -> Tensor:
            values = np.asarray(method(*given))
            dtype = device._default_float if values.dtype.kind == "f" else int64
            result = _core.asarray(values, dtype, device=device)
            _core.note_origin(result, f"random.{name}")
            return as_result(result)

        result: Tensor = on_host(draw, f"random.{name}")(*arguments)
        return result


def _trials(name: str, n: ArrayLike, device: Device) -> Tensor:
    """One float is truncated, as NumPy truncates it."""
    n = int(n) if isinstance(n, float | np.floating) else n
    return _checked(name, "n", n, _NOT_NEGATIVE, int64, device)


def _epsilon(given: ArrayLike, dtype: DType) -> float:
    """The rounding that `given` may have suffered, in its own dtype or in `dtype`."""
    own = getattr(given, "dtype", dtype)
    return 2.0**-23 if dtype.itemsize == 4 or (own.kind == "f" and own.itemsize <= 4) else 2.0**-52
