"""One engine in a process of its own, so that its memory, load time and crashes are its own."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from suite.engines import ENGINES, Arrays, import_engine
from suite.rows import Row

T = TypeVar("T")


def memory(field: str) -> int:
    """A line of /proc/self/status, in bytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


@dataclass(frozen=True)
class Footprint:
    """What loading and running a model added to the process."""

    load_seconds: float
    peak_bytes: int
    # Memory that another process cannot share, as it can a mapped file.
    private_bytes: int


class Subject:
    """The far side of a Worker."""

    current: "Subject"

    def __init__(self, engine: str, path: Path, threads: int, row: Row) -> None:
        import_engine(engine)
        self.workload = row.workload()
        self.resident_before = memory("VmRSS")
        self.private_before = memory("RssAnon")
        start = time.perf_counter()
        self.session = ENGINES[engine](path, threads)
        self.load_seconds = time.perf_counter() - start

    def outputs(self) -> Arrays:
        return dict(self.workload.perform(self.session, time.perf_counter).outputs)

    def timings(self, seconds: float, cpu_time: bool) -> list[float]:
        clock = time.process_time if cpu_time else time.perf_counter
        deadline = time.perf_counter() + seconds
        timings = [self.workload.perform(self.session, clock).seconds]
        while time.perf_counter() < deadline:
            timings.append(self.workload.perform(self.session, clock).seconds)
        return timings

    def footprint(self) -> Footprint:
        peak = memory("VmHWM") - self.resident_before
        return Footprint(self.load_seconds, peak, memory("RssAnon") - self.private_before)


def start_subject(engine: str, path: Path, threads: int, row: Row) -> None:
    Subject.current = Subject(engine, path, threads, row)


def call_subject(method: Callable[..., T], *arguments: object) -> T:
    return method(Subject.current, *arguments)


class Worker:
    def __init__(self, process: ProcessPoolExecutor) -> None:
        self.process = process

    def call(self, method: Callable[..., T], *arguments: object) -> T:
        """Calls a method of Subject in the other process."""
        return self.process.submit(call_subject, method, *arguments).result()


@contextmanager
def worker(engine: str, path: Path, threads: int, row: Row) -> Iterator[Worker]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(start_subject, engine, path, threads, row).result()
        yield Worker(process)
