#include "runtime/plan/islands.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/inference.h"

namespace weft {
namespace {

// Round figures for a few cores, a middling card and PCIe 3. Only their orders of magnitude matter.
struct Speeds {
  double flops;
  double bytes;
  double start_seconds;

  double seconds(double work, double traffic) const {
    return start_seconds + std::max(work / flops, traffic / bytes);
  }
};
constexpr Speeds kCpuSpeeds{2e11, 2e10, 2e-7};
constexpr Speeds kGpuSpeeds{8e12, 3e11, 2e-6};
constexpr Speeds kCopySpeeds{1, 6e9, 1e-5};
constexpr double kUsualSize = 128;  // Stands for one that is not known.

double likely_elements(const ValueType& type) {
  double count = type.ranked ? 1 : kUsualSize * kUsualSize;
  for (const Dim dim : type.dims) count *= dim.known() ? static_cast<double>(dim.value()) : kUsualSize;
  return count;
}

double likely_bytes(const Graph& graph, ValueId value) {
  return value == kNoValue
             ? 0
             : likely_elements(graph.values[value].type) * element_bits(graph.values[value].type.dtype) / 8;
}

double likely_seconds_saved(const Graph& graph, const Node& node) {
  double traffic = 0;
  for (const ValueId input : node.inputs) traffic += likely_bytes(graph, input);
  for (const ValueId output : node.outputs) traffic += likely_bytes(graph, output);
  double work = count_flops(graph, node);
  if (work == 0 && node.op->flops != nullptr)
    work = 2 * kUsualSize * likely_elements(graph.values[node.output()].type);
  return kCpuSpeeds.seconds(work, traffic) - kGpuSpeeds.seconds(work, traffic);
}

class Islands {
 public:
  explicit Islands(const Graph& graph) : graph_(graph), leaders_(graph.nodes.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      for (const ValueId input : graph.nodes[id].inputs) {
        if (const NodeId source = island_making(input); source != kNoNode && !graph.nodes[id].on_cpu())
          leaders_[of(id)] = source;
      }
    }
  }

  NodeId of(NodeId node) {
    while (leaders_[node] != node) node = leaders_[node] = leaders_[leaders_[node]];
    return node;
  }

  /// What a view is a view of.
  ValueId origin(ValueId value) const {
    while (value != kNoValue && graph_.values[value].producer != kNoNode &&
           graph_.nodes[graph_.values[value].producer].op->view != nullptr)
      value = graph_.nodes[graph_.values[value].producer].input(0);
    return value;
  }

  /// kNoNode unless the GPU makes the value.
  NodeId island_making(ValueId value) {
    const NodeId producer = value == kNoValue ? kNoNode : graph_.values[origin(value)].producer;
    return producer == kNoNode || graph_.nodes[producer].on_cpu() ? kNoNode : of(producer);
  }

 private:
  const Graph& graph_;
  std::vector<NodeId> leaders_;
};

}  // namespace

std::vector<NodeId> nodes_not_worth_copying(const Graph& graph) {
  Islands islands(graph);
  std::vector<double> saved(graph.nodes.size());
  std::set<std::pair<NodeId, ValueId>> copied;
  // Weights and declared state stay on the GPU.
  std::set<ValueId> state;
  for (size_t i = graph.caller_inputs().size(); i < graph.inputs.size(); ++i)
    state.insert(graph.inputs[i].value);
  const auto charge = [&](NodeId island, ValueId value) {
    const ValueId origin = islands.origin(value);
    if (island == kNoNode || value == kNoValue || graph.values[origin].constant.defined() ||
        state.contains(origin))
      return;
    if (copied.emplace(island, origin).second)
      saved[island] -= kCopySpeeds.seconds(0, likely_bytes(graph, value));
  };
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op->view != nullptr || node.op->reads_only_shape) continue;
    if (!node.on_cpu()) saved[islands.of(id)] += likely_seconds_saved(graph, node);
    for (const ValueId input : node.inputs) {
      const NodeId source = islands.island_making(input);
      if (node.on_cpu()) charge(source, input);
      if (!node.on_cpu() && source == kNoNode) charge(islands.of(id), input);
    }
  }
  for (const GraphOutput& output : graph.caller_outputs())
    charge(islands.island_making(output.value), output.value);
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!graph.nodes[id].on_cpu() && saved[islands.of(id)] <= 0) nodes.push_back(id);
  }
  return nodes;
}

}  // namespace weft
