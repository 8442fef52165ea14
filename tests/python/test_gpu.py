"""Device tensors and streams, on the emulator, with ctypes in the part of PyTorch."""

import ctypes
import json
import os

import numpy as np
import pytest
import weft

if "WEFT_CUDA_MODULE" not in os.environ:
    pytest.skip("this needs the CUDA emulator", allow_module_level=True)

cuda = ctypes.CDLL(os.environ["WEFT_CUDA_MODULE"])
address, size = ctypes.c_void_p, ctypes.c_size_t
ctypes.pythonapi.PyCapsule_GetPointer.restype = address
DEFAULT_STREAM, TO_DEVICE, TO_HOST = 1, 1, 2
X = np.float32([1, 2, 3])


class DLTensor(ctypes.Structure):
    _fields_ = (("data", address), ("device_type", ctypes.c_int32))


def tensor_in(capsule):
    return DLTensor.from_address(ctypes.pythonapi.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor"))


def new_stream():
    stream = address()
    cuda.cudaStreamCreateWithFlags(ctypes.byref(stream), 1)
    return stream.value


def queue_copy(to, source, direction, stream):
    cuda.cudaMemcpyAsync(address(to), address(source), size(X.nbytes), direction, address(stream))


class Lazy:
    """X, once a stream of its own has come that far. Like a tensor of PyTorch's, it waits only for a named stream."""

    def __init__(self, device_type=2):
        self.device_type, self.data, self.stream = device_type, address(), new_stream()
        cuda.cudaMalloc(ctypes.byref(self.data), size(X.nbytes))
        queue_copy(self.data.value, X.ctypes.data, TO_DEVICE, self.stream)

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, stream=None, **_):
        if stream is not None:
            event = address()
            cuda.cudaEventCreateWithFlags(ctypes.byref(event), 0)
            cuda.cudaEventRecord(event, address(self.stream))
            cuda.cudaStreamWaitEvent(address(stream), event, 0)
        capsule = X.__dlpack__()
        tensor = tensor_in(capsule)
        tensor.data, tensor.device_type = self.data, self.device_type
        return capsule


def load(op="neg", inputs=("x",), **options):
    graph = {
        "inputs": [{"name": name, "dtype": "float32", "shape": [3]} for name in inputs],
        "nodes": [{"op": op, "inputs": inputs, "outputs": ["y"]}],
        "outputs": ["y"],
    }
    return weft.load(json.dumps(graph).encode(), **options)


@pytest.mark.parametrize("device_type", [2, 13])
@pytest.mark.parametrize("stream", [None, 0, new_stream()], ids=["none", "default", "own"])
def test_an_input_is_read_once_its_stream_has_made_it(stream, device_type):
    context = load().context()
    for _ in range(3):
        np.testing.assert_array_equal(context.run({"x": Lazy(device_type)}, cuda_stream=stream)["y"], -X)


def test_outputs_stay_on_the_gpu_and_wait_in_the_stream_of_whoever_takes_them():
    context, consumer, result = load().context(), new_stream(), np.zeros_like(X)
    y = context.run({"x": Lazy()}, cuda_stream=new_stream())["y"]
    assert (type(y), y.shape, y.dtype, y.__dlpack_device__()) == (weft.DeviceArray, (3,), "float32", (2, 0))
    capsule = y.__dlpack__(stream=consumer)
    queue_copy(result.ctypes.data, tensor_in(capsule).data, TO_HOST, consumer)
    cuda.cudaStreamSynchronize(address(consumer))
    np.testing.assert_array_equal(result, -X)
    np.testing.assert_array_equal(context.run({"x": y})["y"], X)
    np.testing.assert_array_equal(y, -X)


def test_linked_state_is_not_downloaded():
    context = load("add", ("x", "total")).context()
    context.link_state("y", "total")
    totals = [context.run({"x": X})["y"] for _ in range(5)]
    assert all(isinstance(total, weft.DeviceArray) for total in totals)
    np.testing.assert_array_equal(totals, np.outer(range(1, 6), X))


def test_a_failure_in_a_stream_is_raised_by_synchronize():
    graph = {
        "inputs": [{"name": "x", "dtype": "int32", "shape": []}],
        "nodes": [{"op": "div", "inputs": ["x", "x"], "outputs": ["y"]}],
        "outputs": ["y"],
    }
    context = weft.load(json.dumps(graph).encode()).context()
    context.run({"x": 0}, cuda_stream=0)
    with pytest.raises(weft.Error, match="division by zero"):
        context.synchronize()
    assert context.run({"x": 4})["y"] == 1


def test_auto_says_why_it_chose_the_cpu():
    with pytest.warns(RuntimeWarning, match="'auto' is the CPU: cuda:0 would not save the time"):
        load(device="auto")
    with pytest.raises(weft.ArgumentError, match="runs on the CPU alone"):
        load(device="cpu").run({"x": X}, cuda_stream=0)
