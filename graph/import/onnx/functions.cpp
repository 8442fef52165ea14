#include "graph/import/onnx/functions.h"

#include "base/checked.h"
#include "graph/limit_checks.h"

namespace weft::onnx {

Functions::Functions(const ModelProto& model, const Limits& limits) : limits_(limits) {
  for (const FunctionProto& function : model.functions) {
    by_name_[{function.domain, function.name, function.overload}] = &function;
  }
  if (!by_name_.empty()) expanded_size(model.graph, 0);
}

const FunctionProto* Functions::find(const NodeProto& node) const {
  const auto found = by_name_.find({node.domain, node.op_type, node.overload});
  return found == by_name_.end() ? nullptr : found->second;
}

int64_t Functions::expanded_size(const GraphProto& graph, int64_t depth) {
  check_nesting(depth, limits_);
  int64_t size = 0;
  for (const NodeProto& node : graph.nodes) {
    const FunctionProto* function = find(node);
    size = checked_add(size, function != nullptr ? expanded_size(*function, depth + 1) : 1);
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) size = checked_add(size, expanded_size(*attribute.graph, depth + 1));
    }
    check_node_count(size, limits_);
  }
  return size;
}

int64_t Functions::expanded_size(const FunctionProto& function, int64_t depth) {
  constexpr int64_t kBeingMeasured = -1;
  const auto [entry, is_new] = sizes_.emplace(&function, kBeingMeasured);
  if (is_new) entry->second = checked_add(1, expanded_size(function.body, depth));
  if (entry->second == kBeingMeasured) {
    fail(ErrorCode::kInvalidModel, "the function ", quote(function.name), " calls itself");
  }
  return entry->second;
}

}  // namespace weft::onnx
