#pragma once

#include <span>
#include <vector>

#include "runtime/execute/call.h"
#include "runtime/execute/workspace.h"

namespace weft {

class GpuSubmitter;

/// The tensors at the edge of a stage.
struct StageOperands {
  std::vector<const Tensor*> inputs;
  std::vector<const Tensor*> outputs;  ///< Laid out as the plan's `outputs`.
  std::vector<Memory> memories;        ///< Of the inputs and then the outputs. Empty without a GPU.
  std::vector<ValueId> growing;        ///< The outputs that need room to spare.
};

/// A Plan at work in one Context: it holds the kernels' state, and points the plan's tensors at real memory.
class BoundPlan {
 public:
  /// `state_of` gives the lasting state of a node.
  BoundPlan(const Program& program, const Stage& stage, const StageOperands& operands, Workspace& workspace,
            FunctionRef<NodeState&(NodeId)> state_of);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;
  ~BoundPlan();

  const Plan& plan() const { return plan_; }
  /// Whether the plan was made for inputs like these.
  bool suits(const StageOperands& operands) const;
  /// Runs the host's steps to their end. For the GPU's, see Workspace::settle.
  void run(const StageOperands& operands);

 private:
  void bind(const StageOperands& operands);
  void run_in_turn(size_t begin, size_t end);
  void run_side_by_side(const Fork& fork);

  Workspace& workspace_;
  Plan plan_;
  std::vector<Tensor> keys_;  // The layout of each input, with a copy of its elements if it is keyed.
  std::vector<Memory> memories_;
  std::vector<Call> calls_;    // By step.
  std::vector<int> in_arena_;  // Indices of tensors.
  std::vector<int> outside_arena_;
  PerMemory<std::byte*> arenas_;  // Where the tensors now point.
  std::unique_ptr<GpuSubmitter> submitter_;
};

}  // namespace weft
