"""Checks Weft's CUDA module on this machine's first GPU, and writes the report and the logs as one archive.

Every step runs, whatever became of those before it. The exit status is 1 if any failed or missed its target.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cases import BENCHMARKS, NETWORKS
from rebuild import HERE, TOOLKIT, rebuild, tool
from steps import Runner, Step

WEFT, TESTS = HERE / "bin/weft", HERE / "bin/test_cuda"
SANITIZED_TESTS = {
    "memcheck": "Kernels.*:Models.*:Streams.A*:-Kernels.Casts*",
    "racecheck": "Kernels.Transposing*:Kernels.Reductions*:Kernels.Rows*:Kernels.Few*:Models.Lstm",
}
SANITIZER_REFUSALS = r"Device not supported|Failed to initialize WDDM|Debugging not supported|Unable to attach"
# Each stage's share of the deadline. What one leaves goes to those after it.
SHARES = {"devices": 1, "tests": 6, "networks": 4, "benchmarks": 9, "sanitizers": 4}


def nvidia_folders(kind: str) -> list[Path]:
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels.submodule_search_locations or []) if wheels else []
    return [folder for root in roots for folder in sorted(Path(root).glob(f"*/{kind}"))]


def environment_for(on_cpu: bool) -> dict[str, str]:
    """PyTorch's copies of NVIDIA's libraries come first: it needs those, and cuDNN may be nowhere else."""
    folders = [HERE / "lib", *nvidia_folders("lib"), TOOLKIT / "lib64", os.environ.get("LD_LIBRARY_PATH")]
    module = HERE / "lib" / ("libweft_cuda_emulated.so" if on_cpu else "libweft_cuda.so")
    return os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(str(folder) for folder in folders if folder),
        "PYTHONDONTWRITEBYTECODE": "1",
        "WEFT_CUDA_MODULE": str(module),
    }


def json_in(output: str) -> Any:
    """A log also has the command's notes of progress."""
    return json.loads("".join(line for line in output.splitlines() if not line.startswith("weft: ")))


def no_gpu(output: str) -> str:
    gpu = json_in(output)[1]
    return "" if gpu["usable"] else str(gpu["reason"])


def skipped_tests(output: str) -> str:
    return "tests were skipped" if "[  SKIPPED ]" in output else ""


def not_replayed(output: str) -> str:
    return "" if json_in(output)["cuda_graph_replays"] > 0 else "it was not captured as a CUDA Graph"


def kernels_on_cpu(output: str) -> str:
    """Copies into pinned memory are how inputs reach the GPU."""
    nodes = json_in(output)["nodes"]
    left = sorted({node["kernel"] for node in nodes if node["device"] == "cpu"} - {"copy"})
    return f"these ran on the CPU: {', '.join(left)}" if left else "" if nodes else "nothing ran"


def test_steps(environment: dict[str, str]) -> Iterator[Step]:
    """A fault on the device ends a process, so each op and each other test has its own."""
    listing = subprocess.check_output([TESTS, "--gtest_list_tests"], env=environment, text=True)
    filters = {}
    for suite, tests in re.findall(r"^(\S+\.).*\n((?:  .*\n)+)", listing, re.MULTILINE):
        for test in re.findall(r"^  (\S+)", tests, re.MULTILINE):
            op = test.partition("/")[2]
            if suite != "Contracts.":  # Those need the emulator.
                filters[f"op {op}" if op else suite + test] = f"{suite}*/{op}" if op else suite + test
    for name, chosen in filters.items():
        yield Step(name, [TESTS, f"--gtest_filter={chosen}"], skipped_tests)


def network_steps(models: Path, on_cpu: bool) -> Iterator[Step]:
    for case in NETWORKS:
        if case.batch > 1:
            continue
        folder = models / case.name
        run: list[str | Path] = [folder / "model.onnx", "-i", folder / "inputs.npz", "--device", "cuda", "--json"]
        tolerance = ["--atol", "0.05", "--rtol", "0.05"] if case.dtype == "float16" else []
        yield Step(f"{case.name} against PyTorch", [WEFT, "check", folder, "--device", "cuda", *tolerance])
        yield Step(f"{case.name} has no CPU kernel", [WEFT, "profile", *run, "--duration", "0"], kernels_on_cpu)
        if not on_cpu or case.network == "minilm":  # The emulator is slow.
            yield Step(f"{case.name} is captured", [WEFT, "bench", *run, "--duration", "0"], not_replayed)


def plan_stages(work: Path, environment: dict[str, str], on_cpu: bool) -> dict[str, list[Step]]:
    benchmark: list[str | Path] = [
        sys.executable,
        HERE / "benchmarks.py",
        "cpu" if on_cpu else "cuda",
        work / "report/benchmarks.jsonl",
    ]
    sanitize = [tool("compute-sanitizer"), "--error-exitcode", "1", "--report-api-errors", "no", "--tool"]
    return {
        "devices": [Step("devices", [WEFT, "devices", "--json"], no_gpu)],
        "tests": list(test_steps(environment)),
        "networks": list(network_steps(work / "models", on_cpu)),
        "benchmarks": [Step(f"time {name}", [*benchmark, name]) for name in BENCHMARKS],
        "sanitizers": [
            Step(name, [*sanitize, name, TESTS, f"--gtest_filter={chosen}"], skipped_tests, SANITIZER_REFUSALS)
            for name, chosen in SANITIZED_TESTS.items()
            if not on_cpu
        ],
    }


def run_stages(runner: Runner, stages: dict[str, list[Step]], models: Path) -> None:
    """The CPU writes the networks while the GPU is being tested."""
    with subprocess.Popen(
        [sys.executable, HERE / "networks.py", models] if stages["networks"] else ["true"], env=runner.environment
    ) as writer:
        shares = {name: share for name, share in SHARES.items() if stages[name]}
        for name, share in list(shares.items()):
            if name == "networks":
                writer.wait()
            runner.run(name, stages[name], runner.seconds_left() * share / sum(shares.values()), name != "benchmarks")
            del shares[name]


def write_report(runner: Runner, on_cpu: bool) -> bool:
    """Returns whether all is well."""
    figures = runner.logs / "benchmarks.jsonl"
    rows = [json.loads(line) for line in figures.read_text().splitlines()] if figures.exists() else []
    lines = ["| Benchmark | Weft, ms | Against | Its ms | Ratio | Target | Outcome |", "|---|---|---|---|---|---|---|"]
    for row in rows:
        row["outcome"] = "not judged" if on_cpu else "met" if row["ratio"] >= row["target"] else "MISSED"
        lines.append(
            "| {name} | {weft_ms:.3f} | {rival} | {rival_ms:.3f} | {ratio:.2f} | {target} | {outcome} |".format(**row)
        )
    failed = [verdict.name for verdict in runner.verdicts if verdict.outcome == "FAILED"]
    devices = json_in(runner.log_of("devices").read_text())
    title = "A rehearsal: no GPU was used, and no target applies" if on_cpu else f"Weft on {devices[-1]}"
    summary = f"{len(failed)} of {len(runner.verdicts)} steps failed. {', '.join(failed)}"
    text = "\n".join([f"# {title}", "", *([*lines, ""] if rows else []), summary, ""])
    print("", text, sep="\n")
    (runner.logs / "report.md").write_text(text)
    report = {"on_gpu": not on_cpu, "devices": devices, "steps": [*map(asdict, runner.verdicts)], "benchmarks": rows}
    (runner.logs / "report.json").write_text(json.dumps(report, indent=1) + "\n")
    return not failed and all(row["outcome"] != "MISSED" for row in rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", help="stages, or patterns of steps, such as tests, 'op topK' or 'time resnet*'"
    )
    parser.add_argument("--list", action="store_true", help="name the steps")
    parser.add_argument(
        "--rebuild",
        nargs="+",
        type=Path,
        metavar="SOURCE",
        help="first compile these, from the checkout that is the current folder",
    )
    parser.add_argument("--seconds", type=float, default=540, help="the deadline (default: 540)")
    parser.add_argument("--out", type=Path, default=Path("gpu-report.tar.gz"), help="the archive to write")
    parser.add_argument("--cpu", action="store_true", help="rehearse with no GPU: test the emulator, and time the CPU")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    environment = environment_for(arguments.cpu)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "report").mkdir()
        runner = Runner(work / "report", arguments.seconds, environment)
        if arguments.rebuild:
            rebuild(arguments.rebuild, nvidia_folders("include"))
        stages = plan_stages(work, environment, arguments.cpu)
        for pattern in arguments.only:
            if not any(pattern == name or fnmatchcase(step.name, pattern) for name in stages for step in stages[name]):
                raise SystemExit(f"no step is called {pattern!r}; --list names them")
        for name, steps in stages.items():
            if arguments.only and name not in (*arguments.only, "devices"):
                stages[name] = [step for step in steps if any(fnmatchcase(step.name, each) for each in arguments.only)]
        if arguments.list:
            print(*(f"{name}: {step.name}" for name in stages for step in stages[name]), sep="\n")
            return 0
        try:
            run_stages(runner, stages, work / "models")
            return 0 if write_report(runner, arguments.cpu) else 1
        finally:
            with tarfile.open(arguments.out, "w:gz") as archive:
                archive.add(runner.logs, "gpu-report")
            print(f"Written to {arguments.out}")


if __name__ == "__main__":
    sys.exit(main())
