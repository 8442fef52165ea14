#pragma once

#include <cstdint>

namespace weft::packed_conv {

/// The inputs of the op packedConv.
enum Input : uint8_t { kX, kPacked, kBias, kResidual, kExpansion, kExpansionBias, kInputCount };

}  // namespace weft::packed_conv
