#!/usr/bin/env python3
"""Compares Weft with ONNX Runtime on seeded random graphs, with and without Weft's passes.

Where ONNX Runtime and onnx.reference disagree on a node, it becomes a case of its own, which passes if Weft agrees
with either. Cases that fail are kept, for `weft check`. Neither peer is always right: the specification decides.
"""

import argparse
import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import network_recipes  # noqa: F401 (adds to RECIPES)
import numpy as np
import onnxruntime
from builder import TOLERANCE, Builder, Case, Rejected
from recipes import RECIPES

ROOT = Path(__file__).resolve().parents[2]


def generate(seed: int, only: list[str]) -> list[tuple[str, Case]]:
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    recipes = [recipe for recipe in RECIPES if not only or recipe.__name__ in only]
    builder = Builder(seed)
    for _ in range(builder.integer(1, 1 if only else 5)):
        with contextlib.suppress(Rejected):
            builder.choice(*recipes)(builder)
    whole = [(str(seed), builder.finish())] if builder.nodes else []
    return whole + [(f"{seed}-disputed{number}", dispute) for number, dispute in enumerate(builder.disputes)]


def generate_all(seeds: range, only: list[str]) -> Iterator[tuple[str, Case]]:
    """Works in another process, because some graphs make ONNX Runtime abort."""
    worker = ProcessPoolExecutor(1)
    for seed in seeds:
        try:
            yield from worker.submit(generate, seed, only).result()
        except BrokenProcessPool:
            print(f"{seed}: skipped, because a peer crashed", flush=True)
            worker = ProcessPoolExecutor(1)
    worker.shutdown()


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    np.savez(path, **arrays)


def save(case: Case, folder: Path) -> None:
    for number, answer in enumerate(case.answers):
        place = folder / f"answer{number}"
        place.mkdir(parents=True)
        (place / "model.onnx").write_bytes(case.model.SerializeToString())
        save_arrays(place / "inputs.npz", case.inputs)
        save_arrays(place / "expected.npz", answer)


def complaint_about(folder: Path, weft: Path, flags: list[str]) -> str | None:
    command = [str(weft), "check", "--atol", str(2 * TOLERANCE), "--rtol", "2e-3", *flags, str(folder)]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        return "no answer within a minute"
    if result.returncode not in (0, 1):
        return f"ended with status {result.returncode}"
    if re.search("^pass", result.stdout, re.MULTILINE):
        return None
    return (result.stdout or result.stderr).splitlines()[0].replace(str(folder), "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=ROOT / "build/release/bin/weft")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds")
    parser.add_argument("--only", nargs="+", default=[], choices=[recipe.__name__ for recipe in RECIPES])
    arguments = parser.parse_args()

    work = Path(tempfile.mkdtemp(prefix="weft-fuzz-"))
    cases = failures = 0
    for name, case in generate_all(range(arguments.seed, arguments.seed + arguments.count), arguments.only):
        cases += 1
        save(case, work / name)
        for flags in (["-O0", "--threads", "1"], ["--threads", "2"]):
            if complaint := complaint_about(work / name, arguments.weft, flags):
                ops = " ".join(node.op_type for node in case.model.graph.node)
                print(f"{name} ({ops}; {' '.join(flags)}): {complaint}", flush=True)
                failures += 1
                break
        else:
            shutil.rmtree(work / name)
    print(f"{cases - failures} of {cases} cases passed" + (f"; the others are in {work}" if failures else ""))
    if not failures:
        work.rmdir()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
