"""The numeric benchmark's rows: one op each, with the ways in which NumPy and SciPy do the same."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy.fft
import scipy.sparse

from suite.engines import Array

Results = tuple[Array, ...]


def agree(actual: Results, expected: Results) -> bool:
    """Integers must be equal, and the rest within 1e-5 of the largest value."""
    for got, want in zip(actual, expected, strict=True):
        if got.shape != want.shape or got.dtype != want.dtype:
            return False
        allowed = 0 if want.dtype.kind == "i" else 1e-5 * np.abs(want).max()
        if not np.abs(got - want).max() <= allowed:
            return False
    return True


@dataclass(frozen=True)
class Work:
    op: str
    inputs: Results
    peers: Mapping[str, Callable[[], Results]]
    cost: float  # In any unit: what the algorithm needs at this size.
    attrs: Mapping[str, object] = field(default_factory=dict)
    outputs: int = 1
    is_right: Callable[[Results, Results], bool] = agree


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    target: float
    make: Callable[[int], Work]  # From a factor on the number of elements.


def floats(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).random(shape, dtype=np.float32)


def square(side: int, factor: int, seed: int = 0) -> Array:
    side = round(side * math.sqrt(factor))
    return floats(side, side, seed=seed)


def flatten(factor: int) -> Work:
    x = square(4000, factor)
    out = np.empty_like(x)

    def copy_into() -> Results:
        np.copyto(out, x.T)
        return (out.ravel(),)

    return Work("flatten", (x,), {"flatten": lambda: (x.flatten("F"),), "copyto": copy_into}, x.size, {"order": "f"})


def add(factor: int) -> Work:
    a, b = square(4000, factor), square(4000, factor, seed=1).T
    out = np.empty_like(a)
    return Work("add", (a, b), {"a + b": lambda: (a + b,), "add(out=)": lambda: (np.add(a, b, out=out),)}, a.size)


def gemm(factor: int) -> Work:
    a, b = square(1024, factor), square(1024, factor, seed=1)
    out = np.empty_like(a)
    return Work("gemm", (a, b), {"matmul(out=)": lambda: (np.matmul(a, b, out=out),)}, len(a) ** 3)


def rfft(factor: int) -> Work:
    x = floats(3000 * factor, 400)
    return Work(
        "rfft", (x,), {"scipy.fft": lambda: (scipy.fft.rfft(x),), "numpy.fft": lambda: (np.fft.rfft(x),)}, x.size
    )


def fft(factor: int) -> Work:
    x = (floats(2**21 * factor) - 0.5).view(np.complex64)
    peers = {"scipy.fft": lambda: (scipy.fft.fft(x),), "numpy.fft": lambda: (np.fft.fft(x),)}
    return Work("fft", (x,), peers, x.size * math.log2(x.size))


def sort_coo(factor: int) -> Work:
    side, count = 5000, 4_000_000 * factor
    # One entry in each stretch of the tensor. With no duplicates, NumPy may use its quicker, unstable sort.
    generator, stretch = np.random.default_rng(0), side**3 // count
    places = generator.permutation(count) * stretch + generator.integers(stretch, size=count)
    indices, values = np.stack(np.unravel_index(places, (side,) * 3), axis=1), floats(count)

    def by_linear_key() -> Results:
        order = np.argsort((indices[:, 0] * side + indices[:, 1]) * side + indices[:, 2])
        return indices.take(order, axis=0), values.take(order)

    return Work("sortCooIndices", (indices, values), {"key, argsort, take": by_linear_key}, count, outputs=2)


def same_quantiles(actual: Results, expected: Results) -> bool:
    levels = [0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999]
    got, want = (np.quantile(sample[0][:4_000_000], levels) for sample in (actual, expected))
    return actual[0].shape == expected[0].shape and np.allclose(got, want, rtol=0.01, atol=0.005)


def random_normal(factor: int) -> Work:
    out = np.empty(16_000_000 * factor, dtype=np.float32)

    def drawing_from(bits: np.random.BitGenerator) -> Callable[[], Results]:
        return lambda: (np.random.Generator(bits).standard_normal(dtype=np.float32, out=out),)

    peers = {"PCG64": drawing_from(np.random.PCG64(0)), "SFC64": drawing_from(np.random.SFC64(0))}
    return Work("randomNormal", (), peers, out.size, {"shape": [out.size]}, is_right=same_quantiles)


def csr_vector(factor: int) -> Work:
    rows = 1_000_000 * factor
    columns = np.sort(np.random.default_rng(0).integers(rows, size=(rows, 10), dtype=np.int32)).ravel()
    offsets = np.arange(0, columns.size + 1, 10, dtype=np.int32)
    values, x = floats(columns.size), floats(rows, seed=1)
    matrix = scipy.sparse.csr_array((values, columns, offsets), shape=(rows, rows))
    return Work("csrMatmul", (offsets, columns, values, x), {"csr_array @": lambda: (matrix @ x,)}, columns.size)


TASKS = (
    Task("flatten", "`flatten`, order `f`, of a C-order 4000×4000", 5, flatten),
    Task("add", "`add` of a C-order and an F-order 4000×4000", 4, add),
    Task("gemm", "`gemm` 1024³", 0.95, gemm),
    Task("rfft", "`rfft` of 3000×400", 2, rfft),
    Task("fft", "`fft` of 2²⁰ complex values", 1.2, fft),
    Task("sort", "`sortCooIndices`, 4 million entries of 5000³", 3.5, sort_coo),
    Task("normal", "`randomNormal`, 16 million", 4, random_normal),
    Task("csr", "CSR×vector, a million rows of 10 entries", 1, csr_vector),
)
