// Cutting a signal into frames, as `frame`, `stft` and `istft` do on any device.
#pragma once

#include "ops/signal/fft_layout.h"

namespace weft {

/// The attribute `name`, which must be at least 1.
int64_t positive_attr(const Attributes& attrs, std::string_view name);

/// How many whole frames fit in a signal.
Dim frame_count(Dim samples, Dim length, int64_t hop);

/// The strides that see `axis` as two: the frames, then the samples of each.
Strides framed_strides(Strides strides, int axis, int64_t frames, int64_t hop);

/// An `stft` node is one pass over a view of its input, multiplied by the window if there is one.
struct Stft {
  Tensor frames;
  FftPass pass;
};
Stft stft_of(const KernelContext& c);

}  // namespace weft
