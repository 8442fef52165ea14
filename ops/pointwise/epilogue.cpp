#include "ops/pointwise/epilogue.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/core/evaluate.h"
#include "ops/core/loops/strided.h"
#include "ops/pointwise/walks.h"
#include "ops/simd/math/elementwise.h"

namespace weft {
namespace {

std::optional<simd::Activation> as_clip(const PointwiseProgram& program) {
  if (program.steps().empty()) return simd::Activation{};
  const PointwiseProgram::Step& step = program.steps()[0];
  if (program.steps().size() > 1 || step.operands[0] != 0) return std::nullopt;
  if (step.op->name == "relu") return simd::Activation{.low = 0};
  if (step.op->name != "clip") return std::nullopt;
  simd::Activation clip;
  for (size_t i = 1; i < step.operands.size(); ++i) {
    if (step.operands[i] == PointwiseProgram::kAbsent) continue;
    const Tensor* bound = program.literal(step.operands[i]);
    if (bound == nullptr || std::isnan(*bound->data<float>())) return std::nullopt;
    (i == 1 ? clip.low : clip.high) = *bound->data<float>();
  }
  return clip;
}

std::span<const Tensor> own_inputs(const KernelContext& c) {
  return c.inputs().first(std::min(c.input_count(), c.op().residual_input()));
}

std::span<const Tensor> epilogue_operands(const KernelContext& c) {
  return c.inputs().subspan(std::min(c.input_count(), c.op().residual_input() + 1));
}

std::optional<Shape> smaller_result(const KernelContext& c, const PointwiseProgram& program) {
  const auto has_axes = [](const Tensor& literal) { return literal.rank() > 0; };
  if (c.input_count() <= c.op().residual_input() && std::ranges::none_of(program.literals(), has_axes))
    return std::nullopt;
  Attributes plain = c.attrs();
  plain.erase(kEpilogue);
  const Shape shape = to_shape(infer_from_tensors(c.op(), plain, own_inputs(c), 1)[0].shape());
  return shape == c.output().shape() ? std::nullopt : std::optional(shape);
}

const float* dense_residual(KernelContext& c) {
  if (!c.has_input(c.op().residual_input())) return nullptr;
  const Tensor& residual = c.input(c.op().residual_input());
  if (residual.dense() && residual.size() == c.output().size()) return residual.data<float>();
  const Tensor copy = c.scratch_tensor(DType::kFloat32, c.output().shape());
  copy_elements(residual.broadcast_to(copy.shape()), copy, c.workers());
  return copy.data<float>();
}

int64_t column_stride_of(const Tensor& operand) {
  return operand.rank() == 0 || operand.dim(-1) == 1 ? 0 : operand.stride(-1);
}

}  // namespace

ActivationProgram::ActivationProgram(const PointwiseProgram* program) {
  if (program == nullptr) return;
  activation_ = as_clip(*program).value_or(simd::Activation{.program = &function_});
  if (activation_.program != nullptr) tape_.emplace(*program);
}

void ActivationProgram::bind(const Tensor& y, std::span<const Tensor> operands) {
  y_ = y.data<float>();
  operands_ = operands;
  if (rows_ || operands.empty()) return;
  width_ = y.rank() > 0 ? y.dim(-1) : 1;
  row_stride_ = y.row_stride().value_or(width_);
  const Shape rows = y.shape().slice(0, std::max(0, y.rank() - 1));
  std::array<Strides, kMaxProgramOperands> strides{dense_strides(rows)};
  for (size_t k = 0; k < operands.size(); ++k)
    strides[k + 1] = broadcast_strides(operands[k].shape(), operands[k].strides(), y.shape());
  rows_ = std::make_unique<RowLayout>(
      simplify_layout<kMaxProgramOperands>(rows, std::span(strides).first(operands.size() + 1)));
}

void ActivationProgram::operator()(float* x, int64_t rows, int64_t columns, int64_t stride) const {
  if (!tape_) return;
  if (operands_.empty()) return tape_->run_in_place(x, rows, columns, stride);
  if (columns > width_) {  // The kernel sees several rows of y as one.
    rows *= columns / width_;
    columns = stride = width_;
  }
  int64_t row = (x - y_) / row_stride_;
  const int64_t column = x - y_ - row * row_stride_;
  const auto& inner = rows_->axes[rows_->rank - 1];
  std::array<Block, PointwiseProgram::kMostPorts> ports;  // NOLINT(*-member-init): filled below
  while (rows > 0) {
    const int64_t count = rows_->rank == 1 ? rows : std::min(rows, inner.size - row % inner.size);
    const auto starts = rows_->locate(row);
    ports[0] = ports[1] = {reinterpret_cast<std::byte*>(x), stride, 1};
    for (int k = 0; k < std::ssize(operands_); ++k) {
      const Tensor& operand = operands_[k];
      const int64_t step = column_stride_of(operand);
      ports[k + 2] = {operand.bytes() + (starts[k + 1] + column * step) * element_size(operand.dtype()),
                      inner.strides[k + 1], step};
    }
    tape_->run(std::span(ports).first(operands_.size() + 2), count, columns, {});
    rows -= count;
    row += count;
    if (rows > 0) x += count * stride;
  }
}

void check_unary_epilogue(const Attributes& attrs, std::string_view name) {
  const PointwiseProgram* program = attrs.find_program(name);
  require(program == nullptr || (program->input_count() == 1 && program->output_count() == 1 &&
                                 program->dtype(0) == DType::kFloat32 &&
                                 program->dtype(program->outputs()[0]) == DType::kFloat32),
          name, " should take one float32 to another");
}

Epilogue::Epilogue(const KernelContext& c)
    : program_(c.attrs().find_program(kEpilogue)), program_activation_(program_) {
  if (program_ != nullptr) smaller_result_ = smaller_result(c, *program_);
  if (smaller_result_ && !program_->steps().empty()) tape_apart_.emplace(*program_);
}

void Epilogue::run(KernelContext& c, Compute compute) {
  if (program_ == nullptr) return compute(c, {});
  if (smaller_result_) return run_apart(c, *smaller_result_, compute);
  program_activation_.bind(c.output(), epilogue_operands(c));
  KernelContext own = c.with(own_inputs(c), c.outputs());
  const float* residual = dense_residual(c);
  compute(own, {.residual = residual,
                .residual_stride = residual != nullptr ? c.output().dim(-1) : 0,
                .activation = program_activation_.activation()});
}

void Epilogue::run_apart(KernelContext& c, const Shape& result_shape, Compute compute) const {
  std::array<Tensor, PointwiseProgram::kMostPorts> inputs;
  Tensor& result = inputs[0] = c.scratch_tensor(DType::kFloat32, result_shape);
  KernelContext own = c.with(own_inputs(c), {&result, 1});
  compute(own, {});
  if (c.has_input(c.op().residual_input())) {
    for_each_run(c.output(), std::array{result, c.input(c.op().residual_input())}, c.workers(),
                 simd::vector_loop("add"));
    result = c.output();
  }
  if (!tape_apart_) return;
  std::ranges::copy(epilogue_operands(c), inputs.begin() + 1);
  run_program(*tape_apart_, std::span(inputs).first(program_->input_count()), c.outputs(), c.workers());
}

}  // namespace weft
