// The epilogue of a kernel: y = program(result + residual, operands...). See OpBuilder::epilogue.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "ops/core/op.h"
#include "ops/pointwise/tape.h"
#include "ops/simd/gemm/gemm.h"

namespace weft {

/// A program as micro-kernels take it. One that only clips is done in registers.
class ActivationProgram {
 public:
  /// `program` may be null.
  explicit ActivationProgram(const PointwiseProgram* program);
  ActivationProgram(const ActivationProgram&) = delete;
  ActivationProgram& operator=(const ActivationProgram&) = delete;

  /// For a program with operands, which broadcast to `y`. The blocks that it is then run on must lie in `y`,
  /// which tells where in the operands they are.
  void bind(const Tensor& y, std::span<const Tensor> operands);

  const simd::Activation& activation() const { return activation_; }

  void operator()(float* x, int64_t rows, int64_t columns, int64_t stride) const;

 private:
  /// Operand 0 counts the rows of y.
  using RowLayout = StridedLayoutOf<kMaxProgramOperands>;

  std::optional<Tape> tape_;  // Unless the program is done in registers.
  simd::BlockFunction function_{*this};
  simd::Activation activation_;
  const float* y_ = nullptr;
  int64_t width_ = 0;
  int64_t row_stride_ = 0;
  std::span<const Tensor> operands_;
  std::unique_ptr<const RowLayout> rows_;
};

/// Fails unless the attribute is absent, or a program that an ActivationProgram can run unbound.
void check_unary_epilogue(const Attributes& attrs, std::string_view name);

/// A node's epilogue, and how its kernel meets it.
class Epilogue {
 public:
  /// Fills its context's output, adding a bias of its own to the epilogue that it is given.
  using Compute = FunctionRef<void(KernelContext& c, const simd::Epilogue& epilogue)>;

  explicit Epilogue(const KernelContext& c);

  /// `compute` sees only the op's own inputs.
  void run(KernelContext& c, Compute compute);

 private:
  void run_apart(KernelContext& c, const Shape& result_shape, Compute compute) const;

  const PointwiseProgram* program_;
  ActivationProgram program_activation_;
  /// Set if the epilogue broadcasts the result, as only a run can tell of symbolic sizes. It is then a pass
  /// of its own.
  std::optional<Shape> smaller_result_;
  std::optional<Tape> tape_apart_;
};

/// The kernel of an op that takes an epilogue. `Settings` are as for OpBuilder::cpu.
template <class Settings, void (*kKernel)(KernelContext&, const Settings&, const simd::Epilogue&)>
class WithEpilogue final : public Kernel {
 public:
  explicit WithEpilogue(const KernelContext& c) : epilogue_(c) {}

  void run(KernelContext& c) override {
    epilogue_.run(c, [this](KernelContext& own, const simd::Epilogue& epilogue) {
      if (!settings_) settings_.emplace(own);
      kKernel(own, *settings_, epilogue);
    });
  }

 private:
  Epilogue epilogue_;
  std::optional<Settings> settings_;
};

/// For a kernel that has nothing to parse.
struct NoSettings {
  explicit NoSettings(const KernelContext& /*c*/) {}
};

/// For OpBuilder::epilogue.
inline bool always_adds_residual(const Attributes& /*attrs*/) { return true; }

}  // namespace weft
