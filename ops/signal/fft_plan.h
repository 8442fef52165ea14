// All that Weft asks of a host FFT library. Real transforms are built on these complex ones (see
// fft_pass.cpp), which is quicker than FFTW's own unless it may time its plans.
#pragma once

#include <cstddef>
#include <memory>

#include "ops/signal/fft_layout.h"

namespace weft {

/// The alignment, in bytes, of every array given to a plan.
constexpr int64_t kFftAlignment = 16;

class FftPlan {
 public:
  FftPlan() = default;
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  virtual ~FftPlan() = default;

  /// Unnormalised and out of place; the input is kept. Threads may share a plan, each with its own `work`.
  virtual void execute(const void* input, void* output, std::byte* work) const = 0;
  virtual int64_t work_bytes() const { return 0; }
};

/// A plan for a layout of the kind kForward or kInverse, from fftw.cpp or kiss.cpp as the build chose.
std::unique_ptr<FftPlan> plan_fft(const FftLayout& layout);

/// The least length at or above n that has no prime factor over 5. Every library is quick at those.
int64_t smooth_length(int64_t n);

/// e^(∓2πi·k/n), the upper sign for a forward transform.
Complex128 root_of_unity(int64_t k, int64_t n, bool inverse);

}  // namespace weft
