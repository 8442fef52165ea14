#include "ops/core/pointwise_program.h"

#include <algorithm>
#include <cstring>

#include "ops/core/validate.h"

namespace weft {
namespace {

using Step = PointwiseProgram::Step;

ValueType result_type(const Step& step, std::span<const ValueType> values) {
  std::array<const ValueType*, kMaxOperands - 1> operands{};
  require(step.operands.size() <= operands.size(), "it has ", step.operands.size(), " operands");
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const int value = step.operands[i];
    require(value >= PointwiseProgram::kAbsent && value < std::ssize(values), "it reads value ", value,
            ", which does not come before it");
    if (value != PointwiseProgram::kAbsent) operands[i] = &values[value];
  }
  ValueType result;
  ShapeContext c(*step.op, step.attrs, std::span(operands).first(step.operands.size()), {&result, 1});
  infer_outputs(c);
  return result;
}

bool same_literal(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.rank() == b.rank() &&
         std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

}  // namespace

PointwiseProgram::PointwiseProgram(std::vector<DType> inputs, std::vector<Tensor> literals,
                                   std::vector<Step> steps, std::vector<int> outputs)
    : input_count_(static_cast<int>(inputs.size())),
      literals_(std::move(literals)),
      steps_(std::move(steps)),
      outputs_(std::move(outputs)),
      dtypes_(std::move(inputs)) {
  require(steps_.size() <= kMostSteps && literals_.size() <= steps_.size() * (kMaxOperands - 1) &&
              input_count_ > 0 && !outputs_.empty() && input_count_ + output_count() <= kMostPorts,
          "a pointwise program has ", input_count_, " inputs, ", literals_.size(), " literals, ",
          steps_.size(), " steps and ", outputs_.size(), " outputs");
  for (const Tensor& literal : literals_) {
    require(literal.kind() == ValueKind::kTensor && literal.size() == 1, "a literal is ", literal,
            "; expected one element");
    dtypes_.push_back(literal.dtype());
  }
  check_steps();
  trace_outputs();
}

void PointwiseProgram::check_steps() {
  std::vector<ValueType> values;
  values.reserve(dtypes_.size() + steps_.size());
  for (const DType dtype : dtypes_) values.emplace_back(dtype, Dims{});
  for (Step& step : steps_) {
    require(step.op->element_loop != nullptr, quote(step.op->name), " is no pointwise op");
    step.attrs = complete_attributes(*step.op, step.attrs);
    for (const NamedAttribute& attribute : step.attrs)
      require(!attribute.value.fed(), "the attribute '", attribute.name, "' of a fused node is fed");
    dtypes_.push_back(values.emplace_back(result_type(step, values)).dtype);
  }
  for (const DType dtype : dtypes_)
    require(element_bits(dtype) >= 8, "a pointwise program cannot compute on ", dtype);
}

void PointwiseProgram::trace_outputs() {
  const int last = static_cast<int>(dtypes_.size()) - 1;
  require(outputs_[0] == (steps_.empty() ? 0 : last),
          "the first output of a pointwise program is not its last value");
  outputs_of_.resize(dtypes_.size());
  for (int index = 0; index < output_count(); ++index) {
    const int value = outputs_[index];
    require((index == 0 || (value >= first_result() && value < last)) && outputs_of_[value] == 0, "output ",
            index, " of a pointwise program is not a result of its own");
    outputs_of_[value] = 1U << index;
  }
  for (int value = last; value >= first_result(); --value) {
    for (const int operand : steps_[value - first_result()].operands) {
      if (operand != kAbsent) outputs_of_[operand] |= outputs_of_[value];
    }
  }
  require(std::ranges::count(outputs_of_, 0U) == 0, "a pointwise program has a value that nothing needs");
}

const Tensor* PointwiseProgram::literal(int value) const {
  return value >= input_count_ && value < first_result() ? &literals_[value - input_count_] : nullptr;
}

void PointwiseProgram::infer(std::span<const ValueType* const> inputs, std::span<ValueType> outputs) const {
  require(std::ssize(inputs) == input_count_ && outputs.size() == outputs_.size(), "the program takes ",
          input_count_, " inputs to ", outputs_.size(), " outputs; got ", inputs.size(), " and ",
          outputs.size());
  for (int value = 0; value < input_count_; ++value) {
    require(inputs[value] != nullptr && inputs[value]->plain() && inputs[value]->dtype == dtype(value),
            "input ", value, " of the program should be a tensor of ", dtype(value));
  }
  try {
    for (int index = 0; index < output_count(); ++index) {
      ValueType output(dtype(outputs_[index]), {});
      for (int value = 0; value < first_result() && output.ranked; ++value) {
        if ((outputs_of_[value] >> index & 1U) == 0) continue;
        if (const Tensor* number = literal(value)) {
          while (output.dims.size() < number->rank()) output.dims.insert(0, 1);
        } else {
          output = inputs[value]->ranked
                       ? ValueType(output.dtype, broadcast(output.dims, inputs[value]->dims))
                       : ValueType(output.dtype);
        }
      }
      outputs[index] = output;
    }
  } catch (const Error&) {
    infer_by_steps(inputs);
    throw;
  }
}

void PointwiseProgram::infer_by_steps(std::span<const ValueType* const> inputs) const {
  std::vector<ValueType> values;
  values.reserve(dtypes_.size());
  for (const ValueType* input : inputs) values.push_back(*input);
  for (const Tensor& literal : literals_) values.push_back(ValueType::of(literal));
  for (int step = 0; step < std::ssize(steps_); ++step) {
    try {
      values.push_back(result_type(steps_[step], values));
    } catch (const Error& error) {
      blame(step, error);
    }
  }
}

void PointwiseProgram::blame(int step, Error error) const {
  error.add_context(str("node ", quote(steps_[step].origin), " (", steps_[step].op->name, ')'));
  throw FusedNodeError(error);
}

bool PointwiseProgram::operator==(const PointwiseProgram& other) const {
  const auto same_step = [](const Step& a, const Step& b) {
    return a.op == b.op && a.operands == b.operands && a.attrs == b.attrs;
  };
  return dtypes_ == other.dtypes_ && outputs_ == other.outputs_ &&
         std::ranges::equal(literals_, other.literals_, same_literal) &&
         std::ranges::equal(steps_, other.steps_, same_step);
}

void append_text(std::string& text, const PointwiseProgram& program) {
  for (const Step& step : program.steps())
    text += str(&step == program.steps().data() ? "" : " ", step.op->name);
}

}  // namespace weft
