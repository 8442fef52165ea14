#include "ops/core/evaluate.h"

#include <algorithm>

#include "ops/core/copy.h"
#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/core/validate.h"

namespace weft {
namespace {

Tensor view_of(const OpDef& op, const Attributes& attrs, const Tensor& input, const ValueType& type,
               int index, int count) {
  if (input.kind() != ValueKind::kTensor) return input;
  const Shape shape = to_shape(type.shape());
  if (element_count(shape) == 0) return {input.dtype(), shape, input.bytes(), input.owner()};
  if (const auto view = op.view({attrs, input.shape(), input.strides(), shape, index, count})) {
    return input.view(shape, view->strides, view->offset);
  }
  const Tensor dense = clone(input);
  const auto view = op.view({attrs, dense.shape(), dense.strides(), shape, index, count});
  if (!view) fail(ErrorCode::kInternal, op.name, " gives no view of a dense tensor");
  return dense.view(shape, view->strides, view->offset);
}

bool is_half(const Tensor& tensor) { return kHalfTypes.contains(tensor.dtype()); }

Tensor cast(const Tensor& tensor, DType dtype, HostServices& services) {
  return tensor.dtype() == dtype ? tensor
                                 : evaluate("cast", {tensor}, {{"dtype", dtype}}, &services.workers());
}

void run_kernel(const OpDef& op, const Attributes& attrs, std::span<const Tensor> inputs,
                const std::vector<ValueType>& types, std::span<Tensor> outputs, HostServices& services,
                NodeState& state) {
  bool has_work = op.dynamic;
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = op.dynamic ? Tensor::nothing(types[i].dtype)
                            : Tensor::allocate(types[i].dtype, to_shape(types[i].shape()));
    has_work = has_work || outputs[i].size() > 0;
  }
  if (!has_work) return;
  KernelContext c(op, attrs, inputs, outputs, services, state);
  std::unique_ptr<Kernel> instance;
  services.scratch_memory().reset();
  op.cpu.run(c, instance);
}

}  // namespace

HostServices::HostServices(Workers* workers)
    : workers_(workers), scratch_(Allocator::current().shared_from_this()) {}

std::vector<ValueType> infer_from_tensors(const OpDef& op, const Attributes& attrs,
                                          std::span<const Tensor> inputs, size_t output_count) {
  std::vector<ValueType> input_types(inputs.size());
  std::vector<const ValueType*> present(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) present[i] = &(input_types[i] = ValueType::of(inputs[i]));
  }
  std::vector<ValueType> types(output_count);
  ShapeContext c(op, attrs, present, types);
  infer_outputs(c);
  return types;
}

void evaluate(const OpDef& op, const Attributes& attrs, std::span<const Tensor> inputs,
              std::span<Tensor> outputs, HostServices& services, NodeState& state) {
  const std::vector<ValueType> types = infer_from_tensors(op, attrs, inputs, outputs.size());
  if (op.view != nullptr) {
    const int count = static_cast<int>(outputs.size());
    for (int i = 0; i < count; ++i) outputs[i] = view_of(op, attrs, inputs[0], types[i], i, count);
    return;
  }
  const bool fused = attrs.has(kEpilogue) || attrs.has(kPrologue);
  const bool widen = op.widens_halves && !fused && std::any_of(inputs.begin(), inputs.end(), is_half);
  std::vector<Tensor> ready(inputs.begin(), inputs.end());
  for (Tensor& input : ready) {
    if (widen && is_half(input)) input = cast(input, DType::kFloat32, services);
    if (!op.strided) input = densified(input);
  }
  if (!widen) {
    run_kernel(op, attrs, ready, types, outputs, services, state);
    return;
  }
  run_kernel(op, attrs, ready, infer_from_tensors(op, attrs, ready, outputs.size()), outputs, services,
             state);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = cast(outputs[i], types[i].dtype, services);
}

std::vector<Tensor> evaluate_all(std::string_view op, const std::vector<Tensor>& inputs,
                                 const Attributes& attrs, int output_count, Workers* workers) {
  const OpDef& def = get_op(op);
  std::vector<Tensor> outputs(output_count);
  HostServices services(workers);
  NodeState state;
  evaluate(def, complete_attributes(def, attrs), inputs, outputs, services, state);
  return outputs;
}

Tensor evaluate(std::string_view op, const std::vector<Tensor>& inputs, const Attributes& attrs,
                Workers* workers) {
  return evaluate_all(op, inputs, attrs, get_op(op).required_output_count(), workers)[0];
}

}  // namespace weft
