"""Runs commands as the steps of a check: each in a process of its own, all within one deadline."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MOST_PROCESSES = 8
SHOWN_FAILURES = 12
SHOWN_LINES = 6
FIRST_ERROR = re.compile(r"Failure|error|Error|WRONG|REFUSED|emulator expected|=========  ?(?!COMPUTE)")


@dataclass
class Step:
    name: str
    command: Sequence[str | Path]
    # What is wrong with the output of a command that succeeded.
    objection: Callable[[str], str] = lambda _: ""
    # Output that matches shows a host that cannot do the step.
    excuse: str | None = None


@dataclass
class Verdict:
    name: str
    outcome: str
    seconds: float
    note: str = ""


class Runner:
    def __init__(self, logs: Path, seconds: float, environment: dict[str, str]) -> None:
        self.logs = logs
        self.deadline = time.monotonic() + seconds
        self.environment = environment
        self.verdicts: list[Verdict] = []

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def log_of(self, name: str) -> Path:
        return self.logs / (re.sub(r"[^\w.]+", "-", name) + ".log")

    def run(self, title: str, steps: Sequence[Step], seconds: float, together: bool = False) -> None:
        """All the steps share `seconds`."""
        start = time.monotonic()
        with ThreadPoolExecutor(min(MOST_PROCESSES, os.cpu_count() or 1) if together else 1) as pool:
            verdicts = list(pool.map(lambda step: self.judge(step, start + seconds), steps))
        passed = sum(verdict.outcome == "passed" for verdict in verdicts)
        print(f"{title}: {passed} of {len(steps)} passed in {time.monotonic() - start:.0f} s", flush=True)
        for verdict in verdicts:
            self.verdicts.append(verdict)
            if verdict.outcome != "passed":
                self.show(verdict)

    def judge(self, step: Step, deadline: float) -> Verdict:
        start, log = time.monotonic(), self.log_of(step.name)
        if start >= deadline:
            return Verdict(step.name, "FAILED", 0, "no time was left")
        try:
            problem = self.execute(step.command, log, deadline - start)
            output = log.read_text(errors="replace")
            if step.excuse and (excuse := re.search(step.excuse, output)):
                return Verdict(step.name, "skipped", time.monotonic() - start, excuse[0])
            problem = problem or step.objection(output)
        except (OSError, ValueError, KeyError) as error:
            problem = repr(error)
        return Verdict(step.name, "FAILED" if problem else "passed", time.monotonic() - start, problem)

    def execute(self, command: Sequence[str | Path], log: Path, seconds: float) -> str:
        with log.open("w") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, env=self.environment, start_new_session=True)
        try:
            return f"exit status {process.returncode}" if process.wait(seconds) != 0 else ""
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"stopped after {seconds:.0f} s"

    def show(self, verdict: Verdict) -> None:
        failures = sum(each.outcome == "FAILED" for each in self.verdicts)
        if verdict.outcome == "FAILED" and failures > SHOWN_FAILURES:
            return
        print(f"  {verdict.outcome} {verdict.name}: {verdict.note}", flush=True)
        log = self.log_of(verdict.name)
        if verdict.outcome == "FAILED" and log.exists():
            lines = log.read_text(errors="replace").splitlines()
            first = next((i for i, line in enumerate(lines) if FIRST_ERROR.search(line)), -SHOWN_LINES)
            for line in lines[first:][:SHOWN_LINES]:
                print(f"    | {line[:200]}", flush=True)
