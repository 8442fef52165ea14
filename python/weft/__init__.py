"""Runs neural networks and signal-processing graphs: `weft.load(path).run({"x": array})`."""

import os
from collections.abc import Mapping, Sequence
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
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "UnsupportedError",
    "ValueInfo",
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


def load(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview,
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
) -> Model:
    """Loads a .weft, JSON, ONNX or SameDiff model from a path, or from its bytes.

    `threads` defaults to all that the process may use. `device` is "cpu", "cuda", "cuda:N" or "auto". `fetch` names the
    values to compute in place of the model's outputs. `copy_weights` reads a .weft file instead of mapping it.
    `flush_subnormals` has the CPU count subnormal floats as zero during a run. Without `cuda_graphs`, no
    stream is ever captured.
    `memory_cap` bounds, in bytes, what the load and what each context may allocate.
    `stream` gives inputs their axes of time, and has a whole-signal model take `chunk` steps of them in each run.
    """
    if isinstance(model, bytes | bytearray | memoryview):
        source, is_path = bytes(model), False
    else:
        source, is_path = _path_bytes(model), True
    flags = _NO_PASSES * (not optimize) | _COPY_WEIGHTS * copy_weights | _ALLOW_TF32 * allow_tf32
    flags |= _FLUSH_SUBNORMALS * flush_subnormals | _NO_CUDA_GRAPHS * (not cuda_graphs)
    names = [fetch] if isinstance(fetch, str) else list(fetch)
    axes = stream or {}
    return _native.load(source, is_path, threads, device, names, flags, memory_cap, [*axes], [*axes.values()], chunk)


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Registers the ops of a plug-in library for the life of the process. This runs the library's code."""
    _native.load_plugin(_path_bytes(path))


def _path_bytes(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError(f"the path {path!r} holds a null character")
    return encoded
