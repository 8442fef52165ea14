#pragma once

#include <cufft.h>

#include "ops/cuda/queue.h"
#include "ops/signal/fft_layout.h"

namespace weft::cuda {

/// Serves the stream on which it was made, and takes its work area from that stream's scratch memory.
class CufftPlan {
 public:
  /// The stream's plan for this layout. A CUDA Graph that uses it needs it kept.
  static std::shared_ptr<const CufftPlan> of(KernelContext& c, const FftLayout& layout);

  CufftPlan(const Queue& queue, const FftLayout& layout);
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan();

  /// Queues the transforms, unnormalised and out of place. Real data too must be aligned as complex data is.
  /// A kRealInverse overwrites its input, which must have no imaginary part at zero or Nyquist frequency.
  void execute(KernelContext& c, const FftCalls& calls, const Tensor& input, const Tensor& output) const;

 private:
  explicit CufftPlan(int device);

  int device_;
  cufftResult (*destroy_)(cufftHandle);
  cufftHandle handle_ = 0;
  size_t work_bytes_ = 0;
};

}  // namespace weft::cuda
