#pragma once

#include <span>
#include <vector>

#include "runtime/execute/workspace.h"
#include "runtime/plan/plan.h"

namespace weft {

/// A Plan at work in one Context: it holds the kernels' state, and points the plan's tensors at real memory.
class BoundPlan {
 public:
  /// `state_of` gives the lasting state of a node.
  BoundPlan(const Program& program, const Stage& stage, std::span<const Tensor* const> inputs,
            Workspace& workspace, FunctionRef<NodeState&(NodeId)> state_of);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;
  ~BoundPlan();

  const Plan& plan() const { return plan_; }
  /// Whether the plan was made for inputs like these.
  bool suits(std::span<const Tensor* const> inputs) const;
  /// Runs the steps to their end. `outputs` are dense, and shaped as plan().outputs.
  void run(std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs);

 private:
  class Call;

  void bind(std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs);
  void submit(const Step& step, Call& call);

  const Graph& graph_;
  Workspace& workspace_;
  Plan plan_;
  std::vector<Tensor> keys_;   // The layout of each input, with a copy of its elements if it is keyed.
  std::vector<Call> calls_;    // By step.
  std::vector<int> in_arena_;  // Indices of tensors.
  std::vector<int> outside_arena_;
  std::byte* arena_ = nullptr;  // Where the tensors now point.
};

}  // namespace weft
