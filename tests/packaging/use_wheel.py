"""Runs what needs the bundled libraries, and checks that they came from the wheel, with their licences."""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import weft

graph = {
    "inputs": [{"name": "x", "dtype": "float64", "shape": [64, 64]}],
    "nodes": [
        {"op": "gemm", "inputs": ["x", "x"], "outputs": ["square"]},
        {"op": "rfft", "inputs": ["square"], "outputs": ["y"]},
    ],
    "outputs": ["y"],
}
Path("model.json").write_text(json.dumps(graph))
x = np.random.default_rng(0).random((64, 64))
np.testing.assert_allclose(weft.load("model.json").run({"x": x})["y"], np.fft.rfft(x @ x), atol=1e-9)

package = Path(weft.__file__).parent
mapped = Path("/proc/self/maps").read_text()
assert str(package / "lib/libweft_openblas.so") in mapped
bundled = [path.name for path in (package.parent / "weft.libs").iterdir()]
assert all(re.search(r"-[0-9a-f]{8}\.so", name) for name in bundled), bundled
assert not any(re.search("fftw|gfortran|quadmath", name) for name in bundled), bundled
licences = {file.name for file in importlib.metadata.files("weft") if "licenses" in file.parts}
assert {"LICENSE", "nanobind", "libsndfile1", "libzip4", "libopenblas-pthread-dev", "LGPL-2.1"} <= licences, licences

Path("copy.json").write_text('{"inputs": [{"name": "x", "dtype": "float32"}], "outputs": ["x"]}')
with wave.open("x.wav", "wb") as sound:
    sound.setparams((1, 2, 8000, 0, "NONE", ""))
    sound.writeframes(np.int16([16384]).tobytes())
subprocess.run([package / "bin/weft", "run", "copy.json", "-i", "x.wav", "-o", "x.npz"], check=True)
assert np.load("x.npz")["x"].item() == 0.5
Path("client.py").write_text(
    "import onnxruntime as o; assert o.InferenceSession('copy.json').run(None, {'x': [2]})[0] == 2"
)
subprocess.run([sys.executable, "-m", "weft.onnxruntime", "client.py"], check=True)

if shutil.which("nvcc") and not Path("/proc/driver/nvidia").exists():
    module = package / "lib/libweft_cuda.so"
    try:
        weft.load("model.json", device="cuda")
        raise AssertionError("there is no GPU")
    except weft.DeviceError as error:
        assert f"{module}, but no NVIDIA driver is installed" in str(error), error
    listing = subprocess.check_output([package / "bin/weft", "ops", "topK"], text=True)
    assert "cuda" in listing, "the module does not load"
assert (package / "py.typed").exists()
print("ok:", package)
