// Integer convolution, as GEMMs of the packed filters with a block of patches at a time.
#pragma once

#include "ops/conv/window.h"
#include "ops/quant/integer_filters.h"

namespace weft {

struct IntegerConvolution {
  const Window& window;
  const IntegerFilters& filters;
  const simd::IntegerPacking& packing;
  const std::byte* packed;
  Tensor images;  ///< Channels-last, with any strides.
  simd::ByteMatrix zero_point;
  simd::IntegerOutput output;  ///< A row for each pixel.
};

void convolve_integers(KernelContext& c, const IntegerConvolution& conv);

}  // namespace weft
