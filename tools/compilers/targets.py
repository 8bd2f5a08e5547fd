"""The compilers, and how each is made to build the kernels that cltensor would choose for its GPU.

Intel's and Mesa's real drivers run the workloads on a GPU that they only pretend to have. Clang,
which is the compiler inside ROCm, then takes the sources that Mesa was given for AMD's GPU.
"""

import dataclasses
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .packages import LIBRARIES, Bundle, command_in

INTEL = Bundle(("bookworm",), ("intel-opencl-icd", "ocl-icd-libopencl1"))
MESA = Bundle(("trixie", "trixie-backports"), ("mesa-opencl-icd", "mesa-drm-shim"))
MESA_OPTIONS = ("-Dalways_inline=", "-DSPILLS_EASILY")
CLANG = Bundle(("trixie",), ("clang-19", "rocm-device-libs-17"))


@dataclasses.dataclass
class Program:
    """One source as one compiler built it, under the first workload that needed it."""

    family: str
    dtype: str
    source: Path | None = None
    options: list[str] = dataclasses.field(default_factory=list)
    seconds: float = 0
    error: str = ""
    scratch: dict[str, int] = dataclasses.field(default_factory=dict)  # bytes, by kernel


def read_records(lines: Iterable[str], folder: Path) -> list[Program]:
    """From what layer.c and workloads.py print. A workload that fails counts as a program."""
    programs: dict[str, Program] = {}
    family = dtype = ""
    for line in lines:
        match line.split():
            case ["workload", dtype, *words]:
                family = " ".join(words)
            case ["program", name, seconds, *options]:
                source = folder / f"{name}.cl"
                programs[name] = Program(family, dtype, source, options, float(seconds))
            case ["failure", name]:
                programs[name].error = (folder / f"{name}.log").read_text() or "no message"
            case ["kernel", name, kernel, size]:
                programs[name].scratch[kernel] = int(size)
            case ["error", *words]:
                programs[f"{family} {dtype}"] = Program(family, dtype, error=" ".join(words))
    return list(programs.values())


class Driver(NamedTuple):
    """An OpenCL driver, with the variables that tell it which GPU to pretend to have."""

    bundle: Bundle
    library: str
    variables: dict[str, str]
    preload: str | None = None

    def build(self, root: Path, folder: Path, layer: Path, choices: list[str]) -> list[Program]:
        """Run the workloads that `choices` name, and keep their sources in `folder`."""
        (folder / "driver.icd").write_text(f"{root / LIBRARIES / self.library}\n")
        (folder / "usr").symlink_to(root / "usr")  # see `relocate_mesa`
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("CLTENSOR_", "OCL_"))}
        variables = {
            "OCL_ICD_VENDORS": str(folder / "driver.icd"),
            "OPENCL_LAYERS": str(layer),
            "BUILD_RECORDS": str(folder),
            "CLTENSOR_CACHE_DIR": "",
            "CLTENSOR_MATMUL": "portable",
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        python = command_in(root, sys.executable, self.preload)
        with open(folder / "records.txt", "w+") as records:
            process = subprocess.run(
                [*python, "-m", f"{__package__}.workloads", *choices],
                cwd=folder,
                env=inherited | variables | self.variables,
                stdout=records,
                stderr=subprocess.PIPE,
                text=True,
                check=False,
            )
            records.seek(0)
            lines = records.readlines()
        if process.returncode:
            lines.append(f"error exit status {process.returncode}: {process.stderr[-1000:]}")
        return read_records(lines, folder)


def relocate_mesa(root: Path) -> None:
    """Make our copy of Mesa look for its headers and built-ins below the working folder."""
    library = (root / LIBRARIES / "libRusticlOpenCL.so.1").resolve()
    code = library.read_bytes()
    if b"/usr/lib/" in code:
        library.write_bytes(code.replace(b"/usr/lib/", b"usr//lib/"))


def intel(product: str, layout: str) -> Driver:
    """`layout` is the slices, the subslices in each, and the execution units in each of those."""
    variables = {
        "NEOReadDebugKeys": "1",
        "SetCommandStreamReceiver": "1",  # commands go to a trace
        "UseAubStream": "0",
        "AUBDumpCaptureFileName": os.devnull,
        "ProductFamilyOverride": product,
        "HardwareInfoOverride": layout,
    }
    return Driver(INTEL, "intel-opencl/libigdrcl.so", variables)


def mesa(driver: str, kernel_driver: str, **variables: str) -> Driver:
    variables |= {"RUSTICL_ENABLE": driver, "MESA_SHADER_CACHE_DISABLE": "true"}
    return Driver(MESA, "libRusticlOpenCL.so.1", variables, f"lib{kernel_driver}_noop_drm_shim.so")


DRIVERS = {
    "tgl": intel("tgllp", "1x6x16"),
    "dg2": intel("dg2", "2x4x16"),
    "radeonsi": mesa("radeonsi", "amdgpu", AMDGPU_GPU_ID="navi31", RUSTICL_FEATURES="fp64"),
    "adreno": mesa("freedreno", "freedreno", FD_GPU_ID="660"),
}
CLANG_PROCESSORS = ("gfx1100", "gfx90a")


def build_with_clang(root: Path, processor: str, program: Program) -> Program:
    """Build again a program that Mesa was given, with the division that ROCm offers."""
    resources = root / "usr/lib/llvm-19/lib/clang/19"
    device_libraries = next(root.rglob("ocml.bc")).parent
    options = [option for option in program.options if option not in MESA_OPTIONS]
    command = [
        *command_in(root, root / "usr/lib/llvm-19/bin/clang"),
        *("-xcl", "-O3", "-S", "-o-", "--target=amdgcn-amd-amdhsa", f"-mcpu={processor}"),
        *(f"-resource-dir={resources}", f"--rocm-device-lib-path={device_libraries}"),
        *("-fintegrated-cc1", "-cl-fp32-correctly-rounded-divide-sqrt", *options),
        str(program.source),
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=subprocess.STDOUT, text=True) as clang:
        output = clang.stdout.read() if clang.stdout else ""
        _, status, usage = os.wait4(clang.pid, 0)
    built = dataclasses.replace(program, seconds=usage.ru_utime + usage.ru_stime, error="")
    if status:
        return dataclasses.replace(built, error=output[-4000:] or "no message", scratch={})
    pattern = r"\.amdhsa_kernel (\w+).*?\.amdhsa_private_segment_fixed_size (\d+)"
    sizes = dict(re.findall(pattern, output, re.DOTALL))
    return dataclasses.replace(built, scratch={name: int(sizes[name]) for name in program.scratch})
