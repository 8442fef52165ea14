// layerNorm, and rmsNorm, which is the same without the mean.
#include <cmath>

#include "ops/blas/matmul_shapes.h"
#include "ops/core/copy.h"
#include "ops/core/loops/strided.h"
#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/core/registry.h"
#include "ops/nn/batch.h"
#include "ops/pointwise/epilogue.h"
#include "ops/reduce/lines.h"
#include "ops/simd/math/normalize.h"

namespace weft {
namespace {

constexpr int64_t kElementsPerTask = 8192;
constexpr int64_t kShortNormRow = 16;
constexpr int kNormScale = 1;
constexpr int kNormBias = 2;

Dims norm_shape(ShapeContext& c) {
  c.axis();
  const Dims& x = c.shape();
  for (const int index : {kNormScale, kNormBias}) {
    if (!c.has_input(index) || !c.input(index).ranked) continue;
    const Dims& own = c.shape(index);
    require(may_broadcast_to(own, x), index == kNormScale ? "scale" : "bias", " has the shape ", own,
            ", which does not broadcast to x's ", x);
  }
  return x;
}

/// The elements of the part of a scale or bias that lies along a row of `row_rank` axes.
int64_t elements_per_row(const Tensor& parameter, int row_rank) {
  return element_count(parameter.shape().slice(std::max(0, parameter.rank() - row_rank), parameter.rank()));
}

/// A scale or bias that has a value for each of a row's n columns, copied to scratch if it had fewer.
Tensor spread_over_row(KernelContext& c, const Tensor& parameter, int row_rank, int64_t n) {
  if (!parameter.defined() || elements_per_row(parameter, row_rank) == n) return parameter;
  Shape shape = parameter.shape().slice(0, std::max(0, parameter.rank() - row_rank));
  shape.append(c.input().shape().slice(c.input().rank() - row_rank, c.input().rank()));
  Tensor spread = c.scratch_tensor(parameter.dtype(), shape);
  copy_elements(parameter.broadcast_to(shape), spread);
  return spread;
}

struct RowSettings {
  bool centre;
  double epsilon;
  bool per_column;
};

template <class T>
void normalize_row(RowSettings how, const T* scale, const T* bias, const T* x, T* y, int64_t n) {
  if constexpr (std::is_same_v<T, float>) {
    if (simd::normalize_row({how.centre, how.epsilon, scale, bias, how.per_column}, x, y, n)) return;
  }
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for_each_index(n, [&](int64_t i) { sum += term(x[i]); });
    return sum / static_cast<double>(n);
  };
  const double origin = how.centre ? mean_of([](double value) { return value; }) : 0;
  const double remainder = how.centre ? mean_of([&](double value) { return value - origin; }) : 0;
  const auto centred = [&](double value) { return value - origin - remainder; };
  const double gain =
      1 / std::sqrt(mean_of([&](double value) { return centred(value) * centred(value); }) + how.epsilon);
  for_each_index(n, [&](int64_t i) {
    const int64_t j = how.per_column ? i : 0;
    y[i] = static_cast<T>(centred(x[i]) * gain * (scale != nullptr ? scale[j] : 1) +
                          (bias != nullptr ? bias[j] : 0));
  });
}

struct NormSettings {
  explicit NormSettings(const KernelContext& c) : axis(c.axis()), epsilon(c.attrs().get_float("epsilon")) {}

  int axis;
  double epsilon;
};

/// Short rows, side by side and in double precision, without the scale and the bias.
template <class T>
void standardize(const Lines& lines, int64_t n, bool centre, double epsilon) {
  vectorized([=, x = lines.input<T>(), y = lines.output<T>(), count = lines.count, stride = lines.stride] {
    // Measuring from the first element keeps the digits that a large mean would cost.
    std::array<double, Lines::kMost> origins;
    std::array<double, Lines::kMost> means{};
    std::array<double, Lines::kMost> gains{};
    const double share = 1 / static_cast<double>(n);
    WEFT_LANES for (int64_t i = 0; i < count; ++i) origins[i] = centre ? x[i] : 0;
    for (int64_t at = stride; centre && at < n * stride; at += stride) {
      WEFT_LANES for (int64_t i = 0; i < count; ++i) means[i] += (x[at + i] - origins[i]) * share;
    }
    const auto centred = [&](int64_t at, int64_t i) { return x[at + i] - origins[i] - means[i]; };
    for (int64_t at = 0; at < n * stride; at += stride) {
      WEFT_LANES for (int64_t i = 0; i < count; ++i) gains[i] += centred(at, i) * centred(at, i);
    }
    WEFT_LANES for (int64_t i = 0; i < count; ++i) gains[i] = 1 / std::sqrt(gains[i] * share + epsilon);
    for (int64_t at = 0; at < n * stride; at += stride) {
      WEFT_LANES for (int64_t i = 0; i < count; ++i) y[at + i] = static_cast<T>(centred(at, i) * gains[i]);
    }
  });
}

template <class T>
void normalize_short_rows(KernelContext& c, int64_t n, bool centre, double epsilon,
                          const simd::Activation& activation) {
  const Tensor& y = c.output();
  const auto kernel = [&](const Lines& lines) { standardize<T>(lines, n, centre, epsilon); };
  for_each_line(c, AxisSplit({y.size() / n, n}, 1), c.input(), c.outputs(), {kernel, kernel, kShortNormRow});
  for (const int input : {kNormScale, kNormBias}) {
    if (!c.has_input(input)) continue;
    const LoopRequest request{c.attrs(), y.dtype(), {{{y.dtype()}, {y.dtype()}}}};
    for_each_run(y, std::array{y, c.input(input)}, c.workers(),
                 get_op(input == kNormScale ? "mul" : "add").element_loop(request));
  }
  if constexpr (std::is_same_v<T, float>) {
    c.parallel_ranges(y.size() / n, kElementsPerTask / n, [&](int64_t begin, int64_t end, int) {
      activation.apply(y.data<T>() + begin * n, end - begin, n, n);
    });
  }
}

template <class T>
void normalize(KernelContext& c, bool centre, const NormSettings& settings,
               const simd::Activation& activation) {
  const Tensor& x = c.input();
  const int row_rank = x.rank() - settings.axis;
  const Shape batch = x.shape().slice(0, settings.axis);
  const int64_t n = elements_per_row(x, row_rank);
  if (n < kShortNormRow && x.size() / n >= kShortNormRow)
    return normalize_short_rows<T>(c, n, centre, settings.epsilon, activation);
  Tensor scale = c.has_input(kNormScale) ? c.input(kNormScale) : Tensor();
  Tensor bias = c.has_input(kNormBias) ? c.input(kNormBias) : Tensor();
  const bool per_column = elements_per_row(scale, row_rank) > 1 || elements_per_row(bias, row_rank) > 1;
  if (per_column) {
    scale = spread_over_row(c, scale, row_rank, n);
    bias = spread_over_row(c, bias, row_rank, n);
  }
  const auto for_row = [&](const Tensor& parameter, int64_t row) -> const T* {
    return parameter.defined() ? parameter.data<T>() + batch_offset(parameter, row_rank, batch, row)
                               : nullptr;
  };
  const RowSettings how{centre, settings.epsilon, per_column};
  T* y = c.output().data<T>();
  c.parallel_ranges(x.size() / n, kElementsPerTask / n, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row)
      normalize_row(how, for_row(scale, row), for_row(bias, row), x.data<T>() + row * n, y + row * n, n);
    if constexpr (std::is_same_v<T, float>) activation.apply(y + begin * n, end - begin, n, n);
  });
}

BUILD_SINGLE_TEMPLATE(template void normalize,
                      (KernelContext&, bool, const NormSettings&, const simd::Activation&), WEFT_REAL_TYPES);

template <bool kCentre>
void norm(KernelContext& c, const NormSettings& settings, const simd::Epilogue& epilogue) {
  BUILD_SINGLE_SELECTOR(c.dtype(), normalize, (c, kCentre, settings, epilogue.activation), WEFT_REAL_TYPES);
}

AxisFlow flow_past_norm(const ShapeContext& c, int axis) {
  const auto spans_axis = [&](int input) { return c.has_input(input) && c.rank(input) >= c.rank() - axis; };
  return {axis, axis < c.axis() && !spans_axis(1) && !spans_axis(2)};
}

OpBuilder& over_last_axes(OpBuilder& op) {
  return op.input("x", kT)
      .optional_input("scale", kT)
      .output("y", kT)
      .types(kT, kFloatTypes)
      .attr("axis", -1)
      .attr("epsilon", 1e-5)
      .widens_halves()
      .in_place(0)
      .epilogue()
      .axis_flow(flow_past_norm)
      .shape(norm_shape);
}

}  // namespace

WEFT_DECLARE_OP(layerNorm) {
  over_last_axes(op)
      .optional_input("bias", kT)
      .doc(
          "(x - mean) / sqrt(variance + epsilon) * scale + bias, with the mean and the variance taken over "
          "the axes from `axis` to the last. `scale` and `bias` broadcast to x.")
      .cpu<WithEpilogue<NormSettings, norm<true>>>();
}

WEFT_DECLARE_OP(rmsNorm) {
  over_last_axes(op)
      .doc(
          "x / sqrt(mean(x * x) + epsilon) * scale, with the mean taken over the axes from `axis` to the "
          "last. `scale` broadcasts to x.")
      .cpu<WithEpilogue<NormSettings, norm<false>>>();
}

}  // namespace weft
