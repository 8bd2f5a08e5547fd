"""The kernel cache on disk: it spares a second process all compiles, and its troubles cost one.

Where the shim can, it disguises the device, so that entries hold binaries on PoCL too.
"""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import shim
from support import run_python

pytestmark = pytest.mark.device

WORK = """
import cltensor as ct
assert (ct.asarray([1, 2, 3], dtype="int32") * 7).tolist() == [7, 14, 21]
print(ct.stats()["compiles"])
"""


def compiles(folder, *, before="", disguise=True, **environment):
    """How many compiles a new process needs for a kernel, with its cache in `folder`."""
    if shim.IS_AVAILABLE:
        environment |= shim.environment(disguise=disguise)
    settings = dict(cache_dir=folder, jit="always")
    return int(run_python(before + WORK, environment=environment, **settings).stdout)


def entries(folder):
    return list((folder / "kernels").iterdir())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A cache that three processes filled at once, at a path that no code page can spell."""
    folder = tmp_path_factory.mktemp("original") / "not there yet" / "Zoë" / "キャッシュ"
    if shim.IS_AVAILABLE:
        shim.library()
    with ThreadPoolExecutor() as pool:
        assert max(pool.map(compiles, [folder] * 3)) == 1
    return folder


@pytest.fixture
def cache(original, tmp_path):
    # Wine 8 lacks the call that the default, `copy2`, makes.
    return shutil.copytree(original, tmp_path / "cache", copy_function=shutil.copy)


def test_a_second_process_compiles_nothing(original):
    assert len(entries(original)) == 1
    assert compiles(original) == 0


def test_the_real_driver_compiles_once_too(tmp_path):
    assert [compiles(tmp_path, disguise=False) for _ in range(2)] == [1, 0]


@pytest.mark.posix
def test_the_cache_is_private(original):
    for path in (original, original / "kernels", *entries(original)):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


@pytest.mark.posix
def test_a_folder_that_others_can_write_is_not_trusted(cache):
    (cache / "kernels").chmod(0o777)
    assert compiles(cache) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:5],
        lambda data: data[:100] + bytes([data[100] ^ 1]) + data[101:],
        lambda data: data[:-1] + b"?",
    ],
    ids=["cut", "binary", "key"],
)
def test_a_damaged_entry_is_replaced(cache, damage):
    (entry,) = entries(cache)
    damaged = damage(entry.read_bytes())
    entry.write_bytes(damaged)
    assert compiles(cache) == 1
    assert entries(cache) == [entry]
    assert entry.read_bytes() != damaged


@pytest.mark.linux
def test_a_binary_that_the_driver_refuses_costs_a_compile(cache):
    refuse = "import shim; (keep := shim.failing(1, only='clCreateProgramWithBinary')).__enter__()"
    assert compiles(cache, before=refuse) == 1


def test_a_cache_that_cannot_be_written_costs_a_compile(tmp_path):
    # Permissions would not stop root, but nobody can make a folder inside a file.
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file") == 1


@pytest.mark.linux
def test_a_full_disk_leaves_no_partial_entry(tmp_path):
    assert compiles(tmp_path, SHIM_FULL_DISK="1") == 1
    assert entries(tmp_path) == []


def test_an_empty_variable_turns_the_cache_off(tmp_path):
    assert compiles("", XDG_CACHE_HOME=str(tmp_path), POCL_CACHE_DIR=str(tmp_path / "pocl")) == 1
    assert not (tmp_path / "cltensor").exists()


def test_the_default_folder_is_in_the_user_s_profile(tmp_path, monkeypatch):
    if "POCL_CACHE_DIR" not in os.environ and os.name == "posix":  # or PoCL's would move too
        monkeypatch.setenv("POCL_CACHE_DIR", os.path.expanduser("~/.cache/pocl/kcache"))
    for name in "CLTENSOR_CACHE_DIR", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    home = tmp_path / "Łukasz Żak"
    variable, caches = ("LOCALAPPDATA", home) if os.name == "nt" else ("HOME", home / ".cache")
    run_python(WORK, environment={variable: str(home)}, jit="always")
    assert len(entries(caches / "cltensor")) == 1


def test_the_oldest_entries_make_room(tmp_path):
    (tmp_path / "kernels").mkdir(mode=0o700)
    for age, name in enumerate(["new.clbin", "old.clbin", "notes.txt"]):
        path = tmp_path / "kernels" / name
        path.touch()
        os.truncate(path, 200 << 20)
        os.utime(path, (0, path.stat().st_mtime - age * 86400))
    assert compiles(tmp_path) == 1
    names = {entry.name for entry in entries(tmp_path)}
    assert len(names) == 3
    assert {"new.clbin", "notes.txt"} < names
