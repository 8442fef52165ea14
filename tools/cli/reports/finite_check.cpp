#include "tools/cli/reports/finite_check.h"

#include <algorithm>
#include <cmath>

#include "tools/cli/reports/elements.h"

namespace weft::cli {
namespace {

using Flaw = FiniteCheck::Flaw;

struct Finding {
  Flaw flaw = Flaw::kNone;
  std::string text;  // "nan at [0, 2] of float32[1, 3]"
};

Flaw flaw_of(Complex128 number) {
  if (std::isnan(number.re) || std::isnan(number.im)) return Flaw::kNan;
  return std::isinf(number.re) || std::isinf(number.im) ? Flaw::kInfinity : Flaw::kNone;
}

// The first NaN, or else the first infinity.
Finding worst_in(std::span<const Tensor> values) {
  Finding worst;
  for (const Tensor& value : values) {
    if (!is_inexact(value.dtype()) || value.kind() == ValueKind::kNothing) continue;
    if (value.kind() == ValueKind::kSequence) {
      if (Finding found = worst_in(value.items()); found.flaw > worst.flaw) worst = std::move(found);
      continue;
    }
    const Tensor tensor = readable(value);
    for (int64_t position = 0; position < tensor.size() && worst.flaw != Flaw::kNan;) {
      for (const Complex128 number : elements_from(tensor, position)) {
        if (flaw_of(number) > worst.flaw) {
          worst = {flaw_of(number), str(element_text(tensor, position, 3), " at ",
                                        index_text(tensor.shape(), position), " of ", value)};
        }
        ++position;
      }
    }
  }
  return worst;
}

}  // namespace

void FiniteCheck::check_inputs(const Model& model, const std::vector<Tensor>& inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Finding found = worst_in({&inputs[index], 1});
    if (found.flaw != Flaw::kNone)
      fail("input ", quote(model.graph().inputs[index].name), " has ", found.text);
  }
}

void FiniteCheck::before(const NodeRun& run) { input_flaws_.push_back(worst_in(run.inputs).flaw); }

void FiniteCheck::after(const NodeRun& run) {
  const Flaw given = input_flaws_.back();
  input_flaws_.pop_back();
  const Finding found = worst_in(run.outputs);
  if (found.flaw == Flaw::kNone) return;
  // The nodes of a subgraph have answered for themselves.
  if (found.flaw > given && run.node.subgraphs.empty()) {
    fail(describe_origin(run.node), " is the first to make ", found.text, "; its inputs ",
         given == Flaw::kNone ? "are finite" : "have infinities but no NaN");
  }
  if (first_carrier_.empty()) first_carrier_ = describe(run.node);
}

void FiniteCheck::check_outputs(const Context& context) const {
  const std::span<const GraphOutput> outputs = context.model().graph().caller_outputs();
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Finding found = worst_in({&context.output(index), 1});
    if (found.flaw == Flaw::kNone) continue;
    fail("output ", quote(outputs[index].name), " has ", found.text, ", which comes from a constant",
         first_carrier_.empty() ? "" : " of ", first_carrier_,
         "; if that was computed on loading, -O0 shows where");
  }
}

std::string describe_origin(const Node& node) {
  std::vector<std::string_view> others(node.fused_from.begin(), node.fused_from.end());
  std::erase(others, node.name);
  return others.empty() ? describe(node) : str(describe(node), ", fused with ", quote_all(others), ',');
}

}  // namespace weft::cli
