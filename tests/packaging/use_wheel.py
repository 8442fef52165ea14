"""Runs a model that needs FFTW and OpenBLAS, and checks that both came from the wheel."""

import json
import shutil
import subprocess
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
for library in ("libfftw3.so", "libopenblas.so"):
    assert str(package / "lib" / library) in mapped, f"{library} is not the wheel's"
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
