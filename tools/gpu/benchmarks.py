"""Usage: benchmarks.py cuda|cpu OUT.jsonl CASE

Times Weft beside CuPy and PyTorch at equal precision, with all data already on the device. A time is the median, on the
host's clock, from a call until its results are complete, and counts only if they are right. On the CPU, a rehearsal,
sizes are small and NumPy stands in for CuPy.
"""

import torch  # isort: skip  # First, so that it loads NVIDIA's libraries, and Weft shares those.

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from c_api import Session
from cases import NETWORKS, Network
from networks import network_of
from torch import Tensor

Node = dict[str, Any]


def node(op: str, inputs: list[str], outputs: list[str], **attrs: Any) -> Node:
    return {"op": op, "inputs": inputs, "outputs": outputs, "attrs": attrs}


class Bench:
    def __init__(self, device: str, out: Path) -> None:
        self.device = device
        self.on_gpu = device == "cuda"
        self.out = out
        self.rival = "CuPy" if self.on_gpu else "NumPy"

    @property
    def xp(self) -> Any:
        return importlib.import_module(self.rival.lower())

    def size(self, on_gpu: int) -> int:
        return on_gpu if self.on_gpu else on_gpu // 16

    def random(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.randn(shape, dtype=dtype, device=self.device)

    def settle(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def settled(self, work: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            work()
            self.settle()

        return run

    def milliseconds(self, work: Callable[[], object]) -> float:
        self.settle()
        for _ in range(3):  # Weft plans in the first run, and records in the second.
            work()
        times: list[float] = []
        while len(times) < 5 or (sum(times) < 0.4 and len(times) < 2000):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)

    def weft_ms(self, model: bytes | list[Node], inputs: dict[str, Tensor], expected: dict[str, Tensor]) -> float:
        if isinstance(model, list):
            declared = [
                {"name": name, "dtype": str(x.dtype)[len("torch.") :], "shape": list(x.shape)}
                for name, x in inputs.items()
            ]
            model = json.dumps({"inputs": declared, "nodes": model, "outputs": list(expected)}).encode()
        outputs = {name: torch.zeros(y.shape, dtype=y.dtype, device=self.device) for name, y in expected.items()}
        result = self.milliseconds(Session(model, self.device, inputs, outputs))
        for name, y in expected.items():
            tolerance = {torch.int64: 0, torch.float16: 2e-2}.get(y.dtype, 1e-4)
            if not (outputs[name] - y).abs().max() <= tolerance * y.abs().max():
                raise ValueError(f"output {name} is wrong")
        return result

    def report(self, name: str, weft_ms: float, rival: str, rival_ms: float, target: float) -> None:
        row = {
            "name": name,
            "weft_ms": weft_ms,
            "rival": rival,
            "rival_ms": rival_ms,
            "ratio": rival_ms / weft_ms,
            "target": target,
        }
        with self.out.open("a") as file:
            print(json.dumps(row), file=file)

    def against_copy(self, name: str, op: Node, inputs: dict[str, Tensor], y: Tensor, target: float) -> None:
        moved = sum(tensor.nbytes for tensor in (*inputs.values(), y))
        source, copy = torch.zeros((2, moved // 2), dtype=torch.uint8, device=self.device)
        copy_ms = self.milliseconds(self.settled(lambda: copy.copy_(source)))
        self.report(name, self.weft_ms([op], inputs, {"y": y}), "a copy of as many bytes", copy_ms, target)

    def flatten(self) -> None:
        x = self.random(self.size(16384), self.size(16384))
        self.against_copy("flatten, contiguous", node("flatten", ["x"], ["y"]), {"x": x}, x.flatten(), 0.85)
        self.against_copy(
            "flatten, transposing", node("flatten", ["x"], ["y"], order="f"), {"x": x}, x.T.flatten(), 0.7
        )

    def elementwise(self) -> None:
        a, b = self.random(2, self.size(16384), self.size(16384))
        self.against_copy("add", node("add", ["a", "b"], ["y"]), {"a": a, "b": b}, a + b, 0.85)
        self.against_copy("add a row", node("add", ["a", "b"], ["y"]), {"a": a, "b": b[0]}, a + b[0], 0.85)
        self.against_copy("exp", node("exp", ["a"], ["y"]), {"a": a}, a.exp(), 0.85)
        self.against_copy("relu, float16", node("relu", ["a"], ["y"]), {"a": a.half()}, a.half().relu(), 0.85)

    def against_arrays(
        self, name: str, op: Node, inputs: dict[str, Tensor], compute: Callable[..., list[Any]], target: float
    ) -> None:
        arrays = [self.xp.from_dlpack(tensor) for tensor in inputs.values()]
        expected = dict(zip(op["outputs"], map(torch.from_dlpack, compute(*arrays)), strict=True))
        rival_ms = self.milliseconds(self.settled(lambda: compute(*arrays)))
        self.report(name, self.weft_ms([op], inputs, expected), self.rival, rival_ms, target)

    def gemm(self) -> None:
        for dtype in (torch.float32, torch.float16):
            a, b = self.random(2, self.size(8192), self.size(8192), dtype=dtype)
            name = f"gemm {len(a)}², {dtype}"
            self.against_arrays(name, node("gemm", ["a", "b"], ["y"]), {"a": a, "b": b}, lambda a, b: [a @ b], 0.97)

    def fft(self) -> None:
        for op, dtype in (("fft", torch.complex64), ("rfft", torch.float32)):
            x = self.random(self.size(16384), 4096, dtype=dtype)
            transform = partial(lambda op, x: [getattr(self.xp.fft, op)(x).astype("complex64", copy=False)], op)
            self.against_arrays(f"{op} of {len(x)} by 4096", node(op, ["x"], ["y"]), {"x": x}, transform, 0.97)

    def sort(self) -> None:
        def lexsort_and_take(indices: Any, values: Any) -> list[Any]:
            order = self.xp.lexsort(self.xp.ascontiguousarray(indices.T[::-1]))
            return [indices.take(order, axis=0), values.take(order)]

        entries = self.size(10_000_000)
        inputs = {"indices": torch.randint(10_000, (entries, 3), device=self.device), "values": self.random(entries)}
        op = node("sortCooIndices", list(inputs), ["sorted", "moved"])
        self.against_arrays(f"sortCooIndices, {entries} of rank 3", op, inputs, lexsort_and_take, 2)

    def network(self, case: Network) -> None:
        eager, model, inputs = network_of(case, self.device, case.batch if self.on_gpu else min(case.batch, 2))
        weft_ms = self.weft_ms(model, inputs, {"y": eager()})
        eager_ms = self.milliseconds(self.settled(eager))
        self.report(case.name, weft_ms, "eager PyTorch", eager_ms, 2 if case.batch == 1 else 1)
        if self.on_gpu:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                eager()
            self.report(
                case.name, weft_ms, "PyTorch under CUDA Graphs", self.milliseconds(self.settled(graph.replay)), 1
            )

    def branches(self) -> None:
        """The same kernels as four chains, and as one, which has to run on one stream."""

        def chains(count: int, length: int) -> float:
            inputs = {f"v{chain}_0": self.random(4096) for chain in range(count)}
            nodes = [
                node("sin", [f"v{chain}_{i}"], [f"v{chain}_{i + 1}"]) for chain in range(count) for i in range(length)
            ]
            results = torch.stack(list(inputs.values()))
            for _ in range(length):
                results = results.sin()
            return self.weft_ms(nodes, inputs, {f"v{chain}_{length}": results[chain] for chain in range(count)})

        self.report("four branches of 50 small kernels", chains(4, 50), "Weft on one stream", chains(1, 200), 2)


def main() -> None:
    device, out, name = sys.argv[1:]
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    bench = Bench(device, Path(out))
    networks = {case.name: partial(bench.network, case) for case in NETWORKS}
    with torch.no_grad():
        (networks.get(name) or getattr(bench, name))()


if __name__ == "__main__":
    main()
