#pragma once

#include <optional>

#include "graph/rewriter.h"
#include "ops/simd/activation.h"

namespace weft {

struct Activated {
  simd::Activation activation;
  ValueId result;
};

/// What the node does to its first input, if a kernel can apply that by itself.
std::optional<simd::Activation> as_activation(const Rewriter& r, const Node& node);

/// Rewriter::sole_user, if that node is on the CPU.
const Node* next_on_cpu(const Rewriter& r, ValueId value, std::string_view op = {});

/// The one reader of `value`, if it is on the CPU and is an activation that a kernel can apply by itself.
std::optional<Activated> activation_after(const Rewriter& r, ValueId value);

}  // namespace weft
