#include "runtime/plan/growth.h"

#include <algorithm>
#include <bit>

#include "base/checked.h"

namespace weft {
namespace {

bool has_one_reader(const Graph& graph, ValueId value) {
  int64_t readers = std::ranges::count(graph.outputs, value, &GraphOutput::value);
  for (const Node& node : graph.nodes)
    readers += node.op->reads_only_shape ? 0 : std::ranges::count(node.inputs, value);
  return readers == 1;
}

}  // namespace

const OpDef* extending_op(const Graph& graph, ValueId output, ValueId input) {
  const NodeId producer = graph.values[output].producer;
  if (producer == kNoNode) return nullptr;
  const Node& node = graph.nodes[producer];
  if (node.op->growth.axis == nullptr || node.input(0) != input) return nullptr;
  return !node.op->growth.overwrites || has_one_reader(graph, input) ? node.op : nullptr;
}

ValueId sliding_whole(const Graph& graph, ValueId output, ValueId input) {
  const NodeId producer = graph.values[output].producer;
  if (producer == kNoNode || graph.nodes[producer].op->view == nullptr) return kNoValue;
  const ValueId whole = graph.nodes[producer].input(0);
  const OpDef* op = extending_op(graph, whole, input);
  if (op == nullptr || op->growth.overwrites || !graph.nodes[graph.values[whole].producer].on_cpu())
    return kNoValue;
  // The input has to be one block at the start of the whole.
  const int axis = growth_axis(graph, whole, input);
  return axis >= 0 && product(graph.values[whole].type.dims.slice(0, axis)) == 1 ? whole : kNoValue;
}

int growth_axis(const Graph& graph, ValueId output, ValueId input) {
  const Value& next = graph.values[output];
  if (next.producer == kNoNode || !next.type.ranked) return -1;
  const Node& node = graph.nodes[next.producer];
  const std::string_view attribute = node.op->named_axes.attribute;
  if (node.op->growth.axis == nullptr || (!attribute.empty() && node.attrs.at(attribute).fed()) ||
      std::ranges::count(node.inputs, input) == 0)
    return -1;
  return normalize_axis(node.op->growth.axis(node.attrs), next.type.rank());
}

Shape with_capacity(DType dtype, Shape shape, int axis, int64_t capacity) {
  constexpr int64_t kLeastStepBytes = 128 * 1024;
  if (shape[axis] <= capacity) {
    shape[axis] = capacity;
    return shape;
  }
  const int64_t bytes = byte_size(dtype, element_count(shape));
  if (bytes == 0) return shape;
  const auto length = static_cast<uint64_t>(shape[axis]);
  const uint64_t least = std::min<uint64_t>(kLeastStepBytes / (bytes / length), 64);
  const uint64_t step = std::bit_floor(std::max({length / 4, least, uint64_t{1}}));
  shape[axis] = round_up(shape[axis], static_cast<int64_t>(step));
  return shape;
}

}  // namespace weft
