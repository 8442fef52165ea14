"""State that a graph declares, saving it, and decoding with a cache."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import weft

WEFT = Path(os.environ["WEFT_BUILD_DIR"]).resolve() / "bin/weft"
SAVED = Path(__file__).parent / "data/state-v1.bin"


def value(name, dtype="float32", shape=(), **more):
    return {"name": name, "dtype": dtype, "shape": shape, **more}


def node(op, inputs, outputs, subgraphs=(), **attrs):
    return {"op": op, "inputs": inputs, "outputs": outputs, "attrs": attrs, "subgraphs": subgraphs}


def context_of(graph, **options):
    return weft.load(json.dumps(graph).encode(), **options).context()


def log(**more):
    """Keeps all its inputs, and gives their sum and the one at `index`."""
    return {
        "inputs": [value("x", shape=[2, "new"]), value("index", "int64")],
        "state": [value("past", shape=[2, "length"], next="present", **more)],
        "nodes": [
            node("concat", ["past", "x"], ["present"], axis=1),
            node("reduceSum", ["present"], ["sum"]),
            node("gather", ["present", "index"], ["picked"], axis=1),
        ],
        "outputs": ["sum", "picked"],
    }


def add_to(context, number, index=0):
    return context.run({"x": np.full((2, 1), number, np.float32), "index": np.int64(index)})["sum"].item()


@pytest.mark.parametrize("suffix", [".json", ".weft"])
def test_state_grows_to_its_capacity_and_no_further(tmp_path, suffix):
    (tmp_path / "log.json").write_text(json.dumps(log(capacity=3000)))
    subprocess.run([WEFT, "convert", "log.json", f"out{suffix}"], cwd=tmp_path, check=True)
    context = weft.load(tmp_path / f"out{suffix}").context()
    add_to(context, 1)
    assert context.memory_in_use >= 2 * 3000 * 4
    context.run({"x": np.ones((2, 2998), np.float32), "index": 0})
    with pytest.raises(weft.Error, match=r"'past' would grow to float32.2, 3001.*capacity, 3000"):
        context.run({"x": np.ones((2, 2), np.float32), "index": 0})
    assert add_to(context, 1) == 6000


@pytest.mark.parametrize("capacity", [0, -1, 1.5, "9"])
def test_a_capacity_is_a_positive_length(capacity):
    with pytest.raises(weft.Error, match=r"state 'past'.*capacity"):
        context_of(log(capacity=capacity))


def test_a_cache_starts_as_wide_as_what_is_joined_to_it():
    graph = log()
    graph["state"][0]["shape"][0] = "width"
    assert add_to(context_of(graph), 3) == 6


def counter(step):
    return {
        "state": [value("count", first={"dtype": "float32", "value": 100}, next="more")],
        "nodes": [node("addScalar", ["count"], ["more"], alpha=step)],
        "outputs": ["more"],
    }


@pytest.mark.parametrize("optimize", [False, True])
def test_subgraphs_keep_state_of_their_own(optimize):
    body = {
        "inputs": [value("i", "int64"), value("go", "bool"), value("last"), value("choice", "bool")],
        "state": [value("total", next="sum")],
        "nodes": [
            node("if", ["choice"], ["count"], [counter(1), counter(-10)]),
            node("add", ["total", "count"], ["sum"]),
        ],
        "outputs": ["go", "count", "sum"],
    }
    graph = {
        "inputs": [value("trips", "int64"), value("choice", "bool"), value("zero")],
        "nodes": [
            node("loop", ["trips", "", "zero", "choice"], ["count", "sums"], [body], carried=1),
            node("gather", ["sums", "one"], ["second"]),
        ],
        "constants": [{"name": "one", "dtype": "int64", "value": 1}],
        "outputs": ["count", "sums", "second"],
    }
    context = context_of(graph, optimize=optimize)

    def run(trips, choice):
        outputs = context.run({"trips": trips, "choice": choice, "zero": np.float32(0)})
        return outputs["count"].item(), outputs["sums"].tolist()

    assert run(2, True) == (102, [101, 203])
    with pytest.raises(weft.Error, match="gather"):
        run(1, True)
    assert run(2, False) == (80, [293, 373])
    assert run(3, True) == (105, [476, 580, 685])
    context.reset_state()
    assert run(2, False) == (80, [90, 170])


def test_a_cache_grows_in_place_inside_a_branch():
    branch = {
        "inputs": [value("past", shape=[2, "length"]), value("x", shape=[2, 1])],
        "nodes": [node("concat", ["past", "x"], ["present"], axis=1)],
        "outputs": ["present"],
    }
    graph = {
        "inputs": [value("choice", "bool"), *branch["inputs"]],
        "nodes": [node("if", ["choice", "past", "x"], ["present"], [branch, branch])],
        "outputs": ["present"],
    }
    context = context_of(graph)
    context.link_state("present", "past")
    held = [context.run({"choice": i != 70, "x": np.full((2, 1), i, np.float32)})["present"] for i in range(200)]
    assert len({cache.ctypes.data for cache in held}) < 10
    for count, cache in enumerate(held, 1):
        np.testing.assert_array_equal(cache, [np.arange(count)] * 2)


def test_saved_state_goes_on_in_another_context():
    graph = log()
    graph["nodes"].append(node("randomUniform", [], ["noise"], shape=[3]))
    graph["outputs"].append("noise")
    first, second = context_of(graph), context_of(graph, optimize=False)
    untouched = first.save_state()
    first.set_seed(7)
    assert [add_to(first, number) for number in (1, 2)] == [2, 6]
    second.restore_state(first.save_state())
    inputs = {"x": np.ones((2, 1), np.float32), "index": 1}
    np.testing.assert_equal(second.run(inputs), first.run(inputs))
    second.restore_state(untouched)
    assert add_to(second, 5) == 10


def test_a_sequence_is_saved_too():
    graph = {
        "inputs": [value("x", shape=["n"])],
        "state": [{"name": "list", "dtype": "float32", "sequence": True, "next": "longer"}],
        "nodes": [node("sequenceInsert", ["list", "x"], ["longer"])],
        "outputs": ["longer"],
    }
    first, second = context_of(graph), context_of(graph)
    first.run({"x": np.float32([1, 2])})
    second.restore_state(first.save_state())
    assert [item.tolist() for item in second.run({"x": np.float32([3])})["longer"]] == [[1, 2], [3]]


def test_state_that_the_first_format_stored_is_restored():
    context = context_of(log())
    context.restore_state(SAVED.read_bytes())
    assert add_to(context, 4) == 2 * (1 + 2 + 4)


def test_state_that_does_not_fit_is_refused_and_changes_nothing():
    context, saved = context_of(log()), SAVED.read_bytes()
    add_to(context, 3)
    for at in range(len(saved)):
        for damaged in (saved[:at], saved[:at] + bytes([saved[at] ^ 1]) + saved[at + 1 :]):
            with pytest.raises(weft.Error, match="saved state"):
                context.restore_state(damaged)
    assert add_to(context, 1) == 8
    with pytest.raises(weft.Error, match="lacks 'count'"):
        context_of(counter(1)).restore_state(saved)
    with pytest.raises(weft.Error, match=r"'past' is float32.2, 2.; expected float32.3"):
        context_of(json.loads(json.dumps(log()).replace("[2, ", "[3, "))).restore_state(saved)
