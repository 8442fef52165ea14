#pragma once

#include <memory>

#include "ops/cuda/cufft.h"

namespace weft::cuda {

/// One pass of a Kernel. It keeps its plan, which a CUDA Graph may use.
class FftRunner {
 public:
  /// Queues the pass. x may have any strides, and is converted as need be.
  void run(KernelContext& c, FftPass pass, Tensor x, Tensor y);
  /// The same into new scratch memory.
  Tensor run(KernelContext& c, const FftPass& pass, const Tensor& x);

 private:
  std::shared_ptr<const CufftPlan> plan_;
};

}  // namespace weft::cuda
