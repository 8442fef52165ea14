"""Weft and its peers behind one interface. Each runtime is imported only when it is used."""

import importlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Step = Callable[[Arrays], Arrays]

BUILD = Path(os.environ.get("WEFT_BUILD", Path(__file__).parents[3] / "build" / "release"))


class Session(ABC):
    """A loaded model."""

    @abstractmethod
    def run(self, inputs: Arrays) -> Arrays: ...

    def with_state(self, links: Mapping[str, str]) -> Step:
        """A step function that feeds each output in `links` back to the input that it maps to."""
        state: dict[str, Array] = {}

        def step(inputs: Arrays) -> Arrays:
            outputs = self.run({**state, **inputs})
            state.update({name: outputs[source] for source, name in links.items()})
            return outputs

        return step


class Weft(Session):
    def __init__(self, path: Path, threads: int) -> None:
        self.model = importlib.import_module("weft").load(path, threads=threads)
        self.context = self.model.context()

    def run(self, inputs: Arrays) -> Arrays:
        return dict(self.context.run(inputs))

    def with_state(self, links: Mapping[str, str]) -> Step:
        context = self.model.context()
        for source, name in links.items():
            context.link_state(source, name)
        return lambda inputs: dict(context.run(inputs))


class OnnxRuntime(Session):
    def __init__(self, path: Path, threads: int) -> None:
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self.session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.names = [output.name for output in self.session.get_outputs()]

    def run(self, inputs: Arrays) -> Arrays:
        return dict(zip(self.names, self.session.run(None, inputs), strict=True))


class OpenVino(Session):
    def __init__(self, path: Path, threads: int) -> None:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
        }
        model = importlib.import_module("openvino").Core().compile_model(path, "CPU", settings)
        self.request = model.create_infer_request()

    def run(self, inputs: Arrays) -> Arrays:
        outputs = self.request.infer(dict(inputs), share_inputs=True)
        return {name: np.asarray(v) for port, v in outputs.items() for name in port.get_names()}


# Each engine's Python module, and its session type.
ENGINES: dict[str, Callable[[Path, int], Session]] = {
    "weft": Weft,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
}


def import_engine(name: str) -> str:
    """Loads an engine's module, so that timings leave that out, and gives its version."""
    sys.path.insert(0, str(BUILD / "python"))
    # Importing OpenVINO otherwise reports the fact to its maker.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return str(importlib.import_module(name).__version__)
