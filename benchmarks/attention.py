"""Attention and its backward pass beside PyTorch's fused operator."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cltensor as ct

from ._harness import Bench, Row, format_seconds, time_calls
from ._libraries import OURS, Library

PEER = "PyTorch"
TOLERANCES = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 5e-6}


@dataclass(frozen=True)
class Shape:
    """The lengths of a case's axes."""

    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    width: int

    def operands(self) -> list[tuple[int, ...]]:
        """Those of the queries, the keys, the values and the result's gradient."""
        of_queries = self.batch, self.heads, self.queries, self.width
        of_keys = self.batch, self.key_heads, self.keys, self.width
        return [of_queries, of_keys, of_keys, of_queries]


@dataclass(frozen=True)
class Case:
    """One pass, and the most time that it may take as a multiple of the peer's."""

    dtype: str
    shape: Shape
    is_causal: bool
    is_backward: bool
    target: float | None

    def __str__(self) -> str:
        s = self.shape
        heads = f"{s.batch} x {s.heads} heads" + f" on {s.key_heads}" * (s.key_heads < s.heads)
        kind = ", causal" * self.is_causal + ", backward" * self.is_backward
        return f"attention {self.dtype}, {heads} of {s.width}, {s.queries} x {s.keys}{kind}"


def list_cases(gpu: bool) -> Iterator[Case]:
    limits: dict[str, float | None] = {"float32": None}
    shapes = [Shape(4, 4, 4, 256, 256, 64), Shape(1, 8, 8, 1024, 1024, 64)]
    steps = [Shape(1, 12, 12, 1, 1024, 64), Shape(1, 32, 8, 1, 4096, 128)]
    if gpu:
        limits = {"float16": 1.3, "bfloat16": 1.3, "float32": 0.7}
        shapes = [Shape(16384 // n, 16, 16, n, n, e) for n in (2048, 4096) for e in (64, 128)]
        steps += [Shape(4, 32, 32, 1, 2048, 128)]
    for shape in shapes:
        for dtype, limit in limits.items():
            for is_causal in (False, True):
                yield Case(dtype, shape, is_causal, False, limit)
                yield Case(dtype, shape, is_causal, True, 2 if gpu else None)
    yield from (Case("float16" if gpu else "float32", shape, False, False, None) for shape in steps)


@cache
def noise(seed: int, size: int) -> NDArray[np.float32]:
    """Multiples of 1/32, which every dtype holds."""
    return np.random.default_rng(seed).integers(-64, 64, size, np.int8).astype(np.float32) / 32


@cache
def resident_noise(library: Library, seed: int, size: int) -> Any:
    return library.upload(noise(seed, size))


def operands(shape: Shape, draw: Callable[[int], Any]) -> list[Any]:
    return [draw(seed)[: np.prod(each)].reshape(each) for seed, each in enumerate(shape.operands())]


@cache
def reference(shape: Shape, is_causal: bool, size: int) -> list[NDArray[Any]]:
    """The last head's result, and its gradients of the queries, the keys and the values."""
    q, k, v, g = (x[-1, -1] for x in operands(shape, lambda seed: noise(seed, size)))
    q = q * shape.width**-0.5
    weights = np.exp(q @ k.T)
    if is_causal:
        weights *= np.tri(*weights.shape, dtype=bool)
    weights /= weights.sum(1, keepdims=True)
    result = weights @ v
    slopes = weights * (g @ v.T - (g * result).sum(1, keepdims=True))
    return [result, slopes @ k * shape.width**-0.5, slopes.T @ q, weights.T @ g]


def prepare(library: Library, case: Case, size: int) -> Callable[[], Any]:
    """A call that starts the pass, and gives a tuple."""
    is_ours, xp = library.name == OURS, library.xp
    dtype = getattr(xp, case.dtype)
    arrays = operands(case.shape, lambda seed: resident_noise(library, seed, size))
    *inputs, g = ((x.astype(dtype) if is_ours else x.to(dtype)).detach() for x in arrays)
    attend = partial(
        (xp.nn if is_ours else xp.nn.functional).scaled_dot_product_attention,
        is_causal=case.is_causal,
        enable_gqa=case.shape.key_heads < case.shape.heads,
    )
    if not case.is_backward:
        return partial(library.eager(lambda _, *each: (attend(*each),)), *inputs)
    for x in inputs:
        x.requires_grad = True
    result = attend(*inputs)
    if is_ours:
        return library.eager(lambda _: ct.grad(result, inputs, gradient=g))
    return partial(xp.autograd.grad, result, inputs, g, retain_graph=True)


def measure(bench: Bench, row: Row, case: Case, size: int) -> None:
    expected = reference(case.shape, case.is_causal, size)
    for library in bench.options.libraries(PEER):
        with row.attempt(library.name):
            call = prepare(library, case, size)
            start = time.perf_counter()
            library.wait(call())
            first = time.perf_counter() - start
            for x, wanted in zip(call(), expected[case.is_backward :], strict=False):
                head = x[-1, -1].astype(ct.float32) if library.name == OURS else x[-1, -1].float()
                row.check(library.name, library.download(head), wanted, TOLERANCES[case.dtype])
            row.seconds[library.name] = time_calls(call, library.wait, bench.options.seconds)
            if library.name == OURS:
                with ct.profile() as profile:
                    call()
                labels = " ".join(launch.label for launch in profile.launches)
                route = re.findall(r"attention\w*: (?!records|copy|merge)(\w+)", labels)[0]
                row.notes.append(f"route {route}, first call {format_seconds(first)}")
    if case.target:
        row.time_at_most(PEER, case.target)


def run(bench: Bench) -> None:
    options = bench.options
    cases = []
    for case in list_cases(options.gpu):
        queries, keys = (-(-n // options.shrink) for n in (case.shape.queries, case.shape.keys))
        if options.wants(str(case)):
            cases.append(replace(case, shape=replace(case.shape, queries=queries, keys=keys)))
    size = max((np.prod(each) for case in cases for each in case.shape.operands()), default=0)
    for case in cases:
        with bench.case(str(case), "attention") as row:
            measure(bench, row, case, size)
    for function in noise, resident_noise, reference:
        function.cache_clear()
