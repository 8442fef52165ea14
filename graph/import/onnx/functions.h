#pragma once

#include <map>
#include <tuple>

#include "graph/import/onnx/file/proto.h"

namespace weft::onnx {

/// A model's local functions.
class Functions {
 public:
  /// Fails if expanding the calls would pass a limit, before any is expanded.
  Functions(const ModelProto& model, const Limits& limits);

  /// The function that the node calls, or null.
  const FunctionProto* find(const NodeProto& node) const;

 private:
  int64_t expanded_size(const GraphProto& graph, int64_t depth);
  int64_t expanded_size(const FunctionProto& function, int64_t depth);

  const Limits& limits_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> by_name_;
  std::map<const FunctionProto*, int64_t> sizes_;
};

}  // namespace weft::onnx
