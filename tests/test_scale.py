"""Long programs everywhere, and more than 2^32 elements on a GPU that can hold them."""

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_equal, counting, new_device

HUGE = 2**32 + 2**20 + 3


def run_chain(steps):
    with new_device(), counting() as change:
        x = ct.zeros(4, dtype="int32")
        for _ in range(steps):
            x = x + 1
        assert x.tolist() == [steps] * 4
    return change


def test_a_million_step_chain_needs_no_more_memory_than_a_short_one():
    short, long = run_chain(1000), run_chain(1_000_000)
    assert long.launches <= 1000 * short.launches <= 1_000_000 // 20
    assert long.peak_bytes == short.peak_bytes


def test_a_thousand_operands():
    operands = [ct.asarray(np.full(5, index, np.int32)) for index in range(1000)]
    with counting() as change:
        assert sum(operands).tolist() == [499_500] * 5
        while len(operands) > 1:
            operands = [
                sum(operands[i + 1 : i + 2], operands[i]) for i in range(0, len(operands), 2)
            ]
        assert operands[0].tolist() == [499_500] * 5
    assert change.launches <= 2 * 1000 // 6


def test_a_hundred_thousand_row_updates_copy_nothing():
    rows = 100_000
    with new_device(), counting() as change:
        table = ct.zeros((rows, 8), dtype="int32")
        for row in range(1, rows):
            table[row] = row
        assert_equal(table[:, 3], np.arange(rows, dtype=np.int32))
    assert change.launches <= rows + 2
    assert change.peak_bytes < 1.5 * table.nbytes


def test_row_updates_with_pending_readers_copy_nothing():
    with new_device(), counting() as change:
        table, kept = ct.asarray(np.ones((2000, 64), np.int32)), []
        for row in range(1, 300):
            kept.append(table[row].sum())
            table[row] += table[row - 1]
        assert (table[299, 0].item(), kept[-1].item()) == (300, 64)
    assert change.peak_bytes < 1.1 * table.nbytes


def test_positions_past_32_bits_that_need_no_memory():
    positions = ct.broadcast_to(ct.asarray(np.int8([1, 2, 3])), (2**33, 3))
    assert positions.size == 3 * 2**33
    assert positions[2**33 - 2 :, ::-1].tolist() == [[3, 2, 1]] * 2


@pytest.fixture
def huge():
    """2^32 bytes and more, holding each position modulo 251."""
    pattern = ct.asarray(np.arange(251, dtype=np.uint8))
    yield ct.broadcast_to(pattern, (HUGE // 251 + 1, 251)).reshape(-1)[:HUGE]
    ct.empty_cache()


def pattern_at(key):
    return (np.array(range(HUGE)[key]) % 251).astype(np.uint8)


@pytest.mark.huge
def test_huge_elementwise_and_slices(huge):
    keys = (
        np.s_[-5:],
        np.s_[2**31 - 2 : 2**31 + 2],
        np.s_[2**32 - 2 : 2**32 + 2],
        np.s_[:: -(2**27)],
    )
    result = huge + huge[::-1] // 2
    for key in keys:
        mirrored = ((HUGE - 1 - np.array(range(HUGE)[key])) % 251).astype(np.uint8)
        assert_equal(huge[key], pattern_at(key), key)
        assert_equal(result[key], pattern_at(key) + mirrored // 2, key)
    assert_equal(
        huge[ct.asarray([HUGE - 1, 2**32])], pattern_at(np.s_[-1 : 2**32 - 1 : 2**32 - HUGE + 1])
    )


@pytest.mark.huge
def test_huge_reductions_and_argmax(huge):
    cycles, rest = divmod(HUGE, 251)
    assert huge.sum().item() == cycles * sum(range(251)) + sum(range(rest))
    table = huge[: cycles * 251].reshape(cycles, 251)
    assert_equal(table.sum(0), np.arange(251, dtype=np.uint64) * cycles)
    assert (table.sum(1) == sum(range(251))).all()
    huge[2**32 + 5] = 255
    assert (huge.argmax().item(), huge.max().item()) == (2**32 + 5, 255)


@pytest.mark.huge
def test_huge_fill_and_transposed_copy(huge):
    turned = huge[: 65537**2].reshape(65537, 65537).T.copy()
    assert_equal(turned[-1, -3:], pattern_at(np.s_[65537 * 65535 - 1 : 65537**2 : 65537]))
    huge[1:].fill(7)
    assert (huge.sum().item(), huge[-1].item()) == (7 * (HUGE - 1), 7)


@pytest.mark.huge
def test_huge_transfer():
    array = np.zeros(HUGE, np.uint8)
    places = [0, 2**31, 2**32, HUGE - 1]
    array[places] = [1, 2, 3, 4]
    back = (ct.asarray(array) * 2).numpy()
    assert (back[places].tolist(), np.count_nonzero(back)) == ([2, 4, 6, 8], 4)


@pytest.mark.huge
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
def test_huge_matmul(dtype):
    """First the result is huge, and then the left operand."""
    n = 65_600
    a, b = (support.sample(shape, "uint8", n) % 2 for shape in ((n, 16), (16, n)))
    product = ct.asarray(a, dtype=dtype) @ ct.asarray(b, dtype=dtype)
    assert_equal(product[-2:], (a[-2:] @ b).astype(dtype))
    picker = np.zeros((n, 16), dtype)
    picker[-16:] = np.eye(16)
    assert_equal(product @ ct.asarray(picker), (a @ b[:, -16:]).astype(dtype))
    del product
    ct.empty_cache()
