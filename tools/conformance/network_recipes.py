"""Recipes for the layers of neural networks."""

from typing import Any

import numpy as np
from builder import Builder, Value
from recipes import broadcastable, recipe


def image(g: Builder) -> Value:
    return g.tensor(g.choice(3, 4, 4, 4, 5))


def window(g: Builder, kernel: list[int]) -> dict[str, Any]:
    """A window no larger than its padded input: the peers each treat a larger one in their own way."""
    axes = len(kernel)
    attributes = {"kernel_shape": kernel, "strides": g.maybe(g.integers(axes, 1, 3))}
    if g.chance(0.3):
        # A longer stride can ask for negative padding, which is a stated difference: see docs/onnx.md.
        strides = g.maybe([g.integer(1, min(size + 1, 3)) for size in kernel])
        return attributes | {"auto_pad": g.choice("SAME_UPPER", "SAME_LOWER", "VALID"), "strides": strides}
    return attributes | {"pads": g.maybe([g.integer(0, size - 1) for size in kernel * 2])}


def kernel_within(g: Builder, x: Value) -> tuple[list[int], list[int] | None]:
    dilations = g.maybe(g.integers(x.rank - 2, 1, 2))
    steps = dilations or [1] * (x.rank - 2)
    return [g.integer(1, min(max(n - 1, 0) // d + 1, 4)) for n, d in zip(x.shape[2:], steps, strict=True)], dilations


@recipe
def convolution(g: Builder) -> None:
    x = image(g)
    channels = max(x.shape[1], 1)
    groups = g.choice(1, 1, channels)
    kernel, dilations = kernel_within(g, x)
    count = groups * g.choice(1, 2, 5)
    w = g.weights(count, channels // groups, *kernel)
    g.op("Conv", x, w, g.maybe(g.weights(count)), group=groups, dilations=dilations, **window(g, kernel))


@recipe
def transposed_convolution(g: Builder) -> None:
    x = image(g)
    if 0 in x.shape[2:]:
        return
    axes = x.rank - 2
    groups = g.choice(1, 1, max(x.shape[1], 1))
    kernel = g.integers(axes, 1, 4)
    attributes = window(g, kernel)
    if "auto_pad" in attributes:  # With a longer stride, ONNX Runtime's output is shorter than specified.
        attributes["strides"] = [g.integer(1, size) for size in kernel]
    extra = [g.integer(0, stride - 1) for stride in attributes["strides"] or [1] * axes]
    w, bias = g.weights(x.shape[1], 2, *kernel), g.maybe(g.weights(2 * groups))
    dilations = g.maybe(g.integers(axes, 1, 2))
    g.op("ConvTranspose", x, w, bias, group=groups, dilations=dilations, output_padding=g.maybe(extra), **attributes)


@recipe
def pool(g: Builder) -> None:
    op = g.choice("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool", "GlobalAveragePool", "GlobalMaxPool")
    indexed = op == "MaxPool" and g.opset >= 8 and g.chance(0.4)
    x = g.exact(g.shape(4)) if indexed else image(g)
    if 0 in x.shape[2:]:
        return
    kernel, dilations = kernel_within(g, x)
    attributes = window(g, kernel)
    if "auto_pad" not in attributes:
        attributes |= {"dilations": dilations, "ceil_mode": g.integer(0, 1)}
    flags = {"count_include_pad": g.integer(0, 1), "storage_order": g.integer(0, 1), "p": g.integer(1, 3)}
    g.op(op, x, outputs=2 if indexed else 1, **attributes, **flags)


@recipe
def unpool(g: Builder) -> None:
    x = g.exact(g.shape(4))
    kernel = [g.integer(1, min(max(size, 1), 3)) for size in x.shape[2:]]
    if g.opset >= 9 and 0 not in x.shape:
        most, indices = g.op("MaxPool", x, outputs=2, kernel_shape=kernel, strides=kernel)
        g.op("MaxUnpool", most, indices, output_shape=x.shape, kernel_shape=kernel, strides=kernel)


@recipe
def quantized_convolution(g: Builder) -> None:
    x = g.exact(g.shape(g.integer(3, 4)), np.uint8, 0, 255)
    channels = max(x.shape[1], 1)
    groups = g.choice(1, channels)
    kernel, dilations = kernel_within(g, x)
    count = groups * g.choice(1, 3)
    w = g.exact([count, channels // groups, *kernel], np.uint8, 0, 30, constant=0.8)
    x_zero, w_zero, y_zero = (g.exact([], np.uint8, 0, most, constant=0.8) for most in (255, 30, 255))
    attributes = window(g, kernel) | {"group": groups, "dilations": dilations}
    if g.chance(0.5):
        g.op("ConvInteger", x, w, x_zero, w_zero, **attributes)
        return
    x_scale, y_scale = g.given(0.25, np.float32), g.given(2, np.float32)
    w_scale = g.given(g.numbers.choice([0.125, 0.25], g.choice([], [count])), np.float32)
    bias = g.maybe(g.exact([count], np.int32, -500, 500, constant=0.8))
    g.op("QLinearConv", x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias, **attributes)


@recipe
def channel_norm(g: Builder) -> None:
    x = image(g)
    channels = x.shape[1]
    op = g.choice("BatchNormalization", "InstanceNormalization", "GroupNormalization", "LRN")
    parameters = [] if op == "LRN" else [g.weights(channels), g.weights(channels)]
    if op == "BatchNormalization":
        parameters += [g.weights(channels), g.exact([channels], low=0.5, constant=0.9)]
    g.op(op, x, *parameters, epsilon=0.1, num_groups=g.choice(1, max(channels, 1)), size=g.choice(1, 3, 5), alpha=0.3)


@recipe
def layer_norm(g: Builder) -> None:
    x = g.tensor()
    axis = g.axis(x.rank)
    scale = g.weights(*g.choice(x.shape[axis:], broadcastable(g, x.shape[axis:])))
    if g.chance(0.3):
        g.op("RMSNormalization", x, scale, axis=axis, epsilon=0.1)
    else:
        bias = g.maybe(g.weights(*scale.shape))
        g.op("LayerNormalization", x, scale, bias, outputs=g.choice(1, 3), axis=axis, epsilon=0.1)


@recipe
def resize(g: Builder) -> None:
    x = g.tensor(4)
    transform = g.choice(
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"
    )
    mode = g.choice("nearest", "linear", "cubic" if g.opset >= 11 else "linear")
    attributes: dict[str, Any] = {
        "mode": mode,
        "coordinate_transformation_mode": transform,
        "nearest_mode": g.choice("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "cubic_coeff_a": g.maybe(-0.5),
        "exclude_outside": int(mode == "cubic" and g.chance(0.5)),
        "antialias": int(mode != "nearest" and g.chance(0.3)),
        "extrapolation_value": 3.0,
        "roi": [0.0, 0.0, 0.25, -0.125, 1.0, 1.0, 0.75, 1.25] if g.opset < 13 or "crop" in transform else None,
    }
    if g.opset < 13 or g.chance(0.5):
        # From opset 19, shrinking with aligned corners is a stated difference: see docs/onnx.md.
        scales = (1.0, 1.5, 2.0, 2.25) + (() if transform == "align_corners" and g.opset >= 19 else (0.5, 0.75))
        attributes["scales"] = [1.0, 1.0, g.choice(*scales), g.choice(*scales)]
    else:
        attributes["sizes"] = x.shape[:2] + g.integers(2, 1, 12)
    g.op("Resize" if g.opset >= 10 else "Upsample", x, **attributes)


@recipe
def sample(g: Builder) -> None:
    x = g.tensor(4)
    prefix = "" if g.opset >= 20 else "bi"
    mode = g.choice("nearest", f"{prefix}linear", f"{prefix}cubic")
    grid = g.exact([x.shape[0], 3, 5, 2], low=-1.5, high=1.5)
    # A reflected point halfway between two pixels is a stated difference: see docs/onnx.md.
    padding = g.choice("zeros", "border", "zeros" if mode == "nearest" else "reflection")
    g.op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=g.integer(0, 1))


@recipe
def detect(g: Builder) -> None:
    boxes = np.sort(g.numbers.integers(0, 24, (2, 9, 2, 2)), axis=2).reshape(2, 9, 4) / 4
    if g.chance(0.5):
        scores = g.given(g.numbers.permutation(54).reshape(2, 3, 9) / 54, np.float32)
        limits = {"max_output_boxes_per_class": [g.integer(0, 6)], "iou_threshold": [0.31], "score_threshold": [0.2]}
        g.op("NonMaxSuppression", g.given(boxes, np.float32), scores, center_point_box=g.integer(0, 1), **limits)
        return
    inputs = g.exact([2, 3, 5, 7]), g.given(boxes[0], np.float32), g.exact([9], np.int64, 0, 1)
    transform = g.choice("half_pixel", "output_half_pixel")
    sizes = {"output_height": g.integer(1, 3), "output_width": 2, "sampling_ratio": g.integer(0, 2)}
    g.op("RoiAlign", *inputs, mode=g.choice("avg", "max"), coordinate_transformation_mode=transform, **sizes)


@recipe
def recurrent(g: Builder) -> None:
    x = g.tensor(3)
    op, gates = g.choice(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = g.choice("forward", "reverse", "bidirectional")
    ways, hidden = 2 if direction == "bidirectional" else 1, g.choice(1, 3, 9)
    steps, batch, width = x.shape
    if 0 in x.shape:
        return
    parameters = {
        "W": g.weights(ways, gates * hidden, width),
        "R": g.weights(ways, gates * hidden, hidden),
        "B": g.maybe(g.weights(ways, 2 * gates * hidden)),
        "sequence_lens": g.maybe(g.exact([batch], np.int32, 1, steps)),
        "initial_h": g.maybe(g.exact([ways, batch, hidden])),
        "initial_c": g.maybe(g.exact([ways, batch, hidden])),
        "P": g.maybe(g.weights(ways, 3 * hidden)),
    }
    flags = {"linear_before_reset": g.integer(0, 1), "clip": g.choice(None, None, 0.75)}
    g.op(op, x, outputs=3 if op == "LSTM" else 2, hidden_size=hidden, direction=direction, **parameters, **flags)


@recipe
def attention(g: Builder) -> None:
    q = g.tensor(4)
    batch, heads, queries, depth = q.shape
    shared, keys, past = g.choice(1, heads), g.integer(1, 9), g.choice(0, 0, 3)
    if 0 in q.shape:
        return
    k, v = g.exact([batch, shared, keys, depth]), g.exact([batch, shared, keys, 5])
    mask = g.maybe(g.exact([*broadcastable(g, [batch, heads]), queries, past + keys]))
    cache = [g.exact([batch, shared, past, size]) for size in (depth, 5)] if past else []
    flags = {"is_causal": g.integer(0, 1), "scale": g.maybe(0.25), "softcap": g.choice(None, None, 2.0)}
    g.op("Attention", q, k, v, mask, *cache, outputs=3 if past else 1, **flags)


@recipe
def loss(g: Builder) -> None:
    x = g.tensor(g.integer(2, 4))
    classes = max(x.shape[1], 1)
    labels = g.exact([x.shape[0], *x.shape[2:]], np.int64, 0, classes - 1)
    op = g.choice("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    weights = g.maybe(g.exact([classes], low=0.5))
    g.op(op, x, labels, weights, reduction=g.choice("none", "sum", "mean"), ignore_index=g.maybe(1))
