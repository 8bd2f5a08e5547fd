"""What ./run installs or names for each GPU, on made-up machines."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("dpkg"), reason="needs Debian's dpkg")

SCRIPT = Path(__file__).parents[2] / "tools" / "gpu_drivers.sh"
INTEL, AMD, NVIDIA = "0x8086", "0x1002", "0x10de"
MACHINE = """
set -euo pipefail
gpu_root=$1 installed=$2 candidate=$3
say() { echo "says $*"; }
has_library() { false; }
apt-cache() { printf '  Installed: %s\n  Candidate: %s\n' "$installed" "$candidate"; }
source "$0"
missing_gpu_drivers
enable_mesa
"""


@pytest.mark.parametrize(
    ("vendor", "registered", "installed", "candidate", "expected"),
    [
        (INTEL, "libpocl.so", "(none)", "22.43.24595.41-1", "intel-opencl-icd"),
        (INTEL, "libintelocl.so", "(none)", "(none)", "says The Intel GPU needs"),
        (INTEL, "/usr/lib/intel-opencl/libigdrcl.so", "(none)", "22.43-1", ""),
        (AMD, "libpocl.so", "(none)", "26.1.6-1~bpo13+1", "mesa-opencl-icd"),
        (AMD, "libRusticlOpenCL.so.1", "25.0.7-2", "25.0.7-2", "says The AMD GPU needs"),
        (AMD, "libRusticlOpenCL.so.1", "26.2.0-1", "26.2.0-1", "says Setting RUSTICL_ENABLE"),
        (AMD, "libamdocl64.so", "26.2.0-1", "26.2.0-1", ""),
        (NVIDIA, "libpocl.so", "(none)", "550-1", "says The NVIDIA GPU needs"),
        ("0x1af4", "libpocl.so", "(none)", "26.2.0-1", ""),
    ],
)
def test_each_gpu_gets_its_driver(tmp_path, vendor, registered, installed, candidate, expected):
    files = {
        "dev/dri/renderD128": "",
        "sys/class/drm/renderD128/device/vendor": vendor,
        "sys/class/drm/renderD129/device/vendor": NVIDIA,  # which this container cannot open
        "etc/OpenCL/vendors/some.icd": registered,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    command = ["bash", "-c", MACHINE, SCRIPT, tmp_path, installed, candidate]
    lines = subprocess.check_output(command, env={"PATH": os.environ["PATH"]}, text=True)
    assert [line[: len(expected)] for line in lines.splitlines()] == [expected] * bool(expected)
