#pragma once

#include <cstdint>

#include "ops/core/attribute.h"

namespace weft::packed_conv {

/// The inputs of the op depthwiseBlock. packedConv has the first four.
enum Input : uint8_t {
  kX,
  kPacked,
  kBias,
  kResidual,
  kExpansion,
  kExpansionBias,
  kProjection,
  kProjectionBias,
};

/// What packedConv has after those four, and what joiningConv has in place of the residual.
inline constexpr Input kGate = kExpansion;
inline constexpr Input kEarlier = kResidual;

/// Whether a packedConv is one matrix product: 1×1 and direct, with no groups, strides or padding.
bool is_plain_pointwise(const Attributes& attrs);

}  // namespace weft::packed_conv
