"""The slow paths of array conversion, called by the native module."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weft._errors import ArgumentError, UnsupportedError


def _dtype_named(name: str) -> np.dtype[Any]:
    if not name.startswith(("bfloat", "float8", "float4")) and name not in ("int4", "uint4", "int2", "uint2"):
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise UnsupportedError(f"NumPy has no {name}; install the ml_dtypes package") from None
    return np.dtype(getattr(ml_dtypes, name))


def adapt(value: object, expected: str) -> tuple[NDArray[Any], str]:
    """An aligned array in native byte order that DLPack can carry, and the name of its true dtype."""
    array = np.asarray(value)
    if array.dtype.kind in "OSUMm" or array.dtype.names:
        raise ArgumentError(f"got a {type(value).__name__} of {array.dtype}; expected an array of {expected}")
    if not hasattr(value, "dtype"):  # Lists and numbers have no dtype of their own.
        wanted = _dtype_named(expected)
        if array.size > 0 and "biufc".find(array.dtype.kind) > {"b": 0, "i": 2, "u": 2, "c": 4}.get(wanted.kind, 3):
            raise ArgumentError(f"got {array.dtype} values; expected {expected}")
        array = np.asarray(value, wanted)
    array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    foreign = array.dtype.type.__module__ == "ml_dtypes"
    return array.view(f"u{array.itemsize}") if foreign else array, array.dtype.name


def view_as(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    return array.view(_dtype_named(dtype))
