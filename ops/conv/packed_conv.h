#pragma once

#include <cstdint>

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

}  // namespace weft::packed_conv
