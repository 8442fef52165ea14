// The simplest way to walk several strided operands in step. Plain data, which a CUDA kernel can take.
#pragma once

#include <cstdint>
#include <span>

#include "ops/core/scalars.h"
#include "ops/core/shape.h"

namespace weft {

class Tensor;

constexpr int kMaxOperands = 4;

/// One number for each operand. Device code cannot index a std::array.
struct PerOperand {
  int64_t items[kMaxOperands] = {};

  WEFT_HOST_DEVICE int64_t& operator[](int operand) { return items[operand]; }
  WEFT_HOST_DEVICE int64_t operator[](int operand) const { return items[operand]; }
};

struct StridedAxis {
  int64_t size = 1;
  PerOperand strides;  ///< In elements.
};

struct StridedLayout {
  /// Outermost first. There is at least one.
  StridedAxis axes[kMaxRank];
  int rank = 0;
  /// Where the walk starts, in elements from each operand's data pointer.
  PerOperand starts;

  WEFT_HOST_DEVICE int64_t size() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= axes[axis].size;
    return count;
  }

  /// Where step `index` of the walk lies, in elements from each operand's data pointer.
  WEFT_HOST_DEVICE PerOperand locate(int64_t index) const {
    PerOperand offsets = starts;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const int64_t position = axis == 0 ? index : index % axes[axis].size;
      if (axis > 0) index /= axes[axis].size;
      for (int k = 0; k < kMaxOperands; ++k) offsets[k] += position * axes[axis].strides[k];
    }
    return offsets;
  }

  /// Takes an axis out of the walk. What remains of a single axis is one step.
  StridedAxis extract(int axis);
};

/// The layout that visits operands of one shape in the memory order of the first. It drops axes of size one,
/// reverses those that the first operand runs through backwards, and merges those that all operands allow.
StridedLayout simplify_layout(const Shape& shape, std::span<const Strides> strides);

/// The same for tensors that broadcast to the shape of the first.
StridedLayout simplify_layout(std::span<const Tensor* const> operands);

}  // namespace weft
