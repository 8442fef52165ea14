#pragma once

#include <algorithm>
#include <cmath>

#include "ops/core/tensor/scalars.h"

namespace weft {

/// What `dynamicQuantize` has to cover, and the uint8 parameters that just do.
struct CoveredRange {
  WEFT_HOST_DEVICE CoveredRange joined(CoveredRange other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  WEFT_HOST_DEVICE float scale() const { return high == low ? 1 : (high - low) / 255; }
  WEFT_HOST_DEVICE float zero_point() const {
    return std::rint(std::min(255.0F, std::max(0.0F, -low / scale())));
  }

  float low;
  float high;
};

}  // namespace weft
