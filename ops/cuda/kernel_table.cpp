#include "ops/cuda/kernel_table.h"

#include <algorithm>
#include <vector>

#include "ops/core/evaluate.h"
#include "ops/cuda/copy.h"

namespace weft::cuda {

void with_halves_widened(KernelContext& c, FunctionRef<void(KernelContext&)> kernel) {
  const auto is_half = [](const Tensor& tensor) { return kHalfTypes.contains(tensor.dtype()); };
  if (std::ranges::none_of(c.inputs(), is_half)) return kernel(c);
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  for (const Tensor& x : c.inputs()) inputs.push_back(is_half(x) ? scratch_copy(c, x, DType::kFloat32) : x);
  for (const Tensor& y : c.outputs())
    outputs.push_back(is_half(y) ? c.scratch_tensor(DType::kFloat32, y.shape()) : y);
  KernelContext widened = c.with(inputs, outputs);
  kernel(widened);
  for (int i = 0; i < c.output_count(); ++i) {
    if (is_half(c.output(i))) convert(queue_of(c), outputs[i], c.output(i));
  }
}

Tabulated::Tabulated(KernelContext& c) {
  HostServices host;
  evaluate(c.op(), c.attrs(), {}, {&table_, 1}, host, c.state());
  table_ = upload(queue_of(c), table_);
}

void Tabulated::run(KernelContext& c) { copy(queue_of(c), table_, c.output()); }

}  // namespace weft::cuda
