"""The filters, the resampler and the cosine transforms, against SciPy."""

import json

import numpy as np
import pytest
import weft

fft = pytest.importorskip("scipy.fft")
signal = pytest.importorskip("scipy.signal")

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])
LAYOUTS = [((301,), 0), ((5, 67), -1), ((2, 41, 3), 1), ((29, 6), 0)]


def noise(shape, dtype=np.float64):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def run(op, *operands, outputs=1, **attrs):
    feeds = {f"x{i}": np.asarray(x, operands[0].dtype) for i, x in enumerate(operands)}
    names = [f"y{i}" for i in range(outputs)]
    graph = {
        "inputs": [{"name": name, "dtype": x.dtype.name, "shape": list(x.shape)} for name, x in feeds.items()],
        "nodes": [{"op": op, "name": "the_node", "inputs": list(feeds), "outputs": names, "attrs": attrs}],
        "outputs": names,
    }
    results = weft.load(json.dumps(graph).encode()).run(feeds)
    return results["y0"] if outputs == 1 else [results[name] for name in names]


def assert_close(actual, expected, dtype):
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    bound = 200 * np.finfo(dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound)


def with_axis(shape, axis, size):
    return tuple(size if i == axis % len(shape) else n for i, n in enumerate(shape))


@both_precisions
@pytest.mark.parametrize(("shape", "axis"), LAYOUTS)
def test_sosfilt(dtype, shape, axis):
    x = noise(shape, dtype)
    sos = signal.butter(5, 0.3, output="sos")
    zi = noise((3, *with_axis(shape, axis, 2)), dtype)
    assert_close(run("sosfilt", x, sos, axis=axis), signal.sosfilt(sos, x, axis), dtype)
    assert_close(run("sosfilt", x, 4 * sos, axis=axis), signal.sosfilt(sos, x, axis), dtype)
    results = run("sosfilt", x, sos, zi, outputs=2, axis=axis)
    for actual, expected in zip(results, signal.sosfilt(sos, x, axis, zi), strict=True):
        assert_close(actual, expected, dtype)


@both_precisions
@pytest.mark.parametrize(("shape", "axis"), LAYOUTS)
@pytest.mark.parametrize(("b", "a"), [signal.butter(3, 0.4), ([1, -0.97, 0.2], [2]), ([1], [2, -1, 0.5])])
def test_lfilter(dtype, shape, axis, b, a):
    x = noise(shape, dtype)
    zi = noise(with_axis(shape, axis, max(len(a), len(b)) - 1), dtype)
    assert_close(run("lfilter", x, b, a, axis=axis), signal.lfilter(b, a, x, axis), dtype)
    results = run("lfilter", x, b, a, zi, outputs=2, axis=axis)
    for actual, expected in zip(results, signal.lfilter(b, a, x, axis, zi), strict=True):
        assert_close(actual, expected, dtype)


def test_a_filter_of_order_zero_is_a_gain():
    y, zf = run("lfilter", np.float32([1, 2]), [3], [2], outputs=2)
    assert (y.tolist(), zf.shape) == ([1.5, 3], (0,))


def test_chunks_that_carry_the_delays_give_the_same_bits():
    x = noise((2, 100), np.float32)
    sos = signal.cheby1(6, 1, 0.2, output="sos")
    delays, chunks = np.zeros((3, 2, 2)), []
    for chunk in np.split(x, [1, 1, 40], axis=1):
        y, delays = run("sosfilt", chunk, sos, delays, outputs=2)
        chunks.append(y)
    np.testing.assert_array_equal(np.concatenate(chunks, axis=1), run("sosfilt", x, sos))


@both_precisions
@pytest.mark.parametrize(("shape", "axis"), [*LAYOUTS, ((1,), 0), ((2, 9001), 1)])
@pytest.mark.parametrize(("up", "down"), [(2, 1), (1, 3), (16000, 44100), (160, 147), (5, 5), (1, 5000)])
def test_resample_poly(dtype, shape, axis, up, down):
    x = noise(shape, dtype)
    expected = signal.resample_poly(x.astype(np.float64), up, down, axis)
    assert_close(run("resamplePoly", x, up=up, down=down, axis=axis), expected, dtype)
    for taps in (1, 8, 31):
        window = noise(taps, dtype)
        expected = signal.resample_poly(x.astype(np.float64), up, down, axis, window.astype(np.float64))
        assert_close(run("resamplePoly", x, window, up=up, down=down, axis=axis), expected, dtype)


@both_precisions
@pytest.mark.parametrize("op", ["dct", "idct"])
@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_cosine_transforms(dtype, op, kind, norm):
    for shape, axis in LAYOUTS:
        x = noise(shape, dtype)
        for length in ({}, {"n": 2 if kind == 1 else 1}, {"n": 2}, {"n": 13}, {"n": 80}):
            attrs = {"type": kind, "axis": axis, "norm": norm, **length}
            assert_close(run(op, x, **attrs), getattr(fft, op)(x.astype(np.float64), **attrs), dtype)


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "message"),
    [
        ("sosfilt", [np.ones((2, 5))], {}, "columns of 'sos' is 5 but should be 6"),
        ("sosfilt", [[[1, 1, 1, 0, 1, 1]]], {}, "section 0 of 'sos' has a0 = 0"),
        ("sosfilt", [np.ones((2, 6)), np.ones((1, 2))], {}, "'zi'"),
        ("lfilter", [[1], []], {}, "'a' is empty"),
        ("lfilter", [[1], [0, 1]], {}, "'a' starts with 0"),
        ("resamplePoly", [], {"down": 0}, "'down' is 0"),
        ("resamplePoly", [], {"up": 2**40}, "expected at most"),
        ("resamplePoly", [[]], {"up": 2}, "'filter' is empty"),
        ("dct", [], {"type": 5}, "expected 1, 2, 3 or 4"),
        ("idct", [], {"type": 1, "n": 1}, "at least 2"),
    ],
)
def test_bad_arguments_are_named(op, operands, attrs, message):
    with pytest.raises(weft.Error, match=f"the_node.*{message}"):
        run(op, noise(9), *operands, **attrs)
