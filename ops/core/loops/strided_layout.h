// The simplest way to walk several strided operands in step. Plain data, which a CUDA kernel can take.
#pragma once

#include <cstdint>
#include <span>

#include "ops/core/tensor/scalars.h"
#include "ops/core/tensor/shape.h"

namespace weft {

class Tensor;

/// Layouts come in two widths: for the operands of one op, and for those of a pointwise program.
constexpr int kMaxOperands = 4;
constexpr int kMaxProgramOperands = 16;

/// One number for each operand. Device code cannot index a std::array.
template <int kOperands>
struct PerOperandOf {
  int64_t items[kOperands] = {};

  WEFT_HOST_DEVICE int64_t& operator[](int operand) { return items[operand]; }
  WEFT_HOST_DEVICE int64_t operator[](int operand) const { return items[operand]; }
};

template <int kOperands>
struct StridedAxisOf {
  int64_t size = 1;
  PerOperandOf<kOperands> strides;  ///< In elements.
};

template <int kOperands>
struct StridedLayoutOf {
  /// Outermost first. There is at least one.
  StridedAxisOf<kOperands> axes[kMaxRank];
  int rank = 0;
  /// Where the walk starts, in elements from each operand's data pointer.
  PerOperandOf<kOperands> starts;

  WEFT_HOST_DEVICE int64_t size() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= axes[axis].size;
    return count;
  }

  /// Where step `index` of the walk lies, in elements from each operand's data pointer.
  WEFT_HOST_DEVICE PerOperandOf<kOperands> locate(int64_t index) const {
    PerOperandOf<kOperands> offsets = starts;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const int64_t position = axis == 0 ? index : index % axes[axis].size;
      if (axis > 0) index /= axes[axis].size;
      for (int k = 0; k < kOperands; ++k) offsets[k] += position * axes[axis].strides[k];
    }
    return offsets;
  }

  /// Takes an axis out of the walk. What remains of a single axis is one step.
  StridedAxisOf<kOperands> extract(int axis);
};

using PerOperand = PerOperandOf<kMaxOperands>;
using StridedAxis = StridedAxisOf<kMaxOperands>;
using StridedLayout = StridedLayoutOf<kMaxOperands>;

/// The layout that visits operands of one shape in the memory order of the first. It drops axes of size one,
/// reverses those that the first operand runs through backwards, and merges those that all operands allow.
template <int kOperands = kMaxOperands>
StridedLayoutOf<kOperands> simplify_layout(const Shape& shape, std::span<const Strides> strides);

/// The same for tensors that broadcast to the shape of the first.
template <int kOperands = kMaxOperands>
StridedLayoutOf<kOperands> simplify_layout(std::span<const Tensor* const> operands);

}  // namespace weft
