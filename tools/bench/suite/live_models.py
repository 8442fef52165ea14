"""Audio models as people train them, on whole signals of [1, 1, time]. Importing this loads PyTorch."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional


def causal(convolution: nn.Conv1d, x: Tensor) -> Tensor:
    reach = (convolution.kernel_size[0] - 1) * convolution.dilation[0] + 1 - convolution.stride[0]
    return convolution(functional.pad(x, (reach, 0)))


class Amplifier(nn.Module):
    """Ten gated causal convolutions with skips, as in WaveNet."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(1, 16, 1), nn.Conv1d(16, 1, 1)
        self.gates = nn.ModuleList(nn.Conv1d(16, 32, 3, dilation=2**i) for i in range(10))
        self.mixes = nn.ModuleList(nn.Conv1d(16, 16, 1) for _ in range(10))

    def forward(self, x: Tensor) -> Tensor:
        x, skips = self.first(x), []
        for gate, mix in zip(self.gates, self.mixes, strict=True):
            signal, opening = causal(gate, x).split(16, 1)
            skips.append(torch.tanh(signal) * torch.sigmoid(opening))
            x = x + mix(skips[-1])
        return self.last(sum(skips[1:], skips[0]))


class Denoiser(nn.Module):
    """A learnt filter bank, masked by a GRU."""

    def __init__(self) -> None:
        super().__init__()
        self.analysis, self.synthesis = nn.Conv1d(1, 256, 320, 160), nn.ConvTranspose1d(256, 1, 320, 160)
        self.norm, self.gru, self.mask = nn.LayerNorm(256), nn.GRU(256, 128, batch_first=True), nn.Linear(128, 256)

    def forward(self, x: Tensor) -> Tensor:
        bands = functional.relu(self.analysis(x))
        hidden, _ = self.gru(self.norm(bands.transpose(1, 2)))
        return self.synthesis(bands * torch.sigmoid(self.mask(hidden)).transpose(1, 2))


class Separator(nn.Module):
    """Blocks of dilated depthwise convolutions, as in a causal Conv-TasNet."""

    def __init__(self) -> None:
        super().__init__()
        self.analysis, self.synthesis = nn.Conv1d(1, 64, 32, 16), nn.ConvTranspose1d(64, 1, 32, 16)
        self.widen = nn.ModuleList(nn.Conv1d(64, 128, 1) for _ in range(8))
        self.filters = nn.ModuleList(nn.Conv1d(128, 128, 3, dilation=2**i, groups=128) for i in range(8))
        self.narrow = nn.ModuleList(nn.Conv1d(128, 64, 1) for _ in range(8))

    def forward(self, x: Tensor) -> Tensor:
        x = bands = functional.relu(self.analysis(x))
        for widen, depthwise, narrow in zip(self.widen, self.filters, self.narrow, strict=True):
            x = x + narrow(functional.relu(causal(depthwise, functional.relu(widen(x)))))
        return self.synthesis(bands * torch.sigmoid(x))


class UNet(nn.Module):
    """Three halvings and doublings of the rate, with skips."""

    def __init__(self) -> None:
        super().__init__()
        widths = ((1, 16), (16, 32), (32, 64))
        self.down = nn.ModuleList(nn.Conv1d(a, b, 4, 2) for a, b in widths)
        self.middle = nn.Conv1d(64, 64, 5)
        self.up = nn.ModuleList(nn.ConvTranspose1d(b, a, 2, 2) for a, b in reversed(widths))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(x := functional.leaky_relu(causal(down, x)))
        x = causal(self.middle, x)
        for up in self.up:
            x = up(functional.leaky_relu(x) + skips.pop())
        return x


class Spotter(nn.Module):
    """Two-dimensional convolutions over a learnt spectrogram, and an LSTM."""

    def __init__(self) -> None:
        super().__init__()
        self.analysis = nn.Conv1d(1, 64, 400, 160)
        self.convolutions = nn.ModuleList([nn.Conv2d(1, 16, 3, (1, 2), (0, 1)), nn.Conv2d(16, 16, 3, (1, 2), (0, 1))])
        self.lstm, self.scores = nn.LSTM(256, 64, batch_first=True), nn.Linear(64, 12)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.log(self.analysis(x).abs() + 1).transpose(1, 2).unsqueeze(1)
        for convolution in self.convolutions:
            x = functional.relu(convolution(functional.pad(x, (0, 0, 2, 0))))
        hidden, _ = self.lstm(x.transpose(1, 2).flatten(2))
        return self.scores(hidden).transpose(1, 2)


def export(path: Path, kind: str) -> None:
    torch.manual_seed(0)
    model = {made.__name__: made for made in (Amplifier, Denoiser, Separator, UNet, Spotter)}[kind]().eval()
    names = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {2: "S"}}}
    torch.onnx.export(model, (torch.randn(1, 1, 3200),), path, opset_version=17, dynamo=False, **names)
