// The first half of planning, which turns a stage's nodes into steps for one set of input shapes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/growth.h"
#include "runtime/plan/plan.h"

namespace weft {

/// The tensors at the edge of a stage.
struct StageOperands {
  std::vector<const Tensor*> inputs;   ///< Only their layouts matter, and the elements of the keyed ones.
  std::vector<const Tensor*> outputs;  ///< Laid out as the plan's `outputs`.
  std::vector<Residence> residences;   ///< Of the inputs and then the outputs. Empty without a GPU.
  std::vector<GrowingValue> growing;   ///< The outputs that need spare capacity.
  std::vector<SlidingValue> sliding;
};

/// What has changed in a Draft's plan, by index.
struct Revision {
  std::vector<int> steps;
  std::vector<int> tensors;
};

/// The steps of a stage that is not eager, in which each result has a buffer of its own. See finish_plan.
class Draft {
 public:
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  virtual ~Draft() = default;

  virtual Plan& plan() = 0;
  /// Works out again, for other inputs, only the nodes that those change. Returns null if they call for other
  /// steps. After that, or an error, the Draft is of no more use.
  virtual const Revision* revise(const StageOperands& operands) = 0;
};

/// `workers` compute the values that attributes are fed from, and so can stop that at a deadline.
std::unique_ptr<Draft> make_draft(const Program& program, const Stage& stage, const StageOperands& operands,
                                  Workers& workers);

}  // namespace weft
