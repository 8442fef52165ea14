"""Makes the files that people deploy from float32 ones, with ONNX Runtime's own tools. Importing this loads those."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

from suite.engines import Arrays
from suite.workloads import images, text

# Of DequantizeLinear.
FIRST_OPSET_WITH_AXES = 13
FIRST_OPSET_WITH_BLOCKS = 21


class Samples:
    """What the quantiser calibrates on."""

    def __init__(self, *samples: Arrays) -> None:
        self.samples: Iterator[Arrays] = iter(samples)

    def get_next(self) -> Arrays | None:
        return next(self.samples, None)


def in_opset(source: Path, least: int) -> onnx.ModelProto:
    model = onnx.load(source)
    return model if model.opset_import[0].version >= least else onnx.version_converter.convert_version(model, least)


def static(source: Path, path: Path, form: str) -> None:
    model = in_opset(source, FIRST_OPSET_WITH_AXES)
    takes_images = model.graph.input[0].name == "image"
    samples: Any = Samples((images(2) if takes_images else text(2, 128)).inputs)
    quantization.quantize_static(
        model,
        path,
        samples,
        quant_format=quantization.QuantFormat.from_string(form),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def dynamic(source: Path, path: Path) -> None:
    quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QInt8)


def fused(source: Path, path: Path) -> None:
    optimizer.optimize_model(str(source), opt_level=0).save_model_to_file(str(path))


def halved(source: Path, path: Path) -> None:
    onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), path)


def four_bit(source: Path, path: Path, form: str) -> None:
    quantizer = MatMulNBitsQuantizer(
        in_opset(source, FIRST_OPSET_WITH_BLOCKS if form == "QDQ" else 0),
        block_size=32,
        is_symmetric=True,
        accuracy_level=4,
        quant_format=quantization.QuantFormat.from_string(form),
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def build_decoder(folder: Path, repo: str, precision: str) -> None:
    """By onnxruntime-genai's builder, with that runtime's configuration."""
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", repo, "-p", precision, "-e", "cpu"]
    with tempfile.TemporaryDirectory(dir=folder.parent) as workshop:
        draft = Path(workshop) / folder.name
        places = ["-o", str(draft), "-c", f"{workshop}/cache"]
        subprocess.run([*builder, *places, "--extra_options", "hf_token=false"], check=True, stdout=sys.stderr)
        draft.replace(folder)


def built_decoder(path: Path, repo: str, precision: str) -> None:
    """The same as one file."""
    build_decoder(folder := path.parent / "built", repo, precision)
    onnx.save(onnx.load(folder / "model.onnx"), path)
