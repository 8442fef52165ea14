// What follows the sums of an integer GEMM, as far as its kernel can do it.
#pragma once

#include <optional>

#include "graph/rewriter.h"
#include "ops/quant/per_tensor.h"

namespace weft {

/// Floats that are clipped, perhaps, and then quantised.
struct Rounding {
  /// If that is all that is done with the value.
  static std::optional<Rounding> after(const Rewriter& r, ValueId value);

  PerTensor target;
  simd::Levels levels;
  ValueId result;
};

/// result = scales·sums + bias, with a number for each channel, and perhaps a Rounding.
struct Rescaling {
  /// Takes in the nodes after `result`, for as long as it can. `axis` is that of the channels.
  void extend(const Rewriter& r, int axis);

  ValueId result;
  Floats scales;
  Floats bias;
  /// If it is present, it stands for the scales.
  ValueId varying_scales = kNoValue;
  std::optional<Rounding> rounding{};
};

}  // namespace weft
