// How the scatter ops join an update to an element, on any device.
#pragma once

#include <string_view>

#include "ops/core/tensor/tensor.h"
#include "ops/elementwise/arithmetic.h"

namespace weft {

enum class ScatterReduction : uint8_t { kNone, kAdd, kMul, kMin, kMax };

inline ScatterReduction parse_scatter_reduction(std::string_view name) {
  using enum ScatterReduction;
  return name == "add" ? kAdd : name == "mul" ? kMul : name == "min" ? kMin : name == "max" ? kMax : kNone;
}

template <class T>
WEFT_HOST_DEVICE T scattered(ScatterReduction reduction, T old, T update) {
  if (reduction == ScatterReduction::kNone) return update;
  if constexpr (!kIsComplex<T>) {
    if (reduction == ScatterReduction::kMin || reduction == ScatterReduction::kMax) {
      const bool better = reduction == ScatterReduction::kMin ? update < old : update > old;
      return better || is_nan(static_cast<Widened<T>>(update)) ? update : old;
    }
  }
  // Integers wrap, which only unsigned ones may.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, Widened<T>>;
  const auto a = static_cast<Wide>(old);
  const auto b = static_cast<Wide>(update);
  const Wide result = reduction == ScatterReduction::kAdd ? a + b : a * b;
  return static_cast<T>(result);
}

/// The updates may be a part of the input that is being overwritten.
inline bool starts_within(const Tensor& updates, const Tensor& y) {
  return updates.bytes() >= y.bytes() && updates.bytes() < y.bytes() + y.byte_size();
}

}  // namespace weft
