"""Saving and loading tensors. NumPy and the `safetensors` package own the formats.

Archive modules are imported where they are used, to keep `import cltensor` quick.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from ._core import Tensor, asarray
from ._typing import DeviceLike, HostArray

__all__ = ["load", "save"]

# Each format, and the dtype that it cannot hold.
_LACKS = {".npy": "bfloat16", ".npz": "bfloat16", ".safetensors": "complex128"}


def _format_of(name: str, path: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _LACKS:
        raise ValueError(f"{name}: {path!r} must end in one of {', '.join(_LACKS)}")
    return suffix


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
def _replacing(path: str) -> Iterator[str]:
    """Yield a scratch path, whose file takes the place of `path` once it is whole and on disk."""
    import tempfile

    folder, name = os.path.split(path := os.path.realpath(path))
    os.stat(folder)  # so that an error names the user's folder, and not the scratch one
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
        draft = os.path.join(scratch, name)
        with open(draft, "xb"):
            pass
        mode = os.stat(path if os.path.exists(path) else draft).st_mode
        yield draft
        with open(draft, "r+b") as file:
            os.fsync(file.fileno())
        os.chmod(draft, mode)
        os.replace(draft, path)


def _write(path: str, suffix: str, tensors: Mapping[str, Tensor]) -> None:
    if suffix == ".npy":
        with open(path, "wb") as file:
            np.save(file, tensors["x"].numpy())
    elif suffix == ".npz":
        import zipfile

        # `np.savez` would take every tensor at once, and mistake some names for its arguments.
        with zipfile.ZipFile(path, "w") as archive:
            for name, tensor in tensors.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, tensor.numpy())
    else:
        from safetensors.numpy import save_file

        # It writes an array's memory as it lies, whatever the strides.
        save_file({name: np.asarray(t.numpy(), order="C") for name, t in tensors.items()}, path)


def save(path: str | os.PathLike[str], x: Tensor | Mapping[str, Tensor], /) -> None:
    """Write a tensor to a .npy file, or a dict of tensors to a .npz or .safetensors file.

    An existing file is replaced only once the new one is complete. A dtype that the format cannot
    hold raises TypeError.
    """
    path = os.fsdecode(path)
    suffix = _format_of("save", path)
    tensors = _checked(x, suffix)
    with _replacing(path) as draft:
        _write(draft, suffix, tensors)


def _read_array(stream: IO[bytes]) -> HostArray:
    array: HostArray = np.lib.format.read_array(stream, allow_pickle=False)
    # Reaching the end is also what makes an archive compare its checksum.
    if stream.read(1):
        raise ValueError("there are more bytes than its header describes")
    return array


def _read(path: str, suffix: str) -> Iterator[tuple[str, HostArray]]:
    """A file's arrays, each read only when it is asked for."""
    with open(path, "rb") as file:
        try:
            if suffix == ".npy":
                yield "x", _read_array(file)
            elif suffix == ".npz":
                import zipfile

                with zipfile.ZipFile(file) as archive:
                    for name in archive.namelist():
                        with archive.open(name) as member:
                            yield name.removesuffix(".npy"), _read_array(member)
            else:
                from safetensors import safe_open

                with safe_open(path, framework="numpy") as tensors:
                    for name in tensors.offset_keys():
                        yield name, tensors.get_tensor(name)
        except ImportError:
            raise
        except Exception as error:  # Damage shows as any of a dozen types.
            raise ValueError(f"load: cannot read {path!r} as {suffix}: {error}") from error


def load(path: str | os.PathLike[str], /, device: DeviceLike = None) -> Any:
    """Read a tensor from a .npy file, or a dict of tensors from a .npz or .safetensors file.

    Host memory holds one tensor at a time, and nothing is ever unpickled. A damaged file raises
    ValueError.
    """
    path = os.fsdecode(path)
    suffix = _format_of("load", path)
    tensors = {}
    for name, array in _read(path, suffix):
        try:
            tensors[name] = asarray(array, device=device)
        except TypeError as error:
            raise TypeError(f"load: {name!r} in {path!r}: {error}") from error
        del array
    return tensors["x"] if suffix == ".npy" else tensors
