"""The stand-in libonnxruntime.so beside the real one, through the table of its C API."""

import ctypes
import os
import queue
import re
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import onnx.helper
import onnxruntime
import pytest
from test_onnxruntime_api import SUM, X, parsed

ROOT = Path(__file__).parents[2]
STAND_IN = Path(os.environ.get("WEFT_BUILD_DIR", ROOT / "build/release")) / "lib/weft/libonnxruntime.so"
REAL = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*"))
ENTRIES = re.findall(r"(STATUS|VALUE)\((\w+)\)", (ROOT / "stand_in/entries.def").read_text())
INDICES = {name: index for index, (_, name) in enumerate(ENTRIES)}
TENSOR, SEQUENCE, MAP, STRING = 1, 2, 3, 8
LABELS = parsed(
    """g (string[N] t, map(string, float[]) d) => (string[N] u, seq(map(string, float[])) m)
       {u=Identity(t) p=ai.onnx.ml.DictVectorizer<string_vocabulary=["x","y"]>(d)
        m=ai.onnx.ml.ZipMap<classlabels_strings=["b","a"]>(p)}"""
)


class StatusError(Exception):
    pass


def array_of(kind, items):
    return (kind * len(items))(*items)


class Api:
    def __init__(self, path):
        base = ctypes.CDLL(str(path)).OrtGetApiBase
        base.restype = POINTER(c_void_p)
        self.table_of = ctypes.CFUNCTYPE(POINTER(c_void_p), ctypes.c_uint32)(base()[0])
        self.table = self.table_of(32)
        self.environment = self.get("CreateEnv", 4, b"test")
        self.allocator = self.get("GetAllocatorWithDefaultOptions")
        self.host = self.get("CreateCpuMemoryInfo", 0, 0)

    def raw(self, name, result, *arguments):
        wide = [c_int64(each) if isinstance(each, int) else each for each in arguments]
        return ctypes.CFUNCTYPE(result)(self.table[INDICES[name]])(*wide)

    def call(self, name, *arguments):
        if status := self.raw(name, c_void_p, *arguments):
            facts = self.raw("GetErrorCode", c_int, status), self.raw("GetErrorMessage", c_char_p, status).decode()
            self.raw("ReleaseStatus", None, status)
            raise StatusError(*facts)

    def get(self, name, *arguments, kind=c_void_p):
        out = kind()
        self.call(name, *arguments, byref(out))
        return out.value

    def session(self, model=SUM):
        options = self.get("CreateSessionOptions")
        self.call("SetIntraOpNumThreads", options, 2)
        return self.get("CreateSessionFromArray", self.environment, model, len(model), options)

    def tensor(self, array):
        shape, kind = array_of(c_int64, array.shape), onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        if kind != STRING:
            return self.get(
                "CreateTensorWithDataAsOrtValue", self.host, array.ctypes.data, array.nbytes, shape, array.ndim, kind
            )
        value = self.get("CreateTensorAsOrtValue", self.allocator, shape, array.ndim, kind)
        self.call("FillStringTensor", value, array_of(c_char_p, [each.encode() for each in array]), array.size)
        return value

    def describe_tensor(self, info):
        rank = self.get("GetDimensionsCount", info, kind=c_size_t)
        sizes, names = (c_int64 * rank)(), (c_char_p * rank)()
        self.call("GetDimensions", info, sizes, rank)
        self.call("GetSymbolicDimensions", info, names, rank)
        count = self.get("GetTensorShapeElementCount", info, kind=c_int64) if sizes and -1 not in sizes else 1
        return self.get("GetTensorElementType", info, kind=c_int), list(sizes), list(names), count

    def describe(self, info):
        kind = self.get("GetOnnxTypeFromTypeInfo", info, kind=c_int)
        if kind == TENSOR:
            return self.describe_tensor(self.get("CastTypeInfoToTensorInfo", info))
        if kind == SEQUENCE:
            return [self.describe(self.get("GetSequenceElementType", self.get("CastTypeInfoToSequenceTypeInfo", info)))]
        info = self.get("CastTypeInfoToMapTypeInfo", info)
        return {self.get("GetMapKeyType", info, kind=c_int): self.describe(self.get("GetMapValueType", info))}

    def read(self, value):
        if not self.get("IsTensor", value, kind=c_int):
            count = self.get("GetValueCount", value, kind=c_size_t)
            return [self.read(self.get("GetValue", value, i, self.allocator)) for i in range(count)]
        kind, shape, _, count = self.describe_tensor(self.get("GetTensorTypeAndShape", value))
        if kind != STRING:
            size = self.get("GetTensorSizeInBytes", value, kind=c_size_t)
            return kind, shape, ctypes.string_at(self.get("GetTensorMutableData", value), size)
        size = self.get("GetStringTensorDataLength", value, kind=c_size_t)
        text, offsets = ctypes.create_string_buffer(size), (c_size_t * count)()
        self.call("GetStringTensorContent", value, text, size, offsets, count)
        return text.raw, list(offsets)

    def run(self, session, inputs, names, options=None, entry="Run", *rest):
        outputs = (c_void_p * len(names))()
        self.kept = (
            array_of(c_char_p, inputs),
            array_of(c_void_p, [*inputs.values()]),
            array_of(c_char_p, names),
            outputs,
        )
        self.call(entry, session, options, *self.kept[:2], len(inputs), self.kept[2], len(names), outputs, *rest)
        return outputs

    def results(self, *arguments):
        return [self.read(value) for value in self.run(*arguments)]


def ports(api, model):
    session = api.session(model)
    return [
        (
            api.get(f"SessionGet{kind}Name", session, i, api.allocator, kind=c_char_p),
            api.describe(api.get(f"SessionGet{kind}TypeInfo", session, i)),
        )
        for kind in ("Input", "Output", "OverridableInitializer")
        for i in range(api.get(f"SessionGet{kind}Count", session, kind=c_size_t))
    ]


def metadata(api):
    session = api.session()
    facts = api.get("SessionGetModelMetadata", session)
    api.raw("ReleaseSession", None, session)
    keys, count = POINTER(c_char_p)(), c_int64()
    api.call("ModelMetadataGetCustomMetadataMapKeys", facts, api.allocator, byref(keys), byref(count))
    names = ("ProducerName", "GraphName", "Domain", "Description", "GraphDescription")
    return (
        [api.get(f"ModelMetadataGet{name}", facts, api.allocator, kind=c_char_p) for name in names],
        api.get("ModelMetadataGetVersion", facts, kind=c_int64),
        keys[: count.value],
        [
            api.get("ModelMetadataLookupCustomMetadataMap", facts, api.allocator, key, kind=c_char_p)
            for key in (b"rate", b"producer")
        ],
    )


def outputs_outlive_runs(api):
    session, large = api.session(), np.arange(90000, dtype=np.float32).reshape(-1, 3)
    first = api.run(session, {b"x": api.tensor(large), b"w": api.tensor(X[1])}, [b"y"])[0]
    second = api.run(session, {b"x": api.tensor(large)}, [b"y"])[0]
    api.raw("ReleaseSession", None, session)
    return api.read(first), api.read(second)


def strings_and_maps(api):
    numbers = np.float32([3, 4])
    parts = array_of(c_void_p, [api.tensor(np.array(["z", "x"], object)), api.tensor(numbers)])
    inputs = {b"t": api.tensor(np.array(["é", "", "word"], object)), b"d": api.get("CreateValue", parts, 2, MAP)}
    return api.results(api.session(LABELS), inputs, [b"u", b"m"])


def bound(api):
    session, y = api.session(), np.zeros_like(X)
    binding = api.get("CreateIoBinding", session)
    api.call("BindInput", binding, b"x", api.tensor(X))
    api.call("BindOutputToDevice", binding, b"s", api.host)
    api.call("BindOutput", binding, b"y", api.tensor(y))
    api.call("RunWithBinding", session, api.get("CreateRunOptions"), binding)
    names, lengths, values, count = c_void_p(), POINTER(c_size_t)(), POINTER(c_void_p)(), c_size_t()
    api.call("GetBoundOutputNames", binding, api.allocator, byref(names), byref(lengths), byref(count))
    api.call("GetBoundOutputValues", binding, api.allocator, byref(values), byref(count))
    later = api.results(session, {b"x": api.tensor(X[:1])}, [b"y"])
    return (
        y.tolist(),
        ctypes.string_at(names, 2),
        lengths[:2],
        [api.read(each) for each in values[: count.value]],
        later,
    )


def asynchronously(api):
    answers = queue.Queue()
    callback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t, c_void_p)(lambda *all: answers.put(all))
    api.callback = callback
    outputs = api.run(api.session(), {b"x": api.tensor(X)}, [b"y"], None, "RunAsync", callback, 7)
    data, _, count, status = answers.get(timeout=10)
    return data, count, status, api.read(outputs[0])


def terminated(api):
    options = api.get("CreateRunOptions")
    api.call("RunOptionsSetTerminate", options)
    return api.results(api.session(), {b"x": api.tensor(X)}, [b"y"], options)


def entries(api):
    options, text, size = api.get("CreateSessionOptions"), ctypes.create_string_buffer(9), c_size_t(9)
    api.call("AddSessionConfigEntry", options, b"key", b"value")
    api.call("GetSessionConfigEntry", api.get("CloneSessionOptions", options), b"key", text, byref(size))
    return text.value, size.value, api.get("HasSessionConfigEntry", options, b"other", kind=c_int)


CALLS = {
    "ports": lambda api: ports(api, SUM),
    "ports of maps": lambda api: ports(api, LABELS),
    "metadata": metadata,
    "run": lambda api: api.results(api.session(), {b"x": api.tensor(X)}, [b"s", b"y"]),
    "one element for a scalar": lambda api: api.results(
        api.session(parsed("g (float x) => (int64 y) {y=Size(x)}")), {b"x": api.tensor(X[1, :1])}, [b"y"]
    ),
    "outputs outlive runs": outputs_outlive_runs,
    "strings and maps": strings_and_maps,
    "binding": bound,
    "async": asynchronously,
    "terminated": terminated,
    "entries": entries,
    "element": lambda api: api.get("TensorAt", api.tensor(X), array_of(c_int64, [1, 2]), 2) - X.ctypes.data,
    "memory": lambda api: api.get("MemoryInfoGetName", api.get("GetTensorMemoryInfo", api.tensor(X)), kind=c_char_p),
    "no such element": lambda api: api.get("TensorAt", api.tensor(X), array_of(c_int64, [2, 0]), 2),
    "small buffer": lambda api: api.get(
        "CreateTensorWithDataAsOrtValue", api.host, X.ctypes.data, 4, array_of(c_int64, [2]), 1, 1
    ),
    "strings in a buffer": lambda api: api.get(
        "CreateTensorWithDataAsOrtValue", api.host, X.ctypes.data, X.nbytes, array_of(c_int64, [1]), 1, STRING
    ),
    "wrong input": lambda api: api.results(api.session(), {b"x": api.tensor(X[0])}, [b"y"]),
    "unknown output": lambda api: api.results(api.session(), {b"x": api.tensor(X)}, [b"z"]),
    "no file": lambda api: api.get("CreateSession", api.environment, b"/nonexistent.onnx", None),
    "no model": lambda api: api.session(b"junk junk"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_does_what_the_real_one_does(name):
    def outcome(path):
        try:
            return CALLS[name](Api(path))
        except StatusError as error:
            return "status", error.args[0]

    assert outcome(STAND_IN) == outcome(REAL)


def test_every_version_is_served_with_its_symbol():
    api = Api(STAND_IN)
    assert all(api.table_of(version) for version in range(1, 33))
    assert not api.table_of(0)
    find = ctypes.CDLL(None).dlvsym
    find.argtypes, find.restype = (c_void_p, c_char_p, c_char_p), c_void_p
    for version in (b"VERS_1.4.0", b"VERS_1.17.1", b"VERS_1.32.0"):
        assert find(ctypes.CDLL(str(STAND_IN))._handle, b"OrtGetApiBase", version)
    assert not hasattr(ctypes.CDLL(str(STAND_IN)), "weft_model_load")


def test_an_entry_that_is_missing_names_itself():
    api = Api(STAND_IN)
    for name in ("EnableProfiling", "KernelContext_GetInput", "AddInitializer", ENTRIES[-1][1]):
        with pytest.raises(StatusError, match=f"9, '{name} is not implemented"):
            api.call(name)
    assert api.raw("GetTrainingApi", c_void_p, 1) is None
    with pytest.raises(StatusError, match="null"):
        api.get("SessionGetInputCount", None)
