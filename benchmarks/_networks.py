"""The networks of the `models` suite, in float32, each written as its library's users would.

A builder puts one on a library's device. It returns a step, and a function that gives values by
which to tell that the step is right.
"""

import math
import runpy
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import cltensor as ct

from ._libraries import Library, PyTorch
from ._workloads import Array

Network = tuple[Callable[[], Any], Callable[[], Array]]

DISTILGPT2 = {"n_layer": 6, "n_head": 12, "n_embd": 768, "n_positions": 1024, "vocab_size": 50257}
CONTEXT = 128


@cache
def noise(shape: tuple[int, ...], scale: float, seed: int = 0) -> Array:
    """Even noise whose deviation is `scale`. It is drawn several times faster than normal noise."""
    values = np.random.default_rng(seed).random(shape, np.float32)
    values -= 0.5
    values *= scale * 12**0.5
    return values


def example(name: str) -> dict[str, Any]:
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def functions(library: Library) -> Any:
    """The library's layers, with one spelling where the two differ."""
    if not isinstance(library, PyTorch):
        own = {"linear": lambda x, weight, bias: x @ weight.T + bias}
        return SimpleNamespace(**vars(ct.nn) | own | {"clip": ct.optim.clip_grad_norm})
    torch = library.torch
    nn = torch.nn.functional
    own = {
        "relu": torch.relu_,
        "layer_norm": lambda x, weight, bias: nn.layer_norm(x, weight.shape, weight, bias),
        "clip": torch.nn.utils.clip_grad_norm_,
    }
    return SimpleNamespace(**vars(nn) | own)


# ---- Training


class Parameters(list[Any]):
    """Makes a network's parameters, and lists them."""

    def __init__(self, library: Library) -> None:
        self.library = library

    def add(self, values: Array) -> Any:
        self.append(self.library.upload(values))
        self[-1].requires_grad = True
        return self[-1]

    def weight(self, *shape: int) -> Any:
        return self.add(noise(shape, math.prod(shape[1:]) ** -0.5, seed=len(self)))

    def linear(self, inputs: int, outputs: int) -> tuple[Any, Any]:
        return self.weight(outputs, inputs), self.add(np.zeros(outputs, np.float32))

    def norm(self, width: int) -> tuple[Any, Any]:
        return self.add(np.ones(width, np.float32)), self.add(np.zeros(width, np.float32))

    def train(
        self, loss: Callable[[], Any], rule: str, clip: float = 0, **options: float
    ) -> Network:
        fused = {"fused": True} if isinstance(self.library, PyTorch) else {}
        optimizer = getattr(self.library.xp.optim, rule)(list(self), **options | fused)
        nn = functions(self.library)

        def step() -> Any:
            optimizer.zero_grad()
            value = loss()
            value.backward(retain_graph=False)
            if clip:
                nn.clip(self, clip)
            optimizer.step()
            return value.detach()

        def changes() -> Array:
            """How the loss moves depends on every gradient, and on the optimizer's state."""
            return np.diff([float(step()) for _ in range(4)])

        # The loss is computed at each step, as it is for a program that logs it.
        return self.library.eager(lambda xp: step()), changes


def perceptron(batch: int, widths: tuple[int, ...], library: Library) -> Network:
    """Adam on a ReLU network."""
    nn, parameters = functions(library), Parameters(library)
    x = library.upload(noise((batch, widths[0]), 1, seed=99))
    labels = library.upload(np.arange(batch) % widths[-1])
    layers = [parameters.linear(*pair) for pair in pairwise(widths)]

    def loss() -> Any:
        hidden = x
        for layer in layers[:-1]:
            hidden = nn.relu(nn.linear(hidden, *layer))
        return nn.cross_entropy(nn.linear(hidden, *layers[-1]), labels)

    return parameters.train(loss, "Adam", lr=1e-4)


def cnn(batch: int, library: Library) -> Network:
    """SGD on images of 32 x 32: six 3 x 3 layers with batch norm, and a pool after every second."""
    nn, parameters = functions(library), Parameters(library)
    images = library.upload(noise((batch, 3, 32, 32), 1, seed=99))
    labels = library.upload(np.arange(batch) % 10)
    layers = [
        (
            parameters.weight(width, before, 3, 3),
            [library.upload(np.full(width, start, np.float32)) for start in (0, 1)],
            parameters.norm(width),
        )
        for before, width in pairwise((3, 32, 32, 64, 64, 128, 128))
    ]
    head = parameters.linear(128, 10)

    def loss() -> Any:
        x = images
        for count, (filters, running, norm) in enumerate(layers, 1):
            x = nn.conv2d(x, filters, padding=1)
            x = nn.relu(nn.batch_norm(x, *running, *norm, training=True))
            x = x if count % 2 else nn.max_pool2d(x, 2)
        return nn.cross_entropy(nn.linear(nn.avg_pool2d(x, 4).reshape(batch, -1), *head), labels)

    return parameters.train(loss, "SGD", lr=1e-3, momentum=0.9)


def transformer(batch: int, library: Library) -> Network:
    """AdamW, with clipping, on a decoder of 4 layers, 256 wide, for 256 tokens out of 4096."""
    length, width, heads, vocabulary = 256, 256, 4, 4096
    nn, parameters = functions(library), Parameters(library)
    text = np.random.default_rng(0).integers(vocabulary, size=(batch, length + 1))
    tokens, labels = library.upload(text[:, :-1].copy()), library.upload(text[:, 1:].flatten())
    words, places = parameters.weight(vocabulary, width), parameters.weight(length, width)
    blocks = [
        SimpleNamespace(
            norms=[parameters.norm(width) for _ in range(2)],
            qkv=parameters.linear(width, 3 * width),
            out=parameters.linear(width, width),
            up=parameters.linear(width, 4 * width),
            down=parameters.linear(4 * width, width),
        )
        for _ in range(4)
    ]
    last_norm, head = parameters.norm(width), parameters.linear(width, vocabulary)

    def attend(x: Any, block: Any) -> Any:
        qkv = nn.linear(x, *block.qkv).reshape(batch, length, 3, heads, -1)
        q, k, v = library.xp.moveaxis(qkv, (2, 1), (0, 3))
        mixed = nn.scaled_dot_product_attention(q, k, v, is_causal=True)
        return nn.linear(mixed.swapaxes(1, 2).reshape(x.shape), *block.out)

    def loss() -> Any:
        x = nn.embedding(tokens, words) + places
        for block in blocks:
            x = x + attend(nn.layer_norm(x, *block.norms[0]), block)
            hidden = nn.gelu(nn.linear(nn.layer_norm(x, *block.norms[1]), *block.up))
            x = x + nn.linear(hidden, *block.down)
        logits = nn.linear(nn.layer_norm(x, *last_norm), *head)
        return nn.cross_entropy(logits.reshape(-1, vocabulary), labels)

    return parameters.train(loss, "AdamW", clip=1, lr=1e-4)


# ---- Inference


def resnet_weights() -> dict[str, Array]:
    """Noise, under the names and in the shapes of ResNet-18's."""
    layers = {("conv1", "bn1"): (64, 3, 7, 7)}
    for stage, (before, width) in enumerate(pairwise((64, 64, 128, 256, 512)), 1):
        for name, inputs in (f"layer{stage}.0", before), (f"layer{stage}.1", width):
            layers[f"{name}.conv1", f"{name}.bn1"] = (width, inputs, 3, 3)
            layers[f"{name}.conv2", f"{name}.bn2"] = (width, width, 3, 3)
            if inputs != width:
                layers[f"{name}.downsample.0", f"{name}.downsample.1"] = (width, inputs, 1, 1)
    weights = {"fc.weight": noise((1000, 512), 0.04), "fc.bias": noise((1000,), 0.1)}
    for (convolution, norm), shape in layers.items():
        weights[f"{convolution}.weight"] = noise(shape, math.prod(shape[1:]) ** -0.5)
        for seed, part in enumerate(("running_mean", "bias", "running_var", "weight")):
            weights[f"{norm}.{part}"] = noise(shape[:1], 0.1, seed) + seed // 2
    return weights


def resnet(batch: int, library: Library) -> Network:
    """Images of 224 x 224 through the very code of examples/resnet.py."""
    code = example("resnet")
    weights = {name: library.upload(weight) for name, weight in resnet_weights().items()}
    model = code["ResNet"](functions(library), weights, code["BLOCKS"]["resnet18"])
    images = library.upload(noise((batch, 3, 224, 224), 1))
    step = library.eager(lambda xp: model.logits(images))
    return step, lambda: library.download(step())


def gpt2_weights(config: dict[str, int]) -> dict[str, Array]:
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
    return weights


class TorchGPT2:
    """The model of examples/gpt2.py in PyTorch's own operators, for a prompt or one more token."""

    def __init__(self, library: PyTorch, weights: dict[str, Any], config: dict[str, int]) -> None:
        self.torch, self.nn = library.torch, functions(library)
        self.weights, self.heads = weights, config["n_head"]
        shape = (2, 1, self.heads, config["n_positions"], config["n_embd"] // self.heads)
        self.caches = [weights["wte.weight"].new_zeros(shape) for _ in range(config["n_layer"])]

    def pair(self, name: str) -> tuple[Any, Any]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, name: str, x: Any) -> Any:
        weight, bias = self.pair(name)
        return self.torch.addmm(bias, x, weight)

    def logits(self, tokens: Any, start: int) -> Any:
        nn, table, end = self.nn, self.weights["wte.weight"], start + len(tokens)
        x = nn.embedding(tokens, table) + self.weights["wpe.weight"][start:end]
        for layer, seen in enumerate(self.caches):
            h = f"h.{layer}"
            qkv = self.linear(f"{h}.attn.c_attn", nn.layer_norm(x, *self.pair(f"{h}.ln_1")))
            qkv = qkv.view(1, len(x), 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            seen[..., start:end, :] = qkv[1:]
            keys, values = seen[..., :end, :]
            mixed = nn.scaled_dot_product_attention(qkv[0], keys, values, is_causal=not start)
            x = x + self.linear(f"{h}.attn.c_proj", mixed.transpose(1, 2).reshape(x.shape))
            hidden = self.linear(f"{h}.mlp.c_fc", nn.layer_norm(x, *self.pair(f"{h}.ln_2")))
            x = x + self.linear(f"{h}.mlp.c_proj", nn.gelu(hidden, approximate="tanh"))
        return nn.linear(nn.layer_norm(x[-1], *self.pair("ln_f")), table)


def gpt2(config: dict[str, int], bits: int, library: Library) -> Network:
    """One more token, from the host and back to it. Only cltensor's weights may have 8 bits."""
    weights = {name: library.upload(weight) for name, weight in gpt2_weights(config).items()}
    if isinstance(library, PyTorch):
        model: Any = TorchGPT2(library, weights, config)
        model.logits(library.upload(np.arange(CONTEXT)), 0)
        decode = library.compile(lambda xp, token: model.logits(token, CONTEXT))

        def logits() -> Any:
            return decode(library.torch.tensor([7], device=library.device))
    else:
        model = example("gpt2")["GPT2"](weights, config | {"layer_norm_epsilon": 1e-5}, bits)
        del weights
        model.logits(list(range(CONTEXT)), 0)

        def logits() -> Any:
            return model.logits([7], CONTEXT)

    return lambda: int(logits().argmax()), lambda: library.download(logits())
