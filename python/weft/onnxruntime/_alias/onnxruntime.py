import sys

import weft.onnxruntime
from weft.onnxruntime import capi
from weft.onnxruntime.capi import onnxruntime_pybind11_state

sys.modules["onnxruntime.capi"] = capi
sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"] = onnxruntime_pybind11_state
# Programs also find the classes and functions in the modules that define them there.
for name in ("onnxruntime_inference_collection", "_pybind_state"):
    sys.modules[f"onnxruntime.capi.{name}"] = onnxruntime_pybind11_state
    setattr(capi, name, onnxruntime_pybind11_state)
sys.modules[__name__] = weft.onnxruntime
