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

/// An `istft` node is one pass, whose frames are then overlapped and added.
struct Istft {
  explicit Istft(const KernelContext& c);

  /// One sample of the output: the least-squares fit to the frames that cover it. It is zero where their
  /// squared windows add up to next to nothing beside `peak`, the largest of those squares. The window may be
  /// null.
  template <class Sum, class Real>
  WEFT_HOST_DEVICE Real sample(const Real* all_frames, const Real* window, Sum peak, int64_t at) const {
    constexpr auto kLeastCoverage = static_cast<Sum>(1e-11);
    const Real* signal = all_frames + at / samples * frames * pass.n;
    const int64_t time = at % samples;
    Sum sum = 0;
    Sum coverage = 0;
    for (int64_t frame = time / hop < frames ? time / hop : frames - 1;
         frame >= 0 && time - frame * hop < length; --frame) {
      const int64_t i = time - frame * hop;
      const Sum weight = window != nullptr ? window[i] : 1;
      sum += weight * signal[frame * pass.n + i];
      coverage += weight * weight;
    }
    return coverage <= kLeastCoverage * peak ? 0 : static_cast<Real>(sum / coverage);
  }

  int64_t hop;
  int64_t frames;
  int64_t samples;
  int64_t length;  ///< Of a frame.
  FftPass pass;
};

}  // namespace weft
