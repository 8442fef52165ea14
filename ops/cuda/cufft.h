#pragma once

#include "ops/cuda/queue.h"
#include "ops/signal/fft_layout.h"

namespace weft::cuda {

/// Serves the stream on which it was made, and takes its work area from that stream's scratch memory.
class CufftPlan {
 public:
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
  int handle_ = 0;
  size_t work_bytes_ = 0;
};

}  // namespace weft::cuda
