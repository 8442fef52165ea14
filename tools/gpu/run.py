"""Checks Weft's CUDA module on this machine's first GPU, in under 8 minutes, and writes report.md and report.json.

Every step runs, whatever became of those before it. The exit status is 1 if any failed or missed its target.
"""

import argparse
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TOTAL_SECONDS = 465
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
MODELS = ("resnet50", "minilm")
SANITIZED_TESTS = {
    "memcheck": "Kernels.*:Streams.A*:-Kernels.Each*:Kernels.Casts*",
    "racecheck": "Kernels.Transposing*:Kernels.Reductions*:Kernels.Rows*",
}


@dataclass
class Step:
    name: str
    outcome: str
    seconds: float
    note: str


def library_path() -> str:
    """PyTorch's copies of NVIDIA's libraries come first: it needs those, and cuDNN may be nowhere else."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels.submodule_search_locations or []) if wheels else []
    folders = [
        HERE / "lib",
        *(folder for root in roots for folder in sorted(Path(root).glob("*/lib"))),
        TOOLKIT / "lib64",
    ]
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("LD_LIBRARY_PATH")]))


class Check:
    def __init__(self, out: Path, on_cpu: bool) -> None:
        self.out = out
        self.on_cpu = on_cpu
        self.steps: list[Step] = []
        self.deadline = time.monotonic() + TOTAL_SECONDS
        self.environment = {**os.environ, "LD_LIBRARY_PATH": library_path(), "PYTHONDONTWRITEBYTECODE": "1"}
        self.environment.pop("WEFT_CUDA_MODULE", None)
        if on_cpu:
            self.environment["WEFT_CUDA_MODULE"] = str(HERE / "lib/libweft_cuda_emulated.so")

    def step(
        self, name: str, seconds: float, command: list[str | Path], objection: Callable[[str], str] = lambda _: ""
    ) -> None:
        """`objection` says what is wrong with the output of a command that succeeded."""
        log = self.out / f"{name.replace(' ', '-')}.log"
        start = time.monotonic()
        try:
            problem = self.execute(command, log, min(seconds, self.deadline - start))
            problem = problem or objection(log.read_text(errors="replace"))
        except (OSError, ValueError, KeyError) as error:
            problem = repr(error)
        self.record(
            Step(
                name,
                "FAILED" if problem else "passed",
                time.monotonic() - start,
                problem and f"{problem}; see {log.name}",
            )
        )

    def execute(self, command: list[str | Path], log: Path, seconds: float) -> str:
        with log.open("w") as file:
            if seconds <= 0:
                return "no time was left"
            process = subprocess.Popen(command, stdout=file, stderr=file, env=self.environment, start_new_session=True)
            try:
                return f"exit status {process.returncode}" if process.wait(seconds) != 0 else ""
            except subprocess.TimeoutExpired:
                return f"stopped after {seconds:.0f} s"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def record(self, step: Step) -> None:
        self.steps.append(step)
        print(f"{step.outcome:8}{step.name} ({step.seconds:.0f} s) {step.note}", flush=True)


def json_in(output: str) -> Any:
    """A log also has the command's notes of progress."""
    return json.loads("".join(line for line in output.splitlines() if not line.startswith("weft: ")))


def no_gpu(output: str) -> str:
    gpu = json_in(output)[1]
    return "" if gpu["usable"] else str(gpu["reason"])


def skipped_tests(output: str) -> str:
    return "tests were skipped" if "[  SKIPPED ]" in output else ""


def kernels_on_cpu(output: str) -> str:
    """Copies into pinned memory are how inputs reach the GPU."""
    nodes = json_in(output)["nodes"]
    left = sorted({node["kernel"] for node in nodes if node["device"] == "cpu"} - {"copy"})
    return f"these ran on the CPU: {', '.join(left)}" if left else "" if nodes else "nothing ran"


def run_steps(check: Check, models: Path) -> None:
    weft, tests = HERE / "bin/weft", HERE / "bin/test_cuda"
    check.step("devices", 30, [weft, "devices", "--json"], no_gpu)
    check.step("kernels", 120, [tests, "--gtest_filter=Kernels.*"], skipped_tests)
    check.step("streams and C API", 60, [tests, "--gtest_filter=-Kernels.*"], skipped_tests)
    check.step("scheduler on the test device", 60, [HERE / "bin/test_runtime_streams"])
    check.step("generate models", 90, [sys.executable, HERE / "networks.py", models])
    for name in MODELS:
        case = models / name
        check.step(f"{name} against PyTorch", 60, [weft, "check", case, "--device", "cuda"])
        profile: list[str | Path] = [
            weft,
            "profile",
            case / "model.onnx",
            "-i",
            case / "inputs.npz",
            "--device",
            "cuda",
        ]
        check.step(f"{name} has no CPU kernel", 60, [*profile, "--duration", "0", "--json"], kernels_on_cpu)
    device = "cpu" if check.on_cpu else "cuda"
    check.step(
        "benchmarks", 150, [sys.executable, HERE / "benchmarks.py", device, models, check.out / "benchmarks.jsonl"]
    )
    sanitizer = shutil.which("compute-sanitizer") or TOOLKIT / "bin/compute-sanitizer"
    for tool, chosen in SANITIZED_TESTS.items():
        if check.on_cpu:
            check.record(Step(tool, "skipped", 0, "it needs a GPU"))
            continue
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        check.step(tool, 100, [sanitizer, *options, tests, f"--gtest_filter={chosen}"], skipped_tests)


def write_report(check: Check) -> bool:
    """Returns whether all is well."""
    figures = check.out / "benchmarks.jsonl"
    rows = [json.loads(line) for line in figures.read_text().splitlines()] if figures.exists() else []
    title = "A rehearsal on the CPU: no GPU was used, and no target applies" if check.on_cpu else "Weft on a GPU"
    lines = [f"# {title}", "", "```", (check.out / "devices.log").read_text(errors="replace").strip(), "```", ""]
    lines += ["| Step | Outcome | Seconds | Note |", "|---|---|---|---|"]
    lines += [f"| {step.name} | {step.outcome} | {step.seconds:.0f} | {step.note} |" for step in check.steps]
    lines += [
        "",
        "| Benchmark | Weft, ms | Against | Its ms | Ratio | Target | Outcome |",
        "|---|---|---|---|---|---|---|",
    ]
    for row in rows:
        row["outcome"] = "not judged" if check.on_cpu else "met" if row["ratio"] >= row["target"] else "MISSED"
        lines.append(
            "| {name} | {weft_ms:.3f} | {rival} | {rival_ms:.3f} | {ratio:.2f} | {target} | {outcome} |".format(**row)
        )
    (check.out / "report.md").write_text("\n".join(lines) + "\n")
    report = {"on_gpu": not check.on_cpu, "steps": [asdict(step) for step in check.steps], "benchmarks": rows}
    (check.out / "report.json").write_text(json.dumps(report, indent=1) + "\n")
    print("", *lines, "", f"Written to {check.out}", sep="\n")
    return all(step.outcome != "FAILED" for step in check.steps) and all(row["outcome"] != "MISSED" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report"), help="the folder for the report and the logs")
    parser.add_argument("--cpu", action="store_true", help="rehearse with no GPU: test the emulator, and time the CPU")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    check = Check(arguments.out.resolve(), arguments.cpu)
    (check.out / "benchmarks.jsonl").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as models:
        run_steps(check, Path(models))
    return 0 if write_report(check) else 1


if __name__ == "__main__":
    sys.exit(main())
