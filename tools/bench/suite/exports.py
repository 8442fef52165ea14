"""Writes the zoo's ONNX files. Importing this loads PyTorch, so the zoo does so on demand."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers
from onnx import numpy_helper
from transformers.audio_utils import mel_filter_bank

OPSET = 17
WHISPER = "openai/whisper-tiny"

Axes = Mapping[int, str]
BATCH: Axes = {0: "batch"}
TOKENS: Axes = {0: "batch", 1: "tokens"}


class Call(torch.nn.Module):
    """Gives a model the flat tensors-in, tensors-out signature that ONNX needs."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *tensors: torch.Tensor) -> object:
        return self.call(*tensors)


def export(
    model: torch.nn.Module,
    path: Path,
    inputs: Mapping[str, tuple[torch.Tensor, Axes]],
    outputs: Mapping[str, Axes],
    dynamo: bool = False,
) -> None:
    axes = {name: dict(free) for name, (_, free) in inputs.items()}
    options: dict[str, Any]
    if dynamo:
        shapes = tuple(axes.values())
        options = {"external_data": False, "verbose": False}
        if any(shapes):
            options["dynamic_shapes"] = (shapes,) if isinstance(model, Call) else shapes
    else:
        axes |= {name: dict(free) for name, free in outputs.items()}
        options = {"opset_version": OPSET, "dynamic_axes": axes}
    torch.onnx.export(
        model.eval(),
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamo=dynamo,
        **options,
    )


def enliven(model: torch.nn.Module, example: torch.Tensor | None = None) -> None:
    """Makes a fresh model a fair test: no constant parameters, no fading or exploding signal."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.min() == parameter.max():
                parameter.add_(0.1 * torch.randn_like(parameter))
        norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
        if norms and example is not None:
            model.eval()
            for norm in norms:
                norm.momentum = 1.0
                norm.train()
            model(example)


def resnet50(path: Path) -> None:
    model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    export(model, path, {"image": (torch.randn(1, 3, 224, 224), BATCH)}, {"logits": BATCH})


def classifier(path: Path, name: str, size: int, dynamo: bool) -> None:
    torch.manual_seed(0)
    has_side_heads = name in ("googlenet", "inception_v3")
    options = {"aux_logits": False, "init_weights": False} if has_side_heads else {}
    model = torchvision.models.get_model(name, **options)
    images = torch.randn(2, 3, size, size)
    enliven(model, images)
    axes: Axes = {} if dynamo else BATCH
    export(model, path, {"image": (images[:1], axes)}, {"logits": axes}, dynamo)


def padded_tokens() -> tuple[torch.Tensor, torch.Tensor]:
    ids = torch.randint(1000, 2000, (2, 12))
    mask = torch.ones_like(ids)
    mask[1, 8:] = 0
    return ids, mask


def text_encoder(path: Path, repo: str, pretrained: bool = True, dynamo: bool = False) -> None:
    torch.manual_seed(0)
    if pretrained:
        model = transformers.AutoModel.from_pretrained(repo)
    else:
        model = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(repo))
        enliven(model)

    def encode(ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> object:
        return model(input_ids=ids, attention_mask=mask, token_type_ids=types).last_hidden_state

    ids, mask = padded_tokens()
    inputs = {
        "input_ids": (ids, TOKENS),
        "attention_mask": (mask, TOKENS),
        "token_type_ids": (torch.zeros_like(ids), TOKENS),
    }
    export(Call(model, encode), path, inputs, {"last_hidden_state": TOKENS}, dynamo)


def recurrent(path: Path, cell: str, bidirectional: bool = False) -> None:
    torch.manual_seed(0)
    model = getattr(torch.nn, cell)(128, 256, num_layers=2, batch_first=True, bidirectional=bidirectional)
    steps: Axes = {0: "batch", 1: "steps"}
    inputs = {"features": (torch.randn(1, 100, 128), steps)}
    export(Call(model, lambda x: model(x)[0]), path, inputs, {"hidden": steps})


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]


def language_model(path: Path, repo: str, dynamo: bool = False) -> None:
    """One decoding step under Optimum's names: the past comes in and the present goes out."""
    model = transformers.AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32)
    layers, heads = model.config.num_hidden_layers, model.config.num_attention_heads
    cached_heads = getattr(model.config, "num_key_value_heads", heads)

    def step(
        ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> Sequence[torch.Tensor]:
        cache: Any = transformers.DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return [result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))]

    mask = torch.ones(2, 8, dtype=torch.int64)
    mask[1, 0] = 0
    inputs: dict[str, tuple[torch.Tensor, Axes]] = {
        "input_ids": (torch.randint(1000, 2000, (2, 3)), TOKENS),
        "attention_mask": (mask, {0: "batch", 1: "total"}),
        "position_ids": (torch.arange(5, 8).repeat(2, 1), TOKENS),
    }
    for name in cache_names("past_key_values", layers):
        past = torch.randn(2, cached_heads, 5, model.config.hidden_size // heads)
        inputs[name] = (past, {0: "batch", 2: "past"})
    present = {name: {0: "batch", 2: "total"} for name in cache_names("present", layers)}
    export(Call(model, step), path, inputs, {"logits": TOKENS, **present}, dynamo)


def t5_encoder(path: Path, dynamo: bool = False) -> None:
    model = transformers.T5EncoderModel.from_pretrained("google-t5/t5-small")
    encode = Call(model, lambda ids, mask: model(input_ids=ids, attention_mask=mask).last_hidden_state)
    ids, mask = padded_tokens()
    inputs = {"input_ids": (ids, TOKENS), "attention_mask": (mask, TOKENS)}
    export(encode, path, inputs, {"last_hidden_state": TOKENS}, dynamo)


def vit(path: Path) -> None:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = {"image": (torch.randn(1, 3, 224, 224), BATCH)}
    export(Call(model, lambda image: model(image).logits), path, inputs, {"logits": BATCH})


def detr(path: Path) -> None:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def detect(image: torch.Tensor) -> Sequence[torch.Tensor]:
        result = model(image)
        return result.logits, result.pred_boxes

    inputs = {"image": (torch.randn(1, 3, 256, 320), {0: "batch", 2: "height", 3: "width"})}
    export(Call(model, detect), path, inputs, {"logits": BATCH, "boxes": BATCH})


def whisper_encoder(path: Path) -> None:
    model = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    encode = Call(model, lambda mel: model(mel).last_hidden_state)
    export(encode, path, {"mel": (torch.randn(1, 80, 3000), BATCH)}, {"encoded": BATCH})


def whisper_decoder(path: Path) -> None:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)

    def decode(ids: torch.Tensor, encoded: torch.Tensor) -> object:
        return model(
            decoder_input_ids=ids,
            decoder_attention_mask=torch.ones_like(ids),
            encoder_outputs=(encoded,),
            use_cache=False,
        ).logits

    inputs = {
        "input_ids": (torch.randint(1000, 2000, (1, 4)), TOKENS),
        "encoded": (torch.randn(1, 1500, 384), BATCH),
    }
    export(Call(model, decode), path, inputs, {"logits": TOKENS})


def wav2vec2(path: Path) -> None:
    model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    inputs = {"audio": (torch.randn(1, 16000), {0: "batch", 1: "samples"})}
    outputs = {"logits": {0: "batch", 1: "frames"}}
    export(Call(model, lambda audio: model(audio).logits), path, inputs, outputs)


LOG_MEL = """
<ir_version: 8, opset_import: ["": 17]>
log_mel (float[batch, samples] audio) => (float[batch, 80, frames] mel)
<int64[4] margins = {0, 200, 0, 200}, int64 hop = {160}, int64 length = {400},
 int64[1] first = {0}, int64[1] last = {-1}, int64[1] time = {1}, float floor = {1e-10},
 float ln10 = {2.302585093}, float range = {8}, float four = {4}> {
  padded = Pad<mode = "reflect">(audio, margins)
  signal = Unsqueeze(padded, last)
  spectrum = STFT<onesided = 1>(signal, hop, window, length)
  whole_frames = Slice(spectrum, first, last, time)
  power = ReduceSumSquare<axes = [-1], keepdims = 0>(whole_frames)
  bands = MatMul(power, filters)
  floored = Max(bands, floor)
  natural = Log(floored)
  level = Div(natural, ln10)
  peak = ReduceMax<axes = [1, 2]>(level)
  quietest = Sub(peak, range)
  limited = Max(level, quietest)
  shifted = Add(limited, four)
  scaled = Div(shifted, four)
  mel = Transpose<perm = [0, 2, 1]>(scaled)
}
"""


def log_mel(path: Path) -> None:
    """Whisper's front end. It is written as a graph so that the STFT stays one op."""
    model = onnx.parser.parse_model(LOG_MEL)
    tables = {
        "window": np.hanning(401)[:-1],
        "filters": mel_filter_bank(201, 80, 0.0, 8000.0, 16000, "slaney", "slaney"),
    }
    for name, table in tables.items():
        model.graph.initializer.append(numpy_helper.from_array(table.astype(np.float32), name))
    onnx.save(model, path)
