import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import weft
from onnx import helper, numpy_helper

X = np.ones((1, 64), np.float32)


def save_model(path, weight, external=False):
    weights = numpy_helper.from_array(np.full((64, 512), weight, np.float32), "w")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["h"]), helper.make_node("Neg", ["h"], ["y"])]
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", None])] for name in "xy"]
    (path.parent / "weights").unlink(missing_ok=True)
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ports, [weights]), opset_imports=[helper.make_opsetid("", 18)]
    )
    onnx.save(model, path, save_as_external_data=external, location="weights")
    return path


def first_result(model, cache, **options):
    return next(iter(weft.load(model, cache_dir=cache, **options).run({"x": X}).values()))[0, 0]


def inodes(cache):
    return {entry.name: entry.stat().st_ino for entry in cache.iterdir()}


def test_a_second_start_maps_the_entry_of_the_first(tmp_path):
    path, cache = save_model(tmp_path / "a.onnx", 1), tmp_path / "deep/cache"
    assert first_result(path, cache) == -64
    (name,) = before = inodes(cache)
    model = weft.load(path.read_bytes(), cache_dir=cache)
    with open("/proc/self/maps") as maps:
        assert name in maps.read()
    assert model.run({"x": X})["y"][0, 0] == -64
    assert model.inputs == weft.load(path).inputs
    assert inodes(cache) == before


@pytest.mark.parametrize("external", [False, True])
def test_other_contents_or_options_never_get_a_stale_entry(tmp_path, external):
    for weight in (1, 2, 1):
        path = save_model(tmp_path / "a.onnx", weight, external)
        os.utime(path, (0, 0))
        assert first_result(path, tmp_path / "cache") == -64 * weight
    assert first_result(path, tmp_path / "cache", fetch=["h"]) == 64


@pytest.mark.parametrize("place", [0, 40, 300, 9000, -1, None])
def test_a_damaged_entry_is_made_again(tmp_path, place):
    path, cache = save_model(tmp_path / "a.onnx", 1), tmp_path / "cache"
    first_result(path, cache)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    damaged = bytearray(whole[:5000] if place is None else whole)
    damaged[place or 0] ^= place is not None
    entry.write_bytes(damaged)
    with pytest.warns(RuntimeWarning, match="is made again"):
        assert first_result(path, cache) == -64
    assert entry.read_bytes() == whole


def test_the_entry_that_was_used_longest_ago_leaves(tmp_path):
    cache = tmp_path / "cache"
    paths = [save_model(tmp_path / f"{weight}.onnx", weight) for weight in (1, 2, 3)]
    first_result(paths[0], cache)
    (kept,) = cache.iterdir()
    first_result(paths[1], cache)
    (dropped,) = set(cache.iterdir()) - {kept}
    os.utime(kept, (1, 1))
    os.utime(dropped, (2, 2))
    (cache / "notes.txt").write_bytes(bytes(1 << 20))
    for path in (paths[0], paths[2]):
        first_result(path, cache, cache_bytes=kept.stat().st_size * 5 // 2)
    assert (kept.exists(), dropped.exists(), len(inodes(cache))) == (True, False, 3)


def test_a_folder_that_cannot_be_written_is_only_a_warning(tmp_path):
    path = save_model(tmp_path / "a.onnx", 1)
    warnings = []
    assert first_result(path, path / "cache", log=warnings.append) == -64
    assert "is not kept" in warnings[-1]


def test_processes_may_start_together(tmp_path):
    path, cache = save_model(tmp_path / "a.onnx", 1), tmp_path / "cache"
    script = f"import weft; assert weft.load({str(path)!r}).run({{'x': [[1] * 64]}})['y'][0, 0] == -64"
    environment = os.environ | {"WEFT_CACHE_DIR": str(cache)}
    processes = [subprocess.Popen([sys.executable, "-Werror", "-c", script], env=environment) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert len(inodes(cache)) == 1
