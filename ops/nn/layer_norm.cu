#include <array>
#include <cmath>

#include "ops/core/loops/strided_layout.h"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/arithmetic.h"

namespace weft::cuda {
namespace {

// A block takes a row. The row is scaled by a power of two, so that no square leaves the range. The
// deviations from the mean as first found correct it, so that no offset swamps the variance.
template <class T>
struct NormalizeRow {
  using Real = Widened<T>;
  static constexpr int kWidestScaling = sizeof(Real) == 8 ? 1000 : 120;
  struct Shared {
    Real totals[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t row) const {
    const auto count = static_cast<Real>(n);
    const Real peak = block.fold(
        shared.totals, n, root_epsilon, [&](int64_t i) { return std::abs(widen(x[row * n + i])); },
        [](Real a, Real b) { return a > b ? a : b; });
    const Real unit =
        std::ldexp(Real{1}, -smaller(larger(std::ilogb(peak), -kWidestScaling), kWidestScaling));
    const auto value = [&](int64_t i) { return widen(x[row * n + i]) * unit; };
    const Real rough_mean = centre ? block.sum(shared.totals, n, value) / count : 0;
    const Real correction =
        centre ? block.sum(shared.totals, n, [&](int64_t i) { return value(i) - rough_mean; }) / count : 0;
    const auto deviation = [&](int64_t i) { return value(i) - rough_mean - correction; };
    const Real squares = block.sum(shared.totals, n, [&](int64_t i) { return deviation(i) * deviation(i); });
    const Real floor = root_epsilon * unit;
    const Real spread = floor >= 0 ? std::hypot(std::sqrt(squares / count), floor)
                                   : std::sqrt(squares / count - floor * floor);
    const PerOperand row_start = rows.locate(row);
    block.share(n, [&](int64_t i) {
      const PerOperand at = columns.locate(i);
      Real result = deviation(i) / spread;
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
  Real root_epsilon;  // With the sign of epsilon.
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
  const double epsilon = c.attrs().get_float("epsilon");
  const StridedLayout rows = walk_axes(c, 0, c.axis());
  const StridedLayout columns = walk_axes(c, c.axis(), c.input().rank());
  launch_blocks(
      queue_of(c), rows.size(), threads_for(columns.size()),
      NormalizeRow<T>{rows, columns, columns.size(), c.input().data<T>(), c.optional_data<T>(1),
                      c.optional_data<T>(2), c.output().data<T>(),
                      static_cast<Widened<T>>(std::copysign(std::sqrt(std::abs(epsilon)), epsilon)), centre});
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
