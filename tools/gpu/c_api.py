"""Weft's C API on PyTorch tensors. The host's Python may be of any version, so this goes through ctypes."""

import ctypes
from pathlib import Path
from typing import Any

import torch

LIBRARY = ctypes.CDLL(str(Path(__file__).resolve().parent / "lib/libweft.so"))
LIBRARY.weft_last_error.restype = ctypes.c_char_p
DTYPES = {torch.int64: 5, torch.float16: 10, torch.float32: 12, torch.complex64: 14}


class Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("flags", ctypes.c_uint32),
        ("threads", ctypes.c_int32),
        ("device", ctypes.c_char_p),
        ("defaults", ctypes.c_int64 * 8),
    )


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("device_type", ctypes.c_int32),
        ("device_index", ctypes.c_int32),
    )


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(LIBRARY.weft_last_error().decode())


def view_of(tensor: torch.Tensor) -> Any:
    sizes = ctypes.c_int64 * tensor.ndim
    return ctypes.byref(
        View(
            tensor.data_ptr(),
            DTYPES[tensor.dtype],
            tensor.ndim,
            sizes(*tensor.shape),
            sizes(*tensor.stride()),
            tensor.is_cuda,
            0,
        )
    )


class Session:
    """A model with its inputs and outputs bound. Calling it returns when the outputs are complete."""

    def __init__(
        self, source: bytes, device: str, inputs: dict[str, torch.Tensor], outputs: dict[str, torch.Tensor]
    ) -> None:
        self.tensors = (inputs, outputs)
        self.context, model = ctypes.c_void_p(), ctypes.c_void_p()
        options = Options(ctypes.sizeof(Options), device=device.encode())
        check(
            LIBRARY.weft_model_load_memory(
                source, ctypes.c_size_t(len(source)), ctypes.byref(options), ctypes.byref(model)
            )
        )
        check(LIBRARY.weft_context_create(model, ctypes.byref(self.context)))
        LIBRARY.weft_model_free(model)
        for bind, tensors in ((LIBRARY.weft_context_bind_input, inputs), (LIBRARY.weft_context_bind_output, outputs)):
            for name, tensor in tensors.items():
                check(bind(self.context, name.encode(), view_of(tensor)))

    def __call__(self) -> None:
        check(LIBRARY.weft_context_run(self.context))

    def __del__(self) -> None:
        LIBRARY.weft_context_free(self.context)
