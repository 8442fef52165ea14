// Depthwise convolution from bytes to bytes, on channels-last images.
#pragma once

#include "ops/simd/conv/window_axis.h"
#include "ops/simd/integer/rescale.h"

namespace weft::simd {

/// Whether the columns that a few neighbouring windows cover fit the kernel's buffer.
bool fits_integer_depthwise(const WindowAxis& vertical, const WindowAxis& horizontal);

/// A channel gives scale·Σ (x - input_zero_point)·weight + bias, before its Levels.
struct DepthwiseFilters {
  int64_t channels;
  int64_t height;
  int64_t width;
  const int8_t* weights = nullptr;  ///< [channel][row][column]
  const float* scales = nullptr;
  const float* bias = nullptr;
  int32_t input_zero_point = 0;  ///< From 0 to 255.

  int64_t packed_bytes() const;
  void pack(std::byte* packed) const;
};

/// Some output rows of one dense image.
struct IntegerDepthwise {
  WindowAxis vertical;
  WindowAxis horizontal;
  int64_t channels;
  const uint8_t* input;
  bool input_is_signed;
  const uint8_t* padding;  ///< The input's zero point, 64 times.
  const std::byte* packed;
  Levels levels;
  bool is_signed;
  uint8_t* output;
  int64_t first_row;
  int64_t end_row;
};

void convolve_integer_depthwise(const IntegerDepthwise& problem);

}  // namespace weft::simd
