#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/core/attribute.h"
#include "ops/core/tensor/tensor.h"

namespace weft {

/// The attributes of `resamplePoly`, in lowest terms.
struct RateChange {
  explicit RateChange(const Attributes& attrs);

  int64_t larger() const { return std::max(up, down); }
  /// Of the default filter: ten zero crossings on each side.
  int64_t default_taps() const { return 20 * larger() + 1; }
  /// A sinc under a Kaiser window, which passes the band that both rates hold, and has a gain of 1.
  Tensor default_filter(DType dtype) const;

  int64_t up;
  int64_t down;
};

}  // namespace weft
