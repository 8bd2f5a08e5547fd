"""Users' own OpenCL C: an expression that fuses like a built-in function, or a whole kernel."""

import functools
import inspect
import keyword
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.operands import device_among, integers
from .._base.settings import is_recording
from .._base.typing import ArrayLike, DType, ShapeLike
from .._core import Device, DeviceError, Tensor

__all__ = ["Kernel", "elementwise"]

_IDENTIFIER = r"[A-Za-z][A-Za-z0-9_]*"
_C_DTYPES = {
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "uchar": "uint8",
    "ushort": "uint16",
    "uint": "uint32",
    "ulong": "uint64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
# The dtypes that OpenCL C lacks, by the type and lanes that hold their bytes.
_CARRIERS = {
    "bool": ("uint8", 1),
    "bfloat16": ("uint16", 1),
    "complex64": ("float32", 2),
    "complex128": ("float64", 2),
}


def _check_expression(expression: str) -> None:
    """Raise ValueError unless the text stays inside the parentheses that it is pasted into."""
    stray = re.search(
        r"//|/\*|\?\?|<%|%>|<:|:>|%:|_Pragma|[^\w\s+\-*/%&|^~!<>=?:.,()]", expression, re.ASCII
    )
    if stray:
        raise ValueError(f"elementwise: {stray[0]!r} has no place in an expression: {expression!r}")
    depth = 0
    for character in expression:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
    if depth or not expression.strip():
        raise ValueError(f"elementwise: {expression!r} is not one expression")


def _arithmetic_type(dtype: DType) -> str:
    """The C type in which kernels compute `dtype`."""
    if dtype.kind in "iu":
        return "u" * (dtype.kind == "u") + ("long" if dtype.itemsize == 8 else "int")
    return "double" if dtype.itemsize == 8 else "float"


class _Elementwise:
    """What `elementwise` returns. It pickles as its text, so Dask can send it to workers."""

    def __init__(self, expression: str, names: tuple[str, ...]) -> None:
        self._expression, self._names = expression, names
        self._token = _core.define_elementwise(" ".join(expression.split()), names)
        self._prove = functools.lru_cache(64)(functools.partial(_prove, expression, names))
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
        self.__doc__ = f"`{expression}` of each element."

    def __call__(self, /, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        inputs = self.__signature__.bind(*args, **kwargs).args if kwargs else args
        result = _core.apply_elementwise(self._token, inputs)
        self._prove(result.device, result.dtype)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return elementwise, (self._expression, self._names)

    def __repr__(self) -> str:
        return f"elementwise({self._expression!r}, inputs={self._names})"


def _prove(expression: str, names: Sequence[str], device: Device, dtype: DType) -> None:
    """Report a mistake now, and not from whatever kernel the expression is fused into."""
    c_type = _arithmetic_type(dtype)
    parameters = ", ".join(f"const {c_type} {name}" for name in names)
    head = f"kernel void _try(global {c_type} *_out, {parameters})"
    try:
        _core.build_kernel(device, f"{head} {{ *_out = (\n#line 1\n{expression}); }}", "_try")
    except DeviceError as error:
        raise DeviceError(f"elementwise: {expression!r} on {c_type}: {error}") from None


def elementwise(expression: str, inputs: Sequence[str]) -> Callable[..., Tensor]:
    """A broadcasting function from one OpenCL C expression in the names `inputs`.

        f = ct.elementwise("a * exp(-b)", inputs=("a", "b"))

    The operands are promoted to one dtype, not complex, which is also the result's. The function
    fuses with the work around it, and has no gradient.
    """
    names = (inputs,) if isinstance(inputs, str) else tuple(inputs)
    for name in names:
        if not re.fullmatch(_IDENTIFIER, name) or keyword.iskeyword(name) or names.count(name) > 1:
            raise ValueError(f"elementwise: inputs must be distinct identifiers, not {names}")
    _check_expression(expression)
    return _Elementwise(expression, names)


class _Parameter(NamedTuple):
    name: str
    type: str
    space: str
    is_const: bool
    dtype: DType | None  # of one lane; None for a struct or a typedef
    lanes: int

    @classmethod
    def parse(cls, name: str, type: str, space: str, is_const: bool) -> "_Parameter":
        spelled = type.replace("unsigned ", "u").removeprefix("signed ")
        scalar = spelled.rstrip("0123456789")
        if scalar not in _C_DTYPES:
            return cls(name, type, space, is_const, None, 1)
        lanes = int(spelled[len(scalar) :] or 1)
        return cls(
            name, type, space, is_const, np.dtype(_C_DTYPES[scalar]), 4 if lanes == 3 else lanes
        )

    def mismatch(self, given: str) -> TypeError:
        declared = self.type if self.space == "private" else f"{self.space} {self.type} *"
        return TypeError(f"the parameter '{self.name}' is a {declared}, and cannot take {given}")

    def check_dtype(self, dtype: DType, given: str) -> None:
        name, lanes = _CARRIERS.get(dtype.name, (dtype.name, 1))
        if self.dtype is not None and (self.dtype != name or self.lanes % lanes):
            raise self.mismatch(given)

    def check_constant(self, value: Tensor) -> None:
        if value.requires_grad and is_recording():
            raise RuntimeError(f"a Kernel has no gradient: detach() the tensor for '{self.name}'")

    def value_bytes(self, value: object) -> bytes:
        """A NumPy scalar of the declared type, an array of its lanes, or a Python number."""
        if isinstance(value, Tensor) and not value.ndim:
            self.check_constant(value)
            value = value.numpy()
        if type(value) in (bool, int, float) and self.dtype is not None and self.lanes == 1:
            if isinstance(value, float) and self.dtype.kind != "f":
                raise self.mismatch(repr(value))
            return bytes(self.dtype.type(value).tobytes())
        if not isinstance(value, np.generic | np.ndarray) or value.dtype.hasobject:
            raise self.mismatch(f"a {type(value).__name__}")
        array = _core.host_array(value).astype(value.dtype.newbyteorder("="))
        given = f"{array.size} of {array.dtype.name}"
        self.check_dtype(array.dtype, given)
        if not array.size or (self.dtype and array.nbytes != self.dtype.itemsize * self.lanes):
            raise self.mismatch(given)
        return array.tobytes()

    def local_bytes(self, count: object) -> int:
        if not isinstance(count, int | np.integer) or count <= 0:
            raise self.mismatch(f"{count!r}: give the bytes of local memory that it points to")
        return int(count)

    def checked_tensor(self, value: object, device: Device) -> Tensor:
        if not isinstance(value, Tensor):
            raise self.mismatch(f"a {type(value).__name__}")
        self.check_dtype(value.dtype, f"a {value.dtype.name} tensor")
        if value.device is not device:
            raise ValueError(f"a kernel's tensors are on both {device} and {value.device}")
        if not self.is_const and not value._writable:
            raise ValueError(
                f"the parameter '{self.name}' is not const, but its tensor is read-only"
            )
        self.check_constant(value)
        return value


def _is_plain(x: Tensor) -> bool:
    """Whether a pointer to the start of its buffer finds `x` there in row-major order."""
    expected = 1
    for length, stride in zip(reversed(x.shape), reversed(_core.strides_of(x)), strict=True):
        if length != 1 and stride != expected:
            return False
        expected *= length
    return x._offset == 0


def _work_sizes(global_size: ShapeLike, local_size: ShapeLike | None) -> list[tuple[int, ...]]:
    """Both as three integers, of which trailing zeros are unused."""
    total = integers(global_size)
    group = () if local_size is None else integers(local_size)
    if not 1 <= len(total) <= 3 or min(total) < 0:
        raise ValueError(f"global_size must be 1 to 3 lengths, not {global_size}")
    if local_size is not None and (
        len(group) != len(total) or any(g <= 0 or t % g for t, g in zip(total, group, strict=True))
    ):
        raise ValueError(f"local_size {local_size} does not divide global_size {global_size}")
    return [(*sizes, 0, 0, 0)[:3] for sizes in (total if all(total) else (), group)]


class Kernel:
    """The kernel `name` of the OpenCL C `source`, compiled for each device at its first launch."""

    def __init__(self, source: str, name: str) -> None:
        if not isinstance(source, str) or not isinstance(name, str):
            raise TypeError("Kernel takes its source and its name as strings")
        self._source, self._name = source, name

    def __repr__(self) -> str:
        return f"<Kernel {self._name}>"

    def __call__(self, global_size: ShapeLike, local_size: ShapeLike | None, *args: Any) -> None:
        """Queue a launch, after all the work that was written before it.

        A global or constant pointer takes a tensor, which it sees in row-major order, and is taken
        to write it unless it is const. A local pointer takes a number of bytes, and any other
        parameter a scalar. With `local_size` None, the driver chooses.
        """
        total, group = _work_sizes(global_size, local_size)
        device = Device(device_among(*args))
        parameters = [
            _parse(*each) for each in _core.build_kernel(device, self._source, self._name)
        ]
        if len(args) != len(parameters):
            names = ", ".join(parameter.name for parameter in parameters)
            raise TypeError(
                f"{self._name}({names}) takes {len(parameters)} arguments, not {len(args)}"
            )

        values: list[Tensor | bytes | int] = []
        stand_ins: dict[int, Tensor] = {}  # for views; one each, so that `f(x, x)` still aliases
        for parameter, value in zip(parameters, args, strict=True):
            if parameter.space == "private":
                values.append(parameter.value_bytes(value))
            elif parameter.space == "local":
                values.append(parameter.local_bytes(value))
            else:
                tensor = parameter.checked_tensor(value, device)
                if not _is_plain(tensor) and id(tensor) not in stand_ins:
                    stand_ins[id(tensor)] = tensor.copy()
                values.append(stand_ins.get(id(tensor), tensor))

        _core.realize(*(value for value in values if isinstance(value, Tensor)))
        _core.launch_kernel(device, self._source, self._name, total, group, tuple(values))
        for parameter, value in zip(parameters, args, strict=True):
            if id(value) in stand_ins and not parameter.is_const:
                value[...] = stand_ins[id(value)]


_parse = functools.lru_cache(1024)(_Parameter.parse)
