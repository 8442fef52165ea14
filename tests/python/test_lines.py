"""Ops along an axis, against NumPy, on shapes that reach each way of walking the lines."""

import numpy as np
import pytest
import weft

SHAPES = [(3, 1100), (1100, 3), (70, 2, 37), (5, 8, 130), (300, 40)]


def run(op, x, outputs=1, **attrs):
    graph, names = weft.Graph(), [f"y{i}" for i in range(outputs)]
    graph.add_input("x", x.dtype.name, list(x.shape))
    graph.add_node(op, ["x"], names, **attrs)
    for name in names:
        graph.add_output(name)
    return list(weft.load(graph).run({"x": x}).values())


@pytest.fixture(params=[np.float32, np.float64, np.int32, np.int64])
def lines(request):
    """Small whole numbers, so that sums are exact and ties are common."""
    arrays = [np.random.default_rng(0).integers(-9, 10, shape).astype(request.param) for shape in SHAPES]
    return [(x, axis) for x in arrays for axis in range(x.ndim)]


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_running_sums(lines, exclusive, reverse):
    for x, axis in lines:
        sums = np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
        np.testing.assert_array_equal(
            run("cumSum", x, axis=axis, exclusive=exclusive, reverse=reverse)[0], sums - exclusive * x
        )


@pytest.mark.parametrize(("op", "reference"), [("reduceSum", np.sum), ("reduceMin", np.min), ("reduceMax", np.max)])
def test_reductions(lines, op, reference):
    for x, axis in lines:
        np.testing.assert_array_equal(run(op, x, axes=[axis], keepDims=False)[0], reference(x, axis))


@pytest.mark.parametrize(("op", "reference"), [("argMin", np.argmin), ("argMax", np.argmax)])
def test_the_first_and_the_last_extremum(lines, op, reference):
    for x, axis in lines:
        np.testing.assert_array_equal(run(op, x, axis=axis, keepDims=False)[0], reference(x, axis))
        last = x.shape[axis] - 1 - reference(np.flip(x, axis), axis)
        np.testing.assert_array_equal(run(op, x, axis=axis, keepDims=False, last=True)[0], last)


def test_top_k_is_stable(lines):
    for x, axis in lines:
        order = np.argsort(-x, axis, kind="stable").take([0, 1], axis)
        values, indices = run("topK", x, 2, axis=axis, k=2)
        np.testing.assert_array_equal(indices, order)
        np.testing.assert_array_equal(values, np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("lines", [np.float32, np.float64], indirect=True)
def test_softmax_in_its_smallest_values_too(lines):
    for x, axis in lines:
        powers = np.exp(x.astype(float))
        expected = powers / powers.sum(axis, keepdims=True)
        np.testing.assert_allclose(run("softmax", x, axis=axis)[0], expected, rtol=1e-5)
        np.testing.assert_allclose(run("logSoftmax", x, axis=axis)[0], np.log(expected), rtol=1e-5, atol=1e-6)
