#include "ops/core/strided_layout.h"

#include <algorithm>
#include <cstdlib>

#include "ops/core/error.h"
#include "ops/core/tensor.h"

namespace weft {
namespace {

void check_operand_count(size_t count) {
  require(count <= kMaxOperands, ErrorCode::kInternal, "cannot walk ", count, " operands at once");
}

bool is_inside(const StridedAxis& a, const StridedAxis& b) {
  for (int k = 0; k < kMaxOperands; ++k) {
    if (std::abs(a.strides[k]) != std::abs(b.strides[k]))
      return std::abs(a.strides[k]) < std::abs(b.strides[k]);
  }
  return false;
}

void insert_in_order(StridedLayout& layout, StridedAxis axis) {
  if (axis.size == 1) return;
  if (axis.strides[0] < 0) {
    for (int k = 0; k < kMaxOperands; ++k) {
      layout.starts[k] += (axis.size - 1) * axis.strides[k];
      axis.strides[k] = -axis.strides[k];
    }
  }
  int place = layout.rank++;
  for (; place > 0 && is_inside(layout.axes[place - 1], axis); --place)
    layout.axes[place] = layout.axes[place - 1];
  layout.axes[place] = axis;
}

bool continues(const StridedAxis& outer, const StridedAxis& inner) {
  for (int k = 0; k < kMaxOperands; ++k) {
    if (outer.strides[k] != inner.strides[k] * inner.size) return false;
  }
  return true;
}

void merge_axes(StridedLayout& layout) {
  int last = 0;
  for (int axis = 1; axis < layout.rank; ++axis) {
    StridedAxis inner = layout.axes[axis];
    if (continues(layout.axes[last], inner)) {
      inner.size *= layout.axes[last].size;
    } else {
      ++last;
    }
    layout.axes[last] = inner;
  }
  layout.rank = last + 1;
}

template <class StrideOf>
StridedLayout simplify(const Shape& shape, size_t operands, const StrideOf& stride_of) {
  check_operand_count(operands);
  StridedLayout layout;
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) {
    insert_in_order(layout, {.size = 0});
    return layout;
  }
  for (int index = 0; index < shape.size(); ++index) {
    StridedAxis axis{.size = shape[index]};
    for (int k = 0; k < static_cast<int>(operands); ++k) axis.strides[k] = stride_of(k, index);
    insert_in_order(layout, axis);
  }
  merge_axes(layout);
  return layout;
}

}  // namespace

StridedAxis StridedLayout::extract(int axis) {
  const StridedAxis taken = axes[axis];
  std::copy(axes + axis + 1, axes + rank, axes + axis);
  axes[rank - 1] = {};
  rank = std::max(rank - 1, 1);
  return taken;
}

StridedLayout simplify_layout(const Shape& shape, std::span<const Strides> strides) {
  return simplify(shape, strides.size(), [&](int operand, int axis) { return strides[operand][axis]; });
}

StridedLayout simplify_layout(std::span<const Tensor* const> operands) {
  const Shape& shape = operands[0]->shape();
  return simplify(shape, operands.size(), [&](int operand, int axis) {
    const Tensor& tensor = *operands[operand];
    const int own = axis - (shape.size() - tensor.rank());
    return own < 0 || tensor.shape()[own] == 1 ? 0 : tensor.strides()[own];
  });
}

}  // namespace weft
