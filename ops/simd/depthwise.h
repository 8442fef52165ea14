#pragma once

#include <cstdint>

#include "ops/simd/activation.h"
#include "ops/simd/window_axis.h"

namespace weft::simd {

/// Some output rows of a 2-D convolution that filters each channel by itself, on channels-last images.
struct Depthwise {
  WindowAxis vertical{};
  WindowAxis horizontal{};
  int64_t channels = 0;  ///< At least float_lanes().

  const float* input = nullptr;  ///< Starts at row `input_row`, and holds the rows that the windows cover.
  int64_t input_row = 0;
  int64_t input_pixel_stride = 0;

  const float* weights = nullptr;  ///< [kernel row][kernel column][channel]
  int64_t weight_tap_stride = 0;
  const float* bias = nullptr;  ///< Or null.
  Activation activation{};

  float* output = nullptr;  ///< Starts at row `first_row`.
  int64_t first_row = 0;
  int64_t end_row = 0;
  int64_t output_pixel_stride = 0;
};

void convolve_depthwise(const Depthwise& problem);

}  // namespace weft::simd
