"""What users read is true: the docs' examples run, the stub matches, every name is documented."""

import inspect
import re
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
from support import run_python

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """A page's blocks run in order, as one program."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        try:
            exec(compile(source, str(page), "exec"), names)
        except ModuleNotFoundError as error:
            assert not error.name.startswith("cltensor")
            pytest.skip(f"needs {error.name}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\[[^]]+]\(([\w./-]+)(?:#[\w-]+)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def public_members(owner):
    """Every name of ours below `owner`, with what it names."""
    members = inspect.getmembers(ct) if owner is ct else vars(owner).items()
    for name, member in members:
        if isinstance(member, types.ModuleType):
            is_drop_in = name in ("numpy", "scipy")  # whose names are another library's
            if name[0] != "_" and member.__name__.startswith("cltensor.") and not is_drop_in:
                yield from ((f"{name}.{each}", getattr(member, each)) for each in member.__all__)
        elif not name.startswith("_"):
            yield name, getattr(owner, name)


def test_every_public_name_has_a_docstring_and_a_signature():
    owners = (ct, ct.Tensor, ct.Device, ct.Kernel, type(ct.add))
    members = [pair for owner in owners for pair in public_members(owner)]
    assert len(members) > 300
    for name, member in members:
        if isinstance(member, np.dtype | float | None) or inspect.getmodule(member) is np:
            continue
        assert inspect.getdoc(member), name
        if callable(member) and not (isinstance(member, type) and issubclass(member, Exception)):
            inspect.signature(member)


@pytest.mark.parametrize("name", ["dask", "fft", "linalg", "nn", "optim", "random"])
def test_a_public_module_shows_only_its_own_names(name):
    module = pytest.importorskip(f"cltensor.{name}")
    assert {each for each in vars(module) if not each.startswith("_")} == set(module.__all__)


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/reference.md").read_text("utf-8")))
    names = {name for owner in (ct, ct.Tensor) for name, _ in public_members(owner)}
    assert {name for name in names if name.rpartition(".")[2] not in listed} == set()


def test_the_stub_matches_the_extension(tmp_path):
    pytest.importorskip("mypy")
    package = Path(ct.__file__).parent
    assert (package / "py.typed").exists()
    config = tmp_path / "mypy.ini"
    config.write_text("[mypy]\n")  # with `py.typed`, mypy finds the package where Python does
    command = ["-m", "mypy.stubtest", "cltensor._core", "--mypy-config-file", config]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_importing_loads_little():
    code = """
        import sys, numpy, ml_dtypes
        before = set(sys.modules)
        import cltensor
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """
    loaded = set(run_python(code).stdout.split())
    assert loaded - sys.stdlib_module_names == {"cltensor"}
    assert not loaded & {"asyncio", "concurrent", "html"}


def test_submodules_load_at_their_first_use():
    code = """
        import pickle, sys, numpy as np, cltensor as ct
        names = ["fft", "nn", "optim", "random"]
        assert not any(f"cltensor.{name}" in sys.modules for name in names)
        assert set(names) <= set(dir(ct))
        assert isinstance(np.fft.fft(ct.ones(2, "float32")), ct.Tensor)
        from cltensor import *
        assert b"cltensor._random" in pickle.dumps(random.default_rng(0))
        print(nn.relu.__module__, optim.SGD.__module__)
    """
    assert run_python(code).stdout.split() == ["cltensor.nn", "cltensor._optim"]
