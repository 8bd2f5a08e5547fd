"""Record what users of a release can have: its pickles, and its public names and signatures.

    PYTHONPATH=<the release, built>/python python tests/data/record_release.py

`release-0.1.0.pickle.gz` was made so from commit 4a69064. A record is never made again: each later
release adds its own. tests/project/test_compatibility.py holds the present code to all of them.
"""

import gzip
import importlib
import inspect
import pickle
from pathlib import Path

import numpy as np

import cltensor as ct

MODULES = ["", ".dask", ".lib", ".lib.stride_tricks", ".linalg", ".nn", ".optim", ".random"]
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
SOURCE = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"


def matrix():
    return ct.asarray([[2, 1], [1, 3]], "float32")


def labelled():
    x = ct.asarray([1, -0.0, np.nan], "float32", requires_grad=True)
    x.label = "weights"
    return x


def used(generator):
    generator.random(3, "float32")
    return generator


def trained(parameters, optimizer):
    for _ in range(3):
        optimizer.zero_grad()
        sum((x * x * x).sum() for x in parameters).backward()
        optimizer.step()
    return parameters, optimizer


def midway(kind, **options):
    parameters = [ct.asarray([1, -2], dtype, requires_grad=True) for dtype in ("f4", "f2")]
    return trained(parameters, kind(parameters, 0.0625, **options))


def launched(kernel):
    kernel(4, None, x := matrix())
    return x


def profiled():
    with ct.profile() as profile:
        ct.realize(ct.ones(1 << 20, "float32") * 2)
    # Times and labels differ between runs.
    profile.launches = [type(profile.launches[0])("map", 0.5, 8, 2)]
    return profile


def raised(function, *args):
    try:
        function(*args)
    except Exception as error:
        return error


# How to get each kind of object, and what to do with it, as `it`, once it is loaded.
OBJECTS = {
    **{
        f"ct.arange(6, dtype='int8').astype('{dtype}').reshape(2, 3)": "it"
        for dtype in [*DTYPES.split(), "complex64", "complex128"]
    },
    "matrix().T[::-1] * 1j": "it",
    "matrix()[:0]": "it",
    "ct.broadcast_to(matrix()[0], (2, 2))": "it",
    "matrix().sum()": "it, it.__iadd__(1) is it",
    "ct.asarray(1, 'int8')": "it.copy(), it.__iadd__(1) is it",
    "labelled()": "it.detach(), it.label, ct.grad((it * 2).sum(), [it])",
    "matrix().flat": "list(it), len(it), it[1:]",
    "iter(matrix())": "list(it)",
    "matrix().device": "it is ct.Device(0)",
    "used(ct.random.default_rng(7))": "it.standard_normal(5, 'float32'), it.integers(0, 99, 5)",
    "ct.random.default_rng(7).permutation": "it(9)",
    "midway(ct.optim.SGD)": "trained(*it)[0], it[1].lr",
    "midway(ct.optim.SGD, momentum=0.5)": "trained(*it)[0]",
    "midway(ct.optim.Adam, betas=(0.5, 0.75))": "trained(*it)[0]",
    "ct.elementwise('a * 2 + b', ('a', 'b'))": "it(matrix(), b=1), repr(it)",
    "ct.Kernel(SOURCE, 'twice')": "launched(it), repr(it)",
    "ct.unique_all(matrix())": "it._asdict()",
    "ct.unique_counts(matrix())": "it._asdict()",
    "ct.unique_inverse(matrix())": "it._asdict()",
    **{f"ct.linalg.{name}(matrix())": "it._asdict()" for name in "eig eigh qr slogdet svd".split()},
    "ct.finfo('bfloat16')": "it.eps, it.max, it.bits, it.dtype.name",
    "ct.iinfo('int8')": "it.min, it.max, it.dtype.name",
    "ct.mgrid": "it[:2, :3]",
    "ct.ogrid": "it[:2, :3]",
    "ct.r_": "it[1:3, 7]",
    "ct.c_": "it[1:3, 4:6]",
    "ct.__array_namespace_info__()": "it.capabilities()",
    "ct.profile()": "it.launches",
    "profiled()": "str(it), it.launches[0]._asdict()",
    "raised(ct.sort, matrix(), 0, 'unknown')": "isinstance(it, ValueError), str(it)",
    "ct.OutOfMemoryError('full')": "isinstance(it, ct.OutOfMemoryError), str(it)",
    "ct.HostFallbackWarning('slow')": "isinstance(it, ct.HostFallbackWarning), str(it)",
    "ct.add.reduce": "it(matrix())",
    "matrix().cumsum": "it()",
    "matrix().ravel": "it()",
    "matrix().sum": "it()",
}
# Instances, whose members are public though their classes may have no public name.
OWNERS = """matrix() matrix().flat matrix().device ct.add ct.random.default_rng(0) ct.profile()
    midway(ct.optim.SGD)[1] midway(ct.optim.Adam)[1] ct.Kernel(SOURCE,'twice') ct.finfo('f4')
    ct.iinfo('i4') ct.__array_namespace_info__() profiled().launches[0] ct.linalg.svd(matrix())
    ct.unique_all(matrix()) ct.mgrid ct.r_""".split()


def evaluate(expression, it=None):
    return eval(expression, globals(), {"it": it})


def plain(value):
    """`value`, with ndarrays for its tensors."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.numpy() if isinstance(value, ct.Tensor) else value


def public_names():
    """An expression for each public member of a module, of a class, and of an instance."""
    for module in MODULES:
        importlib.import_module(f"cltensor{module}")
    owners = [f"ct{module}" for module in MODULES] + OWNERS
    for owner in owners + [f"type({owner})" for owner in OWNERS]:
        for name in dir(evaluate(owner)):
            if not name.startswith("_") or name.startswith(("__array", "__dlpack")):
                yield f"{owner}.{name}"


def member(expression):
    """What it names, or None for an attribute that only some instances have."""
    try:
        return evaluate(expression)
    except (AttributeError, TypeError, ValueError):
        return None


def parameters(value):
    """The name, kind and default of each; None if it has no signature."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    return [(p.name, p.kind.name, None if p.default is p.empty else repr(p.default)) for p in found]


def dumped(value):
    """Its pickle, if it has one that loads."""
    try:
        pickle.loads(data := pickle.dumps(value))
    except (TypeError, AttributeError, pickle.PicklingError):
        return None
    return data


def record():
    names = {name: member(name) for name in public_names()}
    objects = {
        (expression, protocol): (data, use, plain(evaluate(use, pickle.loads(data))))
        for expression, use in OBJECTS.items()
        for protocol in (2, 5)
        if (data := pickle.dumps(evaluate(expression), protocol))
    }
    return {
        "signatures": {name: parameters(value) for name, value in names.items()},
        "callables": {
            name: data
            for name, value in names.items()
            if callable(value) and (data := dumped(value))
        },
        "objects": objects,
    }


if __name__ == "__main__":
    data = gzip.compress(pickle.dumps(record()), mtime=0)
    with Path(__file__).with_name(f"release-{ct.__version__}.pickle.gz").open("xb") as file:
        file.write(data)
