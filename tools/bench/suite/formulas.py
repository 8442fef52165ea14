"""Formulas of elementwise ops, as people write them in PyTorch."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from suite.workloads import Run

Tensor = Any


def torch() -> Tensor:
    """It is slow to load, and only an export needs it."""
    return importlib.import_module("torch")


def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
    rate, volatility = 0.02, 0.3

    def normal(x: Tensor) -> Tensor:
        return 0.5 * (1 + (x / 2**0.5).erf())

    spread = volatility * years.sqrt()
    d1 = ((spot / strike).log() + (rate + volatility**2 / 2) * years) / spread
    return spot * normal(d1) - strike * (-rate * years).exp() * normal(d1 - spread)


def norm_and_snake(x: Tensor, alpha: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    h = centred / ((centred**2).mean(-1, keepdim=True) + 1e-5).sqrt()
    return h + (alpha * h).sin() ** 2 / alpha


def wiener_mask(power: Tensor, noise: Tensor, gain: Tensor) -> Tensor:
    clean = (power - 1.5 * noise).clamp(min=0)
    return power * gain * clean / (clean + noise)


def complex_mask(spectrum: Tensor, mask: Tensor) -> Tensor:
    re, im, a, b = spectrum[..., 0], spectrum[..., 1], mask[..., 0], mask[..., 1]
    return torch().stack([re * a - im * b, re * b + im * a], -1)


def real_mask(spectrum: Tensor, mask: Tensor) -> Tensor:
    return spectrum * (0.1 + 0.9 * mask)


def white_balance(image: Tensor, mean: Tensor, gain: Tensor) -> Tensor:
    return ((image - mean) * gain * 1.1 + 0.5).clamp(0, 1)


def to_yuv(image: Tensor, axis: int) -> Tensor:
    r, g, b = (image.select(axis, i) for i in range(3))
    y = 0.299 * r + 0.587 * g + 0.114 * b
    return torch().stack([y, 0.492 * (b - y) + 0.5, 0.877 * (r - y) + 0.5], axis)


def blend(front: Tensor, back: Tensor, alpha: Tensor) -> Tensor:
    return front * alpha + back * (1 - alpha)


def to_srgb(x: Tensor) -> Tensor:
    return torch().where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)


def polynomial(x: Tensor) -> Tensor:
    y = 0.01 * x
    for coefficient in (0.3, -0.2, 0.7, 0.1, -0.5, 0.9):
        y = (y + coefficient) * x
    return y


def huber_loss(x: Tensor, y: Tensor) -> Tensor:
    error = (x - y).abs()
    return torch().where(error < 0.5, error * error, error - 0.25).mean(-1)


def distances(a: Tensor, b: Tensor) -> Tensor:
    return ((a - b) ** 2).sum(-1).sqrt()


@dataclass(frozen=True)
class Formula:
    function: Callable[..., Tensor]
    # The shape of each input, in the function's order.
    shapes: Mapping[str, tuple[int, ...]]
    # The speed-up over the fastest peer that Weft aims at.
    target: float = 0.9
    # The range of every input's elements.
    low: float = 0.05
    high: float = 1

    def workload(self) -> Run:
        random = np.random.default_rng(0)
        return Run({k: random.uniform(self.low, self.high, v).astype(np.float32) for k, v in self.shapes.items()})

    def export(self, path: Path) -> None:
        exports = importlib.import_module("suite.exports")
        fixed_axes: dict[int, str] = {}
        inputs = {name: (torch().from_numpy(x), fixed_axes) for name, x in self.workload().inputs.items()}
        exports.export(exports.Call(torch().nn.Identity(), self.function), path, inputs, {"result": {}})


def to_yuv_planar(image: Tensor) -> Tensor:
    return to_yuv(image, 1)


def to_yuv_packed(image: Tensor) -> Tensor:
    return to_yuv(image, -1)


OPTIONS = (4_000_000,)
BINS = (8, 513, 1000)
PLANAR = (1, 3, 1080, 1920)
PACKED = (1080, 1920, 3)

FORMULAS = {
    "black-scholes": Formula(black_scholes, {"spot": OPTIONS, "strike": OPTIONS, "years": OPTIONS}, 1.1, 0.5, 2),
    "norm-and-snake": Formula(norm_and_snake, {"x": (1, 128, 24000), "alpha": (1, 128, 1)}, 3, 0.5, 2),
    "wiener-mask": Formula(wiener_mask, {"power": BINS, "noise": (8, 513, 1), "gain": (8, 1, 1000)}),
    "complex-mask": Formula(complex_mask, {"spectrum": (4, 513, 1000, 2), "mask": (4, 513, 1000, 2)}),
    "real-mask": Formula(real_mask, {"spectrum": (4, 513, 1000, 2), "mask": (4, 513, 1000, 1)}),
    "balance-planar": Formula(white_balance, {"image": PLANAR, "mean": (3, 1, 1), "gain": (3, 1, 1)}),
    "balance-packed": Formula(white_balance, {"image": PACKED, "mean": (3,), "gain": (3,)}),
    "balance-small": Formula(white_balance, {"image": (1, 3, 128, 128), "mean": (3, 1, 1), "gain": (3, 1, 1)}),
    "yuv-planar": Formula(to_yuv_planar, {"image": PLANAR}),
    "yuv-packed": Formula(to_yuv_packed, {"image": PACKED}),
    "blend-planar": Formula(blend, {"front": PLANAR, "back": PLANAR, "alpha": (1, 1, 1080, 1920)}),
    "blend-packed": Formula(blend, {"front": PACKED, "back": PACKED, "alpha": (1080, 1920, 1)}),
    "srgb": Formula(to_srgb, {"x": (1, 3, 512, 512)}),
    "polynomial": Formula(polynomial, {"x": OPTIONS}),
    "huber-loss": Formula(huber_loss, {"x": (1000, 4000), "y": (1000, 4000)}),
    "distances": Formula(distances, {"a": (256, 1, 64), "b": (1, 512, 64)}),
}
