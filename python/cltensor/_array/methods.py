"""Every member of Tensor, Device and ufunc that is written in Python.

Type checkers learn of each from its line in `_core.pyi`.
"""

from types import FunctionType

from .. import _pickling
from .._core import Device, Tensor, ufunc
from .._functions import (
    creation,
    cumulative,
    data_types,
    elementwise,
    insert_delete,
    masked_reductions,
    products,
    repeat_roll_pad,
    selection,
    shapes,
    sorting,
    stacked_products,
    triangles,
)
from .._interop import array_api, dlpack, host_methods, numpy_dispatch, opencl
from . import flags, host, indexing, members, printing, raw_bytes, ufunc_methods, ufunc_options

_TENSOR = {
    "argpartition": sorting.argpartition,
    "argsort": sorting.argsort,
    "byteswap": raw_bytes.byteswap,
    "cl_buffer": opencl.cl_buffer,
    "choose": members.choose,
    "clip": members.clip,
    "compress": members.compress,
    "conj": elementwise._conjugate,
    "conjugate": elementwise._conjugate,
    "ctypes": raw_bytes.ctypes,
    "cumprod": cumulative.cumprod,
    "cumsum": cumulative.cumsum,
    "data": raw_bytes.data,
    "diagonal": shapes.diagonal,
    "dot": products.dot,
    "dump": _pickling.dump,
    "dumps": _pickling.dumps,
    "fill": members.fill,
    "flags": flags.flags,
    "flat": insert_delete.flat,
    "flatten": shapes._flattened_copy,
    "get": host.get,
    "getfield": raw_bytes.getfield,
    "imag": members.imag,
    "is_integer": members.is_integer,
    "mapped": host.mapped,
    "nonzero": selection.nonzero,
    "numpy_async": host.numpy_async,
    "partition": sorting._partition_in_place,
    "put": insert_delete.put,
    "ravel": shapes.ravel,
    "real": members.real,
    "repeat": repeat_roll_pad.repeat,
    "resize": members.resize,
    "round": elementwise.round,
    "searchsorted": sorting.searchsorted,
    "setfield": raw_bytes.setfield,
    "setflags": flags.setflags,
    "sort": sorting._sort_in_place,
    "squeeze": shapes.squeeze,
    "swapaxes": shapes.swapaxes,
    "take": selection.take,
    "to_pyopencl": opencl.to_pyopencl,
    "tobytes": host.tobytes,
    "tofile": host.tofile,
    "trace": triangles.trace,
    "transpose": shapes._transpose,
    "__array_function__": numpy_dispatch.__array_function__,
    "__array_interface__": host.array_interface,
    "__array_namespace__": array_api.__array_namespace__,
    "__array_priority__": numpy_dispatch.PRIORITY,
    "__array_ufunc__": numpy_dispatch.__array_ufunc__,
    "__contains__": members.__contains__,
    "__copy__": _pickling.__copy__,
    "__deepcopy__": _pickling.__deepcopy__,
    "__dlpack__": dlpack.__dlpack__,
    "__dlpack_device__": dlpack.__dlpack_device__,
    "__format__": printing.__format__,
    "__reduce__": _pickling.__reduce__,
    "__repr__": printing.__repr__,
    "__round__": elementwise._round_scalar,
    "__sizeof__": members.__sizeof__,
    "__str__": printing.__str__,
    "__trunc__": elementwise.__trunc__,
    "_astype_on_host": host_methods._astype_on_host,
    "_index_tensor": indexing.index_tensor,
    "_join_nested": creation._join_nested,
    "_matmul_with": staticmethod(stacked_products._matmul_with),
    "_reduce_masked": masked_reductions._reduce_masked,
    "_repr_html_": printing._repr_html_,
    "_require_casting": staticmethod(data_types._require_casting),
    "_view_on_host": host_methods._view_on_host,
}

_DEVICE = {
    "cl_handles": opencl.cl_handles,
    "__copy__": _pickling._same_device,
    "__deepcopy__": _pickling._same_device,
    "__reduce__": _pickling._reduce_device,
    "_repr_html_": printing._device_html,
    "from_queue": staticmethod(opencl.from_queue),
}

_UFUNC = {
    "accumulate": ufunc_methods.accumulate,
    "at": ufunc_methods.at,
    "outer": ufunc_methods.outer,
    "reduce": ufunc_methods.reduce,
    "reduceat": ufunc_methods.reduceat,
    "__signature__": ufunc_options.Signature(),
    "_call_with": ufunc_options._call_with,
}


def _attach(owner: type, table: dict[str, object]) -> None:
    for name, member in table.items():
        setattr(owner, name, member)
        function = getattr(owner, name, None)
        if isinstance(function, FunctionType):
            # A pickle finds it through the type. One that is also a public function gets that path.
            function.__module__, function.__name__ = owner.__module__, name
            function.__qualname__ = f"{owner.__name__}.{name}"


_attach(Tensor, _TENSOR)
_attach(Device, _DEVICE)
_attach(ufunc, _UFUNC)
