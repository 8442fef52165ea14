#include "ops/core/loops/strided_layout.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "ops/core/tensor/tensor.h"

namespace weft {
namespace {

template <int kOperands>
bool is_inside(const StridedAxisOf<kOperands>& a, const StridedAxisOf<kOperands>& b) {
  for (int k = 0; k < kOperands; ++k) {
    if (std::abs(a.strides[k]) != std::abs(b.strides[k]))
      return std::abs(a.strides[k]) < std::abs(b.strides[k]);
  }
  return false;
}

template <int kOperands>
void insert_in_order(StridedLayoutOf<kOperands>& layout, StridedAxisOf<kOperands> axis) {
  if (axis.size == 1) return;
  if (axis.strides[0] < 0) {
    for (int k = 0; k < kOperands; ++k) {
      layout.starts[k] += (axis.size - 1) * axis.strides[k];
      axis.strides[k] = -axis.strides[k];
    }
  }
  int place = layout.rank++;
  for (; place > 0 && is_inside(layout.axes[place - 1], axis); --place)
    layout.axes[place] = layout.axes[place - 1];
  layout.axes[place] = axis;
}

template <int kOperands>
bool continues(const StridedAxisOf<kOperands>& outer, const StridedAxisOf<kOperands>& inner) {
  for (int k = 0; k < kOperands; ++k) {
    if (outer.strides[k] != inner.strides[k] * inner.size) return false;
  }
  return true;
}

template <int kOperands>
void merge_axes(StridedLayoutOf<kOperands>& layout) {
  int last = 0;
  for (int axis = 1; axis < layout.rank; ++axis) {
    StridedAxisOf<kOperands> inner = layout.axes[axis];
    if (continues(layout.axes[last], inner)) {
      inner.size *= layout.axes[last].size;
    } else {
      ++last;
    }
    layout.axes[last] = inner;
  }
  layout.rank = last + 1;
}

template <int kOperands, class StrideOf>
StridedLayoutOf<kOperands> simplify(const Shape& shape, size_t operands, const StrideOf& stride_of) {
  require(operands <= kOperands, ErrorCode::kInternal, "cannot walk ", operands, " operands at once");
  StridedLayoutOf<kOperands> layout;
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) {
    insert_in_order<kOperands>(layout, {.size = 0});
    return layout;
  }
  for (int index = 0; index < shape.size(); ++index) {
    StridedAxisOf<kOperands> axis{.size = shape[index]};
    for (int k = 0; k < static_cast<int>(operands); ++k) axis.strides[k] = stride_of(k, index);
    insert_in_order(layout, axis);
  }
  merge_axes(layout);
  return layout;
}

}  // namespace

template <int kOperands>
StridedAxisOf<kOperands> StridedLayoutOf<kOperands>::extract(int axis) {
  const StridedAxisOf<kOperands> taken = axes[axis];
  std::copy(axes + axis + 1, axes + rank, axes + axis);
  axes[rank - 1] = {};
  rank = std::max(rank - 1, 1);
  return taken;
}

template <int kOperands>
StridedLayoutOf<kOperands> simplify_layout(const Shape& shape, std::span<const Strides> strides) {
  return simplify<kOperands>(shape, strides.size(),
                             [&](int operand, int axis) { return strides[operand][axis]; });
}

template <int kOperands>
StridedLayoutOf<kOperands> simplify_layout(std::span<const Tensor* const> operands) {
  const Shape& shape = operands[0]->shape();
  return simplify<kOperands>(shape, operands.size(), [&](int operand, int axis) {
    const Tensor& tensor = *operands[operand];
    const int own = axis - (shape.size() - tensor.rank());
    return own < 0 || tensor.shape()[own] == 1 ? 0 : tensor.strides()[own];
  });
}

template struct StridedLayoutOf<kMaxOperands>;
template StridedLayoutOf<kMaxOperands> simplify_layout(const Shape&, std::span<const Strides>);
template StridedLayoutOf<kMaxOperands> simplify_layout(std::span<const Tensor* const>);
template struct StridedLayoutOf<kMaxProgramOperands>;
template StridedLayoutOf<kMaxProgramOperands> simplify_layout(const Shape&, std::span<const Strides>);
template StridedLayoutOf<kMaxProgramOperands> simplify_layout(std::span<const Tensor* const>);

}  // namespace weft
