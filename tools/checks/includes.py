"""Checks that includes point one way: a folder includes only itself and those before it in LAYERS."""

import re
import subprocess
import sys
from pathlib import Path

# A file belongs to the longest prefix that matches it. Op families are one layer, and may share helpers.
LAYERS = [
    "schema/",
    "include/",
    "ops/core/",
    "ops/simd/",
    "ops/",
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


def layer_of(path: str) -> str | None:
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def faults_in(path: str) -> list[str]:
    own = layer_of(path)
    if own is None:
        return [f"{path}: is in no layer; expected it under one of {', '.join(LAYERS)}"]
    faults = []
    for included in INCLUDE.findall(Path(path).read_text(encoding="utf-8")):
        other = layer_of(included)
        if ".." in included or (other is not None and LAYERS.index(other) > LAYERS.index(own)):
            faults.append(f"{path}: includes {included}, but {own} may include only what comes before it")
    return faults


def main() -> int:
    patterns = [f"*.{suffix}" for suffix in ("h", "hpp", "c", "cpp", "cu", "cuh")]
    paths = subprocess.check_output(["git", "ls-files", "--", *patterns], text=True).splitlines()
    faults = [fault for path in paths if Path(path).exists() for fault in faults_in(path)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
