"""The rows of the benchmark and of the accuracy check."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from suite.engines import Arrays
from suite.speech import kokoro_tokens, speech_from_wefts_spectrum
from suite.workloads import (
    Continue,
    Generate,
    Workload,
    audio,
    exact_log_mel,
    features,
    file_bytes,
    images,
    mel,
    noise_input,
    phonemes,
    speech_chunk,
    text,
    transcript,
    waveforms,
)
from suite.zoo import FAMILIES, SPEECH_FRONT_ENDS

REAL_WEIGHTS = 1e-4
RANDOM_WEIGHTS = 1e-3
# A vocoder magnifies rounding: ONNX Runtime's own samples are nearly 1e-4 from those of a float64 run.
WAVEFORM = 3e-4


@dataclass(frozen=True)
class Row:
    name: str
    model: str
    workload: Callable[[], Workload]
    # The largest error allowed, relative to ONNX Runtime's largest output.
    tolerance: float = REAL_WEIGHTS
    # The speed-up over ONNX Runtime that Weft aims at.
    target: float = 1.0
    # A quantised model is judged by its distance from this float32 model instead.
    original: str | None = None
    # What gives the right outputs from the model's file and inputs, where ONNX Runtime does not.
    truth: Callable[[Path, Workload], Arrays] | None = None
    # Whether Weft reads a .weft file rather than the ONNX one.
    converted: bool = False


def classifier(name: str, exporter: str = "", target: float = 1.15) -> Row:
    workload = partial(images, 1, FAMILIES[name])
    return Row(name + exporter, name + exporter, workload, RANDOM_WEIGHTS, target)


SENTENCE = partial(text, 1, 128)
DISTILGPT2 = Row("distilgpt2", "distilgpt2", partial(Generate, 6, 12, 64), target=1.1)
MINILM_INT8 = Row("minilm-int8", "minilm-int8", SENTENCE, target=1.1, original="minilm")
LOG_MEL = Row("log-mel", "log-mel", partial(audio, 30), target=25, truth=exact_log_mel)

HEADLINE = (
    Row("resnet50", "resnet50", images, target=1.3),
    classifier("mobilenet_v2", target=1.3),
    Row("minilm", "minilm", SENTENCE, target=1.3),
    Row("lstm", "lstm", partial(features, 1), RANDOM_WEIGHTS, target=1.3),
    LOG_MEL,
    DISTILGPT2,
    MINILM_INT8,
)

OTHER_NETWORKS = (
    Row("bert-base", "bert-base", partial(text, 1, 128, padded=True)),
    Row("t5-encoder", "t5-encoder", partial(text, 1, 128, padded=True, token_types=False)),
    Row("smollm2", "smollm2", partial(Generate, 30, 3, 64)),
    Row("gru", "gru", partial(features, 1), RANDOM_WEIGHTS),
    Row("vit-base", "vit-base", images),
    Row("detr", "detr", partial(images, 1, 320, 416)),
    Row("whisper-encoder", "whisper-encoder", mel),
    Row("whisper-decoder", "whisper-decoder", transcript),
    Row("wav2vec2", "wav2vec2", partial(audio, 2)),
    Row("piper", "piper", phonemes, WAVEFORM),
)

GENERAL = (
    Row("resnet50-batch8", "resnet50", partial(images, 8)),
    Row("mobilenet_v2-batch8", "mobilenet_v2", partial(images, 8), RANDOM_WEIGHTS),
    Row("minilm-batch8", "minilm", partial(text, 8, 128)),
    Row("minilm-16", "minilm", partial(text, 1, 16)),
    Row("minilm-512", "minilm", partial(text, 1, 512)),
    Row("lstm-batch8", "lstm", partial(features, 8), RANDOM_WEIGHTS),
    *map(classifier, ("resnet18", "resnext50_32x4d", "efficientnet_b0", "mobilenet_v3_small")),
    *map(classifier, ("shufflenet_v2_x0_5", "squeezenet1_1", "densenet121", "convnext_tiny")),
    *map(classifier, ("regnet_y_400mf", "swin_t")),
    *OTHER_NETWORKS,
)


def form(original: str, suffix: str, workload: Callable[[], Workload], target: float = 1.0, name: str = "") -> Row:
    return Row(f"{original}-{suffix}{name}", f"{original}-{suffix}", workload, target=target, original=original)


TOKEN = partial(Continue, 30, 3, 64, length=16)
PROMPT = partial(Continue, 30, 3, 64, prompt=tuple(range(1000, 1128)), length=1)

# Their targets are against the fastest peer.
DEPLOYED = (
    form("resnet50", "qdq", images, 1.1),
    form("mobilenet_v2", "qdq", images, 1.1),
    form("mobilenet_v2", "qoperator", images, 1.1),
    form("minilm", "qdq", SENTENCE, 1.3),
    Row("minilm-fused", "minilm-fused", SENTENCE, target=1.1),
    form("lstm", "int8", partial(features, 1), 1.1),
    form("smollm2", "int4", TOKEN, 1.1),
    form("smollm2", "int4", PROMPT, 1.1, "-prompt"),
    form("smollm2", "int4-qdq", TOKEN),
    form("smollm2", "float16", TOKEN, 1.6),
    form("smollm2-built", "int4", partial(TOKEN, takes_positions=False), 1.1),
    form("smollm2-built", "int4", partial(PROMPT, takes_positions=False), 1.1, "-prompt"),
    *(
        form(name, "qdq", images)
        for name in ("resnet18", "resnext50_32x4d", "squeezenet1_1", "efficientnet_b0", "mobilenet_v3_small")
    ),
    form("resnet50", "float16", images),
    form("minilm", "float16", SENTENCE),
)


def published(name: str, workload: Callable[[], Workload], target: float = 1.15) -> Row:
    return Row(name, name, workload, RANDOM_WEIGHTS, target)


# From their makers' wheels. Their targets are against the fastest peer.
PUBLISHED = (
    published("ocr-detector", partial(noise_input, "x", 1, 3, 480, 640), 1.2),
    published("ocr-recogniser", partial(noise_input, "x", 2, 3, 48, 480), 1.2),
    published("ocr-orientation", partial(noise_input, "x", 6, 3, 48, 192)),
    published("basic-pitch", partial(noise_input, "serving_default_input_2:0", 1, 43844, 1), 2.5),
    published("magika", file_bytes, 1.2),
    published("silero-vad", speech_chunk, 2.5),
    *(
        published(name, partial(waveforms, 240000), 5 if name == "resample_48_16" else 1.15)
        for name in SPEECH_FRONT_ENDS
    ),
)


def shape_sweep(suffix: str, tolerance: float, converted: bool) -> list[Row]:
    """ResNet-50 and MiniLM at two batch sizes, MiniLM at three lengths and with padding."""
    resnet, minilm = "resnet50" + suffix, "minilm" + suffix
    cases = [(resnet, f"{batch}", partial(images, batch)) for batch in (1, 3)] + [
        (minilm, f"{batch}x{length}", partial(text, batch, length, padded=True))
        for batch in (1, 3)
        for length in (7, 128, 301)
    ]
    kind = "weft" if converted else "onnx"
    return [
        Row(f"{model}.{kind}-{size}", model, workload, tolerance, converted=converted)
        for model, size, workload in cases
    ]


ACCURACY = (
    *shape_sweep("", REAL_WEIGHTS, converted=False),
    *shape_sweep("", REAL_WEIGHTS, converted=True),
    *shape_sweep("-random", RANDOM_WEIGHTS, converted=False),
    Row("minilm-dynamo", "minilm-dynamo", partial(text, 3, 40, padded=True), RANDOM_WEIGHTS),
    MINILM_INT8,
    DISTILGPT2,
    LOG_MEL,
    Row("kokoro", "kokoro", kokoro_tokens, WAVEFORM, truth=speech_from_wefts_spectrum),
    *OTHER_NETWORKS,
    *(classifier(name, exporter) for exporter in ("", "-dynamo") for name in FAMILIES),
)
