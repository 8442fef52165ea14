"""Runs one row on several engines, in alternating rounds, and judges the answers."""

import math
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from suite.cli import Shares, convert, profile
from suite.engines import Arrays
from suite.rows import Row
from suite.turns import Turns, alternate
from suite.worker import Footprint, Subject, Worker, worker
from suite.zoo import onnx_file

REFERENCE = "onnxruntime"
# Rounding decides which way a quantised value falls, so two right runtimes differ by about this.
QUANTISATION_SLACK = 1.2
# Long enough for the last engine's threads to stop spinning.
PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class Method:
    folder: Path
    rounds: int
    round_seconds: float
    cpu_time: bool


@dataclass(frozen=True)
class Figures:
    turns: Turns
    error: float
    footprint: Footprint


def largest_error(actual: Arrays, expected: Arrays) -> float:
    """Relative to each output's largest value. Wrong shapes, integers and NaNs are infinite."""
    worst = 0.0
    for name, want in expected.items():
        got = actual.get(name)
        if got is None or got.shape != want.shape or got.dtype != want.dtype:
            return math.inf
        if np.array_equal(got, want):
            continue
        if want.dtype.kind != "f" or not np.isfinite(got).all():
            return math.inf
        worst = max(worst, float(np.abs(got - want).max() / np.abs(want).max()))
    return worst


def rms_error(actual: Arrays, expected: Arrays) -> float:
    if math.isinf(largest_error(actual, expected)):
        return math.inf
    return max(float(np.linalg.norm(actual[name] - want) / np.linalg.norm(want)) for name, want in expected.items())


def errors(row: Row, outputs: dict[str, Arrays], folder: Path) -> dict[str, float]:
    if row.original is None:
        right = row.truth(onnx_file(row.model, folder), row.workload()) if row.truth else outputs[REFERENCE]
        return {engine: largest_error(got, right) for engine, got in outputs.items()}
    with worker(REFERENCE, onnx_file(row.original, folder), 1, row) as original:
        expected = original.call(Subject.outputs)
    return {engine: rms_error(got, expected) for engine, got in outputs.items()}


def allowed_error(row: Row, figures: dict[str, Figures]) -> float:
    return row.tolerance if row.original is None else QUANTISATION_SLACK * figures[REFERENCE].error


def take_turn(subject: Worker, method: Method) -> float:
    time.sleep(PAUSE_SECONDS)
    return statistics.median(subject.call(Subject.timings, method.round_seconds, method.cpu_time))


def measure(row: Row, engines: Sequence[str], threads: int, method: Method) -> dict[str, Figures]:
    """Figures by engine. One that fails on the model is reported on stderr and left out."""
    source = onnx_file(row.model, method.folder)
    workers: dict[str, Worker] = {}
    outputs: dict[str, Arrays] = {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=method.folder)))
        for engine in engines:
            try:
                converted = engine == "weft" and row.converted
                path = convert(source, scratch, pack=False) if converted else source
                subject = stack.enter_context(worker(engine, path, threads, row))
                outputs[engine] = subject.call(Subject.outputs)
                workers[engine] = subject
            except Exception as error:  # Each runtime has exception types of its own.
                if engine == REFERENCE:
                    raise
                print(f"{row.name}: {engine} failed: {error}", file=sys.stderr, flush=True)
        contenders = {engine: partial(take_turn, subject, method) for engine, subject in workers.items()}
        turns = alternate(contenders, method.rounds)
        error_of = errors(row, outputs, method.folder)
        return {
            engine: Figures(turns[engine], error_of[engine], subject.call(Subject.footprint))
            for engine, subject in workers.items()
        }


def measure_packed(row: Row, threads: int, method: Method) -> Footprint:
    """Weft on a packed file: the fresh process with the median load time."""
    footprints = []
    with tempfile.TemporaryDirectory(dir=method.folder) as scratch:
        path = convert(onnx_file(row.model, method.folder), Path(scratch), pack=True)
        for _ in range(3):
            with worker("weft", path, threads, row) as subject:
                subject.call(Subject.outputs)
                footprints.append(subject.call(Subject.footprint))
    return sorted(footprints, key=lambda footprint: footprint.load_seconds)[1]


def measure_shares(row: Row, threads: int, method: Method) -> Shares:
    return profile(onnx_file(row.model, method.folder), row.workload().typical_inputs(), threads)
