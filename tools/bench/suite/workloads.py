"""What a model is asked to do. A workload's inputs are the same in every process and run."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from suite.engines import Array, Arrays, Session

Clock = Callable[[], float]


@dataclass(frozen=True)
class Result:
    outputs: Arrays
    seconds: float


class Workload(Protocol):
    def perform(self, session: Session, clock: Clock) -> Result: ...

    def typical_inputs(self) -> Arrays:
        """Those of one run that costs what the timed ones do."""


@dataclass(frozen=True)
class Run:
    """One run, timed from NumPy inputs to NumPy outputs."""

    inputs: Arrays

    def perform(self, session: Session, clock: Clock) -> Result:
        start = clock()
        outputs = session.run(self.inputs)
        return Result(outputs, clock() - start)

    def typical_inputs(self) -> Arrays:
        return self.inputs


@dataclass(frozen=True)
class Generate:
    """Greedy decoding with a KV cache. The time is that of one token after the prompt."""

    layers: int
    heads: int
    head_size: int
    prompt: tuple[int, ...] = (464, 2376, 296, 373, 1468, 11, 290, 262, 356, 8770, 550, 587)
    length: int = 32

    def perform(self, session: Session, clock: Clock) -> Result:
        step = session.with_state(self.links())
        inputs = decoder_inputs(self.prompt, 0) | self.caches(0)
        tokens: list[int] = []
        seconds: list[float] = []
        for _ in range(self.length):
            start = clock()
            logits = step(inputs)["logits"][0, -1]
            seconds.append(clock() - start)
            inputs = decoder_inputs((int(logits.argmax()),), len(self.prompt) + len(tokens))
            tokens.append(int(logits.argmax()))
        return Result({"tokens": np.array(tokens), "logits": logits}, float(np.mean(seconds[1:])))

    def typical_inputs(self) -> Arrays:
        past = len(self.prompt) + self.length // 2
        return decoder_inputs(self.prompt[:1], past) | self.caches(past)

    def links(self) -> dict[str, str]:
        names = [f"{i}.{kind}" for i in range(self.layers) for kind in ("key", "value")]
        return {f"present.{name}": f"past_key_values.{name}" for name in names}

    def caches(self, past: int) -> dict[str, Array]:
        return dict.fromkeys(self.links().values(), noise(1, self.heads, past, self.head_size))


@dataclass(frozen=True)
class Continue(Generate):
    """Feeds a decoder the same tokens whatever it predicts, so that two forms of it can be compared.

    The time is that of the prompt, if the text is no longer; and else that of one further token.
    """

    takes_positions: bool = True

    def perform(self, session: Session, clock: Clock) -> Result:
        step = session.with_state(self.links())
        logits: list[Array] = []
        seconds: list[float] = []
        for count in range(self.length):
            inputs = self.inputs_at(count)
            start = clock()
            outputs = step(inputs)
            seconds.append(clock() - start)
            logits.append(outputs["logits"][0, -8:].copy())
        return Result({"logits": np.concatenate(logits)}, float(np.mean(seconds[1:] or seconds)))

    def inputs_at(self, count: int) -> dict[str, Array]:
        size = len(self.prompt)
        inputs = (
            decoder_inputs((self.prompt[count % size],), size + count - 1)
            if count
            else decoder_inputs(self.prompt, 0) | self.caches(0)
        )
        return {name: x for name, x in inputs.items() if self.takes_positions or name != "position_ids"}

    def typical_inputs(self) -> Arrays:
        count = self.length // 2
        return self.inputs_at(count) | self.caches(len(self.prompt) + count - 1 if count else 0)


def decoder_inputs(tokens: tuple[int, ...], past: int) -> dict[str, Array]:
    total = past + len(tokens)
    return {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, total), np.int64),
        "position_ids": np.arange(past, total, dtype=np.int64)[None],
    }


def noise(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def images(batch: int = 1, height: int = 224, width: int | None = None) -> Run:
    return Run({"image": noise(batch, 3, height, width or height)})


def text(batch: int, length: int, padded: bool = False, token_types: bool = True) -> Run:
    """Random tokens. With padding, each row of the batch is shorter than the one before."""
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    mask = np.ones_like(ids)
    if padded:
        for row in range(batch):
            mask[row, length - (row + 1) * length // (batch + 2) :] = 0
    types = {"token_type_ids": np.zeros_like(ids)} if token_types else {}
    return Run({"input_ids": ids * mask, "attention_mask": mask, **types})


def features(batch: int) -> Run:
    return Run({"features": noise(batch, 100, 128)})


def audio(seconds: int) -> Run:
    """A rising tone in noise, at 16 kHz."""
    at = np.arange(seconds * 16000) / 16000
    tone = 0.3 * np.sin(2 * np.pi * (200 + 50 * at) * at)
    return Run({"audio": tone.astype(np.float32) + 0.05 * noise(1, at.size)})


def exact_log_mel(model: Path, workload: Workload) -> Arrays:
    """The log-mel graph in float64. ONNX Runtime's STFT leaves it 2e-3 from this, too far to be the judge."""
    assert isinstance(workload, Run)
    onnx = importlib.import_module("onnx")
    tables = {table.name: onnx.numpy_helper.to_array(table) for table in onnx.load(model).graph.initializer}
    signal = np.pad(workload.inputs["audio"][0].astype(np.float64), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(signal, 400)[::160][:-1]
    power = np.abs(np.fft.rfft(frames * tables["window"])) ** 2
    level = np.log10(np.maximum(power @ tables["filters"], 1e-10))
    return {"mel": ((np.maximum(level, level.max() - 8) + 4) / 4).T[None].astype(np.float32)}


def mel() -> Run:
    return Run({"mel": 0.5 * noise(1, 80, 3000)})


def transcript() -> Run:
    ids = np.array([[50258, 50259, 50359, 50363, 440, 450, 298, 390]], np.int64)
    return Run({"input_ids": ids, "encoded": noise(1, 1500, 384)})


def phonemes() -> Run:
    """An utterance for a Piper voice, with both noise scales at zero."""
    ids = np.zeros((1, 61), np.int64)
    ids[0, ::2] = [1, *np.random.default_rng(0).integers(14, 60, 29), 2]
    scales = np.array([0, 1, 0], np.float32)
    return Run({"input": ids, "input_lengths": np.array([ids.size], np.int64), "scales": scales})


def noise_input(name: str, *shape: int) -> Run:
    return Run({name: np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)})


def waveforms(samples: int) -> Run:
    return Run({**noise_input("waveforms", 1, samples).inputs, "waveforms_lens": np.array([samples])})


def file_bytes() -> Run:
    return Run({"bytes": np.random.default_rng(0).integers(0, 256, (1, 2048), np.int32)})


def speech_chunk() -> Run:
    return Run(
        {**noise_input("input", 1, 576).inputs, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
    )
