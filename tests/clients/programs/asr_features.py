import numpy as np
from common import collect, speech
from onnx_asr.preprocessors.preprocessor import OnnxPreprocessor
from onnx_asr.preprocessors.resampler import Resampler


def results():
    # Without a floor of noise, the logarithm of silence would show only rounding.
    sound = speech()[None]
    sound = sound + np.random.default_rng(0).normal(0, 0.01, sound.shape).astype(np.float32)
    lengths = np.array([sound.shape[1]])
    for name in ("nemo80", "kaldi", "whisper80", "gigaam_v3"):
        preprocessor = OnnxPreprocessor(name, {})
        for _ in range(5):
            features = preprocessor(sound, lengths)
        yield from features
    yield from Resampler(16000, {})(sound, lengths, 48000)


collect(results())
