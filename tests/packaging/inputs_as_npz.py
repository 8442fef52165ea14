"""Usage: inputs_as_npz.py FOLDER. Gives each of ONNX's cases whose inputs are NumPy numbers an inputs.npz."""

import sys
from pathlib import Path

import numpy as np
import onnx

for path in Path(sys.argv[1]).rglob("model.onnx"):
    graph = onnx.load(path).graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    files = [path.parent / f"test_data_set_0/input_{index}.pb" for index in range(len(inputs))]
    if not all(value.type.HasField("tensor_type") for value in inputs) or not all(map(Path.exists, files)):
        continue
    arrays = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    if all(array.dtype.isbuiltin == 1 and array.dtype.kind in "biufc" for array in arrays):
        np.savez(path.parent / "inputs.npz", **{value.name: array for value, array in zip(inputs, arrays, strict=True)})
