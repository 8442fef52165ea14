"""Streaming models, against the whole-signal models that they are made from."""

import json
import os
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import weft

WEFT = Path(os.environ["WEFT_BUILD_DIR"]).resolve() / "bin/weft"
END = 2**62


class Net:
    """A JSON graph on x, which is [1, channels, time]. Its layers keep that form."""

    def __init__(self, seed=0, channels=3, length="time"):
        self.rng = np.random.default_rng(seed)
        self.channels = channels
        self.rate = Fraction(1)
        self.least_chunk = 1
        self.inputs = [{"name": "x", "dtype": "float32", "shape": ["batch", channels, length]}]
        self.constants, self.nodes = [], []

    def constant(self, value, dtype="float32"):
        self.constants.append({"name": f"c{len(self.constants)}", "dtype": dtype, "value": np.asarray(value).tolist()})
        return self.constants[-1]["name"]

    def weights(self, *shape, scale=0.4):
        return self.constant(scale * self.rng.standard_normal(shape))

    def op(self, op, *inputs, **attrs):
        self.nodes.append({"op": op, "inputs": inputs, "outputs": [f"{op}{len(self.nodes)}"], "attrs": attrs})
        return self.nodes[-1]["outputs"][0]

    def file(self, *outputs):
        named = [{"name": f"y{i}", "from": value} for i, value in enumerate(outputs)]
        parts = {"inputs": self.inputs, "constants": self.constants, "nodes": self.nodes, "outputs": named}
        return json.dumps(parts).encode()

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def change_rate(self, down, up=1):
        self.least_chunk = int(np.lcm(self.least_chunk, (self.rate / down).denominator))
        self.rate *= Fraction(up, down)

    def window(self):
        kernel, stride, dilation = self.number(1, 4), self.pick(1, 1, 2, 3), self.number(1, 3)
        self.change_rate(stride)
        padding = self.pick(
            {"pads": [self.number(0, kernel - 1), self.number(0, kernel - 1)]}, {"autoPad": "sameUpper"}
        )
        return kernel, {"strides": [stride], "dilations": [dilation], **padding}

    def conv(self, x):
        kernel, attrs = self.window()
        groups = self.pick(1, self.channels)
        filters = self.weights(self.channels, self.channels // groups, kernel)
        return self.op("conv", x, filters, self.weights(self.channels), groups=groups, **attrs)

    def conv_2d(self, x):
        image = self.op("transpose", self.op("unsqueeze", x, axes=[1]), perm=[0, 1, 3, 2])
        image = self.op("conv", image, self.weights(2, 1, 3, 3), self.weights(2), pads=[self.number(0, 2), 1, 0, 1])
        return self.op("transpose", self.op("reduceMax", image, axes=[1], keepDims=False), perm=[0, 2, 1])

    def pool(self, x):
        kernel, attrs = self.window()
        kind, more = self.pick(("maxPool", {}), ("averagePool", {}), ("averagePool", {"divisor": "padded"}))
        return self.op(kind, x, kernel=[kernel], **attrs, **more)

    def conv_transpose(self, x):
        kernel, stride = self.number(1, 5), self.number(1, 3)
        self.change_rate(1, stride)
        filters, bias = self.weights(self.channels, self.channels, kernel), self.weights(self.channels)
        pads = [self.number(0, 2), self.number(0, 2)]
        return self.op("convTranspose", x, filters, bias, strides=[stride], pads=pads, dilations=[self.number(1, 2)])

    def pad(self, x):
        mode = self.pick("constant", "constant", "reflect", "symmetric", "edge")
        pads = [self.number(-2, 7), self.number(-2, 3)]
        return self.op("pad", x, self.constant(0.5), pads=pads, axes=[2], mode=mode)

    def slice(self, x):
        step = self.pick(1, 1, 2)
        self.change_rate(step)
        return self.op("slice", x, starts=[self.number(0, 5)], ends=[self.pick(END, -3)], axes=[-1], steps=[step])

    def prefix(self, x):
        return self.op("concat", self.weights(1, self.channels, self.number(1, 6)), x, axis=2)

    def upsample(self, x):
        self.change_rate(1, 2)
        coordinates, rounding = self.pick("halfPixel", "asymmetric"), self.pick("floor", "halfUp", "ceil")
        mode = self.pick("nearest", "linear", "cubic")
        return self.op("resize", x, scales=[1, 1, 2], mode=mode, coordinates=coordinates, rounding=rounding)

    def unfold(self, x):
        self.change_rate(1, 2)
        pairs = self.op("concat", *(self.op("unsqueeze", v, axes=[3]) for v in (x, self.op("cos", x))), axis=3)
        return self.op("reshape", pairs, shape=[1, self.channels, -1])

    def recurrent(self, x):
        kind, gates = self.pick(("rnn", 1), ("gru", 3), ("lstm", 4))
        size = self.channels
        operands = [self.weights(1, gates * size, size), self.weights(1, gates * size, size)]
        operands += [self.weights(1, 2 * gates * size), None, self.pick(None, self.weights(1, 1, size))]
        y = self.op(kind, self.op("transpose", x, perm=[2, 0, 1]), *operands)
        return self.op("transpose", self.op("squeeze", y, axes=[1]), perm=[1, 2, 0])

    def running_sum(self, x):
        small = self.op("scal", x, alpha=0.01)
        return self.op("cumSum", small, axis=2, exclusive=self.pick(False, True))

    def filter(self, x):
        sos = self.constant([[0.3, 0.2, 0.1, 1, -0.5, 0.2]])
        return self.pick(
            lambda: self.op("sosfilt", x, sos),
            lambda: self.op("sosfilt", x, sos, self.weights(1, 1, self.channels, 2)),
            lambda: self.op("lfilter", x, self.weights(3), self.constant([1, -0.6])),
            lambda: self.op("fftConvolve", x, self.weights(self.number(1, 6)), mode=self.pick("full", "same", "valid")),
        )()

    def resample(self, x):
        up, down = self.pick((2, 1), (1, 2), (3, 2), (2, 3))
        self.change_rate(down, up)
        return self.op("resamplePoly", x, self.pick(None, self.weights(self.number(1, 9))), up=up, down=down)

    def spectral_mask(self, x):
        hop = self.pick(2, 3, 4)
        self.change_rate(hop, hop)
        window = self.constant(np.hamming(8))
        pairs = self.op("asReal", self.op("stft", x, window, hop=hop))
        return self.op("istft", self.op("asComplex", self.op("tanh", pairs)), window, hop=hop)

    def dense(self, x):
        mixed = self.op("transpose", self.op("matmul", self.weights(self.channels, self.channels), x), perm=[0, 2, 1])
        mixed = self.op("matmul", self.op("layerNorm", mixed, epsilon=0.1), self.weights(self.channels, self.channels))
        return self.op("transpose", self.op("softmax", mixed, axis=2), perm=[0, 2, 1])

    def branches(self, x):
        """As in a U-Net: down, along and up, cut to the length of the skip, and joined with it."""
        self.change_rate(2, 2)
        size = self.channels
        low = self.op("conv", x, self.weights(size, size, 4), self.weights(size), strides=[2], pads=[1, 2])
        low = self.op("conv", self.op("tanh", low), self.weights(size, size, 3), pads=[1, 1])
        high = self.op("convTranspose", low, self.weights(size, size, 4), strides=[2], pads=[1, 1])
        length = self.op("slice", self.op("shapeOf", x), starts=[2], ends=[3])
        high = self.op("slice", high, starts=[0], ends={"from": length}, axes=[2])
        ones = self.op("broadcastTo", self.constant(1), shape={"from": self.op("shapeOf", x)})
        return self.op("conv", self.op("concat", x, high, ones, axis=1), self.weights(size, 3 * size, 1))


LAYERS = [
    *(Net.conv, Net.conv, Net.conv_2d, Net.pool, Net.conv_transpose, Net.pad, Net.pad, Net.slice, Net.prefix),
    *(Net.upsample, Net.unfold, Net.recurrent, Net.running_sum, Net.filter, Net.resample, Net.spectral_mask),
    *(Net.dense, Net.branches),
]


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape).astype(np.float32)


def streamed(model, signals, chunk, others=None, context=None):
    """Each output's chunks, joined and without the delay."""
    context = context or model.context()
    length = next(iter(signals.values())).shape[-1]
    runs = [
        context.run({**(others or {}), **{name: x[..., at : at + chunk] for name, x in signals.items()}})
        for at in range(0, length, chunk)
    ]
    joined = {}
    for name in runs[0]:
        axis, delay = (int(model.metadata[f"stream.{key}.{name}"]) for key in ("axis", "delay"))
        joined[name] = np.moveaxis(np.concatenate([run[name] for run in runs], axis), axis, -1)[..., delay:]
    return joined


def assert_starts(whole, actual):
    """At least half of it must have come out."""
    assert whole.shape[-1] / 2 <= actual.shape[-1] <= whole.shape[-1]
    np.testing.assert_allclose(actual, whole[..., : actual.shape[-1]], rtol=0, atol=2e-5 * np.abs(whole).max())


@pytest.mark.parametrize("seed", range(300))
def test_random_graphs_give_the_start_of_the_whole_result(seed):
    net = Net(seed)
    values = ["x"]
    for _ in range(net.number(1, 5)):
        values.append(net.pick(*LAYERS)(net, values[-1]))
    file = net.file(values[-1], net.pick(*values))
    x = noise(1, 3, net.least_chunk * 21 * max(4, 48 // net.least_chunk))
    whole = weft.load(file, threads=1, optimize=False).run({"x": x})
    for chunk in (net.least_chunk * k for k in (1, 3, 7)):
        model = weft.load(file, threads=1, stream={"x": 2}, chunk=chunk)
        assert int(model.metadata["stream.least_chunk"]) == net.least_chunk
        for name, actual in streamed(model, {"x": x}, chunk).items():
            assert_starts(whole[name], actual)


def causal_net(length="time"):
    net = Net(length=length)
    y = "x"
    for dilation in (1, 2, 40):
        padded = net.op("pad", y, pads=[2 * dilation, 0], axes=[2])
        y = net.op("add", y, net.op("tanh", net.op("conv", padded, net.weights(3, 3, 3), dilations=[dilation])))
    chomped = net.op("slice", net.op("conv", y, net.weights(3, 3, 3), pads=[2, 2]), starts=[0], ends=[-2], axes=[2])
    return net.file(chomped)


@pytest.mark.parametrize("length", ["time", 128])
def test_a_causal_model_has_no_delay_and_starts_again_when_reset(length):
    x = noise(1, 3, 128)
    model = weft.load(causal_net(length), stream={"x": -1}, chunk=16)
    assert ([v.name for v in model.inputs], [v.name for v in model.outputs]) == (["x"], ["y0"])
    assert model.metadata["stream.delay.y0"] == "0"
    context = model.context()
    first = streamed(model, {"x": x}, 16, context=context)["y0"]
    assert_starts(weft.load(causal_net()).run({"x": x})["y0"], first)
    context.reset_state()
    np.testing.assert_array_equal(streamed(model, {"x": x}, 16, context=context)["y0"], first)
    with pytest.raises(weft.Error, match=r"model\.context"):
        model.run({"x": x[..., :16]})


def test_several_inputs_and_a_recurrent_layer_across_time():
    net = Net()
    net.inputs += [{**net.inputs[0], "name": "far"}, {"name": "gain", "dtype": "float32", "shape": [3, 1]}]
    mixed = net.op("sub", net.op("mul", "x", "gain"), net.op("conv", "far", net.weights(3, 3, 5), pads=[2, 2]))
    across = net.op("transpose", mixed, perm=[1, 2, 0])
    across = net.op("gru", across, net.weights(2, 6, 1), net.weights(2, 6, 2), direction="bidirectional")
    file = net.file(net.op("transpose", across, perm=[0, 1, 3, 2]))
    signals, others = {"x": noise(1, 3, 40), "far": noise(1, 3, 40)[..., ::-1]}, {"gain": noise(3, 1)}
    model = weft.load(file, stream={"x": 2, "far": 2}, chunk=4)
    assert model.metadata["stream.delay.y0"] == "2"
    assert_starts(weft.load(file).run({**signals, **others})["y0"], streamed(model, signals, 4, others)["y0"])


def test_a_round_trip_through_bytes_streams_along_any_axis():
    net = Net()
    scale, zero = net.constant(0.05), net.constant(3, "int8")
    file = net.file(net.op("dequantize", net.op("quantize", "x", scale, zero, axis=2), scale, zero, axis=2))
    x = noise(1, 3, 12)
    actual = streamed(weft.load(file, stream={"x": 2}, chunk=4), {"x": x}, 4)["y0"]
    assert_starts(weft.load(file).run({"x": x})["y0"], actual)


def over_time(net):
    return net.op("transpose", "x", perm=[2, 0, 1])


def length_of(net):
    return net.op("cast", net.op("gather", net.op("shapeOf", "x"), net.constant(2, "int64")), dtype="float32")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda n: n.op("reduceMean", "x", axes=[2]), "'reduceMean0'.*all of that axis"),
        (lambda n: n.op("attention", *[n.op("transpose", "x", perm=[0, 2, 1])] * 3), "'attention1'.*whole signal"),
        (lambda n: n.op("matmul", n.op("transpose", "x", perm=[0, 2, 1]), "x"), "'matmul1'.*every step of another"),
        (
            lambda n: n.op("lstm", over_time(n), n.weights(2, 4, 3), n.weights(2, 4, 1), direction="bidirectional"),
            "'lstm1'.*'bidirectional'",
        ),
        (lambda n: n.op("div", "x", length_of(n)), "'div3'.*'shapeOf0'.*length of the signal"),
        (lambda n: n.op("slice", "x", starts=[-4], ends=[END], axes=[2]), "'slice0'.*from the end"),
        (lambda n: n.op("slice", "x", starts=[0], ends=[4], axes=[2]), "'slice0'.*however long"),
        (lambda n: n.op("concat", "x", "x", axis=2), "'concat0'.*after the end"),
        (lambda n: n.op("reshape", "x", shape=[-1]), "'reshape0'.*mixes time"),
        (lambda n: n.op("reshape", "x", shape=[3, 2, -1]), "'reshape0'.*fixed number of parts"),
        (lambda n: n.op("cumSum", "x", axis=2, reverse=True), "'cumSum0'.*from the end"),
        (lambda n: n.op("pad", "x", pads=[1, 0], axes=[2], mode="wrap"), "'pad0'.*with its end"),
        (
            lambda n: n.op("maxPool", n.op("maxPool", "x", kernel=[2], strides=[2]), kernel=[3], strides=[3]),
            "of 6, such as 6 or 12",
        ),
    ],
)
def test_what_cannot_stream_is_named(make, message):
    net = Net()
    with pytest.raises(weft.Error, match=message):
        weft.load(net.file(make(net)), stream={"x": 2}, chunk=8)


@pytest.mark.parametrize(
    ("stream", "chunk", "message"),
    [
        ({"z": 2}, 4, "no input 'z'"),
        ({"x": 3}, 4, "input 'x'.*axis 3"),
        ({"x": 2}, 0, "chunk is 0"),
        ({}, 4, "no input"),
    ],
)
def test_bad_options_are_named(stream, chunk, message):
    with pytest.raises(weft.Error, match=message):
        weft.load(causal_net(), stream=stream, chunk=chunk)


def cli(*arguments):
    return subprocess.run([WEFT, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("name", "flags"), [("live.weft", []), ("live.weft", ["--pack"]), ("live.json", [])])
def test_the_command_line_converts_and_feeds_a_whole_file(tmp_path, name, flags):
    net = Net(5)
    whole, live = tmp_path / "whole.json", tmp_path / name
    whole.write_bytes(net.file(net.recurrent(net.spectral_mask(net.op("maxPool", "x", kernel=[3], pads=[1, 1])))))
    cli("convert", whole, live, "--stream", "x=2", "--chunk", 12, *flags)
    x = noise(1, 3, 205)
    np.save(tmp_path / "x.npy", x)
    cli("run", live, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    assert_starts(weft.load(whole).run({"x": x})["y0"], np.load(tmp_path / "y.npy"))
    assert "delayed by 12 steps along axis 2" in cli("inspect", live)
    assert json.loads(cli("inspect", live, "--json"))["state_bytes"] > 0
    assert "agrees" in cli("compare", live)


def test_an_example_settles_the_batch(tmp_path):
    (tmp_path / "whole.json").write_bytes(causal_net())
    cli("convert", tmp_path / "whole.json", tmp_path / "live.weft", "--stream=x=2", "--chunk=5", "--shape=x=2x3x100")
    x = noise(2, 3, 100)
    actual = streamed(weft.load(tmp_path / "live.weft"), {"x": x}, 5)["y0"]
    assert_starts(weft.load(causal_net()).run({"x": x})["y0"], actual)


def running_total(**changes):
    state = {"name": "total", "dtype": "int32", "shape": [], "first": {"dtype": "int32", "value": 100}, "next": "y"}
    nodes = [
        {"op": "div", "inputs": ["total", "x"], "outputs": ["share"]},
        {"op": "add", "inputs": ["total", "share"], "outputs": ["y"]},
    ]
    inputs = [{"name": "x", "dtype": "int32", "shape": []}]
    return json.dumps({"inputs": inputs, "state": [state | changes], "nodes": nodes, "outputs": ["y"]}).encode()


@pytest.mark.parametrize("source", [running_total(), "tests/graph/format/data/version-2.weft"])
def test_declared_state_outlasts_runs_and_failures(source):
    context = weft.load(source).context()
    assert context.run({"x": 10})["y"] == 110
    with pytest.raises(weft.Error, match="zero"):
        context.run({"x": 0})
    assert context.run({"x": 10})["y"] == 121
    with pytest.raises(weft.Error, match="no input 'total'"):
        context.run({"x": 1, "total": 1})
    shares = weft.load(source, fetch=["share"]).context()
    assert [shares.run({"x": 10}) for _ in range(2)] == [{"share": 10}, {"share": 11}]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"next": "z"}, "state 'total'.*'z'"),
        ({"next": None}, "state 'total'.*'next'"),
        ({"first": {"dtype": "int32", "value": [1]}}, "its first value is int32\\[1\\]"),
        ({"next": "x", "shape": [2], "first": None}, "next value of state 'total' is int32\\[\\]"),
    ],
)
def test_bad_state_is_named(changes, message):
    with pytest.raises(weft.Error, match=message):
        weft.load(running_total(**changes))


def test_the_command_line_refuses_signals_that_do_not_match(tmp_path):
    graph = {"nodes": [{"op": "add", "inputs": ["a", "b"], "outputs": ["y"]}], "outputs": ["y"]}
    graph["inputs"] = [{"name": name, "dtype": "float32", "shape": ["time"]} for name in "ab"]
    weft.convert(json.dumps(graph).encode(), tmp_path / "live.weft", stream={"a": 0, "b": 0}, chunk=4)
    np.savez(tmp_path / "in.npz", a=np.zeros(8, np.float32), b=np.zeros(12, np.float32))
    result = subprocess.run(
        [WEFT, "run", tmp_path / "live.weft", "-i", tmp_path / "in.npz"], capture_output=True, text=True
    )
    assert "input 'b' has 12 steps; expected 8" in result.stderr

    del graph["inputs"][0]["shape"]
    with pytest.raises(weft.Error, match="input 'a' has no declared shape"):
        weft.load(json.dumps(graph).encode(), stream={"a": 0}, chunk=4)
