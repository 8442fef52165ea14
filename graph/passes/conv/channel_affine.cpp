#include "graph/passes/conv/channel_affine.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/core/copy.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/simd/math/floats.h"

namespace weft {
namespace {

/// In standard deviations. Cancelling such a mean costs ten bits.
constexpr double kFarthestMean = 1024;

std::optional<ChannelAffine> if_representable(ChannelAffine affine) {
  const auto fits = [](double number) { return std::abs(number) <= std::numeric_limits<float>::max(); };
  if (!std::ranges::all_of(affine.scale, fits) || !std::ranges::all_of(affine.shift, fits))
    return std::nullopt;
  return affine;
}

double peak_of(std::span<const float> weights) {
  return simd::peak_magnitude(weights.data(), std::ssize(weights));
}

double peak_of(std::span<const double> weights) {
  double peak = 0;
  for (const double weight : weights) peak = std::isnan(weight) ? INFINITY : std::max(peak, std::abs(weight));
  return peak;
}

// Training leaves many weights next to nothing, and packing makes the subnormal ones zero in any case.
template <class T>
bool can_scale_filter(std::span<const T> weights, double factor) {
  using Limits = std::numeric_limits<T>;
  constexpr double kNearlySubnormal = Limits::min() * 0x1p26;
  const double peak = peak_of(weights);
  if (factor > kLargestMovedFactor || !(peak * factor <= Limits::max())) return false;
  if (factor == 0) return true;
  const double negligible =
      std::max<double>(Limits::min(), std::min(kNearlySubnormal, peak * Limits::epsilon()));
  const double least_kept = Limits::min() / factor;
  const auto is_lost = [&](T weight) {
    return std::abs(weight) >= negligible && std::abs(weight) < least_kept;
  };
  return factor >= Limits::min() && (least_kept <= negligible || std::ranges::none_of(weights, is_lost));
}

template <class T>
bool can_scale_filters(const Tensor& weights, int axis, const Floats& factors) {
  const int64_t length = element_count(weights.shape().slice(axis + 1, weights.rank()));
  for (int64_t filter = 0; filter * length < weights.size(); ++filter) {
    const std::span<const T> elements(weights.data<T>() + filter * length, length);
    if (!can_scale_filter(elements, std::abs(factors[filter % factors.size()]))) return false;
  }
  return true;
}

}  // namespace

std::optional<ChannelAffine> affine_of_batch_norm(const Rewriter& r, const Node& node) {
  std::array<Floats, 4> parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Tensor* constant = r.constant_of(node.input(1 + i));
    if (constant == nullptr || constant->shape() != Shape{r.shape(node.output())[1].value()})
      return std::nullopt;
    parameters[i] = to_floats(*constant);
  }
  const auto& [gains, biases, means, variances] = parameters;
  ChannelAffine affine;
  for (size_t c = 0; c < gains.size(); ++c) {
    const double deviation = std::sqrt(variances[c] + node.attrs.get_float("epsilon"));
    const double scale = affine.scale.emplace_back(gains[c] / deviation);
    if (std::abs(means[c] * scale) > kFarthestMean * std::max(std::abs(gains[c]), std::abs(biases[c])))
      return std::nullopt;
    affine.shift.push_back(biases[c] - means[c] * scale);
  }
  return if_representable(std::move(affine));
}

std::optional<ChannelAffine> affine_of_constant(const Dims& images, int channel_axis, const Tensor& constant,
                                                Floats ChannelAffine::* part) {
  if (constant.rank() > images.size()) return std::nullopt;
  const int64_t channels = images[channel_axis].value();
  const int axis = constant.rank() - images.size() + channel_axis;
  const bool one_each = axis >= 0 && constant.size() == channels && constant.dim(axis) == channels;
  if (!one_each && constant.size() != 1) return std::nullopt;
  ChannelAffine affine{Floats(channels, 1), Floats(channels, 0)};
  affine.*part = to_floats(constant.reshaped({constant.size()}).broadcast_to({channels}));
  return if_representable(std::move(affine));
}

bool can_scale(const Tensor& weights, int axis, const Floats& factors) {
  BUILD_SINGLE_SELECTOR(weights.dtype(), return can_scale_filters, (weights, axis, factors), WEFT_REAL_TYPES);
}

}  // namespace weft
