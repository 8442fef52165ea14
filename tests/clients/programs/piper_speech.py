from common import MATERIAL, SENTENCES, collect
from piper import PiperVoice, SynthesisConfig

voice = PiperVoice.load(MATERIAL / "voice.onnx")
without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
collect(chunk.audio_float_array for chunk in voice.synthesize(" ".join(SENTENCES * 2), without_noise))
