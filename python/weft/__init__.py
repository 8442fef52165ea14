"""Runs neural networks and signal-processing graphs: `weft.load(path).run({"x": array})`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from weft import _native
from weft._errors import (
    ArgumentError,
    CancelledError,
    DeadlineError,
    DeviceError,
    Error,
    FileError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from weft._graph import Graph
from weft._native import Context, DeviceArray, Model

__version__ = _native.VERSION
__all__ = [
    "ArgumentError",
    "CancelledError",
    "Context",
    "DeadlineError",
    "DeviceArray",
    "DeviceError",
    "Error",
    "FileError",
    "Graph",
    "KernelTime",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "UnsupportedError",
    "ValueInfo",
    "convert",
    "load",
    "load_plugin",
]

_NO_PASSES, _COPY_WEIGHTS, _ALLOW_TF32, _FLUSH_SUBNORMALS, _NO_CUDA_GRAPHS = 1, 2, 4, 8, 16  # WEFT_LOAD_* in weft.h


class ValueInfo(NamedTuple):
    """An input or output. Each size is a number, a name or None; `shape` is None if the rank is unknown."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None
    optional: bool
    sequence: bool


class KernelTime(NamedTuple):
    """What one kernel does for one node in a run."""

    node: str
    kernel: str
    shapes: str
    device: str
    seconds: float
    flops: float
    bytes: float


def load(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview | Graph,
    *,
    threads: int = 0,
    device: str = "cpu",
    fetch: Sequence[str] = (),
    optimize: bool = True,
    copy_weights: bool = False,
    allow_tf32: bool = False,
    cuda_graphs: bool = True,
    flush_subnormals: bool = False,
    memory_cap: int = 0,
    stream: Mapping[str, int] | None = None,
    chunk: int = 0,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_bytes: int = 0,
    log: Callable[[str], object] | None = None,
) -> Model:
    """Loads a .weft, JSON, ONNX or SameDiff model from a path or from its bytes, or makes one of a Graph.

    `threads` defaults to all that the process may use. `device` is "cpu", "cuda", "cuda:N" or "auto". `fetch` names the
    values to compute in place of the model's outputs. `copy_weights` reads a .weft file instead of mapping it.
    `flush_subnormals` has the CPU count subnormal floats as zero during a run. Without `cuda_graphs`, no
    stream is ever captured.
    `memory_cap` bounds, in bytes, what the load and what each context may allocate.
    `stream` gives inputs their axes of time, and has a whole-signal model take `chunk` steps of them in each run.
    `cache_dir` keeps up to `cache_bytes` of packed models for later starts; the default is $WEFT_CACHE_DIR.
    `log` receives the warnings, which are otherwise RuntimeWarnings.
    """
    flags = _NO_PASSES * (not optimize) | _COPY_WEIGHTS * copy_weights | _ALLOW_TF32 * allow_tf32
    flags |= _FLUSH_SUBNORMALS * flush_subnormals | _NO_CUDA_GRAPHS * (not cuda_graphs)
    return _native.load(
        bytes(model) if isinstance(model, bytearray | memoryview) else model,
        threads=threads,
        device=device,
        fetch=_names(fetch),
        flags=flags,
        memory_cap=memory_cap,
        stream=[*(stream or {}).items()],
        chunk=chunk,
        cache_dir=cache_dir,
        cache_bytes=cache_bytes,
        log=log,
    )


def convert(
    source: str | os.PathLike[str] | bytes | Graph,
    target: str | os.PathLike[str],
    *,
    pack: bool = False,
    weights: str | None = None,
    fetch: Sequence[str] = (),
    stream: Mapping[str, int] | None = None,
    chunk: int = 0,
) -> None:
    """Writes a model as a .weft or .json file. A failure leaves the old file whole.

    `pack` adds weights laid out for this CPU, so that loading takes no work. `weights` compresses float32 ones to
    "float16", "int8" or "int4". The rest is as in `load`.
    """
    _native.convert(source, target, pack, weights or "", _names(fetch), [*(stream or {}).items()], chunk)


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Registers the ops of a plug-in library for the life of the process. This runs the library's code."""
    _native.load_plugin(path)


def _names(fetch: Sequence[str]) -> list[str]:
    return [fetch] if isinstance(fetch, str) else list(fetch)
