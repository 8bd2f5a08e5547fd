"""The named distributions against SciPy's, their pinned bits, and the older spellings."""

import inspect
import math
import pickle
import zlib

import numpy as np
import pytest

import cltensor as ct
from cltensor.random import RandomState, _samplers, default_rng
from support import DEFAULT_FLOAT, HAS_DOUBLE, assert_equal, counting, host, needs_double

stats = pytest.importorskip("scipy.stats")

COUNT = 16_384
LEAST_P = 1e-4
CUTS = np.array([0.001, 0.01, *np.linspace(0.05, 0.95, 19), 0.99, 0.999])


def assert_follows(draws, law):
    """By a chi-square test on bins between quantiles. `law` is SciPy's, or edges and its cdf."""
    if not isinstance(law, tuple):
        edges = np.unique(law.ppf(CUTS))
        law = edges, law.cdf(edges)
    edges, below = law
    found = np.bincount(np.searchsorted(edges, host(draws).ravel()), minlength=len(edges) + 1)
    expected = np.diff([0, *below, 1]) * found.sum()
    assert not np.isnan(host(draws)).any()
    assert not found[expected == 0].any()
    found, expected = found[expected > 0], expected[expected > 0]
    assert len(found) > 1
    assert stats.chi2.sf(((found - expected) ** 2 / expected).sum(), len(found) - 1) > LEAST_P


def case(name, *parameters, law):
    return pytest.param(name, parameters, law, id=f"{name}{parameters}")


def at(law, *edges):
    return np.array(edges), law.cdf(edges)


def normal(mean, variance):
    return stats.norm(mean, math.sqrt(variance))


COMMON = [
    case("standard_exponential", law=stats.expon()),
    case("exponential", 3, law=stats.expon(scale=3)),
    case("laplace", 1, 2, law=stats.laplace(1, 2)),
    case("logistic", 1, 2, law=stats.logistic(1, 2)),
    case("gumbel", 1, 2, law=stats.gumbel_r(1, 2)),
    case("lognormal", 1, 2, law=stats.lognorm(2, scale=math.e)),
    case("rayleigh", 2, law=stats.rayleigh(scale=2)),
    case("weibull", 1.5, law=stats.weibull_min(1.5)),
    case("pareto", 3, law=stats.lomax(3)),
    case("power", 3, law=stats.powerlaw(3)),
    case("standard_cauchy", law=stats.cauchy()),
    case("geometric", 0.2, law=stats.geom(0.2)),
    *(case("standard_gamma", k, law=stats.gamma(k)) for k in (0.3, 1, 2.5, 1e4)),
    case("gamma", 4, 0.5, law=stats.gamma(4, scale=0.5)),
    case("chisquare", 1, law=stats.chi2(1)),
    *(case("beta", a, b, law=stats.beta(a, b)) for a, b in [(2, 5), (0.5, 0.7), (0.4, 30)]),
    case("f", 1, 7, law=stats.f(1, 7)),
    *(case("standard_t", df, law=stats.t(df)) for df in (0.5, 5)),
    *(case("poisson", lam, law=stats.poisson(lam)) for lam in (0.01, 1, 9.99, 10, 14.5, 1e6)),
    *(
        case("binomial", n, p, law=stats.binom(n, p))
        for n, p in [(1, 0.3), (19, 0.5), (20, 0.5), (50, 0.97), (300, 0.8), (10**6, 0.001)]
    ),
    case("negative_binomial", 2.5, 0.2, law=stats.nbinom(2.5, 0.2)),
    case("triangular", 0, 1, 4, law=stats.triang(0.25, 0, 4)),
]

EXTREME = [
    case("exponential", 1e-300, law=stats.expon(scale=1e-300)),
    case("geometric", 1e-17, law=stats.expon(scale=1e17)),
    case("geometric", 0.999, law=at(stats.geom(0.999), 0, 1)),
    case("standard_gamma", 1e-3, law=at(stats.gamma(1e-3), 1e-300, 1e-100, 1e-10, 0.1)),
    case("standard_gamma", 1e24, law=normal(1e24, 1e24)),
    case("chisquare", 1e18, law=normal(1e18, 2e18)),
    case("beta", 1e-3, 2e-3, law=at(stats.beta(1e-3, 2e-3), 1e-300, 1e-30, 0.5, 1 - 1e-12)),
    case("beta", 1e-308, 3e-308, law=(np.array([0, 0.999]), np.array([0.75, 0.75]))),
    case("beta", 1e18, 1e18, law=normal(0.5, 1 / 8e18)),
    case("beta", 2, 1e200, law=stats.gamma(2, scale=1e-200)),
    case("standard_t", 0.01, law=at(stats.t(0.01), -1e100, -1e10, 0, 1e10, 1e100)),
    case("standard_t", 1e300, law=stats.norm()),
    case("poisson", 9e18, law=normal(9e18, 9e18)),
    case("binomial", 2**63 - 1, 0.5, law=normal(2.0**62, 2.0**61)),
    case("binomial", 10**18, 3e-18, law=stats.poisson(3)),
    case("binomial", 10**18, 3e-17, law=stats.poisson(30)),
]


@pytest.mark.quick
@pytest.mark.parametrize(("name", "parameters", "law"), COMMON)
def test_common_parameters(name, parameters, law):
    draws = getattr(default_rng(1), name)(*parameters, size=COUNT)
    assert draws.dtype == (np.int64 if hasattr(law, "pmf") else DEFAULT_FLOAT)
    assert_follows(draws, law)


@needs_double
@pytest.mark.parametrize(("name", "parameters", "law"), EXTREME)
def test_extreme_parameters(name, parameters, law):
    assert_follows(getattr(default_rng(2), name)(*parameters, size=COUNT), law)


@needs_double
def test_huge_counts_keep_their_last_bits():
    assert_follows(default_rng(3).poisson(9e18, COUNT) % 8, stats.randint(0, 8))


def test_float32():
    out = ct.empty(COUNT, dtype="float32")
    assert default_rng(4).standard_gamma(1e8, dtype="float32", out=out) is out
    assert_follows(out, normal(1e8, 1e8))
    assert default_rng(4).standard_exponential(dtype="float32", method="inv", out=out) is out
    assert_follows(out, stats.expon())


@needs_double
def test_the_hat_covers_every_count():
    """Rejection is exact only if it does."""
    means = np.concatenate([np.linspace(10, 20, 11), np.geomspace(22, 1e9, 9)])
    for p in (0, 0.1, 0.3, 0.5):
        n = np.ceil(means / p)[:, None] if p else None
        mean = n * p if p else means[:, None]
        u = np.linspace(-0.4999, 0.4999, 801)
        distance, bound = map(host, _samplers.proposal(ct.asarray(u), ct.asarray(mean), p))
        k = np.floor(mean + distance + 0.5)
        chance = stats.binom.pmf(k, n, p) if p else stats.poisson.pmf(k, mean)
        assert 0.9 < (chance / bound).max() < 0.995


@needs_double
def test_the_chance_of_a_count_is_accurate():
    k = np.arange(200)
    actual = _samplers._log_poisson(ct.asarray(k), ct.asarray(k - 40.5))
    np.testing.assert_allclose(host(actual), stats.poisson.logpmf(k, 40.5), rtol=1e-13)


def test_degenerate_parameters():
    rng = default_rng(0)
    for draws, value in [
        (rng.poisson(0, COUNT), 0),
        (rng.binomial(7, 0, COUNT), 0),
        (rng.binomial(7, 1, COUNT), 7),
        (rng.binomial(0, 0.5, COUNT), 0),
        (rng.geometric(1, COUNT), 1),
        (rng.geometric(1e-35, COUNT), 2**63 - 1),
        (rng.standard_gamma(0, COUNT), 0),
        (rng.standard_gamma(np.inf, COUNT), np.inf),
        (rng.standard_gamma(np.nan, COUNT), np.nan),
        (rng.exponential(0, COUNT), 0),
    ]:
        np.testing.assert_array_equal(host(draws), value)


@pytest.mark.parametrize(
    ("name", "values", "others"),
    [("poisson", [0.5, 30], ()), ("standard_gamma", [0.5, 3], ()), ("binomial", [9, 99], (0.6,))],
)
def test_an_element_depends_on_its_own_parameters_alone(name, values, others):
    def draw(first):
        return host(getattr(default_rng(5), name)(first, *others, size=(COUNT // 2, 2)))

    together = draw(ct.asarray(values))
    for column, value in enumerate(values):
        assert_equal(together[:, column], draw(value)[:, column])


def test_shapes():
    rng = default_rng(0)
    assert rng.gamma([[1], [2]], [1, 2, 3]).shape == (2, 3)
    for size in (None, 0, (2, 0), 1):
        shape = np.empty(() if size is None else size).shape
        assert rng.beta(1, 2, size).shape == rng.poisson(20, size).shape == shape
        assert rng.binomial(5, 0.5, size).shape == rng.zipf(2, size).shape == shape
        assert rng.dirichlet([1, 2], size).shape == (*shape, 2)
        assert rng.multinomial(3, [0.5, 0.5], size).shape == (*shape, 2)
        assert rng.multivariate_normal([0, 0], np.eye(2), size).shape == (*shape, 2)
    assert rng.multinomial([[3], [4]], [[1, 0], [0, 1]]).tolist() == [
        [[3, 0], [0, 3]],
        [[4, 0], [0, 4]],
    ]
    assert rng.multinomial(3, [1.0]).tolist() == [3]
    assert "abc"[rng.binomial(1, 1)] == "b"


def test_formulas_are_lazy_and_differentiable():
    rng = default_rng(0)
    with counting() as change:
        draws = rng.exponential(2, 1 << 22) + rng.laplace(size=1 << 22)
    assert change.waits == 0
    assert ct.explain(draws).splitlines()[-1].startswith("1 kernel,")
    scale = ct.asarray(2.0, requires_grad=True)
    total = rng.gamma(3, scale, COUNT).sum()
    assert ct.grad(total, [scale])[0].item() == pytest.approx(total.item() / 2)
    with pytest.raises(TypeError, match="no gradient"):
        rng.gamma(scale)


@pytest.mark.quick
def test_dirichlet():
    alpha = np.array([0.5, 0, 2, 7, 1])
    draws = host(default_rng(6).dirichlet(alpha, COUNT // 4))
    np.testing.assert_allclose(draws.sum(1), 1, rtol=1e-6)
    assert not draws[:, 1].any()
    assert_follows(draws[:, 0], stats.beta(0.5, 10))
    assert_follows(draws[:, 2] + draws[:, 4], stats.beta(3, 7.5))
    corners = host(default_rng(6).dirichlet(alpha * 1e-30, COUNT // 4))
    assert_equal(corners.max(1), np.ones(COUNT // 4, DEFAULT_FLOAT))
    assert_follows(corners.argmax(1), (np.arange(4), np.cumsum(alpha)[:4] / alpha.sum()))


@pytest.mark.quick
def test_multinomial():
    draws = host(default_rng(7).multinomial(100, [0.05, 0, 0.6, 0.15, 0.9], COUNT // 4))
    assert (draws.sum(1) == 100).all()
    assert not draws[:, 1].any()
    assert_follows(draws[:, 0], stats.binom(100, 0.05))
    assert_follows(draws[:, 4], stats.binom(100, 0.2))
    assert_follows(draws[:, 0] + draws[:, 2], stats.binom(100, 0.65))


@pytest.mark.quick
@pytest.mark.parametrize("rank", [3, 2])
def test_multivariate_normal(rank):
    root = np.array([[1e-4, 0, 2e-4], [30, 40, 0], [-1, 2, 0.5]])[:, :rank]
    cov, mean, rng = root @ root.T, np.array([0, -5, 2]), default_rng(8)
    draws = host(rng.multivariate_normal(mean, cov, COUNT // 4, "raise"))
    white = np.linalg.lstsq(root / root[:, :1], ((draws - mean) / root[:, 0]).T)[0]
    np.testing.assert_allclose(
        (root @ white).T / root[:, 0], (draws - mean) / root[:, 0], atol=1e-4
    )
    for each in white:
        assert_follows(each, stats.norm())
    assert_follows((white**2).sum(0), stats.chi2(rank))


def test_a_bad_covariance():
    rng = default_rng(0)
    for cov in ([[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[-1, 0], [0, 1]], [[1, 0], [0, np.nan]]):
        with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
            rng.multivariate_normal([0, 0], cov)
        with pytest.raises(ValueError, match="positive-semidefinite"):
            rng.multivariate_normal([0, 0], cov, check_valid="raise")
    with pytest.raises(np.linalg.LinAlgError):
        rng.multivariate_normal([0, 0], np.ones((2, 2)), method="cholesky")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("exponential", (-1,), "scale must be at least 0"),
        ("gamma", ([1, -1],), "shape must be at least 0"),
        ("gamma", ([1, 2], 1, 3), "broadcast"),
        ("beta", (1, 0), "b must be positive"),
        ("standard_t", (0,), "df must be positive"),
        ("poisson", (np.nan,), "lam must be from 0"),
        ("poisson", (1e19,), "lam must be from 0"),
        ("poisson", (1, -1), "negative dimensions"),
        ("poisson", (1j,), "cannot cast"),
        ("binomial", (-1, 0.5), "n must be at least 0"),
        ("binomial", ([1.5], 0.5), "cannot cast"),
        ("binomial", (1, 1.5), "p must be from 0 to 1"),
        ("geometric", (0,), "p must be above 0"),
        ("negative_binomial", (1e10, 1e-10), "do not fit"),
        ("dirichlet", ([[1, 2]],), "must be a vector"),
        ("multinomial", (1, [0.7, 0.7, 0]), "sum to at most 1"),
        ("multinomial", (1, []), "needs a category"),
        ("multivariate_normal", ([0, 0], np.eye(3)), "must have shapes"),
        ("standard_gamma", (1, 2, "int32"), "float32 or float64"),
        ("spawn", (-1,), "must not be negative"),
    ],
)
def test_bad_arguments(name, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(default_rng(0), name)(*arguments)


def digest(draws):
    return zlib.crc32(host(draws).tobytes())


def recorded():
    rng = default_rng(2025)
    found = {
        "exponential32": digest(rng.standard_exponential(COUNT, "float32")),
        "gamma32": digest(rng.standard_gamma(0.7, COUNT, "float32")),
        "permuted": digest(rng.permuted(ct.arange(12).reshape(3, 4), axis=1)),
        "spawn": digest(rng.spawn(2)[1].integers(100, size=4)),
    }
    if HAS_DOUBLE:
        for each in COMMON[:-1]:
            name, parameters, _ = each.values
            draws = getattr(default_rng(2025), name)(*parameters, size=COUNT)
            found[name] = found.get(name, 0) ^ digest(draws)
        found["dirichlet"] = digest(rng.dirichlet([0.5, 0, 2, 7, 1], COUNT // 4))
        found["multinomial"] = digest(rng.multinomial(100, [0.1, 0, 0.6, 0.1, 0.2], COUNT // 4))
        cov = [[2, 1, 0.3], [1, 3, -1], [0.3, -1, 5]]
        found["multivariate_normal"] = digest(rng.multivariate_normal([1, 2, 3], cov, COUNT // 4))
    return found


# From one device, so that any other which disagrees fails. These must never change.
RECORDED = {
    "exponential32": 2916003589,
    "gamma32": 2398719280,
    "permuted": 219240015,
    "spawn": 2403703142,
    "standard_exponential": 303336549,
    "exponential": 4124701429,
    "laplace": 2624709095,
    "logistic": 840208280,
    "gumbel": 1165593092,
    "lognormal": 3768446583,
    "rayleigh": 3971415917,
    "weibull": 1314150325,
    "pareto": 2590671656,
    "power": 3432708612,
    "standard_cauchy": 1353626328,
    "geometric": 3665077535,
    "standard_gamma": 2046362397,
    "gamma": 3469397473,
    "chisquare": 4103292423,
    "beta": 666900296,
    "f": 2266237241,
    "standard_t": 3278556978,
    "poisson": 1414045996,
    "binomial": 3597135639,
    "negative_binomial": 101703267,
    "dirichlet": 222203450,
    "multinomial": 1232036903,
    "multivariate_normal": 861925551,
}


def test_a_seed_gives_the_same_bits_on_every_device():
    found = recorded()
    assert found == {name: RECORDED[name] for name in found}


def test_spawn():
    parent = default_rng(9)
    children = parent.spawn(2)
    copy = pickle.loads(pickle.dumps(parent))
    children += parent.spawn(1) + children[0].spawn(1)
    firsts = [rng.integers(2**62).item() for rng in (*children, parent)]
    assert len(set(firsts)) == 5
    assert firsts[2] == copy.spawn(1)[0].integers(2**62).item()
    assert firsts[4] == default_rng(9).integers(2**62).item()


def test_permuted():
    rng, rows = default_rng(10), np.tile(np.arange(3), (3000, 1))
    x = ct.asarray(rows)
    assert rng.permuted(x, axis=-1, out=x) is x
    assert_equal(np.sort(host(x)), rows)
    orders = np.unique(host(x) @ [9, 3, 1], return_inverse=True)[1]
    assert_follows(orders, stats.randint(0, 6))
    mixed = host(rng.permuted(rows))
    assert np.bincount(mixed.ravel()).tolist() == [3000] * 3
    assert_follows(mixed[:, 0], stats.randint(0, 3))
    with pytest.raises(ValueError, match="does not fit"):
        rng.permuted(rows[0], out=x)


def test_no_name_of_numpys_is_missing():
    def names(owner):
        return {name for name in dir(owner) if not name.startswith("_")}

    assert names(np.random.Generator) <= names(ct.random.Generator)
    assert names(np.random.RandomState) - names(RandomState) == set()
    assert names(np.random.RandomState) - names(ct.random) == {"tomaxint"}
    for name in names(np.random.Generator) - {"bit_generator"}:
        ours, theirs = (
            inspect.signature(getattr(x, name)) for x in (default_rng(0), np.random.default_rng(0))
        )
        assert list(ours.parameters) == list(theirs.parameters), name


def test_the_older_spellings_draw_what_a_generator_does():
    ct.random.seed(11)
    rng = default_rng(11)
    expected = [
        rng.random((2, 3)),
        rng.integers(9, size=4),
        rng.poisson(3, COUNT),
        rng.wald(1, 2, 3),
    ]
    for old in (ct.random, RandomState(11)):
        state = old.get_state(), old.get_state(legacy=False)
        for each in state:
            drawn = [
                old.rand(2, 3),
                old.randint(9, size=4),
                old.poisson(3, COUNT),
                old.wald(1, 2, 3),
            ]
            for actual, wanted in zip(drawn, expected, strict=True):
                assert_equal(actual, wanted)
            old.set_state(each)
        assert len(old.bytes(11)) == 11
        with pytest.raises(ValueError, match="state must be that of"):
            old.set_state(np.random.RandomState(0).get_state())
    assert str(inspect.signature(ct.random.poisson)).startswith("(lam")
    assert pickle.loads(pickle.dumps(ct.random.poisson)) is ct.random.poisson
    assert b"._" not in pickle.dumps(RandomState.poisson)
    assert set(ct.random.random_integers(3, size=99).tolist()) == {1, 2, 3}
    assert 2**62 < RandomState(0).tomaxint(99).max().item() < 2**63
    assert type(pickle.loads(pickle.dumps(RandomState(0)))) is RandomState


def test_a_host_draw_warns_only_if_it_downloads(recwarn):
    rng = default_rng(0)
    assert "random.vonmises" in ct.explain(rng.vonmises(0, 1, 5))
    assert not recwarn
    with pytest.warns(ct.HostFallbackWarning, match="zipf"):
        assert rng.zipf(ct.asarray([2.0, 3.0])).shape == (2,)
