#include "ops/conv/images.h"
#include "ops/conv/pool.h"
#include "ops/simd/pool.h"

namespace weft {
namespace {

constexpr int64_t kReadsPerTask = 32 * 1024;

Images with_contiguous_channels(KernelContext& c) {
  const Images images = Images::of(c.input(), kChannelsLast);
  return images.channel_stride == 1 ? images : staged(c, images);
}

/// Narrows `box` to the taps along one axis that fall inside the input.
void clip_axis(const Window& window, const Images& input, int i, int64_t position, simd::PixelBox& box) {
  const WindowAxis& axis = window.axes[i];
  const int64_t first = axis.first_tap(position);
  box.counts[i] = axis.end_tap(position) - first;
  box.strides[i] = axis.dilation * input.strides[i];
  if (box.counts[i] > 0) box.first += axis.source(position, first) * input.strides[i];
}

}  // namespace

void pool_channels_last(KernelContext& c, const Window& window, const std::optional<Divisor>& divisor) {
  const Images input = with_contiguous_channels(c);
  const int64_t pixels = window.output_pixels();
  const int64_t grain = kReadsPerTask / window.taps() / input.channels;
  c.parallel_ranges(input.batch * pixels, grain, [&](int64_t pixel, int64_t end, int) {
    while (pixel < end) {
      Position at = window.output_at(pixel % pixels);
      simd::PixelBox row{input.data + pixel / pixels * input.batch_stride};
      clip_axis(window, input, 0, at[0], row);
      clip_axis(window, input, 1, at[1], row);
      for (; pixel < end && at[2] < window.axes[2].output; ++pixel, ++at[2]) {
        simd::PixelBox box = row;
        clip_axis(window, input, 2, at[2], box);
        float* result = c.output().data<float>() + pixel * input.channels;
        if (divisor) {
          simd::sum_over_box(box, input.channels, 1 / static_cast<float>(divisor->at(window, at)), result);
        } else {
          simd::max_over_box(box, input.channels, result);
        }
      }
    }
  });
}

}  // namespace weft
