"""ONNX Runtime's inference API, on Weft. docs/onnx-runtime.md says how to switch, and what differs."""

from weft.onnxruntime._binding import IOBinding
from weft.onnxruntime._enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtAllocatorType,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtMemoryInfoDeviceType,
    OrtMemType,
)
from weft.onnxruntime._environment import (
    create_and_register_allocator,
    create_and_register_allocator_v2,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from weft.onnxruntime._errors import refusal
from weft.onnxruntime._metadata import ModelMetadata, NodeArg
from weft.onnxruntime._options import OrtArenaCfg, RunOptions, SessionOptions
from weft.onnxruntime._session import InferenceSession
from weft.onnxruntime._values import OrtDevice, OrtMemoryInfo, OrtValue

__version__ = version = get_version_string()
package_name = "onnxruntime"
cuda_version = ""
SessionIOBinding = IOBinding

SparseTensor = refusal("SparseTensor")
LoraAdapter = refusal("LoraAdapter")
AdapterFormat = refusal("AdapterFormat")
ModelCompiler = refusal("ModelCompiler")
copy_tensors = refusal("copy_tensors")
get_ep_devices = refusal("get_ep_devices")
register_execution_provider_library = refusal("register_execution_provider_library")
unregister_execution_provider_library = refusal("unregister_execution_provider_library")
set_default_logger_callback = refusal("set_default_logger_callback")

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtDeviceVendorId",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "has_collective_ops",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
