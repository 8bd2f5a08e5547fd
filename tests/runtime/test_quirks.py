"""What is read from other vendors' drivers, and what follows from it, on a disguised device."""

import os
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
import shim
from cltensor._tools.families import FAMILIES
from support import assert_equal, pair, require_full_groups, run_python, sample

pytestmark = pytest.mark.device


def run_disguised(function, variables, **settings):
    code = f"import test_quirks; test_quirks.{function.__name__}()"
    environment = shim.environment(disguise=True) | variables
    run_python(code, environment=environment, host="never", **settings)


def product_tile():
    """The rows of the tile that a large product is compiled for."""
    array, x = pair(sample((384, 384), "int32"))
    assert_equal(x @ x, array @ array)
    entries = Path(os.environ["CLTENSOR_CACHE_DIR"]).rglob("*.clbin")
    texts = [entry.read_bytes() for entry in entries]
    (text,) = [text for text in texts if b"matmul_tiled" in text]
    return int(text.split(b"#define TILE_M ")[1].split()[0])


def be_intel():
    assert ct.default_device()._info["compute_units"] == 6
    assert "generated" in ct.explain(ct.asarray([1.0, 2.0]) + 1)
    assert product_tile() == 64
    with_variants_for_few_registers = {
        "attention": ["f4"],
        "functions": ["f4"],
        "inverse functions": ["f4", "c8"],
    }
    for family in FAMILIES:
        for dtype in with_variants_for_few_registers.get(family.name, []):
            operands = family.operands(np.dtype(dtype), 4000)
            results = family.run(*map(ct.asarray, operands))
            assert family.error(operands, results) <= family.epsilons


def test_intel_has_subslices_few_registers_and_no_interpreter(tmp_path):
    require_full_groups()
    run_disguised(be_intel, {"SHIM_MAKE": "Intel"}, cache_dir=tmp_path, jit="auto")


def be_amd():
    assert ct.default_device()._info["subgroup_width"] == 64
    array, x = pair(sample((70, 1031), "int32"))
    assert_equal(x[1:, 1:] + x[:-1, :-1], array[1:, 1:] + array[:-1, :-1])
    assert_equal(x.max(axis=0), array.max(axis=0))
    assert product_tile() == 128


def test_amd_has_wide_subgroups_and_registers_for_large_tiles(tmp_path):
    require_full_groups()
    run_disguised(be_amd, {"SHIM_MAKE": "AMD"}, cache_dir=tmp_path, jit="always")


def lack_doubles():
    with pytest.raises(TypeError, match="RUSTICL_FEATURES=fp64"):
        ct.zeros(3, "float64")


def test_mesa_is_told_how_to_offer_float64():
    run_disguised(lack_doubles, {"SHIM_MESA": "26.1.6", "SHIM_NO_FP64": "1"})


def have_small_groups():
    array, x = pair(sample((40, 4096), "int32"))
    assert_equal(x[:, :40].T + x[:, :40], array[:, :40].T + array[:, :40])
    assert_equal(x.max(axis=1), array.max(axis=1))
    assert_equal(x @ x.T, array @ array.T)
    assert_equal(ct.cumsum(x, axis=1, dtype="int32"), array.cumsum(axis=1, dtype="int32"))

    (totals, on_device), (places, indices) = pair(np.ones(7, np.int32)), pair(abs(array[0]) % 7)
    np.add.at(totals, places, array[1])
    np.add.at(on_device, indices, x[1])
    assert_equal(on_device, totals)


def test_kernels_that_allow_fewer_work_items_than_the_device():
    run_disguised(have_small_groups, {"SHIM_KERNEL_GROUP": "64"}, jit="always")
