"""`save` and `load`: what they take, and what they promise. `_formats.py` moves the bytes.

Modules that only these need are imported where they are used, to keep `import cltensor` quick.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import IO, Any, Self, TypeAlias

from .._base.typing import DeviceLike
from .._core import Tensor, asarray
from . import formats as _formats

__all__ = ["load", "save"]

_File: TypeAlias = str | bytes | os.PathLike[str] | IO[bytes]

# Each format, and the dtype that it cannot hold.
_LACKS = {".npy": "bfloat16", ".npz": "bfloat16", ".safetensors": "complex128"}


def _format_of(name: str, path: str, suffixes: Iterable[str]) -> str:
    for suffix in suffixes:
        if path.lower().endswith(suffix):
            return suffix
    raise ValueError(f"{name}: {path!r} must end in one of {', '.join(suffixes)}")


def _name_of(name: str, stream: object, method: str) -> str:
    """What messages call an open file, which must be binary and have `method`."""
    if isinstance(stream, io.TextIOBase) or not hasattr(stream, method):
        raise TypeError(
            f"{name}: expected a path or a file opened in binary mode, not {type(stream).__name__}"
        )
    path = getattr(stream, "name", None)
    return (
        os.fsdecode(path)
        if isinstance(path, str | bytes | os.PathLike)
        else f"<{type(stream).__name__}>"
    )


def _checked(x: object, suffix: str) -> Mapping[str, Tensor]:
    """`x` as named tensors, if this format can hold it."""
    if suffix == ".npy" and isinstance(x, Tensor):
        x = {"x": x}
    elif suffix == ".npy" or not isinstance(x, Mapping):
        content = "one tensor" if suffix == ".npy" else "a dict of tensors"
        raise TypeError(f"save: a {suffix} file holds {content}, not a {type(x).__name__}")
    for name, tensor in x.items():
        if not isinstance(name, str) or not isinstance(tensor, Tensor):
            raise TypeError(
                f"save: expected a string and a tensor, not {name!r}: {type(tensor).__name__}"
            )
        if "\0" in name or (suffix, name) == (".safetensors", "__metadata__"):
            raise ValueError(f"save: a {suffix} file cannot hold the name {name!r}")
        if tensor.dtype.name == _LACKS[suffix]:
            other = ".npz" if suffix == ".safetensors" else ".safetensors"
            raise TypeError(f"save: {suffix} cannot hold {name!r}, of {tensor.dtype}; use {other}")
    return x


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Make a failure to write name the user's file, and not a scratch one or none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise OSError(f"save: cannot write {path!r}: {error}") from error
        raise OSError(error.errno, error.strerror, path) from error


@contextmanager
def _replacing(path: str) -> Iterator[str]:
    """Yield a scratch path, whose file takes the place of `path` once it is whole and on disk."""
    import tempfile

    folder, name = os.path.split(target := os.path.realpath(path))
    os.stat(folder)  # so that an error names the folder, if that is what is missing
    with _naming(path), tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
        draft = os.path.join(scratch, name)
        with open(draft, "xb"):
            pass
        mode = os.stat(target if os.path.exists(target) else draft).st_mode
        yield draft
        with open(draft, "r+b") as file:
            os.fsync(file.fileno())
        os.chmod(draft, mode)
        os.replace(draft, target)


def save(path: _File, x: Tensor | Mapping[str, Tensor], /) -> None:
    """Write a tensor to a .npy file, or a dict of tensors to a .npz or .safetensors file.

    A path's file is replaced only once the new one is complete. An open file whose name has none
    of these suffixes gets .npy or .npz. A dtype that the format cannot hold raises TypeError.
    """
    if isinstance(path, str | bytes | os.PathLike):
        suffix = _format_of("save", name := os.fsdecode(path), _LACKS)
        tensors = _checked(x, suffix)
        with _replacing(name) as draft:
            _formats.write_file(draft, suffix, tensors)
        return
    name = _name_of("save", path, "write")
    if (suffix := os.path.splitext(name)[1].lower()) not in _LACKS:
        suffix = ".npz" if isinstance(x, Mapping) else ".npy"
    tensors = _checked(x, suffix)
    with _naming(name):
        _formats.write_stream(path, suffix, tensors)


class _Archive(dict[str, Tensor]):
    """A dict of tensors that also does for what `np.load` returns. It holds no file open."""

    @property
    def files(self) -> list[str]:
        """The names of the tensors."""
        return list(self)

    def close(self) -> None:
        """Do nothing, as all is read already."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def load(
    path: _File,
    /,
    device: DeviceLike = None,
    *,
    keys: Iterable[str] | None = None,
    mmap_mode: None = None,
    allow_pickle: bool = False,
) -> Any:
    """Read a tensor from a .npy file, or a dict of tensors from a .npz or .safetensors file.

    `path` may also be an open file, or the .safetensors.index.json of a sharded model. `keys`
    names the only tensors to read. Host memory holds one tensor at a time, and nothing is ever
    unpickled, whatever `allow_pickle` says. A damaged file raises ValueError.
    """
    if mmap_mode or (isinstance(device, str) and device in ("r", "r+", "w+", "c")):
        raise ValueError(
            f"load: there is no mmap mode such as {mmap_mode or device!r}, and the second "
            "argument is a device. "
            "To read part of a .npy file, pass a slice of `np.load(path, 'r')` to `asarray`"
        )
    wanted = None if keys is None else {keys} if isinstance(keys, str) else set(keys)
    if isinstance(path, str | bytes | os.PathLike):
        suffix = _format_of("load", name := os.fsdecode(path), (*_LACKS, _formats.INDEX))
        arrays = _formats.read_file(name, suffix, wanted)
    else:
        name = _name_of("load", path, "read")
        stream = path if path.seekable() else io.BytesIO(path.read())
        suffix = _formats.format_in(stream)
        arrays = _formats.read_stream(stream, name, suffix, wanted)
    if suffix == ".npy" and wanted is not None:
        raise TypeError(f"load: {name!r} holds one tensor, and has no keys")
    tensors = _Archive()
    with closing(arrays):
        for key, array in arrays:
            try:
                tensors[key] = asarray(array, device=device)
            except TypeError as error:
                raise _formats.unsupported(key, name, error) from error
            del array
    return tensors["x"] if suffix == ".npy" else tensors
