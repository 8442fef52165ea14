// Polyphase resampling: y[m] = up · Σ x[j] · h[m·down + centre - j·up], with x zero beyond its ends.
#include "ops/signal/resample.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ops/core/copy.h"
#include "ops/core/op.h"
#include "ops/core/tensor/axis_split.h"
#include "ops/signal/framing.h"
#include "ops/simd/signal/spectrum.h"

namespace weft {
namespace {

template <class T>
Tensor kaiser_sinc(const RateChange& rates) {
  constexpr double kKaiserBeta = 5;
  const Tensor filter = Tensor::allocate(kDTypeOf<T>, {rates.default_taps()});
  const int64_t centre = filter.size() / 2;
  double sum = 0;
  for_each_index(filter.size(), [&](int64_t i) {
    const double position = static_cast<double>(i - centre) / static_cast<double>(centre);
    const double angle =
        std::numbers::pi * static_cast<double>(i - centre) / static_cast<double>(rates.larger());
    const double tap = (i == centre ? 1 : std::sin(angle) / angle) *
                       std::cyl_bessel_i(0.0, kKaiserBeta * std::sqrt(1 - position * position));
    filter.data<T>()[i] = static_cast<T>(tap);
    sum += tap;
  });
  simd::scale(filter.data<T>(), static_cast<T>(1 / sum), filter.size());
  return filter;
}

/// Row p has the taps p, p + up, p + 2·up… from last to first, which is the order of the samples that they
/// meet.
template <class T>
void split_into_phases(const Tensor& filter, int64_t up, const Tensor& phases) {
  const int64_t taps = phases.dim(1);
  for_each_index(phases.size(), [&](int64_t i) {
    const int64_t tap = i / taps + (taps - 1 - i % taps) * up;
    phases.data<T>()[i] = tap < filter.size() ? filter.data<T>()[tap] * static_cast<T>(up) : 0;
  });
}

class Resampler final : public Kernel {
 public:
  explicit Resampler(KernelContext& c) : rates_(c.attrs()) {}

  void run(KernelContext& c) override {
    if (rates_.up == rates_.down) return copy_elements(c.input(), c.output());
    BUILD_SINGLE_SELECTOR(c.dtype(), resample, (c), WEFT_REAL_TYPES);
  }

 private:
  template <class T>
  const Tensor& phases_of(const KernelContext& c, int64_t filter_taps) {
    const bool is_first_run = !phases_.defined();
    const Tensor phases =
        is_first_run ? Tensor::allocate(c.dtype(), {rates_.up, ceil_div(filter_taps, rates_.up)}) : phases_;
    if (c.has_input(1) || is_first_run)
      split_into_phases<T>(c.has_input(1) ? c.input(1) : rates_.default_filter(c.dtype()), rates_.up, phases);
    return phases_ = phases;
  }

  template <class T>
  void resample(KernelContext& c) {
    constexpr int64_t kStretchSamples = 4096;
    const int64_t up = rates_.up;
    const int64_t down = rates_.down;
    const int64_t filter_taps = c.has_input(1) ? c.input(1).size() : rates_.default_taps();
    const T* phases = phases_of<T>(c, filter_taps).template data<T>();
    const int64_t taps = phases_.dim(1);
    const AxisSplit split(c.input().shape(), c.axis());
    const int64_t length = c.input().dim(c.axis());
    const int64_t results = c.output().dim(c.axis());
    const int64_t stretch = std::clamp<int64_t>(kStretchSamples * up / rates_.larger(), 1, results);
    const int64_t stretches = ceil_div(results, stretch);
    const int64_t span = taps + ceil_div((stretch - 1) * down, up);  // The samples that a stretch reads.
    T* buffers = c.scratch<T>(span * c.threads());

    const auto resample_stretch = [&](int64_t line, int64_t first, T* samples) {
      const int64_t position = first * down + (filter_taps - 1) / 2;
      const int64_t earliest = position / up - taps + 1;
      const T* x = c.input().data<T>() + split.start(line, length);
      for (int64_t j = earliest; j < earliest + span; ++j)
        samples[j - earliest] = j >= 0 && j < length ? x[j * split.inner] : 0;
      T* y = c.output().data<T>() + split.start(line, results);
      WorkMeter meter;
      for (int64_t m = first, phase = position % up; m < std::min(first + stretch, results); ++m) {
        y[m * split.inner] = simd::inner_product(phases + phase * taps, samples, taps);
        samples += (phase + down) / up;
        phase = (phase + down) % up;
        meter.add(taps / 8);
      }
    };
    c.parallel_ranges(
        split.lines() * stretches, kStretchSamples / span, [&](int64_t begin, int64_t end, int worker) {
          for (int64_t task = begin; task < end; ++task)
            resample_stretch(task / stretches, task % stretches * stretch, buffers + span * worker);
        });
  }

  RateChange rates_;
  Tensor phases_;
};

Dims resampled_shape(ShapeContext& c) {
  const RateChange rates(c.attrs());
  require(!c.has_input(1) || c.shape_of_rank(1, 1)[0] != 0,
          "input 'filter' is empty; expected at least one tap");
  Dims dims = c.shape();
  dims[c.axis()] = (dims[c.axis()] * rates.up + rates.down - 1) / rates.down;
  return dims;
}

double resampling_flops(const ShapeContext& c) {
  const RateChange rates(c.attrs());
  const int64_t taps = ceil_div(c.has_input(1) ? c.shape(1)[0].value() : rates.default_taps(), rates.up);
  return 2 * static_cast<double>(taps) * static_cast<double>(product(c.output().shape()).value());
}

}  // namespace

RateChange::RateChange(const Attributes& attrs)
    : up(positive_attr(attrs, "up")), down(positive_attr(attrs, "down")) {
  constexpr int64_t kLargestFactor = 1 << 20;
  const int64_t common = std::gcd(up, down);
  up /= common;
  down /= common;
  require(larger() <= kLargestFactor, "up / down is ", up, " / ", down, " in lowest terms; expected at most ",
          kLargestFactor, " for each");
}

Tensor RateChange::default_filter(DType dtype) const {
  BUILD_SINGLE_SELECTOR(dtype, return kaiser_sinc, (*this), WEFT_REAL_TYPES);
}

WEFT_DECLARE_OP(resamplePoly) {
  op.doc(
        "Changes the sample rate along `axis` by `up` / `down`, with no delay. `filter` is a low-pass of "
        "gain 1 "
        "at `up` times the input's rate, with the ratio in lowest terms; by default, a Kaiser-windowed sinc.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .optional_input("filter", kT)
      .output("y", kT)
      .attr("up", 1)
      .attr("down", 1)
      .attr("axis", -1)
      .along({"axis"})
      .shape(resampled_shape)
      .flops(resampling_flops)
      .widens_halves()
      .cpu<Resampler>();
}

}  // namespace weft
