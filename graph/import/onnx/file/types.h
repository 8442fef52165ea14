#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/annotations.h"
#include "ops/core/symbolic/value_type.h"

namespace weft::onnx {

/// The dtype for a TensorProto.DataType. Refuses strings.
DType to_dtype(int64_t data_type);

struct DeclaredType {
  ValueType type;
  /// A name, or "", for each axis.
  std::vector<std::string> dim_names;
};

/// Reads a TypeProto: a tensor, a sequence of tensors, or an optional of either.
DeclaredType parse_type(std::string_view message);
/// The dtype of the values, if the type is a map.
std::optional<DType> parse_map_values(std::string_view message);
/// The shape of a tensor as it is written, which need not be true.
std::optional<Annotations::StatedShape> parse_stated_shape(std::string_view message);

}  // namespace weft::onnx
