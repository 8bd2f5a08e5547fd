"""ct.save and ct.load, against the formats' own readers and writers."""

import io
import json
import os
import pickle
import re
import tracemalloc
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import cltensor as ct
from support import (
    BFLOAT16,
    DTYPES,
    LAYOUTS,
    assert_same_bits,
    new_device,
    pair,
    run_python,
    sample,
)


@pytest.fixture(params=[".npy", ".npz", ".safetensors"])
def path(request, tmp_path):
    if request.param == ".safetensors":
        pytest.importorskip("safetensors")
    return tmp_path / f"weights{request.param}"


archives = pytest.mark.parametrize("path", [".npz", ".safetensors"], indirect=True)


def save(path, tensor):
    ct.save(path, tensor if path.suffix.lower() == ".npy" else {"x": tensor})


def load(path, **options):
    loaded = ct.load(path, **options)
    return loaded if path.suffix.lower() == ".npy" else loaded["x"]


def load_elsewhere(path):
    if path.suffix == ".safetensors":
        return pytest.importorskip("safetensors.numpy").load_file(path)["x"]
    loaded = np.load(io.BytesIO(path.read_bytes()))
    return loaded if path.suffix == ".npy" else loaded["x"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype_is_kept_or_refused(path, dtype):
    array, tensor = pair(sample((3, 5), dtype, special=True))
    if dtype == (np.dtype("complex128") if path.suffix == ".safetensors" else BFLOAT16):
        with pytest.raises(TypeError, match=f"{path.suffix}.*{dtype}"):
            save(path, tensor)
        assert not list(path.parent.iterdir())
        return
    save(path, tensor)
    assert_same_bits(load(path), array)
    assert_same_bits(load_elsewhere(path), array)


@pytest.mark.quick
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_view_saves_its_values(path, layout):
    array, tensor = pair(sample((3, 5)), layout)
    for source, expected in [(tensor, array), (tensor * 2, array * 2)]:
        save(path, source)
        assert_same_bits(load(path), expected)
        assert_same_bits(load_elsewhere(path), expected)


@archives
@pytest.mark.parametrize("names", [[], ["file", "allow_pickle", "a", "a.npy", "h/0 é", ""]])
def test_awkward_names(path, names):
    ct.save(str(path), {name: ct.asarray(len(name)) for name in names})
    assert {name: x.item() for name, x in ct.load(path).items()} == {n: len(n) for n in names}


def test_files_as_numpy_writes_them(tmp_path):
    array = sample((3, 5))
    foreign = np.asfortranarray(array.astype(">f4"))
    with open(tmp_path / "A.NPY", "wb") as one, open(tmp_path / "B.Npz", "wb") as many:
        np.save(one, foreign)
        np.savez_compressed(many, x=foreign)
    assert_same_bits(load(tmp_path / "A.NPY"), array)
    assert_same_bits(load(tmp_path / "B.Npz"), array)


def test_loading_onto_a_device_gives_a_writable_copy(path):
    save(path, ct.asarray([1.0, 2.0], requires_grad=True))
    device = new_device()
    tensor = load(path, device=device)
    tensor[0] = 5
    assert (tensor.device, tensor.tolist(), tensor.requires_grad) == (device, [5, 2], False)
    assert load(path).tolist() == [1, 2]


@archives
def test_loading_holds_one_tensor_at_a_time(path):
    size = 1 << 22
    ct.save(path, dict.fromkeys("abcd", ct.asarray(np.ones(size, np.uint8))))
    tracemalloc.start()
    loaded = ct.load(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(loaded) == 4
    assert peak < 1.5 * size


def test_a_failed_save_leaves_the_old_file(path):
    save(path, ct.asarray([1, 2]))
    with mock.patch("os.fsync", side_effect=OSError("disk full")), pytest.raises(OSError):
        save(path, ct.asarray([3]))
    assert load(path).tolist() == [1, 2]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.posix
def test_saving_keeps_links_and_permissions(path):
    plain, link = path.with_name("plain"), path.with_stem("latest")
    plain.touch()
    save(path, ct.asarray([1]))
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    save(link, ct.asarray([2]))
    assert link.is_symlink()
    assert (load(path).tolist(), path.stat().st_mode & 0o777) == ([2], 0o640)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:40], lambda data: data[:-30], lambda data: data[::-1]],
)
def test_a_damaged_file_is_named(path, damage):
    save(path, ct.asarray(sample(100)))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=re.escape(repr(str(path)))):
        ct.load(path)


def test_a_flipped_bit_in_an_archive_is_caught(tmp_path):
    save(path := tmp_path / "x.npz", ct.asarray(sample(10_000)))
    data = bytearray(path.read_bytes())
    data[20_000] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="CRC"):
        ct.load(path)


class MakesFolder:
    """Leaves a trace if it is ever unpickled."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([MakesFolder(tmp_path / "trace")])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "b.npz", x=objects)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(objects))
    for name in ("a.npy", "b.npz", "c.npy"):
        with pytest.raises(ValueError, match=name):
            ct.load(tmp_path / name)
    assert not (tmp_path / "trace").exists()


def test_a_foreign_dtype_is_named_with_its_file(tmp_path):
    np.savez(tmp_path / "words.npz", vocabulary=np.array(["a", "b"]))
    with pytest.raises(TypeError, match=r"vocabulary.*words\.npz"):
        ct.load(tmp_path / "words.npz")


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, r"x\.pt.*\.safetensors", lambda x: ct.save("x.pt", x)),
        (ValueError, r"x\.pt.*\.safetensors", lambda x: ct.load("x.pt")),
        (TypeError, "one tensor, not a dict", lambda x: ct.save("x.npy", {"x": x})),
        (TypeError, "dict of tensors, not a Tensor", lambda x: ct.save("x.npz", x)),
        (TypeError, "'x': list", lambda x: ct.save("x.npz", {"x": [1]})),
        (TypeError, "0: Tensor", lambda x: ct.save("x.npz", {0: x})),
        (ValueError, "name", lambda x: ct.save("x.npz", {"a\0b": x})),
        (ValueError, "__metadata__", lambda x: ct.save("x.safetensors", {"__metadata__": x})),
        (ValueError, "no mmap mode", lambda x: ct.load("x.npy", "r")),
        (ValueError, "no mmap mode", lambda x: ct.load("x.npy", mmap_mode="r", allow_pickle=True)),
        (TypeError, "no keys", lambda x: ct.load("x.npy", keys=["x"])),
        (TypeError, "binary mode", lambda x: ct.save(io.StringIO(), x)),
        (TypeError, "path or a file.*int", lambda x: ct.load(3)),
        (ValueError, "BytesIO", lambda x: ct.load(io.BytesIO())),
        (FileNotFoundError, "absent", lambda x: ct.save("absent/x.npy", x)),
        (FileNotFoundError, "absent", lambda x: ct.load("absent.safetensors")),
    ],
)
def test_bad_input_writes_nothing(error, message, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        call(ct.asarray([1]))
    assert not list(tmp_path.iterdir())


def test_a_missing_folder_is_named_and_a_path_may_be_bytes(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        ct.save(tmp_path / "absent" / "x.npy", ct.arange(2))
    assert caught.value.filename == os.path.realpath(tmp_path / "absent")
    ct.save(bytes(tmp_path / "x.npy"), ct.arange(2))
    assert ct.load(bytes(tmp_path / "x.npy")).tolist() == [0, 1]


def test_open_files_hold_what_paths_do(path):
    array, tensor = pair(sample((3, 5)), "permuted")
    with open(path, "wb") as file:
        ct.save(file, tensor if path.suffix == ".npy" else {"x": tensor})
    assert_same_bits(load_elsewhere(path), array)
    reading, writing = os.pipe()
    os.write(writing, path.read_bytes())
    os.close(writing)
    with open(path, "rb") as file, open(reading, "rb") as pipe:
        for stream in file, pipe, io.BytesIO(path.read_bytes()):
            loaded = ct.load(stream)
            assert_same_bits(loaded if path.suffix == ".npy" else loaded["x"], array)
            assert not stream.closed


def test_a_nameless_file_gets_numpys_formats():
    several, archive = io.BytesIO(), io.BytesIO()
    ct.save(several, ct.asarray([1]))
    ct.save(several, ct.asarray([2, 3]))
    ct.save(archive, {"x": ct.asarray([4])})
    for read in ct.load, np.load:
        several.seek(0)
        archive.seek(0)
        assert [read(several).tolist(), read(several).tolist()] == [[1], [2, 3]]
        assert read(archive)["x"].tolist() == [4]


@archives
def test_an_archive_is_a_dict_that_does_for_numpys(path):
    ct.save(path, {"a": ct.asarray([1]), "b": ct.asarray([2])})
    with ct.load(path) as loaded:
        assert isinstance(loaded, dict)
        assert loaded.files == ["a", "b"]
    assert loaded["b"].tolist() == [2]
    assert type(pickle.loads(pickle.dumps(loaded))) is dict
    assert list(ct.load(path, keys=["b"])) == ["b"]
    with pytest.raises(KeyError, match=r"weights.*no 'c'"):
        ct.load(path, keys=["a", "c"])


def test_keys_pass_over_what_cannot_be_loaded(tmp_path):
    np.savez(path := tmp_path / "x.npz", words=["a"], objects=[None], x=[1])
    assert ct.load(path, keys=["x"])["x"].tolist() == [1]


def test_8_bit_floats_are_a_type_error(tmp_path):
    arrays = {"small": np.ones(2, ml_dtypes.float8_e4m3fn), "x": np.ones(2, "int8")}
    pytest.importorskip("safetensors.numpy").save_file(arrays, path := tmp_path / "x.safetensors")
    with pytest.raises(TypeError, match=r"small.*x\.safetensors.*F8_E4M3"):
        ct.load(path)
    assert ct.load(path, keys=["x"])["x"].tolist() == [1, 1]


@pytest.fixture
def index(tmp_path):
    """Writes the index of a model whose shards are links to files elsewhere, as in a cache."""
    pytest.importorskip("safetensors")
    (folder := tmp_path / "model").mkdir()
    for name, contents in [("1.safetensors", {"a": 1, "b": 2}), ("2.safetensors", {"c": 3})]:
        ct.save(tmp_path / name, {key: ct.asarray(value) for key, value in contents.items()})
        (folder / name).symlink_to(tmp_path / name)

    def write(**shards):
        path = folder / "model.safetensors.index.json"
        path.write_text(json.dumps({"metadata": {}, "weight_map": shards}))
        return path

    return write


@pytest.mark.posix
def test_a_sharded_model(index):
    path = index(a="1.safetensors", c="2.safetensors", b="1.safetensors")
    assert {key: x.item() for key, x in ct.load(path).items()} == {"a": 1, "b": 2, "c": 3}
    path.with_name("2.safetensors").unlink()
    assert list(ct.load(path, keys=["b"])) == ["b"]
    with pytest.raises(FileNotFoundError, match=r"2\.safetensors"):
        ct.load(path)


@pytest.mark.posix
def test_a_shard_must_be_in_the_folder_and_hold_its_tensors(index, tmp_path):
    for shard in "../1.safetensors", str(tmp_path / "1.safetensors"), "..", 1, "2.safetensors":
        with pytest.raises(ValueError, match=r"index\.json"):
            ct.load(index(a=shard))


@pytest.mark.posix
def test_a_failed_write_names_the_file_and_leaves_the_old_one(path):
    save(path, ct.asarray([1]))
    code = """
        import resource, sys, numpy as np, cltensor as ct
        path, tensors = sys.argv[1], [ct.asarray(np.ones(n, "int8")) for n in (2000, 200_000)]
        ct.synchronize()
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        for x in tensors:
            try:
                ct.save(path, x if path.endswith(".npy") else {"x": x})
            except OSError as error:
                print(repr(path) in str(error))
    """
    assert run_python(code, path).stdout.split() == ["True", "True"]
    assert load(path).tolist() == [1]
