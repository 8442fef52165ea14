// How a graph is cut into stages. This depends on no input, so it is done once for each Model.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace weft {

/// A value that outlives a stage: an input or output of the graph, or one that a later stage reads.
using SlotId = int32_t;
constexpr SlotId kNoSlot = -1;

struct StageInput {
  ValueId value;
  /// Whether shapes or attributes depend on its elements, so that a plan holds for those elements alone.
  bool keyed;
};

/// A run of nodes whose shapes all follow from the stage's inputs, and which one Plan can therefore cover. Or
/// one node that has to be evaluated on the spot: its shapes depend on its data, or it handles sequences or
/// optionals.
struct Stage {
  NodeId first;
  NodeId end;
  bool eager;
  std::vector<StageInput> inputs;  ///< Constants are not listed.
  std::vector<ValueId> outputs;
};

struct Program {
  std::shared_ptr<const Graph> graph;
  std::vector<Stage> stages;
  std::vector<SlotId> slot_of;  ///< By value.
  SlotId slot_count = 0;
  /// By node: whether an attribute is fed from its result, so that it must be evaluated while planning.
  std::vector<bool> feeds_plan;
  /// For each stateful node, a number that tells it from the others and that passes do not change.
  std::unordered_map<NodeId, uint64_t> random_keys;
  std::unordered_map<NodeId, std::vector<std::shared_ptr<const Program>>> subprograms;
};

std::shared_ptr<const Program> make_program(std::shared_ptr<const Graph> graph);

}  // namespace weft
