// The portable convolution, for what cuDNN does not take. Each thread sums one output.
#pragma once

#include "ops/conv/window.h"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/arithmetic.h"

namespace weft::cuda {

/// All tensors are dense and channels-first. The window of a transposed convolution slides over y.
template <bool kTransposed, class Y, class T>
void convolve_portably(const Queue& queue, const Window& window, int64_t groups, const Tensor& images,
                       const Tensor& filters, const Tensor& result) {
  const T* x = images.data<T>();
  const T* w = filters.data<T>();
  Y* y = result.data<Y>();
  const int64_t inputs = images.dim(1) / groups;
  const int64_t outputs = result.dim(1) / groups;
  const int64_t x_pixels = kTransposed ? window.output_pixels() : window.input_pixels();
  const int64_t y_pixels = kTransposed ? window.input_pixels() : window.output_pixels();
  const int64_t taps = window.taps();
  launch(queue, result.size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t part = item / y_pixels / outputs;  // One group of one image.
    const int64_t output = item / y_pixels % outputs;
    const T* planes = x + part * inputs * x_pixels;
    const T* filter = w + (part % groups * inputs * outputs + output * (kTransposed ? 1 : inputs)) * taps;
    const int64_t filter_step = (kTransposed ? outputs : 1) * taps;
    Widened<Y> sum = 0;
    const auto add_tap = [&](int64_t tap, int64_t pixel) {
      for (int64_t i = 0; i < inputs; ++i)
        sum = wrapping_add<Widened<Y>>(
            sum, widen(planes[i * x_pixels + pixel]) * widen(filter[i * filter_step + tap]));
    };
    if (kTransposed) {
      window.for_each_reader(window.input_at(item % y_pixels), add_tap);
    } else {
      window.for_each_tap(window.output_at(item % y_pixels), add_tap);
    }
    y[item] = narrow<Y>(sum);
  });
}

}  // namespace weft::cuda
