"""Checks that includes point one way, and that only os/ reaches the operating system."""

import re
import subprocess
import sys
from pathlib import Path

OP_FAMILIES = (
    "elementwise pointwise reduce index layout blas conv nn quant recurrent signal sparse vision random control ml"
)
# A file belongs to the longest prefix that matches it, and includes only its own layer and those before it.
LAYERS = [
    "schema/",
    "include/",
    "base/",
    "os/",
    "ops/core/tensor/",
    "ops/core/symbolic/",
    "ops/core/loops/",
    "ops/core/",
    "ops/simd/",
    *(f"ops/{family}/" for family in OP_FAMILIES.split()),
    "ops/cuda/",
    "graph/",
    "runtime/",
    "runtime/capi/",
    "stand_in/",
    "python/",
    "examples/",
    "tools/",
    "tests/",
]
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
SYSTEM_INCLUDE = re.compile(
    r"^\s*#\s*include\s+<((?:sys|linux)/.*|csignal|(?:dirent|dlfcn|fcntl|link|pthread|sched|signal|unistd)\.h)>",
    re.MULTILINE,
)
MAY_CALL_THE_SYSTEM = ("os/", "tests/", "examples/")


def layer_of(path: str) -> str | None:
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def may_include(path: str, included: str) -> bool:
    own, other = layer_of(path), layer_of(included)
    if own is None or other is None:
        return ".." not in included
    # A family's GPU kernels are part of the CUDA module.
    if other == "ops/cuda/" and path.endswith((".cu", ".cuh")):
        return True
    return ".." not in included and LAYERS.index(other) <= LAYERS.index(own)


def faults_in(path: str) -> list[str]:
    own = layer_of(path)
    if own is None:
        return [f"{path}: is in no layer; expected it under one of {', '.join(LAYERS)}"]
    text = Path(path).read_text(encoding="utf-8")
    faults = [
        f"{path}: includes {included}, but {own} may include only what comes before it"
        for included in INCLUDE.findall(text)
        if not may_include(path, included)
    ]
    if not path.startswith(MAY_CALL_THE_SYSTEM):
        faults += [f"{path}: includes <{header}>; expected a header of os/" for header in SYSTEM_INCLUDE.findall(text)]
    return faults


def main() -> int:
    patterns = [f"*.{suffix}" for suffix in ("h", "hpp", "c", "cpp", "cu", "cuh", "def")]
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    paths = subprocess.check_output(listing, text=True).splitlines()
    faults = [fault for path in paths if Path(path).exists() for fault in faults_in(path)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
