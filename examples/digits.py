"""Train a small network to read scikit-learn's handwritten digits.

python examples/digits.py [--steps 2000] [--output digits-loss.png]
"""

import argparse
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import tqdm

import cltensor as ct

WIDTHS = (64, 128, 10)
BATCH = 64

Layers = list[tuple[ct.Tensor, ct.Tensor]]


def split_digits() -> list[Any]:
    """Training images, held-out images, training labels and held-out labels."""
    images, labels = load_digits(return_X_y=True)
    images = (images / 16).astype(np.float32)
    return list(train_test_split(images, labels, test_size=0.25, stratify=labels, random_state=0))


def new_layers(rng: np.random.Generator) -> Layers:
    """A weight and a bias for each layer, scaled for ReLU."""
    return [
        (
            ct.asarray(rng.normal(0, (2 / n) ** 0.5, (n, m)), ct.float32, requires_grad=True),
            ct.asarray(np.zeros(m), ct.float32, requires_grad=True),
        )
        for n, m in pairwise(WIDTHS)
    ]


def logits(layers: Layers, x: ct.Tensor) -> ct.Tensor:
    for weight, bias in layers[:-1]:
        x = ct.nn.relu(x @ weight + bias)
    weight, bias = layers[-1]
    return x @ weight + bias


def train(layers: Layers, images: Any, labels: Any, rng: np.random.Generator) -> Iterator[float]:
    """Take steps without end, yielding the loss of each."""
    optimizer = ct.optim.Adam([tensor for layer in layers for tensor in layer], lr=3e-3)
    on_device = ct.asarray(images)
    while True:
        batch = rng.integers(len(images), size=BATCH)
        loss = ct.nn.cross_entropy(logits(layers, on_device[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield float(loss)


def accuracy(layers: Layers, images: Any, labels: Any) -> float:
    with ct.no_grad():
        return float((logits(layers, ct.asarray(images)).argmax(axis=1) == labels).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--output", default="digits-loss.png", help="default: %(default)s")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error(f"--steps must be at least 1, not {options.steps}")

    images, held_out_images, labels, held_out_labels = split_digits()
    rng = np.random.default_rng(0)
    layers = new_layers(rng)
    steps = islice(train(layers, images, labels, rng), options.steps)
    print(f"Training on {ct.default_device().name}")
    losses = list(tqdm(steps, total=options.steps, unit="step"))
    print(f"Held-out accuracy: {accuracy(layers, held_out_images, held_out_labels):.1%}")

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.semilogy(losses, linewidth=0.6)
    axes.set(xlabel="step", ylabel="cross-entropy of the batch", title="Training on digits")
    figure.savefig(options.output)
    print(f"The loss is plotted in {options.output}")


if __name__ == "__main__":
    main()
