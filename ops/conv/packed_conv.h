#pragma once

#include <cstdint>

#include "ops/core/attribute.h"

namespace weft::packed_conv {

/// The inputs of the op depthwiseBlock.
enum Input : uint8_t {
  kX,
  kPacked,
  kBias,
  kExpansion,
  kExpansionBias,
  kProjection,
  kProjectionBias,
  kBlockInputs,
};

/// packedConv has the first three, and then this.
inline constexpr Input kGate = kExpansion;

bool is_depthwise(const Attributes& attrs);

/// Whether a packedConv is one float32 GEMM: 1×1 and direct, with no groups, strides or padding.
bool is_plain_1x1(const Attributes& attrs);

}  // namespace weft::packed_conv
