"""The buffer pool, the memory limit, and transfers of every size."""

import random

import numpy as np
import pytest

import cltensor as ct
from support import assert_equal, counting, new_device

pytestmark = [pytest.mark.device, pytest.mark.quick]

MIB = 1 << 20


def allocate(size):
    """A tensor that holds a buffer of `size` bytes."""
    return ct.asarray(np.zeros(size, np.uint8))


def held():
    stats = ct.stats()
    return stats["live_bytes"] + stats["pooled_bytes"]


def test_bytes_move_from_live_to_pooled_to_the_driver():
    with new_device():
        tensor = allocate(100_000)
        assert ct.stats()["live_bytes"] == 100_000
        capacity = held()
        del tensor
        stats = ct.stats()
        assert (stats["live_bytes"], stats["pooled_bytes"]) == (0, capacity)
        ct.empty_cache()
        assert (held(), ct.stats()["peak_bytes"]) == (0, 100_000)


@pytest.mark.parametrize("size", [MIB + 1, 3 * MIB - 1, 16 * MIB + 1])
def test_a_large_buffer_wastes_under_one_percent(size):
    with new_device():
        allocate(size)
        assert size <= held() < 1.01 * size


@pytest.mark.parametrize("size", [3000, 300_000, 3_000_000])
def test_drifting_lengths_share_one_buffer(size):
    with new_device():
        allocate(size)
        capacity = held()
        for length in random.Random(0).sample(range(size * 9 // 10, size), 20):
            allocate(length)
        assert held() == capacity


def test_a_loop_through_many_sizes_comes_to_make_no_buffer():
    def turn():
        for size in (60, 44, 32, 23, 17, 12):
            allocate(size * MIB)
            yield held()

    with new_device():
        assert max(turn()) < 130 * MIB
        for _ in range(3):
            list(turn())
        assert len(set(turn())) == 1


def test_a_small_tensor_does_not_take_a_large_buffer():
    with new_device():
        allocate(4 * MIB)
        capacity = held()
        allocate(2 * MIB)
        assert held() == capacity + 2 * MIB


def test_growing_lengths_leave_a_bounded_pool():
    sizes = [int(8 * MIB * 1.02**step) for step in range(24)]
    with new_device():
        for size in sizes:
            allocate(size)
        assert held() <= 64 * MIB + 1.01 * sizes[-1] < sum(sizes) / 2


def test_the_limit_holds_and_tensors_keep_their_values():
    rng, tensors, refusals = random.Random(0), [], 0
    with new_device(memory_limit=MIB):
        for step in range(400):
            if tensors and rng.random() < 0.4:
                assert_equal(*tensors.pop(rng.randrange(len(tensors))))
                continue
            array = np.full(int(2 ** rng.uniform(0, 18.5)), step % 256, np.uint8)
            try:
                tensors.append((ct.asarray(array), array))
            except ct.OutOfMemoryError:
                refusals += 1
                assert ct.stats()["live_bytes"] + array.size > MIB / 2
            assert held() <= MIB
    assert refusals


def test_work_goes_on_once_memory_is_freed():
    with new_device(memory_limit=MIB):
        first, second = allocate(400_000), allocate(400_000)
        result = first + 1
        with pytest.raises(ct.OutOfMemoryError, match=r"390\.6 KiB.* 1\.0 MiB.*MEMORY_LIMIT"):
            ct.realize(result)
        del second
        assert_equal(result, np.ones(400_000, np.uint8))


def test_a_buffer_past_the_largest_is_refused():
    with pytest.raises(ct.OutOfMemoryError, match="one buffer may hold at most"):
        ct.realize(ct.ones(ct.default_device().max_buffer_bytes + 1, dtype="uint8") + 1)


# Either side of the sizes at which uploads stop being queued and start being staged.
@pytest.mark.parametrize("size", [1, 65536, 65537, 4 * MIB - 1, 4 * MIB, 21 * MIB + 3])
def test_transfers_are_exact_snapshots(size, kernel_shape):
    array = np.random.default_rng(size).integers(0, 256, size + 5, np.uint8)
    expected = array[:size].copy()
    with counting() as change:
        tensor = ct.asarray(array[:size])
        array[:] = 0
        assert np.array_equal(tensor.numpy(), expected)
    assert (change.bytes_to_device, change.bytes_to_host) == (size, size)
    assert np.array_equal(tensor[size // 7 :].numpy(), expected[size // 7 :])
    assert np.array_equal(np.asarray(tensor[size // 7 :]), expected[size // 7 :])


def test_many_small_uploads_each_keep_their_own_bytes():
    array, tensors = np.zeros(3, np.int32), []
    for step in range(1500):
        array[:] = step
        tensors.append(ct.asarray(array))
    assert [tensor.tolist() for tensor in tensors] == [[step] * 3 for step in range(1500)]
