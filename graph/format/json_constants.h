// The constants of a JSON graph: nested lists, or .npy files beside it.
#pragma once

#include <string>
#include <string_view>

#include "graph/format/json_text.h"
#include "graph/format/json_value.h"
#include "graph/read_options.h"
#include "ops/core/tensor/tensor.h"

namespace weft {

/// The value of an object with "dtype" and "value", or with "file", which is relative to `folder`.
Tensor read_json_constant(const JsonValue& entry, const std::string& folder, const ReadOptions& options);

/// Adds those members to `entry`. What is large, or has no exact decimal form, goes to a file in a folder
/// beside `graph_path`.
void write_json_constant(JsonObject& entry, const Tensor& value, std::string_view name,
                         const std::string& graph_path);

}  // namespace weft
