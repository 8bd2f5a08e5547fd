"""Debian's packages, unpacked into a folder with all that they need. The system is not changed."""

import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
C_RUNTIME = ("libc6", "libgcc-s1", "libstdc++6")


class Bundle(NamedTuple):
    """Packages, preferably from the last of these releases."""

    releases: tuple[str, ...]
    packages: tuple[str, ...]


def system_mirror() -> str:
    """The archive that this system's own release of Debian comes from."""
    system = platform.freedesktop_os_release()
    if system["ID"] == "debian":
        fields = "$(RELEASE) $(COMPONENT) $(REPO_URI)"
        command = ["apt-get", "indextargets", "--no-release-info", "--format", fields]
        for line in subprocess.check_output(command, text=True).splitlines():
            if line.startswith(f"{system.get('VERSION_CODENAME')} main "):
                return line.split()[2]
    sys.exit("apt knows no Debian archive here: name one with --mirror")


def download(bundle: Bundle, mirror: str, folder: Path) -> list[Path]:
    """Run apt as on a system that has nothing installed."""
    for part in ("lists/partial", "archives/partial", "empty"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(
        "".join(f"deb [signed-by={KEYRING}] {mirror} {name} main\n" for name in bundle.releases)
    )
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "empty",
        "Dir::Etc::PreferencesParts": folder / "empty",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::Status": folder / "status",
        "Dir::Cache": folder,
        "APT::Install-Recommends": "false",
        "APT::Sandbox::User": "root",  # apt's own user may not write here
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    install = ["install", "--download-only", "-t", bundle.releases[-1], *bundle.packages]
    subprocess.run([*apt, *install], check=True)
    return sorted((folder / "archives").glob("*.deb"))


def version_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:2]]


def needed_here(archives: Sequence[Path]) -> list[Path]:
    """A process has one C library, and this system's Python cannot run on an older one."""
    versions = dict(archive.name.split("_")[:2] for archive in archives)
    is_newer = version_in(versions["libc6"]) > version_in(platform.libc_ver()[1])
    return [path for path in archives if is_newer or path.name.split("_")[0] not in C_RUNTIME]


def unpack(bundle: Bundle, mirror: str | None, folder: Path) -> Path:
    """The root of the bundle's files under `folder`, fetched unless it is there already."""
    root = folder / bundle.packages[0]
    if not root.exists():
        print(f"Fetching {', '.join(bundle.packages)}", file=sys.stderr)
        scratch = folder / "partial"
        shutil.rmtree(scratch, ignore_errors=True)
        for archive in needed_here(download(bundle, mirror or system_mirror(), scratch)):
            subprocess.run(["dpkg-deb", "--extract", archive, scratch / "root"], check=True)
        (scratch / "root").rename(root)
        shutil.rmtree(scratch)
    return root


def command_in(root: Path, program: Path | str, preload: str | None = None) -> list[str]:
    """How to start `program` so that it takes its libraries from `root`."""
    loader = root / LIBRARIES / "ld-linux-x86-64.so.2"
    return [
        str(loader) if loader.exists() else f"/lib64/{loader.name}",
        *("--library-path", str(root / LIBRARIES)),
        *(("--preload", preload) if preload else ()),
        str(program),
    ]
