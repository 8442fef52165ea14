"""weft.onnxruntime beside the real package: each call gives the same result, or the same type of exception."""

import json
import queue
import subprocess
import sys
import threading
import time

import numpy as np
import onnx.parser
import onnxruntime
import pytest
import weft.onnxruntime

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def parsed(text):
    header = """<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3], producer_name: "maker", domain: "d",
                 doc_string: "about", metadata_props: ["rate": "16000"]>"""
    return onnx.parser.parse_model(header + text).SerializeToString()


SUM = parsed("g (float[N,3] x, float[3] w) => (float[N,?] y, int64[2] s) <float[3] w={1,2,3}> {y=Add(x,w) s=Shape(x)}")
KINDS = parsed(
    """g (string[A] t, optional(float[2]) o, seq(double[B]) q, bool[unk,0] b, float[A,2] p)
         => (string[A] u, bool h, seq(double[B]) r, seq(map(int64, float[])) m)
       {u=Identity(t) h=OptionalHasElement(o) r=Identity(q) m=ai.onnx.ml.ZipMap<classlabels_int64s=[4,2]>(p)}"""
)
ENDLESS = parsed(
    """g (float[] x) => (float[] y) <bool t={1}> {y=Loop("", t, x) <body=b(int64 i, bool c, float[] v)
         => (bool d, float[] u) {d=Identity(c) u=Neg(v)}>}"""
)


def plain(value):
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tolist(), value.flags.writeable, value.flags.c_contiguous
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value


def outcome(call, runtime):
    try:
        return plain(call(runtime))
    except Exception as error:
        return type(error).__name__


def session(runtime, model=SUM, **settings):
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    for name, value in settings.items():
        setattr(options, name, value)
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def described(loaded):
    groups = loaded.get_inputs(), loaded.get_outputs(), loaded.get_overridable_initializers()
    return [[str(each) for each in group] for group in groups]


def attributes(of):
    return {name: str(getattr(of, name)) for name in dir(of) if name[0] != "_" and not callable(getattr(of, name))}


def with_fixed_batch(runtime):
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("N", 2)
    return runtime.InferenceSession(SUM, options).get_inputs()[0].shape


def terminated(runtime):
    options = runtime.RunOptions()
    options.terminate = True
    return session(runtime).run(None, {"x": X}, options)


def asynchronously(runtime, x):
    answers, loaded = queue.Queue(), session(runtime, intra_op_num_threads=2)
    loaded.run_async(["s"], {"x": x}, lambda results, data, error: answers.put((results, data, bool(error))), 7)
    return answers.get(timeout=10)


def value_facts(runtime):
    x = X.copy()
    value = runtime.OrtValue.ortvalue_from_numpy(x)
    value.update_inplace(X + 1)
    queries = (
        "shape data_type element_type device_name tensor_size_in_bytes numpy is_tensor has_value is_tensor_sequence"
    )
    return x, value.data_ptr() == x.ctypes.data, [getattr(value, name)() for name in queries.split()]


def bound(runtime, rows=2):
    loaded = session(runtime)
    binding, y = loaded.io_binding(), np.zeros((rows, 3), np.float32)
    binding.bind_input("x", "cpu", 0, np.float32, X.shape, X.ctypes.data)
    binding.bind_ortvalue_input("w", runtime.OrtValue.ortvalue_from_numpy(X[1]))
    binding.bind_output("s")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.synchronize_inputs()
    loaded.run_with_iobinding(binding)
    return y, binding.copy_outputs_to_cpu(), [value.shape() for value in binding.get_outputs()]


def run_graph(runtime, text, **inputs):
    return session(runtime, parsed(text)).run(None, inputs)


KINDS_FEED = {"t": np.array(["é"]), "q": [np.ones(2)], "b": np.zeros((1, 0), bool), "p": X[:1, :2]}
CALLS = {
    "ports": lambda r: described(session(r)),
    "ports of every kind": lambda r: described(session(r, KINDS)),
    "values of every kind": lambda r: session(r, KINDS).run(None, KINDS_FEED),
    "metadata": lambda r: attributes(session(r).get_modelmeta()),
    "providers": lambda r: (session(r).get_providers(), session(r).get_provider_options()),
    "bad providers": lambda r: r.InferenceSession(SUM, providers=[("CPUExecutionProvider",)]).get_providers(),
    "too many provider options": lambda r: r.InferenceSession(
        SUM, None, ["CPUExecutionProvider"], [{}, {}]
    ).get_providers(),
    "defaults": lambda r: (attributes(r.SessionOptions()), attributes(r.RunOptions())),
    "unknown option": lambda r: session(r, threads=1),
    "option of a wrong type": lambda r: session(r, graph_optimization_level=1),
    "unknown entry": lambda r: r.SessionOptions().get_session_config_entry("a"),
    "fixed batch": with_fixed_batch,
    "all outputs": lambda r: session(r).run(None, {"x": X}),
    "chosen outputs": lambda r: session(r).run(["s", "y", "s"], {"x": X[::-1], "w": X[0]}),
    "a list": lambda r: session(r).run(["y"], {"x": [[1, 2, 3]]}),
    "a value": lambda r: session(r).run(["y"], {"x": r.OrtValue.ortvalue_from_numpy(X)}),
    "values": lambda r: session(r).run_with_ort_values(["y"], {"x": r.OrtValue.ortvalue_from_numpy(X)})[0].numpy(),
    "one element for a scalar": lambda r: run_graph(
        r, "g (float x, float[3] z) => (float[3] y) {y=Add(x,z)}", x=X[1, :1], z=X[0]
    ),
    "missing input": lambda r: session(r).run(None, {}),
    "unknown input": lambda r: session(r).run(None, {"x": X, "z": X}),
    "unknown output": lambda r: session(r).run(["z"], {"x": X}),
    "a name for a list": lambda r: session(r).run("y", {"x": X}),
    "wrong dtype": lambda r: session(r).run(None, {"x": X.astype(float)}),
    "wrong rank": lambda r: session(r).run(None, {"x": X[0]}),
    "wrong size": lambda r: session(r).run(None, {"x": X.T}),
    "failing reshape": lambda r: run_graph(
        r, "g (float[N] x) => (float[2] y) <int64[1] s={2}> {y=Reshape(x,s)}", x=X[0]
    ),
    "failing gather": lambda r: run_graph(r, "g (float[N] x) => (float[1] y) <int64[1] s={9}> {y=Gather(x,s)}", x=X[0]),
    "no file": lambda r: session(r, "/nonexistent/model.onnx"),
    "no model": lambda r: session(r, b"junk junk"),
    "half a model": lambda r: session(r, SUM[:70]),
    "no path": lambda r: session(r, 3),
    "a senseless graph": lambda r: session(r, parsed("g (float[3] x) => (float[3] y) {y=Add(x)}")),
    "terminated": terminated,
    "async": lambda r: asynchronously(r, X),
    "failing async": lambda r: asynchronously(r, X.T),
    "value": value_facts,
    "empty value": lambda r: r.OrtValue.ortvalue_from_shape_and_type([2, 5], onnx.TensorProto.INT32).data_type(),
    "value of strings": lambda r: r.OrtValue.ortvalue_from_numpy(np.array(["a"])),
    "binding": bound,
    "binding of a wrong shape": lambda r: bound(r, 3),
    "nothing bound": lambda r: (loaded := session(r)).run_with_iobinding(loaded.io_binding()),
    "unknown binding": lambda r: session(r).io_binding().bind_cpu_input("z", X),
    "enums": lambda r: [
        {name: int(value) for name, value in getattr(r, kind).__members__.items()}
        for kind in weft.onnxruntime.__all__
        if hasattr(getattr(r, kind), "__members__")
    ],
    "version": lambda r: (r.__version__, r.get_version_string()),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_does_what_the_real_one_does(name):
    expected = outcome(CALLS[name], onnxruntime)
    assert expected != "NameError"
    assert outcome(CALLS[name], weft.onnxruntime) == expected


@pytest.mark.parametrize("name", ["InferenceSession", "RunOptions", "IOBinding", "OrtValue", "OrtMemoryInfo"])
def test_a_class_has_every_method(name):
    ours = getattr(weft.onnxruntime, name)
    ours = ours("Cpu", 0, 0, 0) if name == "OrtMemoryInfo" else ours
    assert {each for each in dir(getattr(onnxruntime, name)) if each[0] != "_"} <= set(dir(ours))


@pytest.mark.parametrize("settings", [{"enable_profiling": True}, {"optimized_model_filepath": "out.onnx"}])
def test_what_weft_cannot_do_is_an_error(settings):
    with pytest.raises(weft.onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented, match=next(iter(settings))):
        session(weft.onnxruntime, **settings)


def test_an_absent_provider_is_a_warning():
    with pytest.warns(UserWarning, match="CoreML"):
        loaded = weft.onnxruntime.InferenceSession(SUM, providers=["CoreMLExecutionProvider"])
    assert loaded.get_providers() == ["CPUExecutionProvider"]


def test_another_thread_can_terminate_a_run():
    options = weft.onnxruntime.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    start = time.monotonic()
    assert outcome(lambda r: session(r, ENDLESS).run(None, {"x": X}, options), weft.onnxruntime) == "Fail"
    assert time.monotonic() - start > 0.04


def test_the_number_of_threads_takes_effect():
    script = f"""
import os, numpy as np, weft.onnxruntime as ort
counts = [len(os.listdir("/proc/self/task"))]
for threads in (1, 3):
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession({parsed("g (float[N] x) => (float[N] y) {y=Exp(x)}")!r}, options)
    session.run(None, {{"x": np.zeros(1 << 22, np.float32)}})
    counts.append(len(os.listdir("/proc/self/task")))
print(counts[1] - counts[0], counts[2] - counts[0])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "2"]


def test_a_script_and_its_children_find_weft_under_the_other_name(tmp_path):
    (tmp_path / "beside.py").write_text("")
    (tmp_path / "script.py").write_text("""
import importlib.metadata, json, subprocess, sys
import beside, onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
child = subprocess.check_output([sys.executable, "-c", "import onnxruntime as o; print(o.get_build_info())"], text=True)
same = InferenceSession is onnxruntime.InferenceSession
summary = importlib.metadata.metadata("onnxruntime")["Summary"]
print(json.dumps([__name__, sys.argv[1:], same, "Weft" in child, summary]))
sys.exit(3)""")
    command = [sys.executable, "-m", "weft.onnxruntime", tmp_path / "script.py", "-x", "1"]
    result = subprocess.run(command, capture_output=True, check=False)
    assert result.returncode == 3, result.stderr
    assert json.loads(result.stdout) == ["__main__", ["-x", "1"], True, True, "The API of ONNX Runtime, on Weft"]
