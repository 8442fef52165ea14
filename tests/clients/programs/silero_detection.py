import numpy as np
import torch
from common import collect, speech
from silero_vad import get_speech_timestamps, load_silero_vad


def results():
    model = load_silero_vad(onnx=True)
    for repeats in (1, 20):
        spans = get_speech_timestamps(torch.from_numpy(np.tile(speech(), repeats)), model)
        assert len(spans) >= 3 * repeats
        yield [(span["start"], span["end"]) for span in spans]


collect(results())
