import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import weft


def one_node(op, dtype="float32", shape=("rows", 3), **attrs):
    graph = {
        "inputs": [{"name": "x", "dtype": dtype, "shape": list(shape)}],
        "nodes": [{"op": op, "inputs": ["x"], "outputs": ["y"], "attrs": attrs}],
        "outputs": ["y"],
    }
    return json.dumps(graph).encode()


def scalar(name, dtype):
    return {"name": name, "dtype": dtype, "shape": []}


COUNTER = json.dumps(
    {
        "inputs": [scalar("trips", "int64"), scalar("start", "float32")],
        "nodes": [
            {
                "op": "loop",
                "inputs": ["trips", "", "start"],
                "outputs": ["count"],
                "attrs": {"carried": 1},
                "subgraphs": [
                    {
                        "inputs": [scalar("i", "int64"), scalar("go", "bool"), scalar("n", "float32")],
                        "nodes": [{"op": "addScalar", "inputs": ["n"], "outputs": ["next"], "attrs": {"alpha": 1}}],
                        "outputs": ["go", "next"],
                    }
                ],
            }
        ],
        "outputs": ["count"],
    }
).encode()
FOREVER = {"trips": 2**62, "start": 0}


def test_loads_a_path_and_describes_it(tmp_path):
    path = tmp_path / "modèle 1.json"
    path.write_bytes(one_node("exp"))
    model = weft.load(path)
    assert model.inputs == [weft.ValueInfo("x", "float32", ("rows", 3), optional=False, sequence=False)]
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_allclose(model.run({"x": x})["y"], np.exp(x), rtol=1e-6)


@pytest.mark.parametrize(
    "dtype",
    ["bool", "int8", "uint16", "int64", "uint64", "float16", "float64", "complex64", "complex128", ml_dtypes.bfloat16],
)
def test_takes_any_dtype_and_strides(dtype):
    model = weft.load(one_node("flatten", np.dtype(dtype).name, order="f"))
    whole = np.arange(48).reshape(8, 6).astype(dtype)
    for x in (whole[::-2, ::2], whole.T[:, :3], np.broadcast_to(whole[0, :3], (4, 3)), whole[:0, :3]):
        y = model.run({"x": x})["y"]
        assert y.dtype == x.dtype
        assert y.tobytes() == x.flatten("F").tobytes()


def test_adapts_awkward_arrays_and_lists():
    model = weft.load(one_node("neg"))
    x = np.array([[1, 2, 3]], np.float32)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(1, 3)
    packed_field = np.array([[(0, 1), (0, 2), (0, 3)]], [("a", "u1"), ("b", "f4")])["b"]
    for given in (x.astype(">f4"), misaligned, packed_field, [[1, 2, 3]]):
        assert model.run({"x": given})["y"].tolist() == [[-1, -2, -3]]


def test_takes_dlpack_tensors():
    x = np.array([[1, 2, 3]], np.float32)

    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    assert weft.load(one_node("neg")).run({"x": Foreign()})["y"].tolist() == [[-1, -2, -3]]


def test_applies_the_flags_of_a_lazy_tensor():
    class Lazy:
        """Like a PyTorch tensor, it exports its stored elements whatever its flags say."""

        def __init__(self, stored):
            self.stored = stored

        def __dlpack__(self, **options):
            return self.stored.__dlpack__(**options)

        def resolve_conj(self):
            return Lazy(self.stored.conj())

        def resolve_neg(self):
            return Lazy(-self.stored)

    model = weft.load(one_node("copy", "complex64", [1]))
    assert model.run({"x": Lazy(np.array([1 + 2j], np.complex64))})["y"].tolist() == [-1 + 2j]


@pytest.mark.parametrize(
    ("dtype", "value", "cause"),
    [
        ("uint8", [300], "300 does not fit"),
        ("uint8", [np.int64(-1)], "-1 does not fit"),
        ("int32", [np.array(2**40)], "does not fit"),
        ("int64", [2**63], "does not fit"),
        ("bool", [2], "int64 values"),
        ("float32", [1e300], "overflow"),
        ("float32", [1j], "complex128 values"),
        ("float32", [[1], [2, 3]], "inhomogeneous"),
    ],
)
def test_refuses_a_list_that_it_would_change(dtype, value, cause):
    with pytest.raises(weft.ArgumentError, match=f"expected an array of {dtype}.*{cause}"):
        weft.load(one_node("copy", dtype, [None])).run({"x": value})


def test_loads_any_kind_of_bytes():
    for source in (bytearray(one_node("neg")), memoryview(one_node("neg"))):
        assert weft.load(source).run({"x": [[1, 2, 3]]})["y"].tolist() == [[-1, -2, -3]]


def test_inputs_are_not_copied():
    huge = np.broadcast_to(np.float32(1), (2**40, 3))
    assert weft.load(one_node("shapeOf")).run({"x": huge})["y"].tolist() == [2**40, 3]


def test_outputs_outlive_later_runs_and_the_model():
    model = weft.load(one_node("neg"))
    outputs = [model.run({"x": np.full((1, 3), i, np.float32)})["y"] for i in range(5)]
    del model
    outputs[0] += 7
    assert [y[0, 0] for y in outputs] == [7, -1, -2, -3, -4]


def test_raises_fitting_exceptions(tmp_path):
    with pytest.raises(OSError, match=r"absent\.onnx"):
        weft.load(tmp_path / "absent.onnx")
    with pytest.raises(weft.Error, match="did you mean 'exp'"):
        weft.load(one_node("expp"))
    model = weft.load(one_node("exp"))
    with pytest.raises(ValueError, match=r"input 'x' is float64\[1, 3\]; expected float32\[rows, 3\]"):
        model.run({"x": np.zeros((1, 3))})
    with pytest.raises(weft.ArgumentError, match="expected an array of float32"):
        model.run({"x": "text"})
    with pytest.raises(weft.ArgumentError, match="expected an array of int64"):
        weft.load(COUNTER).run({"trips": 1.5, "start": 0})
    model.run({"x": np.zeros((1, 3), np.float32)})
    with pytest.raises(weft.ArgumentError, match="input 'x' is missing"):
        model.run({})
    with pytest.raises(MemoryError, match="cap"):
        weft.load(one_node("exp"), memory_cap=100_000).run({"x": np.zeros((100_000, 3), np.float32)})


def test_state_is_carried_and_reset():
    context = weft.load(COUNTER).context()
    context.link_state("count", "start")
    assert [float(context.run({"trips": 2})["count"]) for _ in range(3)] == [2, 4, 6]
    assert not context.run({"trips": 1, "start": 50})["count"].flags.writeable
    assert context.run({"trips": 1})["count"] == 52
    context.reset_state()
    assert context.run({"trips": 1})["count"] == 1


def test_threads_share_a_model():
    model = weft.load(COUNTER)
    with ThreadPoolExecutor(8) as pool:
        counts = pool.map(lambda trips: model.run({"trips": trips, "start": 0})["count"], range(0, 4000, 100))
    assert list(counts) == list(range(0, 4000, 100))


def test_a_run_releases_the_gil_and_can_be_cancelled():
    context = weft.load(COUNTER).context()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(context.run, FOREVER, timeout=60)
        while not run.done():
            context.cancel()
            time.sleep(0.01)
    assert isinstance(run.exception(), weft.CancelledError)
    with pytest.raises(TimeoutError):
        context.run(FOREVER, timeout=0.01)
    assert context.run({"trips": 3, "start": 0})["count"] == 3


def test_answers_ctrl_c():
    model = weft.load(COUNTER)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        model.run(FOREVER, timeout=60)
    signal.signal(signal.SIGINT, previous)
    assert model.run({"trips": 3, "start": 0})["count"] == 3


def test_loads_a_plugin():
    weft.load_plugin(Path(os.environ["WEFT_BUILD_DIR"]) / "lib" / "libsoft_clip.so")
    y = weft.load(one_node("example.SoftClip", limit=3)).run({"x": [[0, 100, -100]]})["y"]
    assert y.tolist() == [[0, 3, -3]]


def scaled_sum():
    graph = weft.Graph()
    graph.add_input("x", "float32", ["n", 64])
    graph.add_constant("w", np.full((64, 64), 0.5, np.float32))
    graph.add_node("matmul", ["x", "w"], ["h"])
    graph.add_node("reduceSum", ["h"], ["y"], axes=np.array([1]))
    graph.add_output("y")
    return graph


def test_a_graph_is_built_converted_and_profiled(tmp_path):
    x = {"x": np.ones((3, 64), np.float32)}
    graph = scaled_sum()
    with pytest.raises(weft.ArgumentError, match="no value named 'z'"):
        graph.add_node("abs", ["z"], ["a"])
    assert weft.load(graph, fetch=["h"]).run(x)["h"][0, 0] == 32
    weft.convert(graph, tmp_path / "whole.weft")
    weft.convert(tmp_path / "whole.weft", tmp_path / "half.weft", weights="float16")
    assert (tmp_path / "half.weft").stat().st_size < (tmp_path / "whole.weft").stat().st_size - 8000
    weft.convert(graph, tmp_path / "live.json", stream={"x": 0}, chunk=3)
    assert weft.load(tmp_path / "live.json").inputs[0].shape == (3, 64)
    with pytest.raises(weft.ArgumentError, match="ends in"):
        weft.convert(graph, tmp_path / "model.onnx")
    model = weft.load(tmp_path / "half.weft")
    assert model.run(x)["y"].tolist() == [2048] * 3
    kernels = model.profile(x, duration=0, trace=tmp_path / "trace.json")
    assert [kernel.node for kernel in kernels] == ["h", "y"]
    assert kernels[0].flops == 2 * 3 * 64 * 64
    assert "traceEvents" in (tmp_path / "trace.json").read_text()


def test_a_run_writes_into_the_callers_array():
    context, x = weft.load(scaled_sum()).context(), {"x": np.ones((3, 64), np.float32)}
    context.prepare(x)
    assert context.peak_memory > 0
    y = np.zeros(6, np.float32)
    assert context.run(x, outputs={"y": y[::2]})["y"].base is y
    assert context.run({"x": 2 * x["x"]})["y"].tolist() == [4096] * 3
    assert y.tolist() == [2048, 0] * 3
    for wrong in (y, np.zeros(3), np.broadcast_to(np.float32(0), 3), [0, 0, 0]):
        with pytest.raises(weft.ArgumentError, match="output 'y'"):
            context.run(x, outputs={"y": wrong})


def test_json_cannot_be_packed(tmp_path):
    with pytest.raises(weft.ArgumentError, match=r"only a \.weft file can be packed"):
        weft.convert(one_node("neg"), tmp_path / "model.json", pack=True)
