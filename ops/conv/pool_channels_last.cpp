// What graph passes turn float32 pools into. A window's channels are reduced a vector at a time.

#include <algorithm>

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

void pool_kernel(KernelContext& c) {
  const Window window = pool_window(c, kChannelsLast);
  const Images input = with_contiguous_channels(c);
  const bool averages = c.attrs().get_string("reduction") == "mean";
  const Divisor divisor(c.attrs());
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
        if (averages) {
          simd::sum_over_box(box, input.channels, 1 / static_cast<float>(divisor.at(window, at)), result);
        } else {
          simd::max_over_box(box, input.channels, result);
        }
      }
    }
  });
}

/// Sums blocks of pixels and then the blocks' sums, which shares the work out and keeps rounding errors
/// small.
void mean_of_pixels_kernel(KernelContext& c) {
  const int64_t batch = c.input().dim(0);
  const int64_t channels = c.input().dim(-1);
  const int64_t pixels = c.input().size() / batch / channels;
  const int64_t block = std::clamp<int64_t>(kReadsPerTask / channels, 32, 256);
  const int64_t blocks = ceil_div(pixels, block);
  auto* sums = c.scratch<float>(batch * blocks * channels);
  c.parallel_for(batch * blocks, [&](int64_t task, int) {
    const int64_t first = task % blocks * block;
    const float* x = c.input().data<float>() + (task / blocks * pixels + first) * channels;
    simd::sum_over_box({x, {1, 1, std::min(block, pixels - first)}, {0, 0, channels}}, channels, 1,
                       sums + task * channels);
  });
  for (int64_t image = 0; image < batch; ++image) {
    simd::sum_over_box({sums + image * blocks * channels, {1, 1, blocks}, {0, 0, channels}}, channels,
                       1 / static_cast<float>(pixels), c.output().data<float>() + image * channels);
  }
}

}  // namespace

WEFT_DECLARE_OP(poolChannelsLast) {
  Divisor::declare(pool_attrs(op))
      .doc("`maxPool` or `averagePool` on channels-last images.")
      .input("x", DType::kFloat32)
      .output("y", DType::kFloat32)
      .choice_attr("reduction", {"max", "mean"})
      .shape([](ShapeContext& c) { return pooled_dims(c, kChannelsLast); })
      .internal()
      .strided()
      .cpu(pool_kernel);
}

WEFT_DECLARE_OP(meanOfPixels) {
  op.doc("The mean of each channel of each channels-last image, as an image of one pixel.")
      .input("x", DType::kFloat32)
      .output("y", DType::kFloat32)
      .shape([](ShapeContext& c) {
        const ImageDims x = ImageDims::of(c, 0, kChannelsLast);
        return ImageDims{x.batch, x.channels, Dims::filled(x.spatial.size(), 1)}.joined(kChannelsLast);
      })
      .internal()
      .cpu(mean_of_pixels_kernel);
}

}  // namespace weft
