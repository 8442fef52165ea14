// Reading ONNX files. docs/onnx.md says what is supported.
#pragma once

#include <string>

#include "graph/graph.h"
#include "graph/io/bytes.h"
#include "graph/read_options.h"

namespace weft {

/// The graph of a ModelProto. Its weights point into `file` where they are aligned. External data is looked
/// for in `folder`, and refused if that is empty.
Graph read_onnx(const Bytes& file, const std::string& folder, const ReadOptions& options = {});

/// The content of a `.pb` file. The file does not say which message it holds, so `expected` picks among
/// TensorProto, SequenceProto and OptionalProto, and gives an empty sequence or optional its dtype.
Tensor read_onnx_value(const Bytes& file, const ValueType& expected = {});

}  // namespace weft
