// How a graph is cut into stages. This depends on no input, so it is done once for each Model.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "runtime/device/memory.h"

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
/// one node that has to be evaluated eagerly: its shapes depend on its data, or it handles sequences or
/// optionals.
struct Stage {
  NodeId first;
  NodeId end;
  bool eager;
  std::vector<StageInput> inputs;  ///< Constants are not listed.
  std::vector<ValueId> outputs;
};

/// Where a slot's value is kept. For the inputs and outputs of a Model's graph, its Context may choose.
struct SlotHome {
  Memory memory = Memory::kHost;
  bool host_only =
      false;  ///< The host makes or reads it in an eager stage, or plans are keyed on its elements.
  bool made_on_gpu = false;
  bool read_on_gpu = false;
};

/// Where the subgraphs of an `if` or a `loop` take each input of the node, and leave each output.
struct CallMemories {
  std::vector<Memory> inputs;
  std::vector<Memory> outputs;
};

struct Program {
  std::shared_ptr<const Graph> graph;
  std::vector<Stage> stages;
  std::vector<SlotId> slot_of;  ///< By value.
  SlotId slot_count = 0;
  std::vector<SlotHome> homes;  ///< By slot.
  /// The GPU's copy of each constant that it reads.
  std::unordered_map<ValueId, Tensor> device_weights;
  int cpu_threads = 1;
  /// By node: whether it is evaluated while planning, as shape arithmetic or because an attribute needs it.
  std::vector<bool> precomputed;
  /// By node: the one whose shape function checks it too. See runtime/plan/sizes.h.
  std::vector<NodeId> checkers;
  /// For each stateful node, a number that tells it from the others and that passes do not change.
  std::unordered_map<NodeId, uint64_t> random_keys;
  std::unordered_map<NodeId, std::vector<std::shared_ptr<const Program>>> subprograms;
  std::unordered_map<NodeId, CallMemories> calls;  ///< Only those with an operand on the device.
};

/// Whether the node makes a stage of its own.
bool is_eager(const Graph& graph, const Node& node);

/// `upload` copies a constant to the GPU. It is called only if nodes are placed there.
std::shared_ptr<const Program> make_program(std::shared_ptr<const Graph> graph, int cpu_threads,
                                            FunctionRef<Tensor(const Tensor&)> upload);

}  // namespace weft
