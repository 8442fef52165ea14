"""The slow paths of array conversion, called by the native module."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weft._errors import ArgumentError, UnsupportedError

_DLPACK_CUDA = (2, 13)  # Device memory, and managed memory.


def dtype_named(name: str) -> np.dtype[Any]:
    if not name.startswith(("bfloat", "float8", "float4")) and name not in ("int4", "uint4", "int2", "uint2"):
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise UnsupportedError(f"NumPy has no {name}; install the ml_dtypes package") from None
    return np.dtype(getattr(ml_dtypes, name))


def _converted(numbers: NDArray[Any], wanted: np.dtype[Any]) -> NDArray[Any]:
    """Floats may round. Any other change of a value is an error."""
    kinds = {"b": "b", "i": "biu", "u": "biu", "c": "biufcV"}.get(wanted.kind, "biufV")  # ml_dtypes' floats are V.
    if numbers.size > 0 and numbers.dtype.kind not in kinds:
        raise ValueError(f"it holds {numbers.dtype} values")
    with np.errstate(over="raise"):
        converted = numbers.astype(wanted)
    if wanted.kind in "iu" and (changed := numbers[converted != numbers]).size > 0:
        raise ValueError(f"{changed[0]} does not fit")
    return converted


def adapt(value: object, expected: str) -> tuple[NDArray[Any], str]:
    """An aligned array in native byte order that DLPack can carry, and the name of its true dtype."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "OSUMm" or array.dtype.names or array.dtype.char in "gG":
            raise ValueError(f"it holds {array.dtype} values")
        if not hasattr(value, "dtype"):  # Lists and numbers have no dtype of their own.
            array = _converted(array, dtype_named(expected))
    except (TypeError, ValueError, ArithmeticError) as error:
        raise ArgumentError(f"expected an array of {expected}, got a {type(value).__name__}: {error}") from None
    array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    foreign = array.dtype.type.__module__ == "ml_dtypes"
    return array.view(f"u{array.itemsize}") if foreign else array, array.dtype.name


def view_as(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    return array.view(dtype_named(dtype))


def made_ready(value: Any, cuda_stream: int) -> Any:
    """The value itself or, if it is on a GPU, a DLPack capsule that is ready for later work in the stream."""
    # PyTorch conjugates and negates by setting a flag, which DLPack cannot carry, so the elements would be misread.
    if hasattr(value, "resolve_conj"):
        value = value.resolve_conj().resolve_neg()
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_CUDA:
        try:
            return value.__dlpack__(stream=cuda_stream)
        except (BufferError, RuntimeError) as error:
            raise ArgumentError(f"the {type(value).__name__} cannot be shared: {error}") from None
    return value


def flatten_strings(value: object) -> tuple[list[bytes], tuple[int, ...]]:
    """The UTF-8 of each element, and the shape. Other objects, such as a table's missing values, are printed."""
    array = np.asarray(value)
    if array.dtype.kind not in "OSUT" and array.size > 0:
        raise ArgumentError(f"expected an array of strings, got a {type(value).__name__} of {array.dtype} values")
    items = array.ravel().tolist()
    texts = [item if isinstance(item, bytes) else str(item).encode(errors="surrogateescape") for item in items]
    if b"\0" in b"".join(texts):
        raise ArgumentError("a string holds a null character; expected text")
    return texts, array.shape


def string_array(texts: list[str], shape: list[int]) -> NDArray[np.object_]:
    return np.array(texts, object).reshape(shape)


def matrix_of(maps: Any, columns: dict[Any, int], width: int, dtype: str) -> Any:
    """A row for each dictionary. A key that has no column is left out."""
    if isinstance(maps, np.ndarray) and maps.dtype != object:
        return maps
    rows = [maps] if hasattr(maps, "items") else maps
    try:
        matrix = np.full((len(rows), width), "", object) if dtype == "string" else np.zeros((len(rows), width), dtype)
        for row, entries in zip(matrix, rows, strict=True):
            for key, value in entries.items():
                if key in columns:
                    row[columns[key]] = value
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ArgumentError(f"expected a dictionary of {dtype} values, or a list of them: {error}") from None
    return matrix
