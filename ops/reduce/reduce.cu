#include "ops/cuda/fold.cuh"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/reduce.h"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/single_precision.cuh"

namespace weft::cuda {
namespace {

template <class Reducer, class T>
struct Reduce : Reducer {
  using State = typename Reducer::State;

  WEFT_HOST_DEVICE State read(const PerOperand& at, int64_t /*position*/) const {
    return Reducer::lift(widen(x[at[0]]));
  }
  WEFT_HOST_DEVICE void write(int64_t at, State state) const {
    y[at] = narrow<T>(Reducer::finish(state, count));
  }

  const T* x;
  T* y;
  int64_t count;
};

template <template <class> class ReducerOf>
struct Reduction {
  template <class T>
  static void over(KernelContext& c, const Tensor& x, const PerAxis<bool>& axes, const Tensor& y) {
    const ReductionLayout layout = reduction_layout(x, axes);
    fold(c, layout,
         Reduce<GpuReducer<ReducerOf<Widened<T>>>, T>{{}, x.data<T>(), y.data<T>(), layout.reduced.size()});
  }

  template <class T>
  static void run(KernelContext& c) {
    over<T>(c, c.input(), reduced_axes(c.attrs(), c.input().rank()), c.output());
  }
};

}  // namespace

void find_column_ranges(KernelContext& c, const Tensor& matrix, const Tensor& lowest, const Tensor& highest) {
  const PerAxis<bool> rows{true, false};
  BUILD_SINGLE_SELECTOR(matrix.dtype(), Reduction<reducer::Min>::over, (c, matrix, rows, lowest),
                        WEFT_INDEX_TYPES);
  BUILD_SINGLE_SELECTOR(matrix.dtype(), Reduction<reducer::Max>::over, (c, matrix, rows, highest),
                        WEFT_INDEX_TYPES);
}

#define WEFT_REDUCE_OP(name, Reducer, TYPES, ...) \
  table.add(#name, WEFT_CUDA_TYPED(Reduction<reducer::Reducer>, TYPES));
WEFT_CUDA_KERNELS(reduce) {
#include "ops/reduce/reduce_ops.def"
}

}  // namespace weft::cuda
