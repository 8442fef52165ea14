#include <array>
#include <cmath>

#include "ops/core/strided_layout.h"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

// A block takes a row. In double precision, no square of a float overflows, and no offset swamps the
// variance.
template <class T>
struct NormalizeRow {
  struct Shared {
    double totals[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t row) const {
    const auto value = [&](int64_t i) { return static_cast<double>(widen(x[row * n + i])); };
    const double mean = centre ? block.sum(shared.totals, n, value) / static_cast<double>(n) : 0;
    const double squares =
        block.sum(shared.totals, n, [&](int64_t i) { return (value(i) - mean) * (value(i) - mean); });
    const double gain = 1 / std::sqrt(squares / static_cast<double>(n) + epsilon);
    const PerOperand row_start = rows.locate(row);
    block.share(n, [&](int64_t i) {
      const PerOperand at = columns.locate(i);
      auto result = static_cast<Widened<T>>((value(i) - mean) * gain);
      if (scale != nullptr) result *= widen(scale[row_start[1] + at[1]]);
      if (bias != nullptr) result += widen(bias[row_start[2] + at[2]]);
      y[row * n + i] = narrow<T>(result);
    });
  }

  StridedLayout rows;  // Both walk x, the scale and the bias.
  StridedLayout columns;
  int64_t n;
  const T* x;
  const T* scale;
  const T* bias;
  T* y;
  double epsilon;
  bool centre;
};

StridedLayout walk_axes(const KernelContext& c, int first, int last) {
  const Shape& shape = c.input().shape();
  std::array<Strides, 3> strides;
  for (int input = 0; input < std::ssize(strides); ++input)
    strides[input] = c.input(c.has_input(input) ? input : 0).broadcast_to(shape).strides().slice(first, last);
  return simplify_layout(shape.slice(first, last), strides);
}

template <class T>
void normalize(KernelContext& c, bool centre) {
  const StridedLayout rows = walk_axes(c, 0, c.axis());
  const StridedLayout columns = walk_axes(c, c.axis(), c.input().rank());
  launch_blocks(
      queue_of(c), rows.size(), threads_for(columns.size()),
      NormalizeRow<T>{rows, columns, columns.size(), c.input().data<T>(), c.optional_data<T>(1),
                      c.optional_data<T>(2), c.output().data<T>(), c.attrs().get_float("epsilon"), centre});
}

BUILD_SINGLE_TEMPLATE(template void normalize, (KernelContext&, bool), WEFT_FLOAT_TYPES);

}  // namespace

WEFT_CUDA_KERNELS(layer_norm) {
  table.add("layerNorm", [](KernelContext& c) {
    BUILD_SINGLE_SELECTOR(c.dtype(), normalize, (c, true), WEFT_FLOAT_TYPES);
  });
  table.add("rmsNorm", [](KernelContext& c) {
    BUILD_SINGLE_SELECTOR(c.dtype(), normalize, (c, false), WEFT_FLOAT_TYPES);
  });
}

}  // namespace weft::cuda
