import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import weft
from weft._arrays import dtype_named
from weft.onnxruntime._enums import OrtAllocatorType, OrtDeviceMemoryType, OrtDeviceVendorId, OrtMemType
from weft.onnxruntime._environment import copier
from weft.onnxruntime._errors import refusal, unsupported
from weft.onnxruntime._metadata import DTYPE_NUMBERS, tensor_type

_DLPACK_CPU = 1


def numpy_dtype(element_type: Any) -> np.dtype[Any]:
    """From anything that NumPy takes for one, or from ONNX's number."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    for name, number in DTYPE_NUMBERS.items():
        if number == element_type and name != "string":
            return dtype_named(name)
    raise RuntimeError(f"the element type is {element_type}; expected one of ONNX's numeric types")


def is_gpu(device_type: str) -> bool:
    if device_type not in ("cpu", "cuda", "gpu"):
        raise unsupported(f"the device type {device_type!r}", "; expected 'cpu' or 'cuda'")
    return device_type != "cpu"


def copied_on_gpu(array: Any, dtype: np.dtype[Any], device_id: int, target: Any = None) -> Any:
    try:
        outputs = None if target is None else {"y": target}
        return copier(dtype.name, device_id).run({"x": array}, outputs=outputs, cuda_stream=0)["y"]
    except weft.Error as error:
        raise RuntimeError(str(error)) from None


class OrtDevice:
    def __init__(self, on_gpu: bool, device_id: int) -> None:
        self._on_gpu, self._id = on_gpu, device_id

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        return OrtDevice(is_gpu(ort_device_name), device_id)

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return int(self._on_gpu)

    def device_vendor_id(self) -> int:
        return int(OrtDeviceVendorId.NVIDIA if self._on_gpu else OrtDeviceVendorId.NONE)

    def device_mem_type(self) -> int:
        return int(OrtDeviceMemoryType.DEFAULT)


class OrtMemoryInfo:
    device_mem_type = OrtDeviceMemoryType.DEFAULT

    def __init__(self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType, /) -> None:
        self.name, self.allocator_type, self.device_id, self.mem_type = name, allocator_type, device_id, mem_type
        self.device_vendor_id = OrtDevice(name == "Cuda", device_id).device_vendor_id()

    create_v2 = staticmethod(refusal("OrtMemoryInfo.create_v2"))


class OrtValue:
    """A NumPy array or a weft.DeviceArray; or, as the result of a run, a list or None."""

    def __init__(self, content: Any) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        if not isinstance(numpy_obj, np.ndarray) or numpy_obj.dtype.kind in "OSUT":
            raise RuntimeError("an OrtValue is made from a NumPy array of numbers")
        if is_gpu(device_type):
            return cls(copied_on_gpu(numpy_obj, numpy_obj.dtype, device_id))
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> "OrtValue":
        dtype = numpy_dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise RuntimeError(f"an array of {data.dtype} cannot hold the bits of {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        if memory_info is not None:
            device_type, device_id = "cuda" if memory_info.name == "Cuda" else "cpu", memory_info.device_id
        return cls.ortvalue_from_numpy(np.zeros(shape, numpy_dtype(element_type)), device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        if not hasattr(data, "__dlpack_device__") or data.__dlpack_device__()[0] != _DLPACK_CPU:
            raise unsupported("an OrtValue from a capsule or a GPU's tensor", "; `run` takes such tensors as they are")
        return cls(np.from_dlpack(data))

    def _tensor(self) -> Any:
        if not self.is_tensor():
            raise RuntimeError("this OrtValue is not a tensor")
        return self._content

    def numpy(self) -> NDArray[Any]:
        return np.asarray(self._tensor())

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_ptr(self) -> int:
        return self._content._address if self.device_name() == "cuda" else self._tensor().ctypes.data

    def device_name(self) -> str:
        return "cuda" if isinstance(self._content, weft.DeviceArray) else "cpu"

    def element_type(self) -> int:
        return DTYPE_NUMBERS[_dtype_name(self._tensor())]

    def data_type(self) -> str:
        if self.is_tensor_sequence():
            return f"seq({tensor_type(_dtype_name(self._content[0])) if self._content else ''})"
        return tensor_type(_dtype_name(self._tensor()))

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * self._content.dtype.itemsize

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray | weft.DeviceArray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list) and all(isinstance(item, np.ndarray) for item in self._content)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        source, target = np.asarray(data), self._tensor()
        if source.size != math.prod(target.shape) or source.dtype != target.dtype:
            raise RuntimeError(f"the data is {source.dtype}{list(source.shape)}; expected {target.dtype}{self.shape()}")
        if self.device_name() == "cuda":
            copied_on_gpu(source.reshape(target.shape), target.dtype, target.__dlpack_device__()[1], target)
        else:
            target[...] = source.reshape(target.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._tensor(), dtype) if copy else np.asarray(self._tensor(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor().__dlpack_device__()

    as_sparse_tensor = refusal("sparse tensors")
    ort_value_from_sparse_tensor = staticmethod(refusal("sparse tensors"))


def _dtype_name(array: Any) -> str:
    return "string" if array.dtype == object else array.dtype.name
