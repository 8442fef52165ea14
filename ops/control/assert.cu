#include "ops/cuda/copy.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

std::string failed_assertion(const Fault& fault) {
  const std::string_view message = fault.attrs->get_string("message");
  return str("the assertion failed", message.empty() ? "" : ": ", printable(message));
}

void check_conditions(KernelContext& c) {
  const Faults faults(c, failed_assertion);
  for (const Tensor& condition : c.inputs().subspan(1)) {
    const bool* flags = condition.data<bool>();
    launch(queue_of(c), condition.size(), [=] WEFT_DEVICE(int64_t i) {
      if (!flags[i]) faults.report();
    });
  }
  copy(queue_of(c), c.input(), c.output());
}

}  // namespace

WEFT_CUDA_KERNELS(assert) { table.add("assert", check_conditions, kEveryType); }

}  // namespace weft::cuda
