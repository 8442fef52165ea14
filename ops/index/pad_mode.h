// What padding is filled with, for both CPU and CUDA code.
#pragma once

#include <string_view>

#include "ops/core/tensor/scalars.h"

namespace weft {

enum class PadMode : uint8_t { kConstant, kReflect, kSymmetric, kEdge, kWrap };

inline PadMode parse_pad_mode(std::string_view name) {
  if (name == "constant") return PadMode::kConstant;
  if (name == "reflect") return PadMode::kReflect;
  if (name == "symmetric") return PadMode::kSymmetric;
  return name == "edge" ? PadMode::kEdge : PadMode::kWrap;
}

/// The position in [0, size) whose element stands at `position`, which lies outside.
WEFT_HOST_DEVICE inline int64_t source_position(PadMode mode, int64_t position, int64_t size) {
  if (mode == PadMode::kEdge || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = mode == PadMode::kWrap ? size : mode == PadMode::kReflect ? 2 * size - 2 : 2 * size;
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase - (mode == PadMode::kSymmetric ? 1 : 0);
}

}  // namespace weft
