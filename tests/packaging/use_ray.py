"""Runs the Ray example on two local workers. Both must take part, and share the pages of one mapped file."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import ray
from batch_inference import Predictor, predict

random = np.random.default_rng(0)
weights = random.standard_normal((1024, 1024), np.float32)
np.save("weights.npy", weights)
graph = {
    "inputs": [{"name": "x", "dtype": "float32", "shape": ["batch", 1024]}],
    "constants": [{"name": "w", "file": "weights.npy"}],
    "nodes": [{"op": "matmul", "inputs": ["x", "w"], "outputs": ["y"]}],
    "outputs": ["y"],
}
Path("linear.json").write_text(json.dumps(graph))
subprocess.run(["weft", "convert", "linear.json", "linear.weft", "--pack"], check=True)


def shared_kilobytes():
    total, in_model = 0, False
    for line in Path("/proc/self/smaps").read_text().splitlines():
        words = line.split()
        if not words[0].endswith(":"):
            in_model = line.endswith("linear.weft")
        elif in_model and words[0].startswith("Shared_"):
            total += int(words[1])
    return total


class Witness(Predictor):
    def __call__(self, batch):
        outputs = super().__call__(batch)
        time.sleep(0.1)  # Or one worker would finish everything before the other has started.
        rows = len(batch["x"])
        return {**outputs, "worker": np.full(rows, os.getpid()), "shared": np.full(rows, shared_kilobytes())}


os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
ray.init(address="local", num_cpus=2, include_dashboard=False, log_to_driver=False, object_store_memory=2**28)
x = random.standard_normal((1000, 1024), np.float32)
outputs = predict(Path("linear.weft"), {"x": x}, workers=2, batch_size=10, predictor=Witness)
np.testing.assert_allclose(outputs["y"], x @ weights, atol=1e-3)
assert len(set(outputs["worker"])) == 2
assert outputs["shared"].max() * 1024 >= weights.nbytes
print("ok: two workers share", outputs["shared"].max(), "kB of weights")
