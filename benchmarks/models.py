"""Training steps and GPT-2 decoding in float32, beside eager PyTorch: time and peak memory."""

import gc
import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import cltensor as ct

from ._harness import Bench, Row, time_calls
from ._libraries import OURS, Library, PyTorch
from ._workloads import Array

# Puts a model on a library's device. Returns its step, and values that show that the step is right.
Builder = Callable[[Library], tuple[Callable[[], Any], Array]]

DISTILGPT2 = {"n_layer": 6, "n_head": 12, "n_embd": 768, "n_positions": 1024, "vocab_size": 50257}
CONTEXT = 128
WARM_STEPS = 300  # A small kernel is compiled only once the host has often stood in for it.


@cache
def noise(shape: tuple[int, ...], scale: float, seed: int = 0) -> Array:
    """Even noise whose deviation is `scale`. It is drawn several times faster than normal noise."""
    values = np.random.default_rng(seed).random(shape, np.float32)
    values -= 0.5
    values *= scale * 12**0.5
    return values


def training(batch: int, widths: tuple[int, ...], library: Library) -> tuple[Any, Array]:
    """A step of Adam on a ReLU network, written as each library's users would write it."""
    x = library.upload(noise((batch, widths[0]), 1, seed=1))
    labels = library.upload(np.arange(batch) % widths[-1])
    layers = [
        (library.upload(noise((m, n), n**-0.5)), library.upload(np.zeros(m, np.float32)))
        for n, m in pairwise(widths)
    ]
    parameters = [tensor for layer in layers for tensor in layer]
    for tensor in parameters:
        tensor.requires_grad = True
    if isinstance(library, PyTorch):
        nn, linear = library.torch.nn.functional, library.torch.nn.functional.linear
    else:
        nn, linear = ct.nn, lambda x, weight, bias: x @ weight.T + bias
    optimizer = library.xp.optim.Adam(parameters, lr=1e-4)

    def loss() -> Any:
        hidden = x
        for layer in layers[:-1]:
            hidden = nn.relu(linear(hidden, *layer))
        return nn.cross_entropy(linear(hidden, *layers[-1]), labels)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    # How the loss moves over a few steps depends on every gradient and on the optimizer's state.
    losses = [float(loss().detach())]
    for _ in range(3):
        step()
        losses.append(float(loss().detach()))
    return step, np.diff(losses)


def decoding(config: dict[str, int], library: Library) -> tuple[Any, Array]:
    """One more token, read back to the host, by the very code of examples/gpt2.py."""
    width = config["n_embd"]
    shapes: dict[str, tuple[int, ...]] = {"ln_f": (width,)}
    for layer in range(config["n_layer"]):
        shapes |= {
            f"h.{layer}.ln_1": (width,),
            f"h.{layer}.attn.c_attn": (width, 3 * width),
            f"h.{layer}.attn.c_proj": (width, width),
            f"h.{layer}.ln_2": (width,),
            f"h.{layer}.mlp.c_fc": (width, 4 * width),
            f"h.{layer}.mlp.c_proj": (4 * width, width),
        }
    weights = {
        "wte.weight": noise((config["vocab_size"], width), 0.02),
        "wpe.weight": noise((config["n_positions"], width), 0.02, seed=1),
    }
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = noise(shape, 0.02 if len(shape) == 2 else 1)
        weights[f"{name}.bias"] = noise(shape[-1:], 0.02, seed=1)
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "gpt2.py"))
    model = example["GPT2"](
        library.xp,
        {name: library.upload(weight) for name, weight in weights.items()},
        config | {"layer_norm_epsilon": 1e-5},
    )
    model.logits(list(range(CONTEXT)), 0)
    logits = library.download(model.logits([7], CONTEXT))
    return lambda: int(model.logits([7], CONTEXT)[-1].argmax()), logits


@contextmanager
def recording_peak(library: Library, peaks: dict[str, int]) -> Iterator[None]:
    """Put the most device memory that the block's tensors held in `peaks`, if it can be known."""
    if not isinstance(library, PyTorch):
        with ct.default_device().new_queue():  # Its counters start from zero.
            yield
            peaks[OURS] = ct.stats()["peak_bytes"]
    elif library.gpu:
        library.torch.cuda.reset_peak_memory_stats()
        yield
        peaks[library.name] = library.torch.cuda.max_memory_allocated()
    else:
        yield


def compare(bench: Bench, row: Row, build: Builder) -> None:
    evidence = {}
    peaks: dict[str, int] = {}
    for library in bench.options.libraries("PyTorch"):
        with row.attempt(library.name), recording_peak(library, peaks):
            step, evidence[library.name] = build(library)
            for _ in range(WARM_STEPS if bench.options.gpu else 0):
                library.wait(step())
            row.seconds[library.name] = time_calls(step, library.wait, 10 * bench.options.seconds)
            del step
        gc.collect()
        library.release()
    row.notes += [f"{name}'s peak {size / 2**20:.1f} MiB" for name, size in peaks.items()]
    if not {OURS, "PyTorch"} <= evidence.keys():
        row.notes.append("not checked: that takes results from both libraries")
        return
    row.check(OURS, evidence[OURS], evidence["PyTorch"], 5e-3)
    if {OURS, "PyTorch"} <= peaks.keys():
        row.at_most("peak / PyTorch's", peaks[OURS] / peaks["PyTorch"], 1.25)


def run(bench: Bench) -> None:
    # A CPU gets a network a quarter as wide.
    shrink = bench.options.shrink * (1 if bench.options.gpu else 4)
    batch = wide = max(4096 // shrink, 16)
    vocabulary = max(DISTILGPT2["vocab_size"] // bench.options.shrink, CONTEXT)
    widths = (wide // 4, wide, wide, 10)
    cases: list[tuple[str, Builder, float]] = [
        (
            f"mlp step, batch {batch}, {'-'.join(map(str, widths))}",
            partial(training, batch, widths),
            0.9,
        ),
        ("digits step, batch 64, 64-128-10", partial(training, 64, (64, 128, 10)), 1.5),
        (
            f"gpt2 token after {CONTEXT}",
            partial(decoding, DISTILGPT2 | {"vocab_size": vocabulary}),
            1.5,
        ),
    ]
    for name, build, limit in cases:
        if bench.options.wants(name):
            with bench.case(name, chart="models") as row:
                compare(bench, row, build)
                if bench.options.gpu:
                    row.speed_at_least("PyTorch", limit)
    noise.cache_clear()
