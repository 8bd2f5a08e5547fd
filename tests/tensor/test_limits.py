"""Input past a limit is refused at once, in a process whose memory and time are capped."""

import numpy as np
import pytest

import cltensor as ct
import support

CAPPED = """
import resource, signal, sys
import cltensor as ct, numpy as np

one = ct.asarray(np.float32(1))
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + (1 << 30)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

itself = []
itself.append(itself)
twice_itself = []
twice_itself += [twice_itself, twice_itself]
deep = [1]
for _ in range(100_000):
    deep = [deep]
bushy = [1]
for _ in range(60):
    bushy = [bushy, bushy]
wide = ct.broadcast_to(one, (2**40, 1))

for code in sys.argv[1:]:
    signal.alarm(10)
    try:
        eval(code)
        print("accepted", flush=True)
    except Exception as error:
        print(type(error).__name__, flush=True)
"""
REFUSED = {
    "ct.zeros((1,) * 33)": "ValueError",
    "ct.asarray(np.zeros((1,) * 33))": "ValueError",
    "one.reshape((1,) * 33)": "ValueError",
    "one[(None,) * 33]": "IndexError",
    "ct.broadcast_to(one, (1,) * 33)": "ValueError",
    "ct.zeros((2**32, 2**32))": "ValueError",
    "ct.zeros(2**62, dtype='float32')": "ValueError",
    "ct.zeros((0, 2**62, 2**62))": "ValueError",
    "ct.broadcast_to(one, (2**32, 2**32))": "ValueError",
    "one.reshape(274177, 67280421310721)": "ValueError",  # The product wraps to 1.
    "wide + wide.T": "ValueError",
    "wide @ wide.T": "ValueError",
    "ct.empty(2**50, dtype='uint8')": "OutOfMemoryError",
    "ct.zeros(2**50, dtype='uint8')": "OutOfMemoryError",
    "ct.asarray(np.broadcast_to(np.uint8(1), 2**50))": "OutOfMemoryError",
    "ct.realize(wide + 1)": "OutOfMemoryError",
    "ct.asarray(itself)": "ValueError",
    "ct.asarray(twice_itself)": "ValueError",
    "ct.asarray([1, twice_itself])": "ValueError",
    "ct.asarray(deep)": "ValueError",
    "ct.asarray(bushy)": "ValueError",
    "one + twice_itself": "ValueError",
    "wide[twice_itself]": "ValueError",
    "ct.shape(twice_itself)": "ValueError",
    "ct.pad(one, twice_itself)": "ValueError",
    "ct.repeat(one, twice_itself)": "ValueError",
}


@pytest.mark.linux
def test_refused_at_once():
    process = support.run_python(CAPPED, *REFUSED, check=False)
    assert dict(zip(REFUSED, process.stdout.split(), strict=False)) == REFUSED, process.stderr


@pytest.mark.quick
def test_32_axes_work():
    a = np.arange(16, dtype=np.int32).reshape((2, 1, 1, 1, 1, 1, 1, 1) * 4)
    support.assert_runs_like_numpy("b = (a + a.T).sum((0, 31)); c = a.argmax(8); a[1] = a[0]", a=a)
    assert ct.asarray(a.tolist()).ndim == 32
