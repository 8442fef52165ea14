#pragma once

#include <cstdint>
#include <limits>

namespace weft::simd {

/// A function that a kernel applies to its results while they are still in registers or the nearest cache.
struct Activation {
  enum class Kind : std::uint8_t {
    kNone,
    kClip,         ///< To the range from `alpha` to `beta`. NaNs stay.
    kLeakyRelu,    ///< The slope below zero is `alpha`.
    kHardSigmoid,  ///< alpha·x + beta, clipped to the range from 0 to 1.
    kHardSwish,
    kSigmoid,
    kSilu,
    kTanh,
    kGelu,
    kGeluTanh,
  };

  static constexpr Activation clip(float low, float high) { return {Kind::kClip, low, high}; }
  static constexpr Activation relu() { return clip(0, std::numeric_limits<float>::infinity()); }

  /// Whether it needs a pass of its own over the results. A clip is applied before they are stored.
  [[nodiscard]] constexpr bool is_costly() const { return kind > Kind::kClip; }

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;
};

/// Applies `activation` in place to a matrix whose rows are contiguous and `stride` floats apart.
void activate(const Activation& activation, float* x, int64_t rows, int64_t columns, int64_t stride);

/// y = activation(x · scale + shift), where x is dense and the rows of y are `y_stride` floats apart. The two
/// may be the same. `scale` and `shift` have a value per column, or are null.
void scale_columns(const float* x, int64_t rows, int64_t columns, const float* scale, const float* shift,
                   const Activation& activation, float* y, int64_t y_stride);

}  // namespace weft::simd
