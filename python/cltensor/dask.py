"""Tensors as the chunks of `dask.array`. Importing this module registers them with Dask."""

from ._dask import assign_devices

__all__ = ["assign_devices"]
