#pragma once

#include "ops/signal/fft_plan.h"

namespace weft {

constexpr int64_t kLargestStockhamRadix = 7;

/// Weft's own plan_fft, for lengths up to kLongestPlan that have no larger prime factor.
std::unique_ptr<FftPlan> plan_stockham(DType precision, bool inverse, int64_t n, int64_t count);

}  // namespace weft
