"""The judge of Kokoro, a voice that no two runtimes give alike."""

import importlib
from pathlib import Path

import numpy as np

from suite.engines import Arrays, import_engine
from suite.workloads import Run, Workload

# The spectrum is that of sines of angles near 10,000, which magnify rounding.
SPECTRUM_TOLERANCE = 1e-2


def kokoro_tokens() -> Run:
    ids = np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4, 0]], np.int64)
    return Run({"input_ids": ids, "style": np.zeros((1, 256), np.float32), "speed": np.ones(1, np.float32)})


def speech_from_wefts_spectrum(path: Path, workload: Workload) -> Arrays:
    """The model takes the phase of bins that hold only rounding, so ONNX Runtime judges each half by itself.

    If Weft's spectrum is near its own, it goes on from Weft's, with NumPy's atan2 as the phase.
    """
    import_engine("weft")
    onnx, runtime, weft = map(importlib.import_module, ("onnx", "onnxruntime", "weft"))
    runtime.set_default_logger_severity(3)
    inputs = dict(workload.typical_inputs())
    model = onnx.load(path)
    nodes = model.graph.node
    stft, atan = (next(node for node in nodes if node.op_type == op) for op in ("STFT", "Atan"))
    phase = next(node for node in nodes if node.op_type == "Where" and node.input[2] == atan.output[0])
    name = stft.output[0]

    model.graph.output.add().name = name
    own = runtime.InferenceSession(model.SerializeToString()).run([name], inputs)[0]
    wefts = weft.load(path, fetch=name).run(inputs)[name]
    near = wefts.shape == own.shape and np.abs(wefts - own).max() <= SPECTRUM_TOLERANCE * np.abs(own).max()
    spectrum = wefts if near else own

    given = {name: spectrum, phase.output[0]: np.arctan2(spectrum[..., 1], spectrum[..., 0]).transpose(0, 2, 1)}
    nodes.remove(stft)
    nodes.remove(phase)
    model.graph.input.extend(onnx.helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, None) for key in given)
    return {"waveform": runtime.InferenceSession(model.SerializeToString()).run(["waveform"], inputs | given)[0]}
