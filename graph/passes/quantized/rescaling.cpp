#include "graph/passes/quantized/rescaling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/passes/arithmetic.h"
#include "graph/passes/conv/channel_affine.h"
#include "graph/pattern.h"
#include "os/fork.h"

namespace weft {
namespace {

struct RescalingPatterns {
  Pattern quantize = pattern::op("quantizePerTensor");
  Pattern relu = pattern::op("relu");
  Pattern clip = pattern::op("clip");
  Pattern to_floats = pattern::of_type({DType::kFloat32}, pattern::op("cast"));
  Pattern sum = pattern::op("add");
  Pattern product = pattern::op("mul");
};

/// The one reader of the value, if it is on the CPU and matches.
const Node* next_if(const Rewriter& r, ValueId value, Pattern RescalingPatterns::* op) {
  const Node* next = r.sole_user(value);
  return next != nullptr && next->on_cpu() &&
                 match(r, made_once([] { return RescalingPatterns(); }).*op, next->output())
             ? next
             : nullptr;
}

ValueId other_input(const Node& node, ValueId value) { return node.input(node.input(0) == value ? 1 : 0); }

bool is_moderate(double number) {
  return number == 0 || (std::abs(number) > 0x1p-60 && std::abs(number) < 0x1p60);
}

/// Returns whether it could.
bool take_constant(const Rewriter& r, Rescaling& rescaling, const Node* node, int axis,
                   Floats ChannelAffine::* part) {
  const Tensor* constant = node != nullptr ? r.constant_of(other_input(*node, rescaling.result)) : nullptr;
  const std::optional<ChannelAffine> affine =
      constant != nullptr ? affine_of_constant(r.shape(rescaling.result), axis, *constant, part)
                          : std::nullopt;
  if (!affine || (part == &ChannelAffine::scale && rescaling.varying_scales != kNoValue)) return false;
  Rescaling next = rescaling;
  for (size_t c = 0; c < next.scales.size(); ++c) {
    if (next.bias[c] != 0 && affine->shift[c] != 0 &&
        std::abs(next.bias[c]) + std::abs(affine->shift[c]) > kLargestMergedShift)
      return false;
    next.scales[c] *= affine->scale[c];
    next.bias[c] = next.bias[c] * affine->scale[c] + affine->shift[c];
  }
  if (!std::ranges::all_of(next.scales, is_moderate) || !std::ranges::all_of(next.bias, is_moderate))
    return false;
  next.result = node->output();
  rescaling = std::move(next);
  return true;
}

/// Dynamic quantisation gives scales that only a run knows.
void take_varying_scales(const Rewriter& r, Rescaling& rescaling, int axis) {
  const Node* node = next_if(r, rescaling.result, &RescalingPatterns::product);
  if (node == nullptr || std::ranges::any_of(rescaling.bias, std::identity())) return;
  const ValueId factor = other_input(*node, rescaling.result);
  Dims per_channel = Dims::filled(r.rank(rescaling.result), 1);
  per_channel[axis] = std::ssize(rescaling.scales);
  if (r.constant_of(factor) != nullptr || !r.type(factor).ranked ||
      !broadcasts_into(r.shape(factor), per_channel))
    return;
  rescaling.varying_scales = factor;
  rescaling.result = node->output();
}

}  // namespace

std::optional<Rounding> Rounding::after(const Rewriter& r, ValueId value) {
  std::array<double, 2> bounds{-INFINITY, INFINITY};
  if (const Node* relu = next_if(r, value, &RescalingPatterns::relu)) {
    bounds[0] = 0;
    value = relu->output();
  } else if (const Node* clip = next_if(r, value, &RescalingPatterns::clip)) {
    for (size_t i = 0; i < 2; ++i) {
      const ValueId bound = clip->input(1 + i);
      if (bound != kNoValue)
        bounds[i] = r.rank(bound) <= r.rank(value) ? r.number_of(bound).value_or(NAN) : NAN;
    }
    value = clip->output();
  }
  const Node* quantize = next_if(r, value, &RescalingPatterns::quantize);
  if (quantize == nullptr || std::isnan(bounds[0]) || std::isnan(bounds[1])) return std::nullopt;
  const PerTensor target = PerTensor::of(quantize->attrs);
  const simd::Levels all = target.levels();
  const auto level_of = [&](double bound) {
    return std::clamp(std::rint(static_cast<float>(bound) / target.scale), all.low, all.high);
  };
  return Rounding{target, {level_of(bounds[0]), level_of(bounds[1]), all.zero_point}, quantize->output()};
}

void Rescaling::extend(const Rewriter& r, int axis) {
  if (r.dtype(result) == DType::kInt32) {
    Rescaling floats = *this;
    take_constant(r, floats, next_if(r, result, &RescalingPatterns::sum), axis, &ChannelAffine::shift);
    const Node* cast = next_if(r, floats.result, &RescalingPatterns::to_floats);
    if (cast == nullptr) return;
    floats.result = cast->output();
    *this = std::move(floats);
    take_varying_scales(r, *this, axis);
  }
  while (
      take_constant(r, *this, next_if(r, result, &RescalingPatterns::product), axis, &ChannelAffine::scale) ||
      take_constant(r, *this, next_if(r, result, &RescalingPatterns::sum), axis, &ChannelAffine::shift)) {
  }
  if (varying_scales == kNoValue) rounding = Rounding::after(r, result);
  if (!rounding || !is_moderate(rounding->target.scale)) return rounding.reset();
  for (Floats* numbers : {&scales, &bias}) {
    for (double& number : *numbers) number /= rounding->target.scale;
  }
  result = rounding->result;
}

}  // namespace weft
