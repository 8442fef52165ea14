from collections.abc import Mapping
from typing import Any

import weft

# Weft's name of each TensorProto.DataType, from 1.
_DTYPES = """float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 complex128
    bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu uint2
    int2"""
DTYPE_NUMBERS = {name: number for number, name in enumerate(_DTYPES.split(), 1)}
_OTHER_SPELLINGS = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
}


def tensor_type(dtype: str) -> str:
    return f"tensor({_OTHER_SPELLINGS.get(dtype, dtype.replace('_', ''))})"


class NodeArg:
    """An input or an output."""

    def __init__(self, name: str, type: str, shape: list[int | str | None]) -> None:
        self.name, self.type, self._shape = name, type, shape

    @property
    def shape(self) -> list[int | str | None]:
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


def node_arg(info: weft.ValueInfo, stated: Any, sizes: Mapping[Any, int], is_input: bool) -> NodeArg:
    """`sizes` gives numbers to the names of axes."""
    shape, has_default, keys = stated
    type = tensor_type(info.dtype)
    if keys:
        return NodeArg(info.name, f"map({keys},{type})" if is_input else f"seq(map({keys},{type}))", [])
    if info.sequence:
        type = f"seq({type})"
    if info.optional and not has_default:
        type = f"optional({type})"
    return NodeArg(info.name, type, [sizes.get(size, size) for size in shape or ()])


class ModelMetadata:
    def __init__(self, model: weft.Model) -> None:
        stated = model._provenance
        self.producer_name = stated.get("producer", "")
        self.domain = stated.get("domain", "")
        self.description = stated.get("description", "")
        self.graph_name = stated.get("graph_name", "")
        self.graph_description = stated.get("graph_description", "")
        self.version = int(stated.get("version", 2**63 - 1))
        self.custom_metadata_map = model.metadata
        if self.custom_metadata_map.get("producer") == self.producer_name:
            del self.custom_metadata_map["producer"]
