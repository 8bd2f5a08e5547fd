"""Build `cltensor._core`: embed the kernels, then compile whatever changed, in parallel.

CLTENSOR_WERROR=1 makes warnings errors. CLTENSOR_SANITIZE=1 builds with ASan and UBSan.
"""

import hashlib
import json
import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

KERNELS = Path("kernels")
INCLUDE = re.compile(r'^#include "([\w/]+\.cl)"[^\n]*$', re.MULTILINE)

COMPILE = ["-std=c11", "-O2", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"]
COMPILE += ["-D_DEFAULT_SOURCE", "-Icsrc", "-Ikernels", "-isystem", numpy.get_include()]
# Files that end in _simd.c hold the host's loops, and may include kernels/ as C (base/opencl_c.h).
SIMD = ["-O3", "-fwrapv", "-fsigned-char", "-ffp-contract=off", "-fno-math-errno"]
SIMD += ["-fno-trapping-math", "-fno-strict-aliasing", "-Wno-parentheses", "-Wno-sign-compare"]
SIMD += ["-Wno-unknown-pragmas", "-Wno-unused-parameter", "-Wno-override-init", "-Wno-type-limits"]
SIMD += ["-Wno-missing-braces", "-Wno-overflow", "-Wno-missing-field-initializers", "-g0"]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    AVX2 = ["-mavx2", "-mfma", "-mbmi2"]
    AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"]
    INSTRUCTION_SETS = {"baseline": ["-O1"], "avx2": AVX2, "avx512": AVX512}
LINK = ["-pthread", "-lm"]
LINK += ["-framework", "OpenCL"] if sys.platform == "darwin" else ["-lOpenCL", "-ldl"]
if os.environ.get("CLTENSOR_WERROR") == "1":
    COMPILE += ["-Werror"]
if os.environ.get("CLTENSOR_SANITIZE") == "1":
    SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    # Python's own flags make signed overflow wrap, which would hide it from UBSan.
    COMPILE += [*SANITIZE, "-g", "-fno-omit-frame-pointer", "-fno-wrapv", "-UNDEBUG"]
    LINK += SANITIZE

PROBE = """#include "runtime/opencl.h"
#include <Python.h>
int main(void) { return clGetPlatformIDs(0, NULL, NULL); }
"""
ADVICE = """cltensor needs a C compiler, Python's headers, and the OpenCL headers and loader:
  Debian, Ubuntu:  apt install gcc python3-dev opencl-c-headers ocl-icd-opencl-dev
  Fedora:          dnf install gcc python3-devel opencl-headers ocl-icd-devel
  Arch:            pacman -S gcc opencl-headers ocl-icd
  conda:           conda install -c conda-forge c-compiler clhpp ocl-icd
A trial build said:
"""


def expand(kernel: Path) -> str:
    """The text of `kernel`, with the .cl files that it includes in place."""
    return INCLUDE.sub(lambda match: expand(KERNELS / match[1]), kernel.read_text("utf-8"))


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text("utf-8") != text:
        path.write_text(text, "utf-8")


def embed_kernels(folder: Path) -> Path:
    """Write kernels.h and kernels.c, which hold kernels/FOLDER/NAME.cl as `ct_cl_FOLDER_NAME`."""
    header, source = ["#pragma once"], ['#include "kernels.h"']
    for kernel in sorted(KERNELS.glob("*/*.cl")):
        lines = expand(kernel).splitlines(keepends=True)
        # A JSON string is a C string, once it can hold no trigraph.
        literals = [json.dumps(line, ensure_ascii=False).replace("?", r"\?") for line in lines]
        name = f"ct_cl_{kernel.parent.name}_{kernel.stem}"
        header.append(f"extern const char {name}[];")
        source += [f'const char {name}[] = ""', *literals, ";"]
    folder.mkdir(parents=True, exist_ok=True)
    write_if_changed(folder / "kernels.h", "\n".join(header) + "\n")
    write_if_changed(folder / "kernels.c", "\n".join(source) + "\n")
    return folder / "kernels.c"


def is_current(target: Path) -> bool:
    """Whether `target` is newer than every file that the compiler read to make it."""
    try:
        _, *inputs = re.findall(r"(?:\\ |[^\s\\])+", target.with_suffix(".d").read_text())
        newest = max(os.stat(name.replace("\\ ", " ")).st_mtime_ns for name in inputs)
        return target.stat().st_mtime_ns > newest
    except FileNotFoundError:
        return False


class Build(build_ext):
    """setuptools would recompile every file, one by one, and overlook headers."""

    def build_extension(self, ext: Extension) -> None:
        generated = Path("build", "generated")
        sources = [*map(Path, ext.sources), embed_kernels(generated)]
        command = [*self.compiler.compiler_so, *COMPILE, f"-I{generated}"]
        command += [f"-I{folder}" for folder in self.include_dirs]
        options = repr([command, SIMD, INSTRUCTION_SETS]).encode()
        folder = Path(self.build_temp, hashlib.sha256(options).hexdigest()[:8])
        folder.mkdir(parents=True, exist_ok=True)
        self.check_tools(command, folder / "probe")

        def compile_one(source: Path, instruction_set: str) -> str:
            target = folder / f"{'_'.join(source.with_suffix('').parts)}{instruction_set}.o"
            flags = [*SIMD, *INSTRUCTION_SETS[instruction_set]] if instruction_set else []
            flags += [f"-DCT_SIMD_SET={instruction_set}"] if instruction_set else []
            if self.force or not is_current(target):
                self.spawn([*command, *flags, "-MMD", "-c", str(source), "-o", str(target)])
            return str(target)

        # The slowest go first.
        simd = [source for source in sources if source.stem.endswith("_simd")]
        jobs = [(source, name) for source in simd for name in reversed(INSTRUCTION_SETS)]
        jobs += [(source, "") for source in sources if source not in simd]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda job: compile_one(*job), jobs))
        library = Path(self.get_ext_fullpath(ext.name))
        library.parent.mkdir(parents=True, exist_ok=True)
        self.spawn([*self.compiler.linker_so, *objects, *LINK, "-o", str(library)])

    def check_tools(self, command: list[str], probe: Path) -> None:
        """Name the packages to install, where the build would end in a page of errors."""
        if probe.exists():
            return
        flags = os.environ.get("LDFLAGS", "").split()
        trial = [*command, "-xc", "-", *flags, *LINK, "-o", str(probe)]
        try:
            subprocess.run(trial, input=PROBE, capture_output=True, text=True, check=True)
        except subprocess.CalledProcessError as error:
            raise PlatformError(ADVICE + error.stderr) from None
        except FileNotFoundError as error:
            raise PlatformError(ADVICE + str(error)) from None


setup(
    ext_modules=[Extension("cltensor._core", sorted(map(str, Path("csrc").rglob("*.c"))))],
    cmdclass={"build_ext": Build},
)
