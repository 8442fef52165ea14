#include "ops/cuda/map_layout.h"

#include "base/checked.h"

namespace weft::cuda {
namespace {

bool comes_in_vectors(const StridedLayout& layout, const Tensor& tensor, int operand, int64_t width) {
  const int64_t step = layout.axes[layout.rank - 1].strides[operand];
  if (step != 1) return step == 0 && operand > 0;
  for (int axis = 0; axis + 1 < layout.rank; ++axis) {
    if (layout.axes[axis].strides[operand] % width != 0) return false;
  }
  const int64_t bytes = element_size(tensor.dtype());
  return (reinterpret_cast<intptr_t>(tensor.bytes()) + layout.starts[operand] * bytes) % (width * bytes) == 0;
}

}  // namespace

MapLayout::MapLayout(std::span<const Tensor* const> operands, int widest)
    : groups(simplify_layout(operands)), size(operands[0]->size()) {
  StridedAxis& inner = groups.axes[groups.rank - 1];
  bool vectors = groups.rank == 1 || inner.size % widest == 0;
  for (int k = 0; k < std::ssize(operands); ++k) {
    data[k] = operands[k]->bytes();
    vectors = vectors && comes_in_vectors(groups, *operands[k], k, widest);
  }
  if (!vectors) return;
  width = widest;
  steps = inner.strides;
  inner.size = ceil_div(inner.size, width);
  for (int k = 0; k < kMaxOperands; ++k) inner.strides[k] *= width;
}

}  // namespace weft::cuda
