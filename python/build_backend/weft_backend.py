"""Builds wheels that may be shipped: scikit-build-core's, with the licences added, and repaired by auditwheel."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

# Debian's packages whose code is compiled in, or linked statically.
BUILT_IN = (
    "libcli11-dev",
    "libflatbuffers-dev",
    "libhwy-dev",
    "libopenblas-pthread-dev",
    "libprotozero-dev",
    "librandom123-dev",
    "libxxhash-dev",
    "nlohmann-json3-dev",
)


def output_of(*command: object) -> str:
    return subprocess.check_output([str(part) for part in command], text=True, env=os.environ | {"LC_ALL": "C"})


def run_module(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


def only_entry(folder: Path) -> Path:
    (entry,) = folder.iterdir()
    return entry


def bundled_packages(tree: Path) -> set[str]:
    """auditwheel has copied each library's own file, and put a hash into its name."""
    files = [re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in (tree / "weft.libs").iterdir()]
    owners = output_of("dpkg-query", "--search", *(f"*/{file}" for file in files))
    return {line.partition(":")[0] for line in owners.splitlines()}


def add_licences(tree: Path) -> None:
    folder = next(tree.glob("*.dist-info")) / "licenses"
    folder.mkdir(exist_ok=True)
    nanobind = importlib.metadata.files("nanobind") or ()
    (folder / "nanobind").write_text(next(file for file in nanobind if file.name == "LICENSE").read_text())
    if not shutil.which("dpkg-query"):
        print("weft: without dpkg the libraries' licences cannot be found; add them before you ship", file=sys.stderr)
        return
    for package in sorted({*BUILT_IN, *bundled_packages(tree)}):
        notice = Path("/usr/share/doc", package, "copyright")
        shutil.copyfile(notice, folder / package)
        for name in re.findall(rb"common-licenses/([\w.-]*\w)", notice.read_bytes()):
            text = Path("/usr/share/common-licenses", name.decode())
            if text.exists():
                shutil.copyfile(text, folder / text.name)


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        plain, repaired, unpacked, packed = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(4))
        build.build_wheel(str(plain), config_settings)
        run_module("auditwheel", "repair", "--wheel-dir", repaired, only_entry(plain))
        run_module("wheel", "unpack", "--dest", unpacked, only_entry(repaired))
        add_licences(only_entry(unpacked))
        run_module("wheel", "pack", "--dest-dir", packed, only_entry(unpacked))
        return Path(shutil.copy(only_entry(packed), wheel_directory)).name
