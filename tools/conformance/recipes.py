"""Each recipe adds a node or two with odd sizes and attributes. Invalid ones are rejected later."""

from collections.abc import Callable
from typing import Any

import numpy as np
from builder import Builder, Value
from onnx import TensorProto, helper

RECIPES: list[Callable[[Builder], None]] = []
NUMBERS = (np.float32, np.float32, np.float64, np.float16, np.int32, np.int64, np.int8, np.uint8)


def recipe(function: Callable[[Builder], None]) -> Callable[[Builder], None]:
    RECIPES.append(function)
    return function


def numbers(g: Builder, shape: list[int] | None = None, dtype: Any = None) -> Value:
    dtype = dtype or g.choice(*NUMBERS)
    return g.exact(g.shape() if shape is None else shape, dtype, 0 if dtype == np.uint8 else -5, 5)


def broadcastable(g: Builder, shape: list[int]) -> list[int]:
    return [g.choice(1, size, size) for size in shape[g.integer(0, len(shape)) :]]


@recipe
def activation(g: Builder) -> None:
    names = "Relu Sigmoid Tanh Erf Exp Sin Cos Atan Asinh Softplus Softsign Elu Selu Celu LeakyRelu HardSigmoid"
    op = g.choice(*f"{names} HardSwish Mish Gelu Abs Neg Clip".split())
    bounds = {"min": g.maybe(g.choice(-1.0, 0.0, 0.75)), "max": g.maybe(g.choice(0.5, 6.0))}
    g.op(op, g.tensor(), alpha=g.maybe(0.3), beta=g.maybe(0.4), approximate=g.maybe("tanh"), **bounds)


@recipe
def rough_function(g: Builder) -> None:
    names = "Floor Ceil Round Sign Log Sqrt Reciprocal Asin Acosh Atanh ThresholdedRelu Shrink IsNaN IsInf Hardmax Abs"
    x = numbers(g)
    g.op(g.choice(*names.split()), x, lambd=g.maybe(1.5), bias=g.maybe(1.0), axis=g.maybe(g.axis(x.rank)))


@recipe
def arithmetic(g: Builder) -> None:
    x = g.tensor()
    other = g.exact(broadcastable(g, x.shape), constant=0.7)
    g.op(g.choice("Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean", "PRelu"), *g.choice((x, other), (other, x)))


@recipe
def rough_arithmetic(g: Builder) -> None:
    x = numbers(g)
    signs = g.choice(1, 1 if x.array.dtype == np.uint8 else -1)
    other = g.given(signs * g.numbers.integers(1, 3, broadcastable(g, x.shape), endpoint=True), x.array.dtype)
    op = g.choice("Div", "Mod", "Pow", "Mul", "Sub", "Equal", "Less", "GreaterOrEqual", "BitwiseXor")
    if op == "Pow" and x.array.dtype.kind != "f" and signs < 0 and not x.array.all():
        return  # A division by zero.
    (y,) = g.op(op, x, other, fmod=int(x.array.dtype.kind == "f" or g.chance(0.5)))
    if y.array.dtype == np.bool_:
        g.op("Where", y, x, other)


@recipe
def cast(g: Builder) -> None:
    x = g.exact(g.shape(), g.choice(*NUMBERS), 0, 5)
    for _ in range(g.integer(1, 3)):
        (x,) = g.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(g.choice(np.bool_, *NUMBERS))))


@recipe
def reduction(g: Builder) -> None:
    kind = g.choice("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")
    x = (
        g.tensor()
        if kind == "LogSumExp" or g.chance(0.7)
        else numbers(g, dtype=g.choice(np.float64, np.int32, np.int64))
    )
    axes = g.choice(None, [], g.axes(x.rank), g.axes(x.rank), g.axes(x.rank))
    g.op(f"Reduce{kind}", x, axes=axes, keepdims=g.integer(0, 1), noop_with_empty_axes=g.integer(0, 1))


@recipe
def selection(g: Builder) -> None:
    x = numbers(g)
    axis = g.axis(x.rank)
    if g.chance(0.5):
        g.op(g.choice("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.integer(0, 1), select_last_index=g.integer(0, 1))
    else:
        k = g.integer(0, x.shape[axis])
        g.op("TopK", x, outputs=2, axis=axis, k=k, K=[k], largest=g.integer(0, 1))


@recipe
def data_dependent(g: Builder) -> None:
    x = numbers(g, dtype=g.choice(np.float32, np.int64))
    axis = g.maybe(g.axis(x.rank))
    if g.chance(0.3):
        g.op("NonZero", x)
    elif g.chance(0.5):
        g.op("Unique", x, outputs=4, axis=axis, sorted=g.integer(0, 1))
    else:
        g.op("Compress", x, g.exact([g.integer(0, min(x.shape[axis or 0], x.array.size))], np.bool_, 0, 1), axis=axis)


@recipe
def along_an_axis(g: Builder) -> None:
    x = g.tensor()
    op = g.choice("Softmax", "LogSoftmax", "CumSum", "LpNormalization", "Flatten")
    flags = {"exclusive": g.integer(0, 1), "reverse": g.integer(0, 1), "p": g.integer(1, 2)}
    g.op(op, x, axis=g.axis(x.rank), **flags)


@recipe
def view(g: Builder) -> None:
    x = g.tensor()
    g.op("Transpose", x, perm=g.maybe(g.random.sample(range(x.rank), x.rank)))
    (x,) = g.op("Unsqueeze", g.tensor(), axes=g.axes(x.rank + 1, 1))
    if g.chance(0.5):
        g.op("Squeeze", x, axes=g.maybe([x.shape.index(1)]))
    else:
        g.op("Expand", x, shape=[g.choice(1, 3 if size == 1 else size) for size in x.shape])


@recipe
def reshape(g: Builder) -> None:
    x = g.tensor()
    if g.chance(0.5):
        shape = g.random.sample(x.shape, x.rank)
        shape[g.axis(x.rank)] = g.choice(-1, 0)
        g.op("Reshape", x, shape=shape)
        return
    (sizes,) = g.op("Shape", x)
    (kept,) = g.op("Gather", sizes, indices=g.axes(x.rank))
    (wanted,) = g.op("Concat", kept, g.given([-1], np.int64), axis=0)
    g.op("Reshape", x, wanted)


@recipe
def cut(g: Builder) -> None:
    x = g.tensor()
    axes = g.axes(x.rank)
    if g.chance(0.6):
        steps = [g.choice(1, 1, 2, 3, -1, -2) for _ in axes]
        ends = [g.choice(g.integer(-6, 6), 2**62 if step > 0 else -(2**62)) for step in steps]
        g.op("Slice", x, starts=g.integers(len(axes), -4, 3), ends=ends, axes=axes, steps=steps)
        return
    size = x.shape[axes[0]]
    first = g.integer(0, size)
    sizes = g.maybe([first, size - first])
    parts = g.op("Split", x, outputs=2, axis=axes[0], split=sizes, num_outputs=None if sizes else 2)
    g.op("Concat", parts[1], x, parts[0], axis=axes[0])


@recipe
def rearrange(g: Builder) -> None:
    x = g.tensor()
    axes = g.axes(x.rank)
    op = g.choice("Tile", "Trilu", "CenterCropPad", "DepthToSpace", "SpaceToDepth", "EyeLike")
    if "Depth" in op:
        x = g.exact([2, 36, 6, 6])
    blocks = {"blocksize": g.integer(1, 3), "mode": g.choice("DCR", "CRD")}
    diagonal = {"k": g.maybe(g.integer(-4, 4)), "upper": g.integer(0, 1)}
    g.op(op, x, repeats=g.integers(x.rank, 0, 3), shape=g.integers(len(axes), 1, 8), axes=axes, **blocks, **diagonal)


@recipe
def pad(g: Builder) -> None:
    x = g.tensor()
    axes = g.maybe(g.axes(x.rank)) if g.opset >= 18 else None
    pads = g.integers(2 * len(axes or x.shape), g.choice(0, 0, -1), 3)
    value = g.maybe(g.choice(0.0, -1.5))
    mode = g.choice("constant", "constant", "reflect", "edge", "wrap" if g.opset >= 19 else "edge")
    g.op("Pad", x, pads=pads, axes=axes, mode=mode, value=value, constant_value=value)


@recipe
def gather(g: Builder) -> None:
    x = g.tensor()
    axis = g.axis(x.rank)
    size = max(x.shape[axis], 1)
    op = g.choice("Gather", "GatherElements", "ScatterElements")
    shape = g.integers(g.integer(0, 2), 0, 3) if op == "Gather" else [g.integer(min(n, 1), n) for n in x.shape]
    indices = g.exact(shape, g.choice(np.int32, np.int64), -size if g.opset >= 11 else 0, size - 1)
    if op != "ScatterElements":
        g.op(op, x, indices, axis=axis)
    elif g.opset >= 18:
        g.op(op, x, indices, g.exact(shape), axis=axis, reduction=g.choice("add", "mul", "min", "max"))


@recipe
def gather_nd(g: Builder) -> None:
    x = g.tensor()
    batch = g.integer(0, x.rank - 1) if g.opset >= 12 and g.chance(0.5) else 0
    depth = g.integer(1, x.rank - batch)
    size = max(min(x.shape), 1)
    indices = g.exact([*x.shape[:batch], 3, depth], np.int64, -size, size - 1)
    (picked,) = g.op("GatherND", x, indices, batch_dims=batch)
    if batch == 0 and g.opset >= 18:
        g.op("ScatterND", x, indices, picked, reduction=g.choice("add", "max"))


@recipe
def generate(g: Builder) -> None:
    dtype = g.choice(np.float32, np.int64, np.int32)
    step = g.given(g.choice(1, 3, -2), dtype)
    g.op("Range", numbers(g, [], dtype), numbers(g, [], dtype), step)
    indices = g.exact(g.shape(2), np.int64, -6, 6)
    g.op("OneHot", indices, g.given(g.integer(1, 5), np.int64), g.exact([2]), axis=g.axis(3))


@recipe
def scan(g: Builder) -> None:
    x = g.tensor(g.integer(2, 4))
    axis = g.axis(x.rank)
    state = g.exact([size for other, size in enumerate(x.shape) if other != axis % x.rank])
    names = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("old", "item", "new", "shown")]
    step = helper.make_node(g.choice("Add", "Sub", "Max"), ["item", "old"], ["new"])
    body = helper.make_graph([step, helper.make_node("Neg", ["old"], ["shown"])], "body", names[:2], names[2:])
    attributes = {"scan_input_axes": [axis], "scan_output_axes": [g.axis(x.rank)]}
    attributes |= {"scan_input_directions": [g.integer(0, 1)], "scan_output_directions": [g.integer(0, 1)]}
    if g.opset >= 9 and 0 not in x.shape:
        g.op("Scan", state, x, outputs=2, body=body, num_scan_inputs=1, **attributes)


@recipe
def product(g: Builder) -> None:
    x = g.tensor()
    columns = g.choice([], [1], [5], [19])
    batch = broadcastable(g, x.shape[:-2]) if columns and g.chance(0.4) else []
    (y,) = g.op("MatMul", x, g.weights(*batch, x.shape[-1], *columns))
    g.op("Add", y, g.weights(*broadcastable(g, y.shape)))


@recipe
def gemm(g: Builder) -> None:
    x = g.tensor(2)
    trans_a, trans_b, columns = g.integer(0, 1), g.integer(0, 1), g.integer(1, 20)
    shape = [x.shape[1 - trans_a], columns]
    c = g.maybe(g.weights(*broadcastable(g, [x.shape[trans_a], columns])))
    w = g.weights(*(shape[::-1] if trans_b else shape))
    g.op("Gemm", x, w, c, transA=trans_a, transB=trans_b, alpha=g.maybe(-0.5), beta=g.maybe(g.choice(0.0, 2.0)))


@recipe
def einsum(g: Builder) -> None:
    sizes = {letter: g.integer(1, 4) for letter in "abcdE"}
    terms = ["".join(g.random.choices("abcdE", k=g.integer(1, 3))) for _ in range(g.integer(1, 3))]
    letters = sorted(set("".join(terms)))
    result = "".join(g.random.sample(letters, g.integer(0, len(letters))))
    dots, batch = g.choice(("", []), ("...", [2]))
    equation = ",".join(dots + term for term in terms) + g.choice("", f"->{dots}{result}", f"->{result}{dots}")
    g.op("Einsum", *(g.exact(batch + [sizes[letter] for letter in term]) for term in terms), equation=equation)


@recipe
def quantized(g: Builder) -> None:
    x = g.exact(g.shape(2), low=-20, high=20)
    dtype, axis = g.choice(np.int8, np.uint8), g.axis(2)
    each = g.choice([], [x.shape[axis]]) if g.opset >= 13 else []
    scale, zero = g.given(g.numbers.choice([0.125, 0.25, 2], each), np.float32), g.exact(each, dtype, 0, 100)
    (q,) = g.op("QuantizeLinear", x, scale, zero, axis=axis)
    g.op("DequantizeLinear", q, scale, zero, axis=axis)
    w = g.exact([x.shape[1], 7], dtype, 0, 60, constant=0.8)
    g.op("MatMulInteger", q, w, g.maybe(g.exact([], dtype, 0, 9)), g.maybe(g.exact(g.choice([], [7]), dtype, 0, 9)))


@recipe
def signal(g: Builder) -> None:
    parts = g.integer(1, 2)
    onesided = int(parts == 1 and g.chance(0.5))
    if g.chance(0.5):
        x = g.exact([*g.shape(3), parts])
        inverse = int(not onesided and g.chance(0.5))
        g.op(
            "DFT", x, dft_length=g.maybe(g.integer(1, 12)), axis=g.choice(1, 2, -2), onesided=onesided, inverse=inverse
        )
        return
    length = g.integer(2, 12)
    x = g.exact([2, length + g.integer(0, 20), parts])
    window = g.maybe(g.weights(length))
    g.op("STFT", x, frame_step=g.integer(1, 7), window=window, frame_length=length, onesided=onesided)
