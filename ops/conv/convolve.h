// The tuned float32 convolutions. They read any layout, and write dense, channels-last images.
#pragma once

#include "ops/conv/filters.h"
#include "ops/conv/images.h"

namespace weft {

struct Convolution {
  Window window;
  Filters filters;
  Images input;
  const float* packed;      ///< From Filters::pack.
  simd::Epilogue epilogue;  ///< Its residual is laid out like the output, and may be the output.
  float* output;
};

/// A 1×1 convolution that is computed a few rows at a time, just ahead of the depthwise one that reads it.
struct Expansion {
  const float* packed;  ///< For ConvMethod::kDirect.
  simd::Epilogue epilogue;
};

void convolve_direct(KernelContext& c, const Convolution& conv);
void convolve_winograd(KernelContext& c, const Convolution& conv);
/// Takes no residual. With an expansion, `conv.input` is the input of that.
void convolve_depthwise(KernelContext& c, const Convolution& conv, const Expansion* expansion = nullptr);

/// Runs the method that the filters were packed for. The input must not overlap the output.
inline void convolve(KernelContext& c, const Convolution& conv) {
  switch (conv.filters.method) {
    case ConvMethod::kDirect:
    case ConvMethod::kMergedGroups: return convolve_direct(c, conv);
    case ConvMethod::kDepthwise: return convolve_depthwise(c, conv);
    case ConvMethod::kWinograd2:
    case ConvMethod::kWinograd4: return convolve_winograd(c, conv);
  }
}

}  // namespace weft
