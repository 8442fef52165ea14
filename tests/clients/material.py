"""Fills a folder with what the programs read. It runs on the real ONNX Runtime."""

import json
import shutil
import sys
import wave
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from programs.common import SENTENCES
from scipy.signal import resample_poly

folder = Path(sys.argv[1])
(folder / "minilm").mkdir(parents=True, exist_ok=True)
for name in ("onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder / "minilm" / Path(name).name)
shutil.copyfile(files("silero_vad") / "data/silero_vad.onnx", folder / "vad.onnx")

# sherpa-onnx wants a voice's settings as metadata, and its phonemes in a file.
source = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
shutil.copyfile(hf_hub_download("rhasspy/piper-voices", source + ".json"), folder / "voice.onnx.json")
settings = json.loads((folder / "voice.onnx.json").read_text())
rate = settings["audio"]["sample_rate"]
model = onnx.load(hf_hub_download("rhasspy/piper-voices", source))
facts = {"model_type": "vits", "comment": "piper", "language": "English", "voice": settings["espeak"]["voice"]}
onnx.helper.set_model_props(model, facts | {"has_espeak": "1", "n_speakers": "1", "sample_rate": str(rate)})
onnx.save(model, folder / "voice.onnx")
(folder / "tokens.txt").write_text("".join(f"{each} {ids[0]}\n" for each, ids in settings["phoneme_id_map"].items()))

voice = PiperVoice.load(folder / "voice.onnx")
(folder / "phonemes.json").write_text(json.dumps(voice.phonemize(" ".join(SENTENCES))))
chunks = voice.synthesize(" ".join(SENTENCES))
sound = np.concatenate([np.pad(chunk.audio_float_array, rate // 2) for chunk in chunks])
with wave.open(str(folder / "speech.wav"), "wb") as file:
    file.setparams((1, 2, 16000, 0, "NONE", ""))
    file.writeframes((resample_poly(sound, 16000, rate) * 20000).astype(np.int16).tobytes())
