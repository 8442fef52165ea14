import numpy as np
import sherpa_onnx
from common import MATERIAL, collect, speech


def results():
    config = sherpa_onnx.VadModelConfig(sherpa_onnx.SileroVadModelConfig(str(MATERIAL / "vad.onnx")))
    detector = sherpa_onnx.VoiceActivityDetector(config)
    sound = np.tile(speech(), 20)
    for start in range(0, sound.size - 512, 512):
        detector.accept_waveform(sound[start : start + 512])
        while not detector.empty():
            yield detector.front.start, len(detector.front.samples)
            detector.pop()


collect(results())
