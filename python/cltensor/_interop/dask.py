"""Registering tensors with Dask, and sharing out devices among its workers."""

import collections
import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.array.chunk_types import register_chunk_type
from dask.array.dispatch import percentile_lookup
from dask.sizeof import sizeof

from .. import _core
from .._core import Device, Tensor

# The shares of a device's memory for finished chunks, and for those on their way from other
# workers. The rest is for running tasks, and for chunks on their way out.
_RESIDENT_SHARE = 0.3
_INCOMING_SHARE = 0.1


def _settled_size(chunk: Tensor) -> int:
    """Dask asks as each task ends. Work still pending would hold on to chunks that it has freed."""
    _core.realize(chunk)
    return sys.getsizeof(chunk)


register_chunk_type(Tensor)  # type: ignore[no-untyped-call]
sizeof.register(Tensor, _settled_size)  # type: ignore[no-untyped-call]
# Dask's own way with ndarrays calls only NumPy's functions, which tensors answer.
percentile_lookup.register(Tensor, percentile_lookup.dispatch(np.ndarray))  # type: ignore[no-untyped-call]


def _claim(ranks: dict[str, int], specs: Sequence[str | int] | None, dask_worker: Any) -> str:
    """On a worker: take the device of its rank among the workers of its machine."""
    if specs is None:
        kind = _core.default_device().kind
        specs = [index for index, device in enumerate(_core.devices()) if device.kind == kind]
    device = Device(specs[ranks[dask_worker.address] % len(specs)])
    _core.set_default_device(device)
    # Dask budgets for the host's memory only. A worker with no budget at all has a plain dict.
    memory, state = device._info["memory_limit"], dask_worker.state
    if hasattr(store := dask_worker.data, "n"):
        store.n = min(store.n, int(_RESIDENT_SHARE * memory))
    # Dask would retry for ever a batch of chunks that does not fit.
    incoming = int(_INCOMING_SHARE * memory)
    state.transfer_incoming_bytes_limit = min(state.transfer_incoming_bytes_limit, incoming)
    return device.name


def assign_devices(client: Any, devices: Sequence[str | int] | None = None) -> dict[str, str]:
    """Give each worker of a `distributed.Client` a device, and return their names by address.

    The workers of a machine take its `devices` in turn: specs as for `ct.Device`, by default all of
    the best kind. Each then spills chunks to disk before its device is full. Call this once the
    workers have started, and before they make any tensor.
    """
    if devices is not None and (isinstance(devices, str) or not devices):
        raise ValueError(f"devices must be a list of one or more specs, not {devices!r}")
    workers = client.scheduler_info(n_workers=-1)["workers"]
    counters: dict[str, itertools.count[int]] = collections.defaultdict(itertools.count)
    ranks = {address: next(counters[worker["host"]]) for address, worker in workers.items()}
    return dict(client.run(_claim, ranks, devices, workers=list(ranks)))
