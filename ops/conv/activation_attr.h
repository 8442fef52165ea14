// A fused op's activation, as an attribute: the list [kind, alpha, beta] of a simd::Activation.
#pragma once

#include "ops/core/attribute.h"
#include "ops/core/error.h"
#include "ops/simd/activation.h"

namespace weft {

inline Attribute activation_attr(const simd::Activation& activation) {
  return Floats{static_cast<double>(activation.kind), activation.alpha, activation.beta};
}

/// No activation if the attribute is absent. A shape function calls this too, to check it.
inline simd::Activation activation_of(const Attributes& attrs, std::string_view name = "activation") {
  using Kind = simd::Activation::Kind;
  if (!attrs.has(name)) return {};
  const std::span<const double> list = attrs.get_floats(name);
  require(list.size() == 3 && list[0] >= 0 && list[0] <= static_cast<double>(Kind::kGeluTanh), name,
          " should be a known kind and two parameters");
  return {static_cast<Kind>(list[0]), static_cast<float>(list[1]), static_cast<float>(list[2])};
}

}  // namespace weft
