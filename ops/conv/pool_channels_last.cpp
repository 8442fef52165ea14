#include "ops/conv/pool.h"
#include "ops/simd/pool.h"
#include "ops/simd/quantize.h"

namespace weft {
namespace {

constexpr int64_t kReadsPerTask = 32 * 1024;

Tensor with_contiguous_channels(KernelContext& c) {
  if (c.input().stride(-1) == 1) return c.input();
  Tensor dense = c.scratch_tensor(c.dtype(), c.input().shape());
  copy_elements(c.input(), dense, c.workers());
  return dense;
}

/// Calls `reduce(box, position, result)` for each output pixel.
template <class T, class Reduce>
void for_each_box(KernelContext& c, const Window& window, const Reduce& reduce) {
  const Tensor input = with_contiguous_channels(c);
  Position strides{};
  std::copy_backward(input.strides().begin() + 1, input.strides().end() - 1, strides.end());
  // Narrows `box` to the taps along one axis that fall inside the input.
  const auto clip_axis = [&](int i, int64_t position, simd::PixelBoxOf<T>& box) {
    const WindowAxis& axis = window.axes[i];
    const int64_t first = axis.first_tap(position);
    box.counts[i] = axis.end_tap(position) - first;
    box.strides[i] = axis.dilation * strides[i];
    if (box.counts[i] > 0) box.first += axis.source(position, first) * strides[i];
  };
  const int64_t pixels = window.output_pixels();
  const int64_t channels = input.dim(-1);
  c.parallel_ranges(input.dim(0) * pixels, kReadsPerTask / window.taps() / channels,
                    [&](int64_t pixel, int64_t end, int) {
                      while (pixel < end) {
                        Position at = window.output_at(pixel % pixels);
                        simd::PixelBoxOf<T> row{input.data<T>() + pixel / pixels * input.stride(0)};
                        clip_axis(0, at[0], row);
                        clip_axis(1, at[1], row);
                        for (; pixel < end && at[2] < window.axes[2].output; ++pixel, ++at[2]) {
                          simd::PixelBoxOf<T> box = row;
                          clip_axis(2, at[2], box);
                          reduce(box, at, c.output().data<T>() + pixel * channels);
                        }
                      }
                    });
}

}  // namespace

void pool_channels_last(KernelContext& c, const Window& window, const std::optional<Divisor>& divisor) {
  const int64_t channels = c.input().dim(-1);
  if (c.dtype() != DType::kFloat32) {
    return for_each_box<uint8_t>(c, window, [&](const auto& box, const Position& /*at*/, uint8_t* result) {
      simd::max_over_box(box, channels, c.dtype() == DType::kInt8, result);
    });
  }
  for_each_box<float>(c, window, [&](const simd::PixelBox& box, const Position& at, float* result) {
    if (divisor) {
      simd::sum_over_box(box, channels, 1 / static_cast<float>(divisor->at(window, at)), result);
    } else {
      simd::max_over_box(box, channels, result);
    }
  });
}

}  // namespace weft
