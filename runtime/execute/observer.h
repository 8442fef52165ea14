#pragma once

#include <span>
#include <string_view>

#include "graph/graph.h"

namespace weft {

/// One kernel call.
struct NodeRun {
  const Graph& graph;  ///< The Model's graph or one of its subgraphs.
  const Node& node;
  /// The node's op; or `copy`, when an operand or result of the node is being made dense, or moved to or from
  /// the GPU.
  const OpDef& op;
  /// Readable on the host. In `before`, outputs hold nothing yet; in `after`, an input may have been
  /// overwritten.
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  double flops;
  std::string_view device;
  int stream;
};

/// The parallel loops of some work, and the tasks that they were cut into.
struct LoopCounts {
  int64_t loops = 0;
  int64_t tasks = 0;
};

/// Watches a Context's runs, for profiling and debugging. Calls for a subgraph nest within those for its
/// node. Views and shape arithmetic run no kernel and are not seen. An Error thrown here ends the run.
/// Watched steps run one at a time.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  /// One that only keeps time says no, and is spared the copies that make a GPU's tensors readable.
  virtual bool reads_elements() const { return true; }
  /// Where it wants the loops counted, if anywhere.
  virtual LoopCounts* loop_counts() { return nullptr; }
  virtual void before(const NodeRun& /*run*/) {}
  virtual void after(const NodeRun& /*run*/) {}
};

}  // namespace weft
