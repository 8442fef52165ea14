// The tuned float32 convolutions. They read any layout, and write channels-last images.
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
  /// The distance between the output's pixels. The depthwise method needs it to be their number of channels.
  int64_t output_stride;
  /// If not null, [batch, channels] factors for the input. Only for a plain 1×1 convolution by the direct
  /// method.
  const float* gate = nullptr;
  /// If it has data, it stands for `packed`. Only for one group, by the direct method and without a gate.
  simd::NarrowPanels narrow{};
};

/// A 1×1 convolution next to a depthwise one.
struct Conv1x1 {
  const float* packed;  ///< For ConvMethod::kDirect.
  int64_t outputs;
  simd::Epilogue epilogue;
};

void convolve_direct(KernelContext& c, const Convolution& conv);
void convolve_planar(KernelContext& c, const Convolution& conv);
void convolve_winograd(KernelContext& c, const Convolution& conv);
/// Only the projection can add a residual. `conv.input` and `conv.output` are those of the whole chain.
void convolve_depthwise(KernelContext& c, Convolution conv, const Conv1x1* expansion = nullptr,
                        const Conv1x1* projection = nullptr);

/// Runs the method that the filters were packed for. The input must not overlap the output.
inline void convolve(KernelContext& c, const Convolution& conv) {
  switch (conv.filters.method) {
    case ConvMethod::kDirect:
    case ConvMethod::kMergedGroups: return convolve_direct(c, conv);
    case ConvMethod::kPlanar: return convolve_planar(c, conv);
    case ConvMethod::kDepthwise: return convolve_depthwise(c, conv);
    case ConvMethod::kWinograd2:
    case ConvMethod::kWinograd4: return convolve_winograd(c, conv);
  }
}

}  // namespace weft
