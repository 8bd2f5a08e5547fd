"""Generate text with GPT-2, from its own weights or from those rounded to 8 bits.

python examples/gpt2.py "In 1969, the city of Berlin" [--model NAME_OR_FOLDER] [--bits 8]
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import cltensor as ct

LINEAR_PARTS = ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")


class Matrix:
    """Weights with a row for each output. In 8 bits, each row has a scale of its own."""

    def __init__(self, rows: ct.Tensor, bits: int) -> None:
        self.rows, self.scales = rows, None
        if bits == 8:
            self.scales = ct.maximum(abs(rows).max(axis=1, keepdims=True) / 127, 1e-30)
            self.rows = (rows / self.scales).round().astype(ct.int8, order="C")
            ct.realize(self.rows, self.scales)

    def __getitem__(self, key: Any) -> ct.Tensor:
        return self.rows[key] if self.scales is None else self.rows[key] * self.scales[key]

    def apply(self, x: ct.Tensor) -> ct.Tensor:
        # The scaling runs inside the product, which reads each byte once and stores no floats.
        return x @ (self.rows if self.scales is None else self.rows * self.scales).T


class GPT2:
    """The model, and a cache of the keys and values of every position that it has seen."""

    def __init__(
        self, weights: dict[str, ct.Tensor], config: dict[str, Any], bits: int = 32
    ) -> None:
        self.config = config
        self.weights = {name.removeprefix("transformer."): w for name, w in weights.items()}
        table, heads = self.weights.pop("wte.weight"), config["n_head"]
        self.table = Matrix(table, bits)
        self.matrices = {
            name: Matrix(self.weights.pop(f"{name}.weight").T, bits)
            for layer in range(config["n_layer"])
            for name in (f"h.{layer}.{part}" for part in LINEAR_PARTS)
        }
        shape = (2, heads, config["n_positions"], config["n_embd"] // heads)
        self.caches = [
            ct.zeros(shape, dtype=table.dtype, device=table.device)
            for _ in range(config["n_layer"])
        ]

    def linear(self, name: str, x: ct.Tensor) -> ct.Tensor:
        return self.matrices[name].apply(x) + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: ct.Tensor) -> ct.Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return ct.nn.layer_norm(x, weight, bias, eps=self.config["layer_norm_epsilon"])

    def attend(self, name: str, x: ct.Tensor, cache: ct.Tensor, start: int) -> ct.Tensor:
        count, end = len(x), start + len(x)
        qkv = self.linear(f"{name}.c_attn", x).reshape(count, 3, self.config["n_head"], -1)
        qkv = ct.moveaxis(qkv, 0, 2)  # query, key or value; head; position; feature
        cache[:, :, start:end] = qkv[1:]
        # `is_causal` would align the first query with the first key, and not with its own.
        visible = ct.tri(count, end, start, ct.bool, device=x.device) if count > 1 else None
        mixed = ct.nn.scaled_dot_product_attention(qkv[0], *cache[:, :, :end], attn_mask=visible)
        return self.linear(f"{name}.c_proj", mixed.swapaxes(0, 1).reshape(count, -1))

    def feed_forward(self, name: str, x: ct.Tensor) -> ct.Tensor:
        x = ct.nn.gelu(self.linear(f"{name}.c_fc", x), approximate="tanh")
        return self.linear(f"{name}.c_proj", x)

    def logits(self, tokens: list[int], start: int) -> ct.Tensor:
        """What may follow `tokens`, which come after `start` tokens already seen."""
        x = self.table[tokens] + self.weights["wpe.weight"][start : start + len(tokens)]
        for layer, cache in enumerate(self.caches):
            h = f"h.{layer}"
            x = x + self.attend(f"{h}.attn", self.norm(f"{h}.ln_1", x), cache, start)
            x = x + self.feed_forward(f"{h}.mlp", self.norm(f"{h}.ln_2", x))
        return self.table.apply(self.norm("ln_f", x)[-1])

    def generate(self, tokens: list[int], count: int) -> Iterator[int]:
        """Up to `count` further tokens, each the likeliest one."""
        start = 0
        for _ in range(count):
            token = int(self.logits(tokens, start).argmax())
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
    parser.add_argument("--bits", type=int, choices=(32, 8), default=32, help="of each weight")
    options = parser.parse_args()

    files, folder = ["config.json", "tokenizer.json", "model.safetensors"], Path(options.model)
    try:
        if not folder.is_dir():
            folder = Path(snapshot_download(options.model, allow_patterns=files))
        config, vocabulary = ((folder / name).read_text("utf-8") for name in files[:2])
        settings, tokenizer = json.loads(config), Tokenizer.from_str(vocabulary).compile()
        if settings.get("model_type") != "gpt2":
            raise ValueError(f"its type is {settings.get('model_type')!r}, not 'gpt2'")
        model = GPT2(ct.load(folder / files[2]), settings, options.bits)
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
