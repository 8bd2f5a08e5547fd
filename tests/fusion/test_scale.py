"""Long programs everywhere, and more than 2^32 elements on a GPU that can hold them."""

import math

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_equal, counting, new_device

pytestmark = pytest.mark.device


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
    # The last kernel's arguments depend on how many steps are left after the last cut.
    assert long.peak_bytes in {run_chain(steps).peak_bytes for steps in range(1000, 1200)}


def test_a_convolution_with_more_products_than_a_buffer_holds():
    taps = 4096
    signal = np.arange(ct.default_device().max_buffer_bytes // (8 * taps) + 2 * taps) % 1001
    running = np.cumsum(np.pad(signal, (taps, taps - 1)))
    assert_equal(ct.convolve(signal, np.ones(taps, np.int64)), running[taps:] - running[:-taps])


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


@pytest.fixture(params=[2**16, pytest.param(2**32, marks=pytest.mark.huge)], ids=["small", "huge"])
def edge(request):
    """The position to go past. The small one checks the tests themselves, on any device."""
    return request.param


@pytest.fixture
def long(edge):
    """Somewhat more than `edge` bytes, holding each position modulo 251."""
    length, pattern = edge + edge // 64 + 3, ct.asarray(np.arange(251, dtype=np.uint8))
    return ct.broadcast_to(pattern, (length // 251 + 1, 251)).reshape(-1)[:length]


def pattern_at(positions):
    return (np.array(positions) % 251).astype(np.uint8)


def test_long_elementwise_and_slices(edge, long):
    result = long + long[::-1] // 2
    around = [slice(middle - 2, middle + 2) for middle in (edge // 2, edge)]
    for key in (*around, np.s_[-5:], np.s_[:: -edge // 32]):
        places = np.array(range(long.size)[key])
        assert_equal(long[key], pattern_at(places), key)
        assert_equal(result[key], pattern_at(places) + pattern_at(long.size - 1 - places) // 2, key)
    assert_equal(long[ct.asarray([long.size - 1, edge])], pattern_at([long.size - 1, edge]))


def test_long_reductions_and_argmax(edge, long):
    cycles, rest = divmod(long.size, 251)
    assert long.sum().item() == cycles * sum(range(251)) + sum(range(rest))
    table = long[: cycles * 251].reshape(cycles, 251)
    assert_equal(table.sum(0), np.arange(251, dtype=np.uint64) * cycles)
    assert (table.sum(1) == sum(range(251))).all()
    long[edge + 5] = 255
    assert (long.argmax().item(), long.max().item()) == (edge + 5, 255)


def test_long_fill_and_transposed_copy(edge, long):
    side = math.isqrt(edge) + 1
    turned = long[: side**2].reshape(side, side).T.copy()
    assert_equal(turned[-1, -3:], pattern_at(range(side - 1, side**2, side)[-3:]))
    long[1:].fill(7)
    assert (long.sum().item(), long[-1].item()) == (7 * (long.size - 1), 7)


def test_long_transfer(edge):
    array, places = np.zeros(edge + 1003, np.uint8), [0, edge // 2, edge, -1]
    array[places] = [1, 2, 3, 4]
    back = (ct.asarray(array) * 2).numpy()
    assert (back[places].tolist(), np.count_nonzero(back)) == ([2, 4, 6, 8], 4)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
def test_long_matmul(edge, dtype):
    """First the result is long, and then the left operand."""
    n = math.isqrt(edge) + 64
    a, b = (support.sample(shape, "uint8", n) % 2 for shape in ((n, 16), (16, n)))
    product = ct.asarray(a, dtype=dtype) @ ct.asarray(b, dtype=dtype)
    assert_equal(product[-2:], (a[-2:] @ b).astype(dtype))
    picker = np.zeros((n, 16), dtype)
    picker[-16:] = np.eye(16)
    assert_equal(product @ ct.asarray(picker), (a @ b[:, -16:]).astype(dtype))


def run_out_of_memory(handles, memory):
    """Take turns to allocate sixteenths of `memory` until one is refused; then free and go on."""

    def filled(number):
        device = handles[number % len(handles)]
        tensor = ct.full(memory // 64, number, dtype="int32", device=device)
        ct.realize(tensor)
        return tensor

    tensors = []
    with pytest.raises(ct.OutOfMemoryError, match="cannot allocate") as caught:
        for number in range(17):
            tensors.append(filled(number))
    assert len(tensors) > 8
    del tensors[2:]
    tensors += map(filled, range(2, 8))
    assert [(int(t.min()), int(t.max())) for t in tensors] == [(n, n) for n in range(8)]
    return str(caught.value)


def test_work_goes_on_after_the_limit_is_reached():
    assert "MEMORY_LIMIT" in run_out_of_memory([new_device(memory_limit=1 << 24)], 1 << 24)


@pytest.mark.huge
def test_work_goes_on_after_the_driver_runs_out():
    """Neither handle reaches its own limit, so it is the driver that refuses."""
    handles = [new_device(), new_device()]
    assert "CL_" in run_out_of_memory(handles, handles[0].memory)
