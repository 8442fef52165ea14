import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import weft
from weft.onnxruntime._options import RunOptions
from weft.onnxruntime._values import OrtValue, is_gpu, numpy_dtype

if TYPE_CHECKING:
    from weft.onnxruntime._session import InferenceSession


class IOBinding:
    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue | None] = {}  # In the order of binding. None until there is a value.
        self._given: dict[str, Any] = {}  # The caller's memory.
        self._left_on_gpu: set[str] = set()

    def _view(self, device_type: str, element_type: Any, shape: Sequence[int], address: int) -> Any:
        dtype = numpy_dtype(element_type)
        size = math.prod(shape) * dtype.itemsize
        if not address and size > 0:
            raise RuntimeError("the buffer's address is null")
        if not is_gpu(device_type):
            return (
                np.frombuffer(memoryview((ctypes.c_byte * size).from_address(address)), dtype).reshape(shape)
                if size
                else np.empty(shape, dtype)
            )
        try:
            return self._session._model._view_on_device(address, dtype.name, shape)
        except weft.Error as error:
            raise RuntimeError(str(error)) from None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        names = [each.name for each in (*self._session.get_inputs(), *self._session.get_overridable_initializers())]
        if name not in names:
            raise RuntimeError(f"the model has no input {name!r}; it has {names}")
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self.bind_cpu_input(name, self._view(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue._content)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is not None:
            if element_type is None or shape is None:
                raise ValueError("with a buffer_ptr, expected an element_type and a shape")
            return self.bind_ortvalue_output(name, OrtValue(self._view(device_type, element_type, shape, buffer_ptr)))
        (self._left_on_gpu.add if is_gpu(device_type) else self._left_on_gpu.discard)(name)
        self._outputs[name] = None
        self._given.pop(name, None)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue
        self._given[name] = ortvalue._content

    def _run(self, run_options: RunOptions | None) -> None:
        if not self._outputs:
            raise RuntimeError("no output is bound; expected a call of bind_output")
        self._session._check_outputs(self._outputs)
        stream = 0 if self._left_on_gpu else None
        results = self._session._run(self._inputs, run_options, self._given, stream)
        for name in self._outputs.keys() - self._given.keys():
            moves = isinstance(results[name], weft.DeviceArray) and name not in self._left_on_gpu
            self._outputs[name] = OrtValue(np.asarray(results[name]) if moves else results[name])

    def get_outputs(self) -> list[OrtValue]:
        return [value or OrtValue(None) for value in self._outputs.values()]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [np.array(value) if value.is_tensor() else value._content for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._given.clear()
        self._left_on_gpu.clear()

    def synchronize_inputs(self) -> None:
        """A run comes after what is queued in the default stream, and is complete when it returns."""

    synchronize_outputs = synchronize_inputs
