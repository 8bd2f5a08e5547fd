"""Classify a photo with a pretrained ResNet-18.

python examples/resnet.py [photo] [--model NAME_OR_FOLDER] [--labels NAME_OR_FOLDER]

The model is one of timm's, which do not name their classes. So the names come from the
configuration of another ImageNet model. With a model in a folder, nothing is fetched unasked.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import cltensor as ct

Array = Any

BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}  # in each stage


class ResNet:
    """The network, for inference. `nn` is `ct.nn`, or PyTorch's functions of the same names."""

    def __init__(self, nn: Any, weights: dict[str, Array], blocks: tuple[int, ...]) -> None:
        self.nn, self.weights, self.blocks = nn, weights, blocks

    def layer(self, convolution: str, norm: str, x: Array, stride: int = 1) -> Array:
        filters = self.weights[f"{convolution}.weight"]
        x = self.nn.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        parts = "running_mean", "running_var", "weight", "bias"
        return self.nn.batch_norm(x, *(self.weights[f"{norm}.{part}"] for part in parts))

    def block(self, name: str, x: Array, stride: int) -> Array:
        y = self.nn.relu(self.layer(f"{name}.conv1", f"{name}.bn1", x, stride))
        y = self.layer(f"{name}.conv2", f"{name}.bn2", y)
        if stride > 1:
            x = self.layer(f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
        y += x
        return self.nn.relu(y)

    def logits(self, images: Array) -> Array:
        """A score for each class, for images of the shape (batch, 3, height, width)."""
        x = self.nn.max_pool2d(self.nn.relu(self.layer("conv1", "bn1", images, 2)), 3, 2, 1)
        for stage, count in enumerate(self.blocks, 1):
            for block in range(count):
                x = self.block(f"layer{stage}.{block}", x, 2 if stage > 1 and not block else 1)
        return x.mean((2, 3)) @ self.weights["fc.weight"].T + self.weights["fc.bias"]


def prepare(photo: Array, settings: dict[str, Any]) -> Array:
    """A batch of one: the photo's middle, scaled and standardized as the model's images were."""
    from PIL import Image

    side, image = settings["input_size"][-1], Image.fromarray(photo)
    size = np.array(image.size)
    scaled = size * int(side / settings["crop_pct"]) // size.min()
    corner = np.round((scaled - side) / 2)
    box = *corner * size / scaled, *(corner + side) * size / scaled
    image = image.resize((side, side), Image.Resampling.BICUBIC, box)
    pixels = (np.asarray(image) / 255 - settings["mean"]) / settings["std"]
    return pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C")


def fetch(source: str, name: str) -> Path:
    """A file from a folder, or else from the Hugging Face hub."""
    if Path(source).is_dir():
        return Path(source, name)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(source, name))


def read_config(source: str) -> Any:
    return json.loads(fetch(source, "config.json").read_text("utf-8"))


def main() -> None:
    from photos import read_photo

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", type=Path, help="default: one from scikit-learn")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a hub name or a folder")
    parser.add_argument("--labels", help="the same, with `id2label` in its config.json")
    options = parser.parse_args()
    photo = read_photo(options.photo)
    try:
        config = read_config(options.model)
        if (kind := config.get("architecture")) not in BLOCKS:
            raise ValueError(f"its architecture is {kind!r}, not one of {', '.join(BLOCKS)}")
        model = ResNet(ct.nn, ct.load(fetch(options.model, "model.safetensors")), BLOCKS[kind])
        logits = model.logits(ct.asarray(prepare(photo, config["pretrained_cfg"])))[0]
    except Exception as error:
        sys.exit(f"Cannot load the model {options.model}: {error}")

    names = config.get("id2label", {})
    is_imagenet = len(logits) == 1000 and not Path(options.model).is_dir()
    if source := options.labels or (is_imagenet and not names and "microsoft/resnet-50"):
        try:
            names = read_config(source)["id2label"]
        except Exception as error:
            sys.exit(f"Cannot load the labels of {source}: {error}")

    chances, classes = ct.topk(ct.nn.softmax(logits), min(5, len(logits)))
    print(f"{kind} on {ct.default_device().name}")
    for chance, number in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"{chance:6.1%}  {names.get(str(number), f'class {number}')}")


if __name__ == "__main__":
    main()
