#pragma once

#include "ops/core/tensor/shape.h"

namespace weft {

/// A dense tensor seen as [outer, length, inner] round one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis)
      : outer(element_count(shape.slice(0, axis))),
        length(shape[axis]),
        inner(element_count(shape.slice(axis + 1, shape.size()))) {}

  constexpr int64_t lines() const { return outer * inner; }
  /// Where a line along the axis starts, in a tensor that has `size` there. Its elements are `inner` apart.
  constexpr int64_t start(int64_t line, int64_t size) const {
    return line / inner * inner * size + line % inner;
  }
  /// The reverse: the line of an element of such a tensor, and its position on the axis.
  constexpr int64_t line_of(int64_t element, int64_t size) const {
    return element / inner / size * inner + element % inner;
  }
  constexpr int64_t position_of(int64_t element, int64_t size) const { return element / inner % size; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace weft
