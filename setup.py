"""Build `cltensor._core`: embed the kernels, then compile whatever changed, in parallel.

CLTENSOR_WERROR=1 makes warnings errors. CLTENSOR_SANITIZE=1 builds with ASan and UBSan.
CLTENSOR_WINDOWS_PYTHON names the folder of a Python for Windows, to build for that from Linux.
"""

import hashlib
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

WINDOWS_PYTHON = os.environ.get("CLTENSOR_WINDOWS_PYTHON")
TARGET = "win32" if WINDOWS_PYTHON else sys.platform
MACHINE = "amd64" if WINDOWS_PYTHON else platform.machine().lower()
NUMPY_HEADERS = numpy.get_include()
if WINDOWS_PYTHON:
    NUMPY_HEADERS = f"{WINDOWS_PYTHON}/Lib/site-packages/numpy/_core/include"

# Python without the GIL has no stable ABI: see csrc/python/binding.h.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

KERNELS, GENERATED = Path("kernels"), Path("build", "generated")
# Only on Linux is `long` the same type as int64_t: see base/opencl_c.h.
KERNELS_AS_C = KERNELS if TARGET == "linux" else GENERATED / "as_c"
INCLUDE = re.compile(r'^#include "([\w/]+\.cl)"[^\n]*$', re.MULTILINE)

COMPILE = ["-std=c11", "-O2", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"]
COMPILE += ["-D_DEFAULT_SOURCE", "-Icsrc", f"-I{KERNELS_AS_C}", "-isystem", NUMPY_HEADERS]
# Files that end in _simd.c hold the host's loops, and may include kernels/ as C (base/opencl_c.h).
SIMD = ["-O3", "-fwrapv", "-fsigned-char", "-ffp-contract=off", "-fno-math-errno"]
SIMD += ["-fno-trapping-math", "-fno-strict-aliasing", "-Wno-parentheses", "-Wno-sign-compare"]
SIMD += ["-Wno-unknown-pragmas", "-Wno-unused-parameter", "-Wno-override-init", "-Wno-type-limits"]
SIMD += ["-Wno-missing-braces", "-Wno-overflow", "-Wno-missing-field-initializers", "-g0"]
INSTRUCTION_SETS = {"baseline": []}
if MACHINE in ("x86_64", "amd64"):
    AVX2 = ["-mavx2", "-mfma", "-mbmi2"]
    AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"]
    INSTRUCTION_SETS = {"baseline": ["-O1"], "avx2": AVX2, "avx512": AVX512}
LINK = ["-pthread", "-lm", "-ldl"]
if TARGET == "win32":
    COMPILE += ["-DNDEBUG", "-DMS_WIN64=", "-D_USE_MATH_DEFINES", "-D_UCRT"]
    # GCC spills AVX registers as if Windows aligned the stack to 32 bytes, and it does not.
    COMPILE += ["-fwrapv", "-Wa,-muse-unaligned-vector-move"]
    # The C library must be Python's, the UCRT, to see `os.environ`. Many a mingw prefers another.
    LINK = ["-shared", "-static", "-s", f"{WINDOWS_PYTHON or sys.base_prefix}/python3.dll"]
    LINK += ["-nodefaultlibs", "-Wl,--start-group", "-lucrt", "-lmingw32", "-lmingwex", "-lgcc"]
    LINK += ["-lgcc_eh", "-lwinpthread", "-lkernel32", "-Wl,--end-group"]
if os.environ.get("CLTENSOR_WERROR") == "1":
    COMPILE += ["-Werror"]
if os.environ.get("CLTENSOR_SANITIZE") == "1":
    SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    # Python's own flags make signed overflow wrap, which would hide it from UBSan.
    COMPILE += [*SANITIZE, "-g", "-fno-omit-frame-pointer", "-fno-wrapv", "-UNDEBUG"]
    LINK += SANITIZE

PROBE = '#include <Python.h>\n#include "runtime/opencl.h"\n'
ADVICE = """cltensor needs a C compiler, Python's headers, and the OpenCL headers:
  Debian, Ubuntu:  apt install gcc python3-dev opencl-c-headers
  Fedora:          dnf install gcc python3-devel opencl-headers
  Arch:            pacman -S gcc opencl-headers
  conda:           conda install -c conda-forge c-compiler opencl-headers
  Windows (MSYS2): pacman -S mingw-w64-ucrt-x86_64-gcc mingw-w64-ucrt-x86_64-opencl-headers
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


def respell_kernels(folder: Path) -> None:
    """Copy the kernels to `folder`, with OpenCL's `long` spelt so that C gives it 64 bits too."""
    for kernel in KERNELS.glob("*/*.cl"):
        text = kernel.read_text("utf-8").replace("unsigned long", "uint64_t")
        text = re.sub(r"\blong\b", "int64_t", text)
        text = re.sub(
            r"\b((?:0x[\da-f]+|\d+)u?|__builtin_(?:c[lt]z|popcount))(l)\b",
            r"\1\2\2",
            text,
            flags=re.I,
        )
        copy = folder / kernel.relative_to(KERNELS)
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_if_changed(copy, f'#include <stdint.h>\n#line 1 "{kernel.as_posix()}"\n{text}')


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
        sources = [*map(Path, ext.sources), embed_kernels(GENERATED)]
        if KERNELS_AS_C != KERNELS:
            respell_kernels(KERNELS_AS_C)
        compiler, linker = self.find_tools()
        command = [*compiler, *COMPILE, f"-I{GENERATED}"]
        headers = [f"{WINDOWS_PYTHON}/include"] if WINDOWS_PYTHON else self.include_dirs
        command += [f"-I{folder}" for folder in headers]
        options = repr([command, SIMD, INSTRUCTION_SETS]).encode()
        folder = Path(self.build_temp, hashlib.sha256(options).hexdigest()[:8])
        folder.mkdir(parents=True, exist_ok=True)
        self.check_tools(command, folder / "probe.o")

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
        self.spawn([*linker, *objects, *LINK, "-o", str(library)])

    def get_ext_filename(self, name: str) -> str:
        if WINDOWS_PYTHON:
            return os.path.join(*name.split(".")) + ".pyd"
        return super().get_ext_filename(name)

    def copy_extensions_to_source(self) -> None:
        """A build for one release of Python would be imported in place of this one."""
        suffix = sysconfig.get_config_var("EXT_SUFFIX")
        Path(f"python/cltensor/_core{suffix}").unlink(missing_ok=True)
        super().copy_extensions_to_source()

    def find_tools(self) -> tuple[list[str], list[str]]:
        """The commands that compile and link. On Windows, Python's own are Microsoft's."""
        if TARGET != "win32":
            return self.compiler.compiler_so, self.compiler.linker_so
        gcc = shlex.split(os.environ.get("CC", "x86_64-w64-mingw32-gcc"))
        return [*gcc, *shlex.split(os.environ.get("CFLAGS", ""))], gcc

    def check_tools(self, command: list[str], probe: Path) -> None:
        """Name the packages to install, where the build would end in a page of errors."""
        if probe.exists():
            return
        trial = [*command, "-xc", "-c", "-", "-o", str(probe)]
        try:
            subprocess.run(trial, input=PROBE, capture_output=True, text=True, check=True)
        except subprocess.CalledProcessError as error:
            raise PlatformError(ADVICE + error.stderr) from None
        except FileNotFoundError as error:
            raise PlatformError(ADVICE + str(error)) from None


SOURCES = sorted(source.as_posix() for source in Path("csrc").rglob("*.c"))
OPTIONS = {"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {}
if WINDOWS_PYTHON:
    OPTIONS["bdist_wheel"]["plat_name"] = "win-amd64"
    OPTIONS["build"] = {"build_base": "build/windows"}

setup(
    ext_modules=[Extension("cltensor._core", SOURCES, py_limited_api=STABLE_ABI)],
    options=OPTIONS,
    cmdclass={"build_ext": Build},
)
