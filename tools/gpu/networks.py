"""Usage: networks.py FOLDER

Writes ResNet-50 and MiniLM-L6, with random weights, as cases for `weft check`. A GPU host has no network and may have
no model zoo, so each is defined once here, in layers that run in PyTorch and also write themselves as ONNX.
"""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from cases import NETWORKS, Network
from torch import Tensor
from torch.nn import functional


class Layers:
    """Eager PyTorch. A network's first pass draws its weights, and `restart` has the next one use them again."""

    def __init__(self, device: str, dtype: torch.dtype) -> None:
        self.device = device
        self.dtype = dtype
        self.generator = torch.Generator().manual_seed(0)
        self.weights: list[Tensor] = []
        self.used = 0

    def restart(self) -> "Layers":
        self.used = 0
        return self

    def weight(self, *shape: int, centre: float = 0, spread: float = 0.1) -> Tensor:
        if self.used == len(self.weights):
            drawn = centre + spread * (2 * torch.rand(shape, generator=self.generator) - 1)
            self.weights.append(drawn.to(self.device, self.dtype))
        self.used += 1
        return self.weights[self.used - 1]

    def note(self, result: Tensor, op: str, *inputs: Tensor, **attributes: Any) -> Tensor:
        """Says which ONNX op gives `result`."""
        return result

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return self.note(a + b, "Add", a, b)

    def relu(self, x: Tensor) -> Tensor:
        return self.note(x.relu(), "Relu", x)

    def conv_norm(self, x: Tensor, outputs: int, size: int, stride: int = 1, gain: float = 1) -> Tensor:
        w = self.weight(outputs, x.shape[1], size, size, spread=math.sqrt(6 / (x.shape[1] * size * size)))
        y = functional.conv2d(x, w, None, stride, size // 2)
        self.note(y, "Conv", x, w, strides=[stride] * 2, pads=[size // 2] * 4)
        scale, bias, mean, variance = (self.weight(outputs, centre=centre) for centre in (gain, 0, 0, 1))
        normal = functional.batch_norm(y, mean, variance, scale, bias)
        return self.note(normal, "BatchNormalization", y, scale, bias, mean, variance)

    def linear(self, x: Tensor, outputs: int) -> Tensor:
        w, bias = self.weight(x.shape[-1], outputs, spread=math.sqrt(3 / x.shape[-1])), self.weight(outputs)
        return self.affine(x, w, bias)

    def affine(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return functional.linear(x, w.T, bias)

    def layer_norm(self, x: Tensor) -> Tensor:
        scale, bias = self.weight(x.shape[-1], centre=1), self.weight(x.shape[-1])
        return self.note(functional.layer_norm(x, x.shape[-1:], scale, bias), "LayerNormalization", x, scale, bias)

    def embed(self, ids: Tensor, count: int, width: int) -> Tensor:
        table = self.weight(count, width)
        return self.note(functional.embedding(ids, table), "Gather", table, ids)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return x.reshape(shape)

    def permute(self, x: Tensor, *order: int) -> Tensor:
        return self.note(x.permute(order), "Transpose", x, perm=order)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(q, k, v, mask)


class OnnxWriter(Layers):
    """Spells out what PyTorch has one kernel for, as its exporter does."""

    def __init__(self, device: str, dtype: torch.dtype, inputs: dict[str, Tensor]) -> None:
        super().__init__(device, dtype)
        self.inputs = inputs
        self.names = {id(tensor): (name, tensor) for name, tensor in inputs.items()}  # Held, so that no id is reused.
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def name_of(self, tensor: Tensor) -> str:
        if id(tensor) not in self.names:
            self.names[id(tensor)] = (f"weight{len(self.constants)}", tensor)
            self.constants.append(onnx.numpy_helper.from_array(tensor.cpu().numpy(), self.names[id(tensor)][0]))
        return self.names[id(tensor)][0]

    def note(self, result: Tensor, op: str, *inputs: Tensor, **attributes: Any) -> Tensor:
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(op, [self.name_of(x) for x in inputs], [name], name, **attributes))
        self.names[id(result)] = (name, result)
        return result

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return self.note(a @ b, "MatMul", a, b)

    def affine(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return self.add(self.matmul(x, w), bias)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.note(x.reshape(shape), "Reshape", x, torch.tensor(shape))

    def attention(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        products, scale = self.matmul(q, self.permute(k, 0, 1, 3, 2)), torch.tensor(q.shape[-1] ** -0.5, dtype=q.dtype)
        scores = self.add(self.note(products * scale, "Mul", products, scale), mask)
        return self.matmul(self.note(scores.softmax(-1), "Softmax", scores), v)

    def serialize(self, output: Tensor) -> bytes:
        def declared(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
            dtype = onnx.helper.np_dtype_to_tensor_dtype(tensor.cpu().numpy().dtype)
            return onnx.helper.make_tensor_value_info(name, dtype, tensor.shape)

        self.nodes.append(onnx.helper.make_node("Identity", [self.name_of(output)], ["y"]))
        inputs = [declared(name, tensor) for name, tensor in self.inputs.items()]
        graph = onnx.helper.make_graph(self.nodes, "network", inputs, [declared("y", output)], self.constants)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)], ir_version=9)
        return bytes(model.SerializeToString())


def resnet50(layers: Layers, image: Tensor) -> Tensor:
    x = layers.relu(layers.conv_norm(image, 64, 7, 2))
    x = layers.note(functional.max_pool2d(x, 3, 2, 1), "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = layers.relu(layers.conv_norm(x, width, 1))
            y = layers.relu(layers.conv_norm(y, width, 3, stride))
            y = layers.conv_norm(y, 4 * width, 1, gain=0.2)
            x = layers.relu(layers.add(y, layers.conv_norm(x, 4 * width, 1, stride) if block == 0 else x))
    pooled = layers.note(x.mean((2, 3), keepdim=True), "GlobalAveragePool", x)
    return layers.linear(layers.reshape(pooled, len(image), -1), 1000)


def minilm(layers: Layers, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
    (batch, length), width, heads = ids.shape, 384, 12
    x = layers.add(layers.embed(ids, 30522, width), layers.embed(segments, 2, width))
    x = layers.layer_norm(layers.add(x, layers.weight(1, length, width)))
    for _ in range(6):
        q, k, v = (
            layers.permute(layers.reshape(layers.linear(x, width), batch, length, heads, -1), 0, 2, 1, 3) for _ in "qkv"
        )
        mixed = layers.reshape(layers.permute(layers.attention(q, k, v, mask), 0, 2, 1, 3), batch, length, width)
        x = layers.layer_norm(layers.add(layers.linear(mixed, width), x))
        wide = layers.linear(x, 4 * width)
        x = layers.layer_norm(layers.add(layers.linear(layers.note(functional.gelu(wide), "Gelu", wide), width), x))
    return x


def network_of(case: Network, device: str, batch: int) -> tuple[Callable[[], Tensor], bytes, dict[str, Tensor]]:
    """Its run in PyTorch, its ONNX file, and its inputs."""
    generator, dtype = torch.Generator().manual_seed(1), getattr(torch, case.dtype)
    network: Callable[..., Tensor] = resnet50
    inputs = {"image": torch.rand((batch, 3, 224, 224), generator=generator).to(dtype)}
    if case.network == "minilm":
        network = minilm
        inputs = {
            "ids": torch.randint(30522, (batch, 128), generator=generator),
            "segments": torch.randint(2, (batch, 128), generator=generator),
            "mask": torch.where(torch.arange(128) < 120, 0.0, -1e4).repeat(batch, 1, 1, 1).to(dtype),
        }
    inputs = {name: tensor.to(device) for name, tensor in inputs.items()}
    writer, layers = OnnxWriter(device, dtype, inputs), Layers(device, dtype)
    return lambda: network(layers.restart(), **inputs), writer.serialize(network(writer, **inputs)), inputs


def main() -> None:
    for case in NETWORKS:
        if case.batch > 1:
            continue
        folder = Path(sys.argv[1]) / case.name
        folder.mkdir(parents=True, exist_ok=True)
        run, model, inputs = network_of(case, "cpu", 1)
        (folder / "model.onnx").write_bytes(model)
        arrays: dict[str, Any] = {key: tensor.numpy() for key, tensor in inputs.items()}
        np.savez(folder / "inputs.npz", **arrays)
        np.savez(folder / "expected.npz", y=run().numpy())


if __name__ == "__main__":
    main()
