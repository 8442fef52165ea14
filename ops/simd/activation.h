#pragma once

#include <cstdint>
#include <limits>

#include "base/function_ref.h"

namespace weft::simd {

/// Works in place on a matrix whose rows are contiguous and `stride` floats apart.
using BlockFunction = FunctionRef<void(float* x, int64_t rows, int64_t columns, int64_t stride)>;

/// The end of an epilogue: a clip while the results are in registers, and then a pointwise program while they
/// are still in the cache. NaNs pass the clip.
struct Activation {
  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();

  [[nodiscard]] bool clips() const { return low != -kUnbounded || high != kUnbounded; }

  void run_program(float* x, int64_t rows, int64_t columns, int64_t stride) const {
    if (program != nullptr) (*program)(x, rows, columns, stride);
  }

  /// Both steps, for results that were stored without the clip.
  void apply(float* x, int64_t rows, int64_t columns, int64_t stride) const;

  float low = -kUnbounded;
  float high = kUnbounded;
  const BlockFunction* program = nullptr;
};

}  // namespace weft::simd
