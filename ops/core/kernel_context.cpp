#include "ops/core/kernel_context.h"

#include "ops/core/copy.h"

namespace weft {

void NodeState::call_subgraph(int /*index*/, std::span<const Tensor> /*arguments*/,
                              std::span<Tensor> /*results*/) {
  fail(ErrorCode::kInternal, "a subgraph can be called only from a running Context");
}

const Tensor& KernelContext::allocate_output(int index, const Shape& shape) {
  return outputs_[index] = Tensor::allocate(outputs_[index].dtype(), shape);
}

void KernelContext::set_output(int index, const Tensor& value) {
  outputs_[index] = value.kind() == ValueKind::kTensor ? owned(value) : value;
}

Tensor KernelContext::scratch_tensor(DType dtype, const Shape& shape) {
  return {dtype, shape, services_.scratch(byte_size(dtype, element_count(shape)))};
}

}  // namespace weft
