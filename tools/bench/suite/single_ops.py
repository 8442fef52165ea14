"""Single ONNX nodes, over their dtypes and over ordinary, thin and short shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from suite.engines import Array

F32, F64, I32, I64, I8, U8, BOOL = "float32", "float64", "int32", "int64", "int8", "uint8", "bool"
REALS, NUMBERS = (F32, F64), (F32, F64, I32, I64, I8, U8)
SQUARE, THIN, FLAT = (500, 500), (80000, 3), (3, 80000)
IMAGE = (1, 64, 56, 56)


@dataclass(frozen=True)
class Noise:
    """A random operand: an input of the graph, unless it is a weight."""

    shape: Sequence[int]
    dtype: str = F32
    low: float = -3
    high: float = 3
    weight: bool = False

    def draw(self, random: np.random.Generator) -> Array:
        if self.dtype == BOOL:
            return np.asarray(random.random(self.shape) < 0.5)
        low = max(self.low, 0) if self.dtype == U8 else self.low
        return np.asarray(random.uniform(low, self.high, self.shape)).astype(self.dtype)

    def __str__(self) -> str:
        return f"{'' if self.dtype == F32 else self.dtype}[{'x'.join(map(str, self.shape))}]"


def weight(*shape: int, low: float = -1, dtype: str = F32) -> Noise:
    return Noise(shape, dtype, low, 1, weight=True)


def places(shape: Sequence[int], size: int) -> Noise:
    return Noise(shape, I64, 0, size)


class Node:
    """An operand is Noise, a constant or None."""

    def __init__(self, op: str, *operands: Any, outputs: int = 1, **attrs: Any) -> None:
        self.op, self.operands, self.outputs, self.attrs = op, operands, outputs, attrs
        shown = [str(x) for x in operands if x is not None]
        shown += [f"{key}={value}" for key, value in attrs.items()]
        self.name = " ".join([op, *(text.replace(", ", ",").replace(" ", ",") for text in shown)])

    def build(self) -> tuple[bytes, dict[str, Array]]:
        """The model, and its inputs."""
        random, helper = np.random.default_rng(0), onnx.helper
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.operands)]
        feeds, constants = {}, []
        for name, x in zip(names, self.operands, strict=True):
            if isinstance(x, Noise) and not x.weight:
                feeds[name] = x.draw(random)
            elif name:
                constants.append(
                    onnx.numpy_helper.from_array(x.draw(random) if isinstance(x, Noise) else np.asarray(x), name)
                )
        results = [f"y{i}" for i in range(self.outputs)]
        graph = helper.make_graph(
            [helper.make_node(self.op, names, results, **self.attrs)],
            self.op,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for n, x in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        return model.SerializeToString(), feeds


def functions() -> Iterator[Node]:
    everywhere = "Abs Neg Sign Relu Floor Ceil Round Reciprocal Exp Sin Cos Tan Atan Sinh Cosh Tanh Asinh Erf Sigmoid"
    activations = "Softplus Softsign HardSigmoid HardSwish Mish Gelu Elu Selu Celu LeakyRelu ThresholdedRelu Shrink"
    domains = {"Sqrt": (0, 9), "Log": (0.1, 9), "Acosh": (1, 9)} | dict.fromkeys(
        ("Asin", "Acos", "Atanh"), (-0.99, 0.99)
    )
    domains |= dict.fromkeys(f"{everywhere} {activations} IsNaN IsInf".split(), (-3, 3))
    for op, (low, high) in domains.items():
        yield from (Node(op, Noise(SQUARE, dtype, low, high)) for dtype in (F32, F64, I32, I8))
    for op in ("Exp", "Sigmoid", "Tanh", "Gelu", "Softplus", "Erf", "Softmax"):
        yield Node(op, Noise(SQUARE, F32, -120, 80))
    yield from (Node(op, Noise(SQUARE, F32, -1e6, 1e6)) for op in ("Sin", "Cos"))
    yield Node("Not", Noise(SQUARE, BOOL))
    yield Node("BitwiseNot", Noise(SQUARE, I32))
    for source in (*NUMBERS, BOOL, "float16"):
        for target in (F32, F64, I32, I64, U8, BOOL, "float16"):
            if source != target:
                yield Node(
                    "Cast", Noise(SQUARE, source, 0, 9), to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))
                )


def arithmetic() -> Iterator[Node]:
    for dtype in NUMBERS:
        x, positive = Noise(SQUARE, dtype), Noise(SQUARE, dtype, 1, 9)
        for op in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "GreaterOrEqual", "BitwiseAnd", "PRelu"):
            yield Node(op, x, positive)
        yield Node("Mod", x, positive, fmod=int(dtype in REALS))
        yield Node("Pow", positive, Noise(SQUARE, dtype, 0, 3))
        yield from (
            Node("Pow", positive, np.array(power, dtype)) for power in ((2, 3, 0.5, 1.7) if dtype in REALS else (2,))
        )
        yield from (Node(op, x, np.array(3, dtype)) for op in ("Mul", "Div", "Greater"))
        yield Node("Clip", x, np.array(1, dtype), np.array(2, dtype))
        yield Node("Where", Noise(SQUARE, BOOL), x, x)
        yield Node("BitShift", x, x, direction="LEFT")
    yield from (Node(op, Noise(SQUARE, BOOL), Noise(SQUARE, BOOL)) for op in ("And", "Or", "Xor", "Equal"))
    for a, b in ((THIN, (3,)), (THIN, (80000, 1)), (FLAT, (3, 1)), (SQUARE, (500,)), ((500, 1), (1, 500))):
        yield from (Node("Add", Noise(a, dtype), Noise(b, dtype)) for dtype in (F32, F64, I64))
    yield from (Node(op, *[Noise(SQUARE)] * 3) for op in ("Sum", "Mean"))


def along_axes() -> Iterator[Node]:
    shapes = [(shape, axis) for shape in (SQUARE, THIN, FLAT) for axis in (0, 1)]
    for shape, axis in (*shapes, ((30000, 8), 1), ((10000, 24), 1), ((3000, 20, 4), 1), ((20000, 4, 3), 1)):
        for dtype in (F32, F64, I32, I64, U8) if shape in (SQUARE, THIN) else (F32,):
            x = Noise(shape, dtype)
            kinds = "Sum Max Mean Min L1 L2 SumSquare LogSumExp Prod" if dtype == F32 else "Sum Max"
            for kind in kinds.split():
                yield Node(f"Reduce{kind}", Noise(shape, dtype, 0.99, 1.01) if kind == "Prod" else x, [axis])
            yield from (Node(op, x, axis=axis) for op in ("ArgMax", "Softmax"))
            yield Node("CumSum", x, np.array(axis))
        x = Noise(shape)
        yield from (Node(op, x, axis=axis) for op in ("ArgMin", "LogSoftmax", "Hardmax", "LpNormalization"))
        yield from (Node("TopK", x, [k], axis=axis, outputs=2) for k in {1, min(shape[axis], 10)})
    for shape in (SQUARE, THIN, (30000, 8), (10000, 24), FLAT):
        for dtype in REALS:
            yield Node("LayerNormalization", Noise(shape, dtype), *[weight(shape[1], dtype=dtype)] * 2)
    for shape in (IMAGE, (4000, 64), THIN, (1000, 64, 4), (1, 3, 300, 300)):
        statistics = [weight(shape[1], low=0.1)] * 4
        yield Node("BatchNormalization", Noise(shape), *statistics)
        yield Node("InstanceNormalization", Noise(shape), *statistics[:2])
        yield from (Node(op, Noise(shape)) for op in ("GlobalAveragePool", "GlobalMaxPool"))
    yield Node("GroupNormalization", Noise(IMAGE), weight(64), weight(64), num_groups=8)
    yield Node("MeanVarianceNormalization", Noise(IMAGE))
    yield Node("LRN", Noise(IMAGE), size=5)


def moves() -> Iterator[Node]:
    orders: list[tuple[tuple[int, ...], tuple[int, ...]]]
    orders = [(SQUARE, (1, 0)), (THIN, (1, 0)), (FLAT, (1, 0)), ((120000, 2), (1, 0)), ((30000, 8), (1, 0))]
    orders += [
        ((30000, 3, 3), (0, 2, 1)),
        (IMAGE, (0, 2, 3, 1)),
        ((300, 300, 3), (1, 0, 2)),
        ((8, 128, 12, 32), (0, 2, 1, 3)),
    ]
    for dtype in (F32, U8, I64):
        yield from (Node("Transpose", Noise(shape, dtype), perm=perm) for shape, perm in orders)
        for shape in (SQUARE, THIN):
            x = Noise(shape, dtype)
            for axis in (0, 1):
                yield Node("Concat", x, x, axis=axis)
                yield Node("Split", x, axis=axis, num_outputs=2, outputs=2)
                yield Node("Gather", x, places([shape[axis]], shape[axis]), axis=axis)
                yield Node("GatherElements", x, places(shape, shape[axis]), axis=axis)
                yield Node("Tile", x, [2 - axis, 1 + axis])
                yield from (
                    Node("Slice", x, [start], [end], [axis], [step])
                    for start, end, step in ((1, 10**6, 1), (0, 10**6, 2), (-1, -(10**6), -1))
                )
            yield from (Node("Pad", x, [1, 1, 1, 1], mode=mode) for mode in ("constant", "reflect", "edge"))
            yield Node("Expand", Noise((shape[0], 1), dtype), list(shape))
    for shape in (SQUARE, THIN):
        x = Noise(shape)
        yield Node("GatherND", x, places((50000, 1) if shape == THIN else (50000, 2), 500))
        yield Node("ScatterND", x, places((400, 1), 500), Noise((400, shape[1])), reduction="add")
        yield Node("ScatterElements", x, places(shape, shape[1]), x, axis=1, reduction="add")
        yield from (Node("Compress", x, Noise([shape[axis]], BOOL), axis=axis) for axis in (0, 1))
        yield Node("NonZero", Noise(shape, BOOL))
        yield Node("Trilu", x)
        yield Node("OneHot", places(shape[:1], shape[1]), np.array(shape[1]), np.array([0, 1], F32))
        yield Node("ReverseSequence", x, places(shape[:1], shape[1]), batch_axis=0, time_axis=1)
    yield Node("Unique", Noise([100000], I64, 0, 5000))
    yield Node("Range", *(Noise((), F32, number, number) for number in (0, 250000, 1)))
    yield from (Node("DepthToSpace", Noise(IMAGE), blocksize=2, mode=mode) for mode in ("DCR", "CRD"))
    yield Node("SpaceToDepth", Noise(IMAGE), blocksize=2)


def products() -> Iterator[Node]:
    shapes: list[tuple[tuple[int, ...], tuple[int, ...]]] = [
        ((256, 256), (256, 256)),
        ((1, 1000), (1000, 500)),
        (SQUARE, (500, 1)),
        (THIN, (3, 3)),
        ((30000, 8), (8, 2)),
    ]
    shapes += [((3, 3), FLAT), (FLAT, THIN), ((20000, 3, 3),) * 2, ((10000, 4, 4), (10000, 4, 1)), ((2000, 8, 8),) * 2]
    for a, b in (*shapes, ((500, 16, 16),) * 2, ((250000,),) * 2):
        yield from (Node("MatMul", Noise(a, dtype), Noise(b, dtype)) for dtype in (F32, F64, I32))
        yield Node("MatMul", Noise(a), weight(*b))
    yield Node("Gemm", Noise((64, 512)), weight(512, 512), weight(512), transB=1)
    yield Node("Einsum", Noise(THIN), Noise(THIN), equation="ij,ij->i")
    yield Node("Einsum", Noise((8, 64, 32)), Noise((8, 64, 32)), equation="bik,bjk->bij")
    yield from (Node("Det", Noise(shape)) for shape in ((10000, 3, 3), (64, 24, 24)))
    yield Node("MatMulInteger", Noise((128, 384), U8), Noise((384, 384), I8, weight=True))
    for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        for batch, size in ((1, 8), (64, 8), (1, 128)):
            matrix = Noise((1, gates * size, size), F32, -0.1, 0.1, weight=True)
            yield Node(op, Noise((50, batch, size)), matrix, matrix, hidden_size=size)


def windows() -> Iterator[Node]:
    for inputs, outputs in ((1, 1), (1, 8), (3, 3), (3, 16), (8, 1), (32, 1), (8, 8), (17, 17), (64, 64)):
        side = int((300000 / max(inputs, outputs)) ** 0.5)
        for stride in (1, 2):
            yield Node("Conv", Noise((1, inputs, side * side)), weight(outputs, inputs, 9), strides=[stride])
            image = Noise((1, inputs, side, side))
            yield Node(
                "Conv", image, weight(outputs, inputs, 3, 3), weight(outputs), pads=[1] * 4, strides=[stride] * 2
            )
        yield Node("Conv", image, weight(outputs, inputs, 1, 1))
        yield Node(
            "ConvTranspose",
            Noise((1, inputs, side // 2, side // 2)),
            weight(inputs, outputs, 4, 4),
            strides=[2, 2],
            pads=[1] * 4,
        )
    for channels in (1, 3, 12, 64):
        side = int((300000 / channels) ** 0.5)
        image, signal = Noise((1, channels, side, side)), Noise((1, channels, side * side))
        yield Node("Conv", image, weight(channels, 1, 5, 5), group=channels, pads=[2] * 4)
        yield Node("Conv", signal, weight(channels, 1, 31), group=channels)
        yield Node("ConvTranspose", signal, weight(channels, 1, 12), group=channels, strides=[2])
        for op in ("MaxPool", "AveragePool"):
            yield Node(op, image, kernel_shape=[2, 2], strides=[2, 2])
            yield from (Node(op, image, kernel_shape=[size] * 2, pads=[size // 2] * 4) for size in (3, 9))
            yield Node(op, signal, kernel_shape=[4], strides=[4])
        for mode in ("nearest", "linear", "cubic"):
            yield from (
                Node("Resize", image, None, np.array([1, 1, scale, scale], F32), mode=mode) for scale in (0.5, 2)
            )
        yield Node("GridSample", image, Noise((1, side, side, 2), F32, -1, 1))
    yield Node("Conv", Noise((1, 128, 33, 33)), weight(64, 128, 3, 3), dilations=[36, 36], pads=[36] * 4)
    yield Node("Conv", Noise((1, 1, 48000)), weight(1, 1, 41), strides=[3])
    yield Node("Conv", Noise((1, 1, 48000)), weight(80, 1, 400), strides=[160])
    yield Node("Conv", Noise((1, 4, 24, 24, 24)), weight(4, 4, 3, 3, 3))
    yield Node("ConvTranspose", Noise((1, 514, 200)), weight(514, 1, 512), strides=[128])
    yield Node("ConvInteger", Noise((1, 32, 28, 28), U8), Noise((32, 32, 3, 3), I8, weight=True))
    yield Node("MaxPool", Noise(IMAGE), kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield from (Node("MaxPool", Noise(IMAGE, dtype), kernel_shape=[3, 3], strides=[2, 2]) for dtype in (U8, F64))
    yield Node("LpPool", Noise(IMAGE), kernel_shape=[2, 2], strides=[2, 2])
    yield Node("Col2Im", Noise((1, 144, 3844)), [64, 64], [3, 3])
    yield Node(
        "RoiAlign",
        Noise(IMAGE),
        Noise((50, 4), F32, 0, 56),
        places([50], 1),
        output_height=7,
        output_width=7,
        sampling_ratio=2,
    )
    yield Node(
        "NonMaxSuppression", Noise((1, 2000, 4), F32, 0, 99), Noise((1, 4, 2000), F32, 0, 1), [50], np.array([0.5], F32)
    )


def signals() -> Iterator[Node]:
    yield from (
        Node("DFT", Noise((64000 // n, n, parts)), onesided=2 - parts) for n in (8, 400, 512) for parts in (1, 2)
    )
    yield Node("STFT", Noise((1, 32000, 1)), np.array(160), weight(512))
    for shape in (SQUARE, THIN):
        yield Node("DynamicQuantizeLinear", Noise(shape), outputs=3)
        for scale in (np.float32(0.1), weight(shape[1], low=0.1)):
            yield Node("QuantizeLinear", Noise(shape), scale)
            yield Node("DequantizeLinear", Noise(shape, U8, 0, 255), scale)


def all_nodes() -> list[Node]:
    nodes = [
        node for family in (functions, arithmetic, along_axes, moves, products, windows, signals) for node in family()
    ]
    return list({node.name: node for node in nodes}.values())
