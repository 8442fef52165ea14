#include <cmath>

#include "ops/conv/filters.h"
#include "ops/core/loops/vectorized.h"

namespace weft {
namespace {

Dims batch_norm_shape(ShapeContext& c) {
  require(c.rank() >= 2, "input 'x' has shape ", c.shape(),
          " but should have a batch axis and a channel axis");
  for (int input = 1; input < c.input_count(); ++input) check_per_channel(c, input, c.shape()[1]);
  return c.shape();
}

template <class T>
void normalize_channels(KernelContext& c) {
  const int64_t channels = c.input().dim(1);
  const int64_t pixels = c.input().size() / c.input().dim(0) / channels;
  const double epsilon = c.attrs().get_float("epsilon");
  // Small planes would make short loops, so their numbers are spread over a whole row, or several.
  constexpr int64_t kLongRun = 64;
  const int64_t spread = pixels < kLongRun ? pixels : 1;
  const int64_t count =
      channels * spread * (pixels < kLongRun ? ceil_div(4 * kLongRun, channels * spread) : 1);
  T* scales = c.scratch<T>(3 * count);
  T* biases = scales + count;
  T* means = biases + count;
  for_each_index(count / spread, [&](int64_t i) {
    const auto parameter = [&](int input) { return c.input(input).data<T>()[i % channels]; };
    std::fill_n(scales + i * spread, spread,
                static_cast<T>(parameter(1) / std::sqrt(parameter(4) + epsilon)));
    std::fill_n(biases + i * spread, spread, parameter(2));
    std::fill_n(means + i * spread, spread, parameter(3));
  });
  const int64_t run = pixels < kLongRun ? count : pixels;
  c.parallel_ranges(c.input().size(), 16384, [&](int64_t begin, int64_t end, int) {
    vectorized([=, x = c.input().data<T>(), y = c.output().data<T>()] {
      for (int64_t start = begin / run * run; start < end; start += run) {
        const int64_t first = std::max(begin, start);
        const int64_t last = std::min(end, start + run);
        if (pixels < kLongRun) {
          WEFT_LANES for (int64_t i = first; i < last; ++i) y[i] =
              (x[i] - means[i - start]) * scales[i - start] + biases[i - start];
          continue;
        }
        const int64_t channel = start / run % channels;
        const T mean = means[channel];
        const T scale = scales[channel];
        const T bias = biases[channel];
        WEFT_LANES for (int64_t i = first; i < last; ++i) y[i] = (x[i] - mean) * scale + bias;
      }
    });
  });
}

}  // namespace

WEFT_DECLARE_OP(batchNorm) {
  op.doc(
        "(x - mean) / sqrt(variance + epsilon) · scale + bias, where x is [batch, channels, ...] and the "
        "others have one value per channel.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .input("scale", kT)
      .input("bias", kT)
      .input("mean", kT)
      .input("variance", kT)
      .output("y", kT)
      .attr("epsilon", 1e-5)
      .shape(batch_norm_shape)
      .widens_halves()
      .in_place(0)
      .axis_flow([](const ShapeContext& /*c*/, int axis) { return AxisFlow{axis, axis != 1}; })
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.dtype(), normalize_channels, (c), WEFT_REAL_TYPES);
      });
}

}  // namespace weft
