#pragma once

#include <cstdint>

#include "ops/simd/activation.h"
#include "ops/simd/conv/window_axis.h"

namespace weft::simd {

/// Whether a group of this many channels can be mixed within one vector.
bool fits_depthwise(int64_t group);

/// Some output rows of a 2-D convolution on channels-last images, which filters each channel by itself or
/// with the few others of its group.
struct Depthwise {
  WindowAxis vertical{};
  WindowAxis horizontal{};
  int64_t channels = 0;  ///< At least float_lanes().
  int64_t group = 1;

  const float* input = nullptr;  ///< Starts at row `input_row`, and holds the rows that the windows cover.
  int64_t input_row = 0;
  int64_t input_pixel_stride = 0;

  /// [vector][member of the group][kernel row][kernel column][lane]. A last, partial vector of channels is
  /// moved back to overlap the one before.
  const float* weights = nullptr;
  const float* bias = nullptr;  ///< Or null.
  Activation activation{};

  float* output = nullptr;  ///< Starts at row `first_row`.
  int64_t first_row = 0;
  int64_t end_row = 0;
  int64_t output_pixel_stride = 0;
};

void convolve_depthwise(const Depthwise& problem);

}  // namespace weft::simd
