// Pointwise ops, fused. A program is the body of the op `pointwise`, an epilogue or a prologue.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ops/core/op_def.h"

namespace weft {

/// Its values are numbered: the inputs, then the literals, then the result of each step.
class PointwiseProgram {
 public:
  static constexpr int kMostSteps = 64;
  /// Inputs and outputs together. A walk over them needs one more operand, to lead it.
  static constexpr int kMostPorts = kMaxProgramOperands - 1;
  static constexpr int kAbsent = -1;

  struct Step {
    const OpDef* op;
    std::vector<int> operands;  ///< Earlier values, or kAbsent.
    Attributes attrs;
    std::string origin;  ///< The name of the node that it was.
  };

  /// Bit i stands for output i.
  using OutputSet = uint32_t;

  /// Checks all of it. Literals have one element. Outputs are the results of different steps, and the first
  /// is that of the last, so that it may overwrite an input. With no steps, the one output is input 0.
  PointwiseProgram(std::vector<DType> inputs, std::vector<Tensor> literals, std::vector<Step> steps,
                   std::vector<int> outputs);

  int input_count() const { return input_count_; }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  int first_result() const { return input_count_ + static_cast<int>(literals_.size()); }
  std::span<const Tensor> literals() const { return literals_; }
  std::span<const Step> steps() const { return steps_; }
  std::span<const int> outputs() const { return outputs_; }

  DType dtype(int value) const { return dtypes_[value]; }
  /// Null unless the value is one.
  const Tensor* literal(int value) const;
  /// The outputs that follow from the value.
  OutputSet outputs_of(int value) const { return outputs_of_[value]; }

  /// Checks the inputs, and gives each output the shape that those which it follows from broadcast to.
  void infer(std::span<const ValueType* const> inputs, std::span<ValueType> outputs) const;

  /// Throws `error` again as that of the step's node.
  [[noreturn]] void blame(int step, Error error) const;

  /// Whatever the origins of the steps.
  bool operator==(const PointwiseProgram& other) const;

 private:
  void check_steps();
  void trace_outputs();
  /// Infers as the nodes would have, so that the one at fault says what is wrong.
  void infer_by_steps(std::span<const ValueType* const> inputs) const;

  int input_count_;
  std::vector<Tensor> literals_;
  std::vector<Step> steps_;
  std::vector<int> outputs_;
  std::vector<DType> dtypes_;          // By value.
  std::vector<OutputSet> outputs_of_;  // By value.
};

/// The names of its ops, as "mul add relu".
void append_text(std::string& text, const PointwiseProgram& program);

}  // namespace weft
