// Runs one op on host tensors, without a graph or a plan: for constant folding, data-dependent nodes and
// tests.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/core/op_def.h"
#include "ops/core/tensor/scratch.h"

namespace weft {

/// Kernel services on the host.
class HostServices : public KernelServices {
 public:
  /// Scratch comes from Allocator::current(). Without `workers`, kernels run on the calling thread alone.
  explicit HostServices(Workers* workers = nullptr);

  Workers& workers() override { return workers_ != nullptr ? *workers_ : caller_; }
  void* scratch(int64_t bytes) override { return scratch_.take(bytes); }
  Scratch& scratch_memory() { return scratch_; }

 private:
  Workers* workers_;
  Workers caller_;
  Scratch scratch_;
};

/// The types of the outputs that evaluate() would give. `attrs` must be complete, and none fed.
std::vector<ValueType> infer_from_tensors(const OpDef& op, const Attributes& attrs,
                                          std::span<const Tensor> inputs, size_t output_count);

/// Fills `outputs` with new tensors, or with views if the op is one. `attrs` must be complete, and none fed.
void evaluate(const OpDef& op, const Attributes& attrs, std::span<const Tensor> inputs,
              std::span<Tensor> outputs, HostServices& services, NodeState& state);

/// The first `output_count` outputs of the op named `op`.
std::vector<Tensor> evaluate_all(std::string_view op, const std::vector<Tensor>& inputs,
                                 const Attributes& attrs, int output_count, Workers* workers = nullptr);

/// The first output of the op named `op`.
Tensor evaluate(std::string_view op, const std::vector<Tensor>& inputs, const Attributes& attrs = {},
                Workers* workers = nullptr);

}  // namespace weft
