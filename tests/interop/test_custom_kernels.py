"""Users' own OpenCL C: expressions, kernels, and buffers shared with PyOpenCL."""

import gc
import inspect
import pickle

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_close, assert_equal, counting, pair, sample

SOURCE = """
kernel void axpy(float a, global const float *x, global float *y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void reverse(global int *x, local int *tile) {
    size_t i = get_local_id(1), row = get_global_id(0) * get_local_size(1);
    tile[i] = x[row + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[row + i] = tile[get_local_size(1) - 1 - i];
}
kernel void store(global float2 *z, float2 value, constant uchar *flags, unsigned int last) {
    z[last] = flags[last] ? value : -value;
}
"""
AXPY, REVERSE, STORE = (ct.Kernel(SOURCE, name) for name in ("axpy", "reverse", "store"))
DECAY = ct.elementwise("a * exp(-b)", inputs=("a", "b"))


def test_an_expression_broadcasts_and_fuses():
    (a, x), (b, y) = pair(sample((5, 1))), pair(sample(37, seed=1), "reversed")
    with counting() as change:
        result = (DECAY(x + 1, b=y) * 2).numpy()
    assert change.launches == 1
    assert_close(result, (a + 1) * np.exp(-b) * 2)
    assert list(inspect.signature(DECAY).parameters) == ["a", "b"]


def test_an_integer_expression_wraps_to_its_dtype():
    a, x = pair(sample(40, "int8"))
    assert_equal(ct.elementwise("a > b ? a * b : -a", ("a", "b"))(x, 3), np.where(a > 3, a * 3, -a))


@pytest.mark.parametrize(
    "text",
    ["", "a; a", "a) + (a", "(a", "a // b", "a /* b", "a }", "a\n#define b", '"a"', "a\\", "ä"],
)
def test_only_one_expression_is_taken(text):
    with pytest.raises(ValueError, match="expression"):
        ct.elementwise(text, ("a",))


@pytest.mark.parametrize(
    "inputs", [(), ("a", "a"), ("a b",), ("1",), ("a) {",), tuple("abcdefghi")]
)
def test_inputs_are_distinct_identifiers(inputs):
    with pytest.raises(ValueError, match="inputs"):
        ct.elementwise("1", inputs)


def test_a_mistake_is_reported_by_the_call():
    x = ct.ones(3, "float32")
    with pytest.raises(ct.DeviceError, match=r"'a \+ c' on float(?s:.*)error"):
        ct.elementwise("a + c", ("a",))(x)
    with pytest.raises(TypeError, match="2 operands"):
        DECAY(x)
    with pytest.raises(TypeError, match="complex64"):
        DECAY(x, 1j)


@pytest.mark.quick
@pytest.mark.parametrize("layout", support.FAITHFUL_LAYOUTS)
def test_a_kernel_reads_and_writes_any_view(layout):
    (a, x), (b, y) = pair(sample((3, 4)), layout), pair(sample((3, 4), seed=1), layout)
    AXPY(12, None, np.float32(2), x, y)
    assert_equal(x, a)
    assert_equal(y, b + 2 * a)


@pytest.mark.quick
def test_a_kernel_keeps_its_place_among_pending_work():
    y = ct.arange(12, dtype="float32")
    before, twin, view = y * 10, y.copy(), y[1:]
    y += 1
    AXPY(12, None, 2, before, y)
    AXPY(12, None, 1, y, y)
    expected = np.arange(12, dtype=np.float32)
    assert_equal(view, (42 * expected + 2)[1:])
    assert_equal(before, 10 * expected)
    assert_equal(twin, expected)


def test_a_local_array_that_is_too_large_is_refused(cl):
    source = """kernel void hoard(global int *a) {
        local int tile[1 << 26];
        tile[a[1]] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        a[0] = tile[a[2]];
    }"""
    queue = cl.CommandQueue.from_int_ptr(ct.default_device().cl_handles()["queue"])
    small = cl.Program(queue.context, source.replace("1 << 26", "64")).build().hoard
    if not small.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, queue.device):
        pytest.skip("the driver does not say how much local memory a kernel declares")
    # Some drivers refuse to build it.
    with pytest.raises((ValueError, ct.DeviceError), match=r"local memory|cannot build"):
        ct.Kernel(source, "hoard")(1, None, ct.zeros(3, "int32"))


def test_groups_local_memory_and_vectors():
    x, z = ct.arange(8, dtype="int32").reshape(2, 4), ct.zeros(2, "complex64")
    REVERSE((2, 4), (1, 4), x, 16)
    REVERSE((2, 0), None, x, 16)
    assert x.tolist() == [[3, 2, 1, 0], [7, 6, 5, 4]]
    STORE(1, 1, z, np.complex64(1 + 2j), ct.asarray([False, True]), 1)
    STORE(1, 1, z, np.array([3, 4], ">f4"), ct.asarray([False, True]), np.uint32(0))
    assert z.tolist() == [-3 - 4j, 1 + 2j]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("AXPY(4, None, 1, x)", TypeError, r"axpy\(a, x, y\) takes 3 arguments, not 2"),
        ("AXPY(4, None, np.int32(1), x, x)", TypeError, "'a' is a float.*int32"),
        ("AXPY(4, None, x, x, x)", TypeError, "'a'.*Tensor"),
        ("AXPY(4, None, 1, x.astype('int32'), x)", TypeError, "'x'.*int32 tensor"),
        ("AXPY(4, None, 1, x, x.numpy())", TypeError, "'y'.*ndarray"),
        ("AXPY(4, None, 1, x, ct.broadcast_to(x, 4))", ValueError, "read-only"),
        ("AXPY(4, None, 1, x, x.to_device(x.device.new_queue()))", ValueError, "on both"),
        ("AXPY(4, None, 1, ct.Tensor(x, requires_grad=True), x)", RuntimeError, "gradient"),
        ("AXPY(4, 3, 1, x, x)", ValueError, "divide"),
        ("AXPY(-4, None, 1, x, x)", ValueError, "global_size"),
        ("REVERSE(4, None, x.astype('int32'), 0)", TypeError, "local memory"),
        ("REVERSE(4, None, x.astype('int32'), 2**40)", ValueError, "'tile'.*local memory"),
        ("AXPY(4, None, ct.Tensor(x[0], requires_grad=True), x, x)", RuntimeError, "gradient"),
        ("STORE(1, 1, x, np.float32(1), x > 0, 0)", TypeError, "float2"),
        ("STORE(1, 1, x, np.complex64(1), x > 0, 0.5)", TypeError, "'last'"),
        ("STORE(1, 1, x, np.complex64(1), x > 0, -1)", OverflowError, "-1"),
        ("ct.Kernel(SOURCE, 'absent')(1, None)", ValueError, "absent"),
    ],
)
def test_a_wrong_launch_is_refused(call, error, message):
    x = ct.ones(4, "float32")
    with pytest.raises(error, match=message):
        eval(call, globals(), {"x": x})
    assert x.tolist() == [1] * 4


def test_a_build_error_has_the_users_line_number():
    with pytest.raises(ct.DeviceError, match=r"[:(]3[:)].*nonsense"):
        ct.Kernel("kernel void f(global int *a) {\n\n    *a = nonsense;\n}", "f")(
            1, 1, ct.arange(1)
        )


@pytest.fixture
def cl():
    pytest.importorskip("pyopencl.array")
    return pytest.importorskip("pyopencl")


@pytest.fixture
def queue(cl):
    """In a context of PyOpenCL's own."""
    device = cl.Device.from_int_ptr(ct.default_device().cl_handles()["device"])
    context = cl.Context([device])  # Intel's driver does not let a queue keep it alive.
    yield cl.CommandQueue(context)


def test_a_tensor_lent_to_pyopencl(cl):
    x = ct.arange(6, dtype="int32") + 1
    earlier, theirs = x * 2, x[2:].to_pyopencl()
    between = x + 0
    cl.enqueue_copy(theirs.queue, theirs.base_data, np.int32([9]), dst_offset=theirs.offset)
    x += 10
    assert x.tolist() == [11, 12, 19, 14, 15, 16]
    assert (earlier.tolist(), between.tolist()) == ([2, 4, 6, 8, 10, 12], [1, 2, 3, 4, 5, 6])
    assert ct.from_pyopencl(theirs).device is x.device
    assert x[2:].cl_buffer() == (theirs.base_data.int_ptr, 8)
    del x
    ct.realize(ct.zeros(6, "int32") + 77)
    assert theirs.get().tolist() == [19, 14, 15, 16]


def test_an_array_borrowed_from_pyopencl(cl, queue):
    host = sample((3, 4))
    theirs = cl.array.to_device(queue, host)
    x, column = ct.from_pyopencl(theirs), ct.from_pyopencl(theirs[::-1, 1])
    assert x.device is column.device is ct.Device.from_queue(queue)
    assert x.device.cl_handles()["context"] == queue.context.int_ptr
    column[...] = ct.asarray([1, 2, 3], "float32", device=x.device)
    host[::-1, 1] = [1, 2, 3]
    assert_equal(theirs.get(), host)
    del theirs
    gc.collect()
    assert_equal(x, host)
    assert ct.from_pyopencl(x[:0].to_pyopencl()).shape == (0, 4)


def test_what_cannot_be_shared(cl, queue):
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    with pytest.raises(ValueError, match="pool"):
        ct.from_pyopencl(cl.array.empty(queue, 4, np.float32, allocator=pool))
    with pytest.raises(ValueError, match="no queue"):
        ct.from_pyopencl(cl.array.empty(queue, 4, np.float32).with_queue(None))
    with pytest.raises(TypeError, match="ndarray"):
        ct.from_pyopencl(np.ones(4))
    with pytest.raises(ValueError, match="read-only"):
        ct.broadcast_to(1, 4).to_pyopencl()


def test_both_kinds_pickle_and_a_kernel_takes_a_computed_scalar():
    twice = ct.elementwise("2 * a", inputs=["a"])
    store = ct.Kernel("kernel void k(global long *x, long n) { x[0] = n; }", "k")
    twice, store = pickle.loads(pickle.dumps((twice, store)))
    x = ct.arange(4)
    store(1, None, x, twice(x).sum())
    assert x.tolist() == [12, 1, 2, 3]
