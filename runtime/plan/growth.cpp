#include "runtime/plan/growth.h"

#include <algorithm>
#include <bit>

#include "ops/core/checked.h"

namespace weft {
namespace {

bool joins_along_an_axis(const Node& node) { return node.op->joins && node.attrs.has("axis"); }

}  // namespace

bool extends(const Graph& graph, ValueId output, ValueId input) {
  const NodeId producer = graph.values[output].producer;
  if (producer == kNoNode) return false;
  const Node& node = graph.nodes[producer];
  return joins_along_an_axis(node) && node.on_cpu() && node.input(0) == input;
}

int growth_axis(const Graph& graph, ValueId output, ValueId input) {
  const Value& next = graph.values[output];
  if (next.producer == kNoNode || !next.type.ranked) return -1;
  const Node& node = graph.nodes[next.producer];
  if (!joins_along_an_axis(node) || node.attrs.at("axis").fed() ||
      std::ranges::count(node.inputs, input) == 0)
    return -1;
  return normalize_axis(node.attrs.get_int("axis"), next.type.rank());
}

Shape with_room(DType dtype, Shape shape, int axis) {
  constexpr int64_t kLeastStepBytes = 128 * 1024;
  const int64_t bytes = byte_size(dtype, element_count(shape));
  if (bytes == 0) return shape;
  const auto length = static_cast<uint64_t>(shape[axis]);
  const uint64_t least = std::min<uint64_t>(kLeastStepBytes / (bytes / length), 64);
  const uint64_t step = std::bit_floor(std::max({length / 4, least, uint64_t{1}}));
  shape[axis] = round_up(shape[axis], static_cast<int64_t>(step));
  return shape;
}

}  // namespace weft
