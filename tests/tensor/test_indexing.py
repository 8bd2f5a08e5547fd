"""Indexing with integer arrays and masks, against NumPy."""

import numpy as np
import pytest

import cltensor as ct
from expressions import check_everywhere, lines
from support import DTYPES, FAITHFUL_LAYOUTS, assert_equal, counting, pair, sample, shared_device

# Keys for shape (3, 4, 5). `a` makes an index array: on the device, or on the host.
KEYS = lines("""
    a([2, 0, -1, 0])
    a([[1], [2]]), a([3, -4, 3])
    a([1, 1]), a([0, 0]), a([4, 4])
    :, a([1, 3])
    ..., a([[0, 4], [4, -1]])
    a([0, 2]), :, a([1, 1])
    :, a([0, 2]), ..., a([1, 1])
    :, a([0, 2]), None, a([1, 1])
    1, :, a([4, 0])
    :, -1, a([4, 0])
    None, 9:-9:-1, a([3, 0]), 1:99:2
    a(1), a([2])
    a([]).astype("int64"), :, a([99])
    a(np.array([2, 0], "uint8")), a(np.array([-4, 3], "int8"))
    a([True, False, True])
    a([False, False, False]), 1:
    :, a(np.eye(4, 5) > 0)
    a(np.arange(60).reshape(3, 4, 5) % 7 < 2)
    1, a(np.eye(4, 5) > 0)
    0, :, a([True, False, True, False, False])
    a([True, False, True]), :, a([[4], [0]])
    a([True, False, True]), a([False, True, True, False])
    True
    False, ..., 1
    1, 2, 3, a(True)
    a([0, 1]), True
    [[0], [1]], (1, 2)
    []
""")
PLACES = {"device": "xp.asarray", "host": "np.asarray"}


@pytest.mark.quick
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("key", KEYS)
def test_reading(key, place):
    dtypes = ["float32", *DTYPES] if place == "device" else ["float32"]
    check_everywhere(f"a = {PLACES[place]}; x[{key}]", (3, 4, 5), dtypes, exact=True)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("value", ["7", "counted", "counted[None]", "counted[..., :1]", "last"])
def test_assigning(key, place, value):
    code = (
        f"a = {PLACES[place]}; shape = y[{key}].shape; "
        "counted = xp.arange(int(np.prod(shape))).reshape(shape or 1); "
        "last = np.arange(counted.shape[-1]); "
    )
    if value == "counted[None]":  # NumPy refuses leading unit axes only beside a whole mask
        value = "counted[None] if xp is not np else counted"
    layouts = ["offset", "reversed", "permuted", "broadcast"]
    check_everywhere(f"{code}x[{key}] = {value}; x.copy()", (3, 4, 5), ["float32"], layouts=layouts)


@pytest.mark.parametrize(
    "code",
    lines("""
        x[x != y] = 1
        x[x != y] = y[x != y]
        x[[2, 0]] = y[:2]
        x[xp.asarray([2, 0, 2])] = y
        x[[1, 2, 0]] = x
        x[[0, 0, 1]] += y
    """),
)
def test_assigning_every_dtype(code):
    check_everywhere(f"{code}; x.copy()", (3, 4), ["float32", *DTYPES], exact=True)


def test_an_index_may_be_the_target():
    array, tensor = pair(np.array([3, 0, 1, 2]))
    array[array.copy()], tensor[tensor] = [5, 6, 7, 8], [5, 6, 7, 8]
    assert_equal(tensor, array)


@pytest.mark.parametrize("make", [ct.asarray, np.array])
def test_a_later_change_to_the_index_is_not_seen(make):
    index = make([2, -3])
    chosen = ct.asarray([10, 11, 12])[index]
    assert index.tolist() == [2, -3]
    index[...] = 1
    assert chosen.tolist() == [12, 10]


@pytest.mark.parametrize("make", [ct.asarray, np.array])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_narrow_indices_reach_far_offsets(make, dtype):
    array, tensor = pair(sample((200, 300)))
    index = np.array([127, 100, -100]).astype(dtype)
    assert_equal(tensor[make(index), 7], array[index, 7])


@pytest.mark.parametrize("make", [ct.asarray, np.array])
@pytest.mark.parametrize(
    ("key", "message"),
    [
        (lambda a: a([0, 3]), "index 3 is out of bounds for axis 0 with size 3"),
        (lambda a: (None, 0, a([1, -5])), "index -5 is out of bounds for axis 1 with size 4"),
        (lambda a: (a([0]), a([[4]])), "index 4 is out of bounds for axis 1"),
        (lambda a: a(np.array([2**64 - 1], "uint64")), "index 18446744073709551615 is out"),
        (lambda a: (a([0, 1]), a([0, 1, 2])), r"shapes \(2,\) and \(3,\)"),
        (lambda a: a([True, False]), r"mask of shape \(2,\)"),
        (lambda a: (0, 0, a([0])), "too many indices"),
        (lambda a: a(np.array([1.0], "float32")), "float32"),
        (lambda a: (a([0]), 1.5), "float"),
        (lambda a: (a([0]), "1"), "str"),
        (lambda a: (..., a([0]), ...), "ellipsis"),
    ],
)
def test_a_bad_key_raises_before_anything_is_written(make, key, message):
    array, tensor = pair(sample((3, 4)))
    with pytest.raises(IndexError, match=message):
        tensor[key(make)]
    with pytest.raises(IndexError, match=message):
        tensor[key(make)] = 0
    assert_equal(tensor, array)


@pytest.mark.parametrize("key", [[0, 1], [True, False, True], (slice(None), [1, 1])])
def test_a_value_of_the_wrong_shape_writes_nothing(key):
    array, tensor = pair(sample((3, 4)))
    for shape in (3,), (5, 4), (2, 2, 4):
        with pytest.raises(ValueError, match="shape"):
            tensor[key] = ct.ones(shape)
    assert_equal(tensor, array)


@pytest.mark.parametrize("layout", FAITHFUL_LAYOUTS)
def test_a_mask_takes_a_scalar_without_a_wait(layout):
    array, tensor = pair(sample((3, 4)), layout)
    with counting() as change:
        tensor[tensor < 0] = 0
        tensor[tensor[:, 0] > 0] = ct.ones(4, tensor.dtype)
    array[array < 0] = 0
    array[array[:, 0] > 0] = 1
    assert change.bytes_to_host == 0
    assert_equal(tensor, array)


def test_host_indices_need_no_wait():
    with shared_device(host="auto"):
        x = ct.asarray(sample((5, 4)))
        with counting() as change:
            ct.realize(x[[4, -1, 0]] * 2 + 1)
            x[[4, 0], 1:] = ct.ones((2, 3), x.dtype)
    assert (change.launches, change.waits) == (0, 0)


@pytest.mark.device
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex64"])
def test_masks_across_blocks(kernel_shape, dtype):
    x = sample(3 * 4096 + 21, dtype)
    for chance in (0.001, 0.5, 1):
        mask = np.random.default_rng(0).random(x.shape) < chance
        bytes_ = ct.asarray(mask * np.uint8(6)).view("bool")
        assert_equal(ct.asarray(x)[3:][bytes_[3:]], x[3:][mask[3:]])
        assert_equal(ct.flatnonzero(bytes_), np.flatnonzero(mask))


@pytest.mark.device
def test_a_mask_is_counted_once_until_it_is_written():
    values = sample(9000)
    x = ct.asarray(values)
    mask = x > 0
    with ct.profile() as profile, counting() as change:
        ct.realize(x[mask], (x * 2)[mask], ct.flatnonzero(mask), x.reshape(-1, 1)[mask])
        x[mask] = x[mask] * 2
    assert [launch.label for launch in profile.launches].count("count_mask") == 1
    assert change.bytes_to_host == 8
    mask[:100] = False
    assert_equal(x[mask], 2 * values[100:][values[100:] > 0])


@pytest.mark.device
def test_device_indices_are_checked_by_one_flag():
    x, rows, columns = ct.asarray(sample((5, 4))), ct.asarray([4, 0]), ct.asarray([-1, 2])
    with counting() as change:
        ct.realize(x[rows, columns])
    assert change.launches == 2
    assert change.bytes_to_host <= 1


@pytest.mark.device
def test_unchanged_indices_are_checked_once():
    x, rows = ct.arange(5), ct.asarray([4, 0, -5])
    ct.realize(x[rows])
    with counting() as change:
        ct.realize(x[rows], ct.take(ct.arange(6), rows[::-1]))
    assert change.bytes_to_host == 0
    with pytest.raises(IndexError, match="size 4"):
        x[:4][rows]
    with pytest.raises(IndexError, match="size 5"):
        x[rows.view(ct.uint64)]
    with pytest.raises(IndexError, match="labels run from -5"):
        ct.nn.cross_entropy(ct.ones((3, 5)), rows)


def test_a_check_of_some_indices_says_nothing_of_the_rest():
    x, rows = ct.arange(5), ct.asarray([4, 0, 5])
    assert x[rows[:2]].tolist() == [4, 0]
    with pytest.raises(IndexError, match="index 5"):
        x[rows]


@pytest.mark.parametrize(
    "write",
    [
        "rows += 9",
        "rows[1:] = 9",
        "rows[[1]] = 9",
        "ct.add.at(rows, [1, 1], 9)",
        "rows.view(ct.uint8)[8] = 9",
        "ct.from_dlpack(rows)[1] = 9",
        "with rows.mapped() as array: array[1] = 9",
        "ct.Kernel('kernel void k(global long *x) { x[1] = 9; }', 'k')(1, None, rows)",
    ],
)
def test_written_indices_are_checked_again(write):
    x, rows = ct.arange(5), ct.asarray([4, 0])
    assert x[rows].tolist() == [4, 0]
    exec(write, {"ct": ct, "rows": rows})
    with pytest.raises(IndexError, match="out of bounds"):
        x[rows]


@pytest.mark.parametrize("make", [ct.asarray, np.array])
@pytest.mark.parametrize("shape", [(), (3, 1), (3, 2)])
def test_only_the_value_that_wins_gets_a_gradient(make, shape):
    values = ct.asarray(np.ones(shape, "float32"), requires_grad=True)
    target = ct.zeros((4, 2), "float32")
    target[make([1, 3, 1])] = values
    (gradient,) = ct.grad(target.sum(), values)
    expected = {(): 4, (3, 1): [[0], [2], [2]], (3, 2): [[0, 0], [1, 1], [1, 1]]}
    assert gradient.tolist() == expected[shape]
