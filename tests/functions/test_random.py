"""The generator: Philox's known answers, the same bits everywhere, distributions, and errors."""

import itertools
import math
import pickle
import statistics
from collections import Counter

import numpy as np
import pytest

import cltensor as ct
from cltensor.random import default_rng
from support import DEFAULT_FLOAT, HAS_DOUBLE, assert_equal, counting, dtypes

FLOATS = [dtype for dtype in dtypes("f") if dtype.itemsize >= 4]
COUNT = 20_000

# Counter, key and block, lowest word first, as published with Random123.
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


def joined(low, high):
    return high << 32 | low


def checksum(floats):
    return int(floats.numpy().view(f"u{floats.itemsize}").sum())


def philox(stream, number, key):
    (y, x), (w, z), (high, low) = (divmod(half, 2**32) for half in (stream, number, key))
    for _ in range(10):
        first, second = divmod(x * 0xD2511F53, 2**32), divmod(z * 0xCD9E8D57, 2**32)
        x, y, z, w = second[0] ^ y ^ low, second[1], first[0] ^ w ^ high, first[1]
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return [x, y, z, w]


@pytest.mark.quick
@pytest.mark.parametrize(("counter", "key", "block"), KNOWN_ANSWERS)
def test_known_answers(counter, key, block, kernel_shape):
    stream, number, key = joined(*counter[:2]), joined(*counter[2:]), joined(*key)
    assert philox(stream, number, key) == block
    # A position cannot reach the last blocks, so the second answer only vouches for `philox`.
    number = min(number, 2**62 - 16)
    words = [word for step in range(12) for word in philox(stream, number + step, key)]
    pairs = [joined(*words[i : i + 2]) for i in range(0, len(words), 2)]
    for draw, expected in ((ct._core.philox32, words), (ct._core.philox64, pairs)):
        positions = np.arange(len(expected), dtype="uint64") + number * len(expected) // 12
        for order in (slice(None), slice(1, None), slice(None, None, -1)):
            assert draw(ct.asarray(positions[order]), stream, key).tolist() == expected[order]


def test_a_seed_gives_the_same_bits_on_every_device():
    """Recorded from one device, so that any other which disagrees fails."""
    rng = default_rng(2024)
    assert checksum(rng.random(4096, "float32")) == 4311664394711
    assert checksum(rng.standard_normal(4096, "float32")) == 8788511911954
    assert rng.integers(10**15, size=2).tolist() == [351152274401557, 562224269643886]
    assert rng.permutation(6).tolist() == [0, 3, 2, 1, 5, 4]
    assert rng.choice(4, 6, p=[0.1, 0.2, 0.3, 0.4]).tolist() == [2, 0, 3, 2, 2, 2]
    if HAS_DOUBLE:
        assert checksum(default_rng(7).standard_normal(4099)) == 5108577926202369749


def test_every_engine_draws_the_same_normals(engine):
    assert checksum(default_rng(7).standard_normal(4099, "float32")) == 8779364593671


def test_a_draw_is_fixed_at_the_call():
    eager, lazy = default_rng(1), default_rng(1)
    expected = [eager.random(5).numpy() for _ in range(2)]
    first, second = lazy.random(5), lazy.random(5)
    assert_equal(second, expected[1])
    assert_equal(first, expected[0])
    assert not np.any(expected[0] == expected[1])


def test_seeds():
    rng = default_rng([1, 2])
    assert default_rng(rng) is rng
    twins = [pickle.loads(pickle.dumps(rng)), default_rng(np.random.SeedSequence([1, 2])), rng]
    strangers = [default_rng(), default_rng(), default_rng(1), default_rng(2**200)]
    assert len({int(each.integers(2**62)) for each in twins + strangers}) == 1 + len(strangers)


def test_a_draw_fuses_into_one_launch():
    with counting() as change:
        ct.realize(default_rng(0).normal(3, 2, (50, 7)) * 2 + 1)
    assert (change.runs, change.bytes_to_device) == (1, 0)


# ---- Distributions. Seeds are fixed, and each bound fails about one seed in a million.


def assert_follows(sample, cumulative):
    """Kolmogorov and Smirnov's test."""
    ranks = np.array([cumulative(float(value)) for value in np.sort(sample.numpy(), axis=None)])
    assert abs(ranks - (np.arange(ranks.size) + 0.5) / ranks.size).max() < 2.7 / ranks.size**0.5


def assert_frequencies(outcomes, chances):
    counts = Counter(outcomes)
    assert counts.keys() == chances.keys()
    for outcome, chance in chances.items():
        expected = chance * len(outcomes)
        assert abs(counts[outcome] - expected) <= 5.5 * expected**0.5, outcome


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(dtype):
    rng = default_rng(0)
    uniform, normal = rng.random(COUNT, dtype), rng.standard_normal(COUNT, dtype)
    assert uniform.dtype == normal.dtype == dtype
    assert 0 <= uniform.min() <= uniform.max() < 1
    assert_follows(uniform, lambda x: x)
    assert_follows(normal, statistics.NormalDist().cdf)
    assert abs(np.corrcoef(normal.numpy()[1:], normal.numpy()[:-1])[0, 1]) < 5 / COUNT**0.5


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_normal_quantile_out_to_its_last_tail(dtype):
    chances = (2 ** np.linspace(1 - 8 * dtype.itemsize, 0, 2000)).astype(dtype)
    expected = [statistics.NormalDist().inv_cdf(float(chance) / 2) for chance in chances]
    tolerance = 1e-6 if dtype == "float32" else 5e-14
    np.testing.assert_allclose(ct._core.normal(ct.asarray(-chances)).numpy(), expected, tolerance)


def test_parameters_broadcast():
    rng = default_rng(0)
    normal = rng.normal([0, 10], ct.asarray([1, 3]), (COUNT, 2))
    assert_follows(normal[:, 1], statistics.NormalDist(10, 3).cdf)
    assert_follows(rng.uniform(-2, np.array([0, 6]), (COUNT, 2))[:, 1], lambda x: (x + 2) / 8)
    assert rng.uniform([[0], [1]], [2, 3, 4]).shape == (2, 3)
    for draw in (rng.random, rng.standard_normal, rng.uniform, rng.normal):
        assert (draw().shape, draw().dtype, draw(size=(0, 3)).shape) == ((), DEFAULT_FLOAT, (0, 3))


def test_out():
    target = ct.zeros((3, 4), dtype="float32")
    view = target[:, ::2]
    assert default_rng(0).random(dtype="float32", out=view) is view
    assert_equal(target[:, ::2], default_rng(0).random((3, 2), "float32"))


@pytest.mark.parametrize("dtype", dtypes("biu"))
def test_integers_reach_both_ends_of_each_dtype(dtype):
    rng = default_rng(0)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for first in (low, high - 1):
        for bounds in ((first, first + 1), (np.array([first], dtype), np.array(first + 1, dtype))):
            drawn = rng.integers(*bounds, 500, dtype, endpoint=True)
            assert drawn.dtype == dtype
            assert_frequencies(drawn.tolist(), {first: 0.5, first + 1: 0.5})
    halves = [
        value > (low + high) // 2 for value in rng.integers(low, high + 1, 500, dtype).tolist()
    ]
    assert_frequencies(halves, {False: 0.5, True: 0.5})


@pytest.mark.parametrize("limit", [6, 3 << 30, 3 << 62])
def test_integers_have_no_bias(limit):
    """Scaling a word of the range's own width would favour one residue of three."""
    drawn = default_rng(0).integers(limit, size=COUNT, dtype="uint64").tolist()
    cells = [(value % 3, value * 2 // limit) for value in drawn]
    assert_frequencies(cells, dict.fromkeys(itertools.product(range(3), range(2)), 1 / 6))


def test_permutations():
    rng = default_rng(0)
    orders = [tuple(rng.permutation(3).tolist()) for _ in range(300)]
    assert_frequencies(orders, dict.fromkeys(itertools.permutations(range(3)), 1 / 6))
    table = np.arange(40).reshape(2, 20)
    shuffled = rng.permutation(table, axis=-1).numpy()
    assert (shuffled != table).any()
    assert_equal(shuffled[:, shuffled[0].argsort()], table)
    assert rng.permutation(0).shape == (0,)


def test_choice_with_replacement():
    rng, chances = default_rng(0), [0, 0.7, 0, 0.1, 0.2, 0]
    assert_frequencies(rng.choice([4, 5, 6], COUNT).tolist(), dict.fromkeys([4, 5, 6], 1 / 3))
    for p in (chances, ct.asarray(chances, dtype="float32")):
        assert_frequencies(rng.choice(6, COUNT, p=p).tolist(), {1: 0.7, 3: 0.1, 4: 0.2})
    table = np.zeros((2, 3, 4), "float32")
    for size, axis in ((None, 0), (5, 1), ((5, 6), -1), (0, 2)):
        expected = np.random.default_rng(0).choice(table, size, axis=axis)
        assert rng.choice(table, size, axis=axis).shape == expected.shape


@pytest.mark.parametrize(("population", "count"), [(50, 50), (64_000, 1000), (10**18, 5)])
def test_choice_without_replacement(population, count):
    drawn = default_rng(0).choice(population, count, replace=False)
    assert len(set(drawn.tolist())) == count
    assert_follows(drawn, lambda x: x / population)
    assert drawn.tolist() != sorted(drawn.tolist())


def test_weighted_choice_without_replacement():
    rng, p = default_rng(0), [0.6, 0, 0.25, 0.15]
    pairs = [tuple(rng.choice(4, 2, False, p).tolist()) for _ in range(400)]
    possible = itertools.permutations([0, 2, 3], 2)
    assert_frequencies(pairs, {(a, b): p[a] * p[b] / (1 - p[a]) for a, b in possible})


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("random(-1)", ValueError, "negative"),
        ("random(1.5)", TypeError, "float"),
        ("random(3, 'float16')", TypeError, "float16"),
        ("random(3, 'f4', xp.zeros(2, 'f4'))", ValueError, r"\(3,\)"),
        ("standard_normal(2, 'f4', xp.zeros(2, 'i4'))", TypeError, "int32"),
        ("uniform(2, 1)", ValueError, "below"),
        ("uniform(0, inf)", OverflowError, "finite"),
        ("uniform([0, 1, 2], 3, 2)", ValueError, "shape"),
        ("uniform([[0], [1]], 3, 2)", ValueError, "shape"),
        ("normal(0, -1)", ValueError, "-1"),
        ("normal(0, xp.asarray([1, -1]))", ValueError, "negative"),
        ("normal(1j)", TypeError, "complex"),
        ("integers(0)", ValueError, "no integers"),
        ("integers([1, 5], 5)", ValueError, "no integers"),
        ("integers(0, 257, dtype='uint8')", ValueError, "257"),
        ("integers([-1], 5, dtype='uint64')", ValueError, "uint64"),
        ("integers(5, dtype='float32')", TypeError, "float32"),
        ("permutation([1, 2], axis=1)", np.exceptions.AxisError, "axis 1"),
        ("choice(0)", ValueError, "of 0"),
        ("choice(2.5)", ValueError, "2.5"),
        ("choice(3, 4, False)", ValueError, "4 of 3"),
        ("choice(3, p=[0.5, 0.5])", ValueError, "shape"),
        ("choice(2, p=[0.5, 0.6])", ValueError, "1.1"),
        ("choice(2, p=[1.5, -0.5])", ValueError, "-0.5"),
        ("choice(2, 2, False, [1, 0])", ValueError, "only 1"),
    ],
)
def test_errors_are_numpys(call, error, words):
    with pytest.raises(error):
        eval(f"rng.{call}", {"rng": np.random.default_rng(0), "xp": np, "inf": math.inf})
    with pytest.raises(error, match=words):
        eval(f"rng.{call}", {"rng": default_rng(0), "xp": ct, "inf": math.inf})


def test_the_older_functions_draw_from_one_seeded_generator():
    old, new = ct.random, default_rng(3)
    old.seed(3)
    rows, twin = ct.arange(12).reshape(6, 2), ct.arange(12).reshape(6, 2)
    old.shuffle(rows)
    for drawn, expected in [
        (rows, new.permutation(twin)),
        (old.rand(2, 3), new.random((2, 3))),
        (old.randn(), new.standard_normal()),
        (old.uniform(1, 2, 3), new.uniform(1, 2, 3)),
        (old.normal(1, 2, 3), new.normal(1, 2, 3)),
        (old.randint(5, 99, 4), new.integers(5, 99, 4)),
        (old.choice(9, 4, False), new.choice(9, 4, False)),
        (old.permutation(twin[3, 1]), new.permutation(7)),
    ]:
        assert_equal(drawn, expected.numpy())


def test_the_bit_generator_saves_restores_and_shares_a_place():
    rng = ct.random.default_rng(3)
    state, expected = rng.bit_generator.state, [rng.random(3).tolist() for _ in range(2)]
    rng.bit_generator.state = state
    twin = ct.random.default_rng(rng.bit_generator)
    assert [twin.random(3).tolist(), rng.random(3).tolist()] == expected
    raw = [bits.random_raw(2) for bits in (rng.bit_generator, *rng.bit_generator.spawn(2))]
    assert raw[0].dtype == ct.uint64 and len(ct.unique(raw)) == 6
    with pytest.raises(ValueError, match="Philox4x32"):
        rng.bit_generator.state = np.random.PCG64().state
