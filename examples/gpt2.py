"""Generate text with GPT-2, written as plain array code that NumPy can run too.

python examples/gpt2.py "In 1969, the city of Berlin" [--model NAME_OR_FOLDER]
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import cltensor as ct

Array = Any


class GPT2:
    """The model, and a cache of the keys and values of every position that it has seen."""

    def __init__(self, xp: Any, weights: dict[str, Array], config: dict[str, Any]) -> None:
        self.xp, self.config = xp, config
        self.weights = {name.removeprefix("transformer."): w for name, w in weights.items()}
        table, heads = self.weights["wte.weight"], config["n_head"]
        shape = (2, heads, config["n_positions"], config["n_embd"] // heads)
        self.caches = [
            xp.zeros(shape, dtype=table.dtype, device=table.device)
            for _ in range(config["n_layer"])
        ]

    def linear(self, name: str, x: Array) -> Array:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: Array) -> Array:
        x = x - x.mean(axis=-1, keepdims=True)
        variance = (x * x).mean(axis=-1, keepdims=True)
        x = x / self.xp.sqrt(variance + self.config["layer_norm_epsilon"])
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, name: str, x: Array, cache: Array, start: int, visible: Array) -> Array:
        xp, count, end = self.xp, len(x), start + len(x)
        qkv = self.linear(f"{name}.c_attn", x).reshape(count, 3, self.config["n_head"], -1)
        qkv = xp.moveaxis(qkv, 0, 2)  # query, key or value; head; position; feature
        cache[:, :, start:end] = qkv[1:]
        scores = qkv[0] @ cache[0, :, :end].mT / math.sqrt(qkv.shape[-1])
        scores = xp.where(visible, scores, -math.inf)
        odds = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
        mixed = (odds / odds.sum(axis=-1, keepdims=True)) @ cache[1, :, :end]
        return self.linear(f"{name}.c_proj", mixed.swapaxes(0, 1).reshape(count, -1))

    def feed_forward(self, name: str, x: Array) -> Array:
        x = self.linear(f"{name}.c_fc", x)
        x = 0.5 * x * (1 + self.xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
        return self.linear(f"{name}.c_proj", x)

    def logits(self, tokens: list[int], start: int) -> Array:
        """What may follow each of `tokens`, which come after `start` tokens already seen."""
        table, end = self.weights["wte.weight"], start + len(tokens)
        x = table[tokens] + self.weights["wpe.weight"][start:end]
        positions = self.xp.arange(end, device=table.device)
        visible = positions <= positions[start:, None]
        for layer, cache in enumerate(self.caches):
            h = f"h.{layer}"
            x = x + self.attend(f"{h}.attn", self.norm(f"{h}.ln_1", x), cache, start, visible)
            x = x + self.feed_forward(f"{h}.mlp", self.norm(f"{h}.ln_2", x))
        return self.norm("ln_f", x) @ table.T

    def generate(self, tokens: list[int], count: int) -> Iterator[int]:
        """Up to `count` further tokens, each the likeliest one."""
        start = 0
        for _ in range(count):
            token = int(self.logits(tokens, start)[-1].argmax())
            if token == self.config["eos_token_id"]:
                return
            yield token
            start, tokens = start + len(tokens), [token]


def main() -> None:
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="In 1969, the city of Berlin")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate, at most")
    options = parser.parse_args()

    files, folder = ["config.json", "tokenizer.json", "model.safetensors"], Path(options.model)
    try:
        if not folder.is_dir():
            folder = Path(snapshot_download(options.model, allow_patterns=files))
        config, vocabulary = ((folder / name).read_text("utf-8") for name in files[:2])
        settings, tokenizer = json.loads(config), Tokenizer.from_str(vocabulary).compile()
        if settings.get("model_type") != "gpt2":
            raise ValueError(f"its type is {settings.get('model_type')!r}, not 'gpt2'")
        model = GPT2(ct, ct.load(folder / files[2]), settings)
    except Exception as error:
        sys.exit(f"Cannot load the model {options.model}: {error}")
    prompt = tokenizer.encode(options.prompt).ids
    if not prompt or options.tokens < 1 or len(prompt) + options.tokens > settings["n_positions"]:
        parser.error(
            f"the prompt's {len(prompt)} tokens and the {options.tokens} to generate must each be "
            f"at least 1, and together at most {settings['n_positions']}"
        )

    print(options.prompt, end="", flush=True)
    stream, times = tokenizer.decode_stream(prompt), []
    for token in model.generate(prompt, options.tokens):
        times.append(time.perf_counter())
        print(stream.step(token) or "", end="", flush=True)
    print()
    if len(times) > 1:
        pace = statistics.median(after - before for before, after in pairwise(times))
        print(f"{1 / pace:.0f} tokens a second on {ct.default_device().name}", file=sys.stderr)


if __name__ == "__main__":
    main()
