// Writing pointwise programs by hand. This file needs no test framework.
#pragma once

#include "ops/core/pointwise_program.h"
#include "ops/core/registry.h"

namespace weft::testing {

struct NamedStep {
  std::string_view op;
  std::vector<int> operands;
  Attributes attrs;
};

/// On float32 inputs. The first output is the last value, and `other_outputs` follow it.
inline Attribute program(int inputs, const std::vector<Tensor>& literals, const std::vector<NamedStep>& named,
                         std::vector<int> other_outputs = {}) {
  std::vector<PointwiseProgram::Step> steps;
  steps.reserve(named.size());
  for (const NamedStep& step : named)
    steps.push_back({&get_op(step.op), step.operands, step.attrs, str("step ", steps.size())});
  other_outputs.insert(other_outputs.begin(), inputs + static_cast<int>(literals.size() + steps.size()) - 1);
  return std::make_shared<const PointwiseProgram>(std::vector(inputs, DType::kFloat32), literals, steps,
                                                  other_outputs);
}

/// The program of one op on one input.
inline Attribute program(std::string_view op) { return program(1, {}, {{op, {0}}}); }

}  // namespace weft::testing
