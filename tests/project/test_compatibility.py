"""What users have from a release keeps working: its pickles, its names and its signatures."""

import gzip
import inspect
import io
import pickle
import pydoc
import re
import runpy
import types
import typing
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
from cltensor import _paths
from support import HAS_DOUBLE, assert_close, run_python

pytest.importorskip("dask.array")

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
recorder = types.SimpleNamespace(**runpy.run_path(str(DATA / "record_release.py")))
RELEASES = {
    path.name: pickle.loads(gzip.decompress(path.read_bytes()))
    for path in DATA.glob("release-*.pickle.gz")
}
OBJECTS = [
    pytest.param(expression, *entry, id=f"{release}: {expression}, protocol {protocol}")
    for release, record in RELEASES.items()
    for (expression, protocol), entry in record["objects"].items()
    if HAS_DOUBLE or not re.search("float64|complex128", expression)
]

each_release = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture(scope="module")
def members():
    return {name: recorder.member(name) for name in recorder.public_names()}


def assert_same(actual, expected):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert_close(actual, expected, ulps=2)
    else:
        assert actual == expected


def paths_in(data):
    """The modules of ours that a pickle names."""
    found = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Watcher(io.BytesIO(data)).load()
    return {module for module in found if module.startswith("cltensor")}


def is_lasting(path):
    return "._" not in path or path.removeprefix("cltensor.") in (*_paths._HOMES, *_paths.UNMOVED)


def identity(value):
    """What makes two callables the same, though each is bound to its own copy of an object."""
    owner = getattr(value, "__self__", None)
    if owner is not None and not isinstance(owner, types.ModuleType):
        return type(owner), getattr(value, "__func__", value.__name__)
    return value


# ---- Pickles


def test_the_first_release_is_recorded():
    assert [len(part) > 90 for part in RELEASES["release-0.1.0.pickle.gz"].values()] == [True] * 3


@pytest.mark.parametrize(("expression", "data", "use", "expected"), OBJECTS)
def test_an_old_object_loads_and_goes_on_as_it_did(expression, data, use, expected):
    assert_same(recorder.plain(recorder.evaluate(use, pickle.loads(data))), expected)


@pytest.mark.parametrize(("expression", "data", "use", "expected"), OBJECTS)
def test_a_new_object_names_lasting_paths(expression, data, use, expected):
    new = pickle.dumps(recorder.evaluate(expression), protocol=data[1])
    assert all(map(is_lasting, paths_in(new))), paths_in(new)
    pickle.loads(new)


@each_release
def test_old_functions_classes_and_methods_load_as_todays(release, members):
    callables = RELEASES[release]["callables"]
    loaded = {name: identity(pickle.loads(data)) for name, data in callables.items()}
    assert [name for name in loaded if loaded[name] != identity(members[name])] == []


@each_release
def test_old_pickles_load_before_anything_is_imported(release):
    code = """
        import gzip, pickle, sys
        record = pickle.loads(gzip.decompress(open(sys.argv[1], "rb").read()))
        assert "cltensor" not in sys.modules
        print(len([pickle.loads(data) for data in record["callables"].values()]))
    """
    assert int(run_python(code, DATA / release).stdout) == len(RELEASES[release]["callables"])


def test_new_functions_classes_and_methods_name_lasting_paths(members):
    pickles = {name: recorder.dumped(value) for name, value in members.items() if callable(value)}
    for record in RELEASES.values():
        assert [name for name in record["callables"] if not pickles[name]] == []
    paths = {name: paths_in(data) for name, data in pickles.items() if data}
    assert {name: paths[name] for name in paths if not all(map(is_lasting, paths[name]))} == {}


def test_bound_methods_pickle():
    x = ct.ones((2, 2), "int32")
    for name in (name for name in vars(ct.Tensor) if inspect.isroutine(vars(ct.Tensor)[name])):
        if not name.startswith("_"):
            assert pickle.loads(pickle.dumps(getattr(x, name))).__self__.shape == (2, 2), name


def test_a_loop_over_flat_pickles_midway():
    flat = ct.arange(3).flat
    next(flat)
    assert [x.item() for x in pickle.loads(pickle.dumps(flat))] == [1, 2]


# ---- Names and signatures


def takes_every_call(new, old):
    """Whether each call that fits the parameters `old` means the same with `new`."""
    by_name = {name: (kind, default) for name, kind, default in new}
    for place, (name, kind, default) in enumerate(old):
        found = []
        if kind.startswith("POSITIONAL"):
            found += [
                own_default
                for own_name, own_kind, own_default in new[place : place + 1]
                if "POSITIONAL" in own_kind and (own_name == name or kind == "POSITIONAL_ONLY")
            ]
        if kind in ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY"):
            found += [by_name[name][1]] if "KEYWORD" in by_name.get(name, [""])[0] else []
        if kind.startswith("VAR"):
            found += [None for _, own, _ in new if own == kind]
        if len(found) != 1 + (kind == "POSITIONAL_OR_KEYWORD") or default not in (None, *found):
            return False
    required = [sum(not d and "VAR" not in k for _, k, d in each) for each in (new, old)]
    return required[0] <= required[1]


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (lambda x, /, axis=0, out=None, *, keep=False, more=1: 0, True),
        (lambda a, axis=0, keep=False: 0, True),
        (lambda x, /, out=None, axis=0, *, keep=False, more: 0, False),
        (lambda x, /, axis=1, *, keep=False: 0, False),
        (lambda x, /, out=0, axis=0, *, keep=False: 0, False),
        (lambda x, /, *, axis=0, keep=False: 0, False),
        (lambda x, /, axis=0: 0, False),
        (lambda x, /, axis=0, *, keep=False, more: 0, False),
    ],
)
def test_the_comparison_of_signatures(new, fits):
    old = recorder.parameters(lambda x, /, axis=0, *, keep=False: 0)
    assert takes_every_call(recorder.parameters(new), old) == fits


@each_release
def test_no_name_is_gone_and_no_call_is_refused(release, members):
    signatures = RELEASES[release]["signatures"]
    assert signatures.keys() - members.keys() == set()
    now = {name: recorder.parameters(members[name]) for name, old in signatures.items() if old}
    assert [name for name in now if not takes_every_call(now[name], signatures[name])] == []


def test_a_name_becomes_public_only_with_its_documentation(members):
    text = " ".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    new = members.keys() - {name for record in RELEASES.values() for name in record["signatures"]}
    assert {name for name in new if name.rpartition(".")[2] not in documented} == set()


# ---- Though their paths are not their files', tools can still show them


def test_source_help_and_annotations_are_found(members):
    functions = {
        value
        for value in members.values()
        if isinstance(value, types.FunctionType) and value.__module__.startswith("cltensor")
    }
    classes = [ct.Kernel, ct.profile, ct.random.Generator, ct.optim.Adam, type(ct.finfo("f4"))]
    assert len(functions) > 200
    for value in [*functions, *classes]:
        assert re.search(r"^\s*(def|class) ", inspect.getsource(value), re.MULTILINE), value
        assert value.__name__ in pydoc.plaintext.document(value), value
    assert typing.get_type_hints(type(ct.linalg.qr(ct.eye(2)))) == {"Q": ct.Tensor, "R": ct.Tensor}


@pytest.mark.parametrize(
    ("module", "line"),
    [
        (ct, "cumsum(x"),
        (ct.random, "class Generator"),
        (ct.optim, "class Adam"),
        (ct.nn, "softmax(x"),
    ],
)
def test_a_modules_help_lists_its_members(module, line):
    assert line in pydoc.plaintext.document(module)
