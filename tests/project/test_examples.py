"""The example programs, run as their users would run them."""

import json
import runpy
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
from support import new_device

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, *needs):
    for package in needs:
        pytest.importorskip(package)
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.fixture(scope="module", autouse=True)
def _beside_the_examples():
    """Python puts a script's folder on the path, and `runpy` does not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        yield


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example's `main` in an empty folder, and returns what it printed."""

    def run(program, *arguments):
        monkeypatch.setattr(sys, "argv", ["example", *map(str, arguments)])
        program["main"]()
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


# ---- quantize.py


@pytest.fixture(scope="module")
def quantize():
    return example("quantize", "PIL", "tqdm")


@pytest.fixture
def images():
    return pytest.importorskip("PIL.Image")


def test_quantize_finds_the_colours_of_a_noisy_picture(quantize, images, run):
    clean = np.repeat(np.uint8([[[200, 30, 30], [20, 20, 220]]]), 8, axis=1).repeat(10, axis=0)
    noisy = (clean + np.resize([-3, 3], (10, 1, 1))).astype(np.uint8)
    images.fromarray(noisy).save("photo.PNG")
    printed = run(quantize, "photo.PNG", "--colours", 2)
    assert ct.default_device().name in printed
    np.testing.assert_array_equal(images.open("quantized.png"), np.hstack([noisy, clean]))


def test_quantize_reads_its_default_photo(quantize):
    pytest.importorskip("sklearn")
    assert quantize["read_photo"](None).shape == (427, 640, 3)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("L", 90, "png", [90, 90, 90]),
        ("1", 1, "png", [255, 255, 255]),
        ("I;16", 0x5A00, "png", [90, 90, 90]),
        ("LA", (0, 0), "png", [255, 255, 255]),
        ("RGBA", (255, 0, 0, 128), "png", [255, 127, 127]),
        ("P", (1, 2, 3), "gif", [1, 2, 3]),
        ("CMYK", (255, 0, 0, 0), "tiff", [0, 255, 255]),
    ],
)
def test_quantize_takes_any_mode(quantize, images, run, mode, colour, suffix, expected):
    images.new(mode, (3, 2), colour).save(f"photo.{suffix}")
    run(quantize, f"photo.{suffix}")
    assert np.asarray(images.open("quantized.png")).tolist() == [[expected] * 6] * 2


def test_quantize_turns_a_photo_upright(quantize, images, tmp_path):
    exif = images.Exif()
    exif[0x0112] = 6  # To be shown a quarter turn clockwise.
    images.fromarray(np.uint8([[0, 255]])).save(tmp_path / "turned.png", exif=exif)
    assert quantize["read_photo"](tmp_path / "turned.png")[..., 0].tolist() == [[0], [255]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jpg"], "Cannot read absent.jpg"),
        (["text.jpg"], "Cannot read text.jpg"),
        (["cut.jpg"], "Cannot read cut.jpg"),
        (["photo.jpg", "--output", "./photo.jpg"], "would replace photo.jpg"),
        (["photo.jpg", "--output", "absent/out.png"], r"Cannot write absent[/\\]out.png"),
    ],
)
def test_quantize_explains_bad_files(quantize, images, run, arguments, message):
    images.effect_noise((16, 16), 50).save("photo.jpg")
    Path("text.jpg").write_text("no picture")
    Path("cut.jpg").write_bytes(Path("photo.jpg").read_bytes()[:-50])
    with pytest.raises(SystemExit, match=message):
        run(quantize, *arguments)


# ---- deblur.py


@pytest.fixture(scope="module")
def deblur():
    return example("deblur", "PIL", "tqdm")


def test_deblur_sharpens_a_real_photo_as_scipy_does(deblur):
    pytest.importorskip("sklearn")
    scipys = pytest.importorskip("scipy.ndimage")
    sharp = deblur["read_photo"](None)[200:250, 300:360]
    blurred = scipys.gaussian_filter(sharp, 1.5, axes=(0, 1))
    ours = deblur["restore"](ct, deblur["ndimage"], blurred, 1.5, 30)
    expected = deblur["restore"](np, scipys, blurred, 1.5, 30)
    assert np.abs(ours.astype(int) - expected).max() <= 1
    assert deblur["psnr"](ours, sharp) > deblur["psnr"](blurred, sharp) + 0.5


@pytest.mark.parametrize(("arguments", "panels"), [([], 2), (["--simulate"], 3)])
def test_deblur_saves_before_and_after(deblur, images, run, arguments, panels):
    images.new("L", (6, 5), 90).save("photo.png")
    assert ct.default_device().name in run(deblur, "photo.png", "--steps", 2, *arguments)
    np.testing.assert_array_equal(images.open("deblurred.png"), np.full((5, 6 * panels, 3), 90))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jpg"], "Cannot read absent.jpg"),
        (["photo.png", "--output", "./photo.png"], "would replace photo.png"),
        (["photo.png", "--output", "absent/out.png"], r"Cannot write absent[/\\]out.png"),
    ],
)
def test_deblur_explains_bad_files(deblur, images, run, arguments, message):
    images.new("L", (6, 5)).save("photo.png")
    with pytest.raises(SystemExit, match=message):
        run(deblur, *arguments, "--steps", 1)


# ---- digits.py


@pytest.fixture(scope="module")
def digits():
    return example("digits", "matplotlib", "sklearn", "tqdm")


def test_digits_learns_in_flat_memory_and_without_compiling(digits):
    images, held_out_images, labels, held_out_labels = digits["split_digits"]()
    # Beside a GPU, the host gives up a small kernel's work whenever it has lost enough by it.
    with new_device(**{"jit": "always"} if ct.default_device().kind == "gpu" else {}):
        rng = np.random.default_rng(0)
        layers = digits["new_layers"](rng)
        steps = digits["train"](layers, images, labels, rng)
        counts = []
        for count in (100, 2000):
            assert np.isfinite(list(islice(steps, count))).all()
            stats = ct.stats()
            counts.append((stats["compiles"], stats["live_bytes"], stats["peak_bytes"]))
        assert counts[0] == counts[1]
        assert digits["accuracy"](layers, held_out_images, held_out_labels) >= 0.96


def test_digits_reports_and_plots(digits, run):
    assert "Held-out accuracy" in run(digits, "--steps", 3)
    assert Path("digits-loss.png").read_bytes().startswith(b"\x89PNG")


# ---- flow.py


@pytest.fixture(scope="module")
def flow():
    return example("flow", "matplotlib")


def test_flow_damps_a_lattice_of_vortices_at_the_exact_rate(flow):
    angles = np.arange(16) * (2 * np.pi / 16)
    lattice = np.outer(np.sin(3 * angles), np.sin(2 * angles)).astype(np.float32)
    final = flow["simulate"](ct, ct.asarray(lattice), 10, 0.01)
    decay = np.exp(-0.01 * (3**2 + 2**2) * 10 * flow["time_step"](16))
    np.testing.assert_allclose(final, decay * lattice, atol=1e-5)


@pytest.mark.device
def test_flow_moves_as_in_numpy_and_downloads_nothing(flow):
    start = flow["random_vorticity"](np, 32)
    expected = flow["simulate"](np, start, 10, 0.0)
    assert np.abs(expected - start).max() > 0.1 * np.abs(start).max()
    np.testing.assert_allclose(np.sum(expected**2), np.sum(start**2), rtol=1e-2)
    with new_device(host="never"):
        final = flow["simulate"](ct, ct.asarray(start), 10, 0.0)
        ct.realize(final)
        assert ct.stats()["bytes_to_host"] == 0
    np.testing.assert_allclose(final, expected, atol=1e-3)


def test_flow_saves_a_picture(flow, run):
    assert ct.default_device().name in run(flow, "--size", 16, "--time", 0.1)
    assert Path("flow.png").read_bytes().startswith(b"\x89PNG")


# ---- gpt2.py

WORDS = "a b c d e f g h i j k".split()
CONFIG = {
    "model_type": "gpt2",
    "n_layer": 2,
    "n_head": 2,
    "n_embd": 8,
    "n_positions": 16,
    "layer_norm_epsilon": 1e-5,
    "eos_token_id": -1,
}


@pytest.fixture(scope="module")
def gpt2():
    return example("gpt2")


@pytest.fixture(scope="module")
def weights():
    rng = np.random.default_rng(0)
    layer = {"ln_1": (8,), "attn.c_attn": (8, 24), "attn.c_proj": (8, 8)}
    layer |= {"ln_2": (8,), "mlp.c_fc": (8, 32), "mlp.c_proj": (32, 8)}
    shapes = {f"h.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}
    shapes |= {"wte": (len(WORDS), 8), "wpe": (16, 8), "ln_f": (8,)}
    return {
        f"transformer.{name}.{part}": rng.normal(0, spread, size).astype(np.float32)
        for name, shape in shapes.items()
        for part, spread, size in [("weight", 1, shape), ("bias", 0.1, shape[-1])]
    }


def gpt2_by_numpy(weights, tokens):
    """The logits after each token, with no cache."""

    def part(name):
        return weights[f"transformer.{name}.weight"], weights[f"transformer.{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return standard * part(name)[0] + part(name)[1]

    def linear(name, x):
        return x @ part(name)[0] + part(name)[1]

    x = part("wte")[0][tokens].astype(float) + part("wpe")[0][: len(tokens)]
    for h in "h.0", "h.1":
        qkv = linear(f"{h}.attn.c_attn", norm(f"{h}.ln_1", x))
        q, k, v = qkv.reshape(-1, 3, 2, 4).transpose(1, 2, 0, 3)
        odds = np.tril(np.exp(q @ k.mT / 2))
        x = x + linear(f"{h}.attn.c_proj", np.hstack(odds / odds.sum(2, keepdims=True) @ v))
        y = linear(f"{h}.mlp.c_fc", norm(f"{h}.ln_2", x))
        y = y * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3))) / 2
        x = x + linear(f"{h}.mlp.c_proj", y)
    return norm("ln_f", x) @ part("wte")[0].T


@pytest.mark.parametrize(("bits", "tolerance"), [(32, 1e-3), (8, 0.25)])
def test_gpt2_with_a_cache_agrees_with_numpy_without_one(gpt2, weights, bits, tolerance):
    tokens = [3, 1, 4, 1, 5, 9, 2]
    model = gpt2["GPT2"]({name: ct.asarray(w) for name, w in weights.items()}, CONFIG, bits)
    assert {each.rows.itemsize for each in (model.table, *model.matrices.values())} == {bits // 8}
    parts = [model.logits(tokens[start:end], start) for start, end in [(0, 4), (4, 5), (5, 7)]]
    expected = gpt2_by_numpy(weights, tokens)[[3, 4, 6]]
    np.testing.assert_allclose(ct.stack(parts), expected, atol=tolerance)


def test_gpt2_generates_from_a_folder(gpt2, weights, run):
    pytest.importorskip("huggingface_hub")
    pytest.importorskip("safetensors")
    tokenizers = pytest.importorskip("tokenizers", minversion="1")
    vocabulary = {word: token for token, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="a"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    Path("config.json").write_text(json.dumps(CONFIG))
    with pytest.raises(SystemExit, match=r"Cannot load.*model\.safetensors"):
        run(gpt2, "d b", "--model", ".")
    ct.save("model.safetensors", {name: ct.asarray(w) for name, w in weights.items()})

    tokens = [3, 1]
    for _ in range(8):
        tokens.append(gpt2_by_numpy(weights, tokens)[-1].argmax())
    printed = run(gpt2, "d b", "--model", ".", "--tokens", 8)
    assert printed.replace(" ", "") == "".join(WORDS[token] for token in tokens) + "\n"
    with pytest.raises(SystemExit):
        run(gpt2, "d b", "--model", ".", "--tokens", 15)


# ---- resnet.py


def save_resnet():
    """Three channels, which only the shortcuts pass on. So the classes are red, green and blue."""
    weights = {"fc.weight": ct.eye(3), "fc.bias": ct.zeros(3)}
    layers = [("conv1", "bn1", 1)]
    for stage in range(1, 5):
        name = f"layer{stage}"
        layers += [(f"{name}.{i}.conv{j}", f"{name}.{i}.bn{j}", 0) for i in (0, 1) for j in (1, 2)]
        layers.append((f"{name}.0.downsample.0", f"{name}.0.downsample.1", 1))
    for convolution, norm, gain in layers:
        weights[f"{convolution}.weight"] = ct.eye(3)[..., None, None]
        parts = {"running_mean": 0, "running_var": 1, "weight": gain, "bias": 0}
        weights |= {f"{norm}.{part}": ct.full(3, value) for part, value in parts.items()}
    ct.save("model.safetensors", {name: w.astype("float32") for name, w in weights.items()})


def test_resnet_classifies_from_a_folder(images, run):
    pytest.importorskip("safetensors")
    resnet = example("resnet")
    images.new("RGB", (50, 40), (0, 255, 0)).save("photo.png")
    settings = {"input_size": [3, 32, 32], "crop_pct": 0.9, "mean": [0.5] * 3, "std": [0.25] * 3}
    config = {"architecture": "resnet18", "pretrained_cfg": settings}
    Path("config.json").write_text(json.dumps(config))
    with pytest.raises(SystemExit, match=r"Cannot load.*model\.safetensors"):
        run(resnet, "photo.png", "--model", ".")
    save_resnet()
    chance = np.exp(2) / (np.exp(2) + 2)
    assert f"{chance:.1%}  class 1\n" in run(resnet, "photo.png", "--model", ".")

    Path("names").mkdir()
    Path("names/config.json").write_text(json.dumps({"id2label": {"1": "green"}}))
    assert f"{chance:.1%}  green\n" in run(resnet, "photo.png", "--model", ".", "--labels", "names")
    Path("config.json").write_text(json.dumps(config | {"architecture": "vit"}))
    with pytest.raises(SystemExit, match="'vit'"):
        run(resnet, "photo.png", "--model", ".")
