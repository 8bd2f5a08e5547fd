"""Reading and writing .npy, .npz and .safetensors. NumPy and the `safetensors` package own them.

Readers are generators, so that each array is read only when it is asked for. Archive modules are
imported where they are used, to keep `import cltensor` quick.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import IO, Any, TypeAlias

import numpy as np

from .._base.typing import HostArray
from .._core import Tensor

INDEX = ".safetensors.index.json"

_Arrays: TypeAlias = Generator[tuple[str, HostArray], None, None]

# As .safetensors names them. The format also has floats of 8 bits and fewer.
_SAFETENSORS_DTYPES = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 C64".split()


def _row_major(tensors: Mapping[str, Tensor]) -> dict[str, HostArray]:
    """For `safetensors`, which writes an array's memory as it lies, whatever the strides."""
    return {name: np.asarray(tensor.numpy(), order="C") for name, tensor in tensors.items()}


def write_stream(stream: IO[bytes], suffix: str, tensors: Mapping[str, Tensor]) -> None:
    """Write `tensors` at the position of `stream`. That of a .npy file is named "x"."""
    if suffix == ".npy":
        # Given a real file, NumPy goes around it, and misses an error in the last block.
        np.save(SimpleNamespace(write=stream.write), tensors["x"].numpy())
    elif suffix == ".npz":
        import zipfile

        # `np.savez` would take every tensor at once, and mistake some names for its arguments.
        with zipfile.ZipFile(stream, "w") as archive:
            for name, tensor in tensors.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, tensor.numpy())
    else:
        from safetensors.numpy import save

        stream.write(save(_row_major(tensors)))
    stream.flush()


def write_file(path: str, suffix: str, tensors: Mapping[str, Tensor]) -> None:
    """As `write_stream`, to a new file."""
    if suffix == ".safetensors":
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

        try:
            save_file(_row_major(tensors), path)
        except SafetensorError as error:
            raise OSError(str(error)) from error
    else:
        with open(path, "wb") as file:
            write_stream(file, suffix, tensors)


def unsupported(key: str, name: str, reason: object) -> TypeError:
    """The error for an array of a dtype that no tensor has."""
    return TypeError(f"load: {key!r} in {name!r}: {reason}")


@contextmanager
def _parsing(name: str, suffix: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise
    except Exception as error:  # Damage shows as any of a dozen types.
        raise ValueError(f"load: cannot read {name!r} as {suffix}: {error}") from error


def _chosen(present: Iterable[str], keys: set[str] | None, name: str) -> list[str]:
    """Those of `present` that `keys` asks for, in the file's order."""
    chosen = [key for key in present if keys is None or key in keys]
    if keys is not None and (missing := keys.difference(chosen)):
        raise KeyError(f"load: {name!r} has no {', '.join(sorted(map(repr, missing)))}")
    return chosen


def _read_array(stream: IO[bytes], name: str, suffix: str, is_alone: bool) -> HostArray:
    with _parsing(name, suffix):
        array: HostArray = np.lib.format.read_array(stream, allow_pickle=False)
        # Reaching the end is also what makes an archive compare its checksum.
        if is_alone and stream.read(1):
            raise ValueError("there are more bytes than its header describes")
    return array


def _read_npz(stream: IO[bytes], name: str, keys: set[str] | None) -> _Arrays:
    import zipfile

    with _parsing(name, ".npz"):
        archive = zipfile.ZipFile(stream)
    with archive:
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        for key in _chosen(members, keys, name):
            with _parsing(name, ".npz"):
                member = archive.open(members[key])
            with member:
                yield key, _read_array(member, name, f".npz, at {key!r}", is_alone=True)


def _read_safetensors(path: str, name: str, keys: set[str] | None) -> _Arrays:
    from safetensors import safe_open

    with _parsing(name, ".safetensors"):
        file: Any = safe_open(path, framework="numpy")
    with file:
        for key in _chosen(file.offset_keys(), keys, name):
            if (dtype := file.get_slice(key).get_dtype()) not in _SAFETENSORS_DTYPES:
                raise unsupported(key, name, f"tensors have no dtype {dtype}")
            with _parsing(name, ".safetensors"):
                yield key, file.get_tensor(key)


def _read_shards(index: IO[bytes], path: str, keys: set[str] | None) -> _Arrays:
    import json

    with _parsing(path, INDEX):
        shard_of = dict(json.load(index)["weight_map"])
        for shard in shard_of.values():
            # Links are followed, since a download cache is made of them.
            if os.path.basename(shard) != shard or not shard.lower().endswith(".safetensors"):
                raise ValueError(f"the shard {shard!r} is not a .safetensors file in its folder")
    contents: dict[str, set[str]] = {}
    for key in _chosen(shard_of, keys, path):
        contents.setdefault(os.path.join(os.path.dirname(path), shard_of[key]), set()).add(key)
    for shard in contents:
        os.stat(shard)  # before gigabytes of the others are read
    for shard, its_keys in contents.items():
        try:
            yield from read_file(shard, ".safetensors", its_keys)
        except KeyError as error:
            raise ValueError(f"{error.args[0]}, though {path!r} says so") from error


def read_file(path: str, suffix: str, keys: set[str] | None) -> _Arrays:
    """The arrays that `keys` names, or all. That of a .npy file is named "x"."""
    with open(path, "rb") as file:
        if suffix == ".npy":
            yield "x", _read_array(file, path, suffix, is_alone=True)
        elif suffix == ".npz":
            yield from _read_npz(file, path, keys)
        elif suffix == INDEX:
            yield from _read_shards(file, path, keys)
        else:
            yield from _read_safetensors(path, path, keys)


def format_in(stream: IO[bytes]) -> str:
    """The suffix for what comes next in `stream`. Only .safetensors has no magic number."""
    start = stream.tell()
    head = stream.read(len(np.lib.format.MAGIC_PREFIX))
    stream.seek(start)
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return ".npz"
    # What is too short to be anything is left to NumPy, whose error says so.
    return ".npy" if np.lib.format.MAGIC_PREFIX.startswith(head) else ".safetensors"


def read_stream(stream: IO[bytes], name: str, suffix: str, keys: set[str] | None) -> _Arrays:
    """As `read_file`, from the position of `stream`. More may follow a .npy array."""
    if suffix == ".npy":
        yield "x", _read_array(stream, name, suffix, is_alone=False)
    elif suffix == ".npz":
        yield from _read_npz(stream, name, keys)
    else:
        import shutil
        import tempfile

        # Only from a path can `safetensors` read one tensor at a time.
        with tempfile.TemporaryDirectory() as folder:
            with open(copy := os.path.join(folder, "copy"), "wb") as file:
                shutil.copyfileobj(stream, file)
            yield from _read_safetensors(copy, name, keys)
