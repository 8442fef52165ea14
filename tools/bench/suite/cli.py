"""What the benchmarks ask of the `weft` command."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from suite.engines import BUILD, Arrays


@dataclass(frozen=True)
class Shares:
    """The parts of the machine's measured peaks that a run reaches."""

    arithmetic: float
    bandwidth: float


def weft(*arguments: object) -> str:
    command = [str(part) for part in (BUILD / "bin" / "weft", *arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr.strip())
    return result.stdout


def convert(source: Path, folder: Path, pack: bool) -> Path:
    """Writes a model as a .weft file in `folder`."""
    path = folder / f"{source.stem}{'-packed' if pack else ''}.weft"
    weft("convert", source, path, *["--pack"] * pack)
    return path


def profile_report(model: Path, inputs: Arrays, threads: int, seconds: float = 1) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch) / "inputs.npz"
        np.savez(archive, allow_pickle=False, **inputs)
        return json.loads(weft("profile", model, "-i", archive, "--threads", threads, "--duration", seconds, "--json"))


def profile(model: Path, inputs: Arrays, threads: int) -> Shares:
    report = profile_report(model, inputs, threads)
    nanoseconds = report["total_ms"] * 1e6
    moved = sum(node["bytes"] for node in report["nodes"])
    return Shares(report["flops"] / nanoseconds / report["peak_gflops"], moved / nanoseconds / report["peak_gbps"])
