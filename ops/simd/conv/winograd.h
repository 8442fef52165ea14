// The transforms of Winograd's minimal filtering, F(2×2, 3×3) and F(4×4, 3×3), on channels-last images.
// A tile of `size`×`size` outputs is computed from (size + 2)² *points*, each a GEMM over the channels.
// Channel counts are multiples of float_lanes().
#pragma once

#include <cstdint>

#include "ops/simd/gemm/gemm.h"

namespace weft::simd {

/// A rectangle of pixels, of which only the rows and columns in the half-open ranges exist.
struct WinogradWindow {
  int64_t origin;  ///< The offset of its top left pixel in the image; negative within the padding.
  int64_t row_stride;
  int64_t pixel_stride;
  int first_row;
  int end_row;
  int first_column;
  int end_column;
};

/// Transforms one panel of filters, laid out as [channel][3][3][panel_width()], into one panel of
/// [channel][panel_width()] for each point. Those lie `point_stride` floats apart.
void winograd_filters(int size, const float* panel, int64_t channels, float* points, int64_t point_stride);

/// Transforms a window of (size + 2)² pixels into that many rows of `channels` floats.
void winograd_input(int size, const float* image, const WinogradWindow& window, int64_t channels,
                    float* points, int64_t point_stride);

/// Transforms points back into a window of size² pixels, and applies the epilogue. Its residual is laid out
/// like the image, and its scale factors are ignored.
void winograd_output(int size, const float* points, int64_t point_stride, int64_t channels,
                     const Epilogue& epilogue, const WinogradWindow& window, float* image);

/// One tile of a convolution, for some of its output channels.
struct WinogradTile {
  const float* image;
  WinogradWindow source;
  int64_t inputs;
  const float* filters;  ///< Transformed, as [point][panel][input][panel_width()].
  int64_t point_stride;
  int64_t outputs;
  WinogradWindow target;
};

/// Gives what winograd_output would, by the definition, with the filters transformed back. That is slow, but
/// an infinity or a NaN reaches only the outputs whose windows hold it.
void winograd_directly(int size, const WinogradTile& tile, const Epilogue& epilogue, float* image);

}  // namespace weft::simd
