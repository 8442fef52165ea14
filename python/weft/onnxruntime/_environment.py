"""The module's functions, and the settings that they make for the whole process."""

import functools
import sys

import weft

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
INFO, WARNING, FATAL = 1, 2, 4


class Defaults:
    severity = WARNING
    threads = 0  # Of sessions that share the global pool.
    seed: int | None = None


def log(severity: int, threshold: int, message: str) -> None:
    if severity >= (threshold if threshold >= 0 else Defaults.severity):
        print(f"[{'VIWEF'[severity]}:weft] {message}", file=sys.stderr)


@functools.cache
def copier(dtype: str, device_id: int) -> weft.Model:
    """A model that copies its input `x`, of any shape, on a GPU."""
    text = f"""{{"inputs": [{{"name": "x", "dtype": "{dtype}"}}], "outputs": ["y"],
                 "nodes": [{{"op": "copy", "inputs": ["x"], "outputs": ["y"]}}]}}"""
    return weft.load(text.encode(), device=f"cuda:{device_id}", threads=1, cuda_graphs=False)


@functools.cache
def _has_gpu() -> bool:
    try:
        copier("uint8", 0)
    except weft.DeviceError:
        return False
    return True


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if _has_gpu() else [CPU]


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_device() -> str:
    return "GPU" if _has_gpu() else "CPU"


def get_version_string() -> str:
    """That of the ONNX Runtime whose API this is."""
    return "1.32.0"


def get_build_info() -> str:
    return f"ORT Build Info: Weft {weft.__version__}, standing in for ONNX Runtime {get_version_string()}"


def print_debug_info() -> None:
    print(get_build_info(), f"Providers: {get_available_providers()}", sep="\n")


def has_collective_ops() -> bool:
    return False


def set_default_logger_severity(severity: int, /) -> None:
    if not 0 <= severity <= FATAL:
        raise RuntimeError(f"the severity is {severity}; expected 0 (verbose) to 4 (fatal)")
    Defaults.severity = severity


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    Defaults.threads = intra_op_num_threads


def set_seed(seed: int, /) -> None:
    """For the random ops of later sessions."""
    Defaults.seed = seed % 2**64


def _needless(*_: object, **__: object) -> None:
    """Weft has no telemetry and no verbose log, finds NVIDIA's libraries itself, and plans its own memory."""


enable_telemetry_events = disable_telemetry_events = set_default_logger_verbosity = preload_dlls = _needless
create_and_register_allocator = create_and_register_allocator_v2 = _needless
