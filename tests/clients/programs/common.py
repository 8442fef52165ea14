"""Each program here is a user's: it knows nothing of Weft. Its arguments are a folder of material and a result file."""

import sys
import time
import wave
from pathlib import Path

import numpy as np

MATERIAL = Path(sys.argv[1])
SENTENCES = [
    "The ferry leaves the harbour at a quarter past seven.",
    "Bring a warm coat, because the wind is cold on deck.",
    "Tickets are sold on board, and children travel free.",
]


def speech():
    """At 16 kHz."""
    with wave.open(str(MATERIAL / "speech.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768


def collect(results):
    """Saves each array, and the time of the first."""
    arrays, times = [], []
    for result in results:
        times.append(time.monotonic())
        arrays.append(np.asarray(result))
    np.savez(sys.argv[2], *arrays, started=times[0])
