"""A launch that could outlast a display's watchdog is cut into pieces, which give the same bits.

The functions that are not tests run in a process that has the shim.
"""

import itertools

import numpy as np
import pytest

import cltensor as ct
import shim
from cltensor._tools.families import FAMILIES
from support import (
    assert_same_bits,
    new_device,
    only_on_a_gpu,
    require_full_groups,
    sample,
    shared_device,
)

pytestmark = pytest.mark.device

NEVER = 10**15  # microseconds
UNITS = ct.default_device()._info["compute_units"]
PLACES = ("group_id", "num_groups", "global_id", "global_size")


def cut_and_whole(work, *operands, **settings):
    """The results of `work`, which must be the same bits, and how many launches each way took."""
    results, counts = [], []
    for limit in (1, NEVER):
        with new_device(jit="always", launch_limit=limit, **settings), shim.launches() as launches:
            results.append([x.numpy() for x in work(*map(ct.asarray, operands))])
        counts.append(len(launches))
    for cut, whole in zip(*results, strict=True):
        assert_same_bits(cut, whole)
    return results[0], counts


def compare_places():
    """A map's groups lie along axis 0, and those of a few long sums along axis 1."""
    calls = [f"get_{name}({axis})" for name in PLACES for axis in range(3)]
    mixed = " + ".join(f"{101**power % 2**31}u * (uint){call}" for power, call in enumerate(calls))
    place = ct.elementwise(f"x + {mixed}", inputs=("x",))
    values = sample((UNITS << 10, 16), "uint32")
    for work in (lambda x: [place(x)], lambda x: [place(x.reshape(-1, 4)).max(0)]):
        (result,), (cut, whole) = cut_and_whole(work, np.tile(values, (8, 1)), kernels="gpu")
        assert cut > whole
        assert len(np.unique(result)) > 1


def test_a_piece_sees_itself_as_part_of_the_whole():
    require_full_groups()
    shim.run(compare_places)


def compare_families():
    cuts = 0
    for family in FAMILIES:
        operands = family.operands(ct.float32 if "f" in family.kinds else ct.complex64, 1 << 22)
        _, (cut, whole) = cut_and_whole(family.run, *operands)
        cuts += cut > whole
    assert cuts > 0.75 * len(FAMILIES)


@only_on_a_gpu
def test_every_family_gives_the_same_bits_in_pieces():
    shim.run(compare_families)


def compare_clblast():
    a, b = sample((1100, 3100)), sample((1100, 3000), seed=1)
    cut_and_whole(lambda a, b: [a.T @ b, a.T.copy() @ b.T.copy().T], a, b, matmul="clblast")
    with new_device(matmul="clblast", launch_limit=1):
        product = (ct.asarray(a).T @ ct.asarray(b)).numpy()
        assert ct.stats()["launches"] >= 2
    np.testing.assert_allclose(product, a.T @ b, atol=1e-3)


@pytest.mark.skipif(not ct._core.has_clblast(), reason="needs CLBlast")
@only_on_a_gpu
def test_clblast_multiplies_in_blocks():
    shim.run(compare_clblast)


def planned(work, **settings):
    """What the driver would be asked to launch, of work that is too large to run."""
    with new_device(jit="always", kernels="gpu", matmul="portable", **settings):
        operand = ct.asarray(np.ones(1 << 20, np.float32))
        with shim.launches(skip=True) as launches:
            ct.realize(work(operand))
        return launches, ct.stats()["launches"]


def count_the_pieces_of_a_product():
    def product(x):
        square = ct.sliding_window_view(x, 8192)[:8192]
        return square @ square

    (whole,), _ = planned(product, launch_limit=NEVER)
    pieces, counted = planned(product)
    assert counted == 1
    assert sum(piece.groups for piece in pieces) == whole.groups
    # A piece has 2e9 operations for each compute unit, unless one group of 256 has more.
    share = 2 * 8192**3 / whole.groups * max(piece.groups for piece in pieces) / UNITS
    assert 1e9 < share <= 2e9
    assert all(piece.items % (256 * UNITS) == 0 for piece in pieces[:-1])
    assert all(a.flushes < b.flushes for a, b in itertools.pairwise(pieces))


def count_the_items_of_many_rows():
    rows, length = 1 << 24, 4096
    pieces, _ = planned(
        lambda x: ct.broadcast_to(x[:length], (rows, length)).sum(1), launch_limit=NEVER
    )
    assert max(piece.items for piece in pieces) <= 2**31
    assert sum(piece.groups for piece in pieces) == rows


def count_the_groups_of_sums_over_pairs():
    for axis in (None, 0):
        pieces, _ = planned(lambda x, axis=axis: (x[: 1 << 18, None] * x[: 1 << 18]).sum(axis))
        assert 2**36 / sum(piece.groups for piece in pieces) <= 2**24
        assert len(pieces) >= 2**36 / (2e9 * UNITS)


def count_the_groups_of_long_sums():
    """Enough tiles to fill the device, but each too deep for one group."""
    side, depth = 128 * UNITS, 1 << 19

    def product(x):
        lines = ct.sliding_window_view(x, depth)[:side]
        return lines[:256] @ lines.T

    pieces, _ = planned(product, launch_limit=NEVER)
    assert 256 * side * depth / pieces[0].groups <= 128 * 128 * 2**17


def count_the_flushes_of_short_launches():
    with new_device(jit="always", launch_limit=1000):
        x = ct.asarray(np.ones(UNITS << 15, np.float32))  # a fifth of that limit, to add
        with shim.launches() as launches:
            for _ in range(40):
                ct.realize(x + x)
    assert len(launches) == 40
    assert 5 <= launches[-1].flushes - launches[0].flushes <= 20


def count_all():
    count_the_pieces_of_a_product()
    count_the_items_of_many_rows()
    count_the_groups_of_sums_over_pairs()
    count_the_groups_of_long_sums()
    count_the_flushes_of_short_launches()


def test_large_work_on_a_gpu_is_cut_by_default():
    require_full_groups()
    shim.run(count_all, disguise=True)


@pytest.mark.kernels
def test_a_profile_shows_the_pieces_as_one_launch(kernel_shape):
    values = sample(4096 * (UNITS + 1) + 5, "int32")
    with shared_device(kernels=kernel_shape, jit="always", launch_limit=1), ct.profile() as profile:
        doubled = ct.asarray(values) * 2
        ct.realize(doubled)
    assert [launch.bytes for launch in profile.launches] == [2 * values.nbytes]
    assert_same_bits(doubled, values * 2)


def test_a_users_kernel_is_never_cut():
    source = "kernel void count(global int *a) { a[get_global_id(0)] = get_num_groups(0); }"
    with new_device(launch_limit=1):
        counts = ct.zeros(1 << 16, ct.int32)
        ct.Kernel(source, "count")((1 << 16,), (2,), counts)
        assert_same_bits(counts, np.full(1 << 16, 1 << 15, np.int32))
