"""The future that `Tensor.numpy_async` returns."""

import threading
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from ._core import Tensor
from ._typing import HostArray


class Download(Future[HostArray]):
    """The elements of a tensor, on their way to the host."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        threading.Thread(target=self._run, args=(tensor,), name="cltensor download").start()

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
