// All that Weft asks of a host FFT library. Real transforms are built on these complex ones (see
// fft_pass.cpp), which is quicker than FFTW's own unless it may time its plans.
#pragma once

#include <cstdint>
#include <memory>

#include "base/checked.h"
#include "ops/core/tensor/dtype.h"
#include "ops/core/tensor/scalars.h"

namespace weft {

/// The alignment, in bytes, of every array given to a plan.
constexpr int64_t kFftAlignment = 16;

class FftPlan {
 public:
  FftPlan() = default;
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  virtual ~FftPlan() = default;

  /// Unnormalised and out of place; the input is kept. It allocates nothing, so threads may share a plan.
  virtual void execute(const void* input, void* output) const = 0;
};

/// FFTW allocates as it transforms some lengths beyond this.
constexpr int64_t kLongestPlan = int64_t{1} << 16;

// These two come from fftw.cpp or without_fftw.cpp, as the build chose.
/// The largest prime that may divide the length of a plan.
int64_t largest_radix();
/// For `count` dense lines of n complex numbers, whose parts are float32 or float64.
std::unique_ptr<FftPlan> plan_fft(DType precision, bool inverse, int64_t n, int64_t count);

/// The least length at or above n that has no prime factor over 5. Every library is quick at those.
int64_t smooth_length(int64_t n);

/// e^(∓2πi·k/n), the upper sign for a forward transform.
Complex128 root_of_unity(int64_t k, int64_t n, bool inverse);

}  // namespace weft
