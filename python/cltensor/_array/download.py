"""The future that `Tensor.numpy_async` returns, and the few threads that serve all of them."""

import os
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from .._base.typing import HostArray
from .._core import Device, Tensor

# More than one, so that a future's callback may wait for another future.
_THREADS_PER_DEVICE = 4


class Download(Future[HostArray]):
    """The elements of a tensor, on their way to the host."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        key = os.getpid(), tensor.device
        with _lock:
            backlog = _backlogs.setdefault(key, _Backlog())
            if backlog.threads < _THREADS_PER_DEVICE:
                threading.Thread(target=_serve, args=(key,), name="cltensor download").start()
                backlog.threads += 1
            backlog.waiting.append((self, tensor))

    def _run(self, tensor: Tensor) -> None:
        try:
            array = tensor.numpy()
        except Exception as error:
            self.set_exception(error)
        else:
            self.set_result(array)

    def __await__(self) -> Generator[Any, None, HostArray]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


@dataclass
class _Backlog:
    """The downloads from one device that have not begun, and how many threads serve them."""

    waiting: deque[tuple[Download, Tensor]] = field(default_factory=deque)
    threads: int = 0


# By process, as a fork inherits no threads; and by device, so that a busy one delays no other.
_backlogs: dict[tuple[int, Device], _Backlog] = {}
_lock = threading.Lock()


def _serve(key: tuple[int, Device]) -> None:
    """Run downloads until none is waiting."""
    while True:
        with _lock:
            backlog = _backlogs[key]
            if not backlog.waiting:
                backlog.threads -= 1
                if not backlog.threads:
                    del _backlogs[key]
                return
            download, tensor = backlog.waiting.popleft()
        download._run(tensor)
