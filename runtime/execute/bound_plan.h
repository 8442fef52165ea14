#pragma once

#include <span>
#include <vector>

#include "runtime/execute/call.h"
#include "runtime/execute/workspace.h"
#include "runtime/plan/draft.h"

namespace weft {

class GpuSubmitter;

/// A Plan at work in one Context: it holds the kernels' state, and points the plan's tensors at real memory.
class BoundPlan {
 public:
  /// `state_of` gives the lasting state of a node. If the plan comes out much like `previous`, which may be
  /// null, it is made elastic.
  BoundPlan(const Program& program, const Stage& stage, const StageOperands& operands, const Plan* previous,
            Workspace& workspace, FunctionRef<NodeState&(NodeId)> state_of);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;
  ~BoundPlan();

  const Plan& plan() const { return plan_; }
  /// Whether the plan was made for inputs like these.
  bool suits(const StageOperands& operands) const;
  bool elastic() const { return draft_ != nullptr; }
  /// Makes an elastic plan suit these inputs. If this returns false or fails, the plan must not run again.
  bool refit(const StageOperands& operands);
  /// Runs the host's steps to their end. For the GPU's, see Workspace::settle.
  void run(const StageOperands& operands);

 private:
  void take_keys(const StageOperands& operands);
  void bind(const StageOperands& operands);
  void run_in_turn(size_t begin, size_t end);
  void run_side_by_side(const Fork& fork);

  Workspace& workspace_;
  const Stage& stage_;
  std::unique_ptr<Draft> draft_;  // Kept only if the plan is elastic.
  std::vector<int> draft_steps_;
  Plan plan_;
  std::vector<Tensor> keys_;  // The layout of each input, with a copy of its elements if it is keyed.
  std::vector<Residence> residences_;
  std::vector<Call> calls_;    // By step.
  std::vector<int> in_arena_;  // Indices of tensors.
  std::vector<int> outside_arena_;
  PerMemory<std::byte*> arenas_;  // Where the tensors now point.
  std::unique_ptr<GpuSubmitter> submitter_;
};

}  // namespace weft
