import json

import sherpa_onnx
from common import MATERIAL, SENTENCES, collect

voice = sherpa_onnx.OfflineTtsVitsModelConfig(
    model=str(MATERIAL / "voice.onnx"),
    tokens=str(MATERIAL / "tokens.txt"),
    noise_scale=0,
    noise_scale_w=0,
)
speaker = sherpa_onnx.OfflineTts(
    sherpa_onnx.OfflineTtsConfig(sherpa_onnx.OfflineTtsModelConfig(voice), silence_scale=1)
)


def results():
    for sentence, phonemes in zip(SENTENCES, json.loads((MATERIAL / "phonemes.json").read_text()), strict=True):
        config = sherpa_onnx.GenerationConfig()
        config.silence_scale, config.phoneme_codepoints = 1, [[ord(each) for each in phonemes]]
        samples = speaker.generate(sentence, config).samples
        assert len(samples) > speaker.sample_rate
        yield samples


collect(results())
