// The FFT library of a build with WEFT_FFTW=OFF.
#include "ops/signal/stockham.h"

namespace weft {

int64_t largest_radix() { return kLargestStockhamRadix; }

std::unique_ptr<FftPlan> plan_fft(DType precision, bool inverse, int64_t n, int64_t count) {
  return plan_stockham(precision, inverse, n, count);
}

}  // namespace weft
