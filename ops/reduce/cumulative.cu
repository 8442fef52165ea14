#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/reduction_layout.h"
#include "ops/reduce/single_precision.cuh"

namespace weft::cuda {
namespace {

// A block takes a line, and each thread a piece of it: first to total the piece, then to fill it in.
template <class Reducer, class T>
struct ScanLine {
  using State = typename Reducer::State;
  struct Shared {
    State totals[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t line) const {
    const int64_t start = line / split.inner * split.length * split.inner + line % split.inner;
    const int64_t piece = (split.length + block.threads() - 1) / block.threads();
    const auto scan_piece = [&](int thread, State state, bool writes) {
      WEFT_NOT_UNROLLED
      for (int64_t step = thread * piece; step < std::min((thread + 1) * piece, split.length); ++step) {
        const int64_t at = start + (reverse ? split.length - 1 - step : step) * split.inner;
        const State before = state;
        state = Reducer::combine(before, Reducer::lift(widen(x[at])));
        if (writes) y[at] = narrow<T>(Reducer::finish(exclusive ? before : state, 0));
      }
      return state;
    };
    block.each([&](int thread) { shared.totals[thread] = scan_piece(thread, Reducer::identity(), false); });
    block.each([&](int thread) {
      State state = Reducer::identity();
      WEFT_NOT_UNROLLED
      for (int earlier = 0; earlier < thread; ++earlier)
        state = Reducer::combine(state, shared.totals[earlier]);
      scan_piece(thread, state, true);
    });
  }

  AxisSplit split;
  const T* x;
  T* y;
  bool exclusive;
  bool reverse;
};

template <template <class> class ReducerOf>
struct Scan {
  template <class T>
  static void run(KernelContext& c) {
    const AxisSplit split(c.input().shape(), c.axis());
    launch_blocks(queue_of(c), split.outer * split.inner, threads_for(split.length / 8),
                  ScanLine<GpuReducer<ReducerOf<Widened<T>>>, T>{
                      split, c.input().data<T>(), c.output().data<T>(), c.attrs().get_bool("exclusive"),
                      c.attrs().get_bool("reverse")});
  }
};

}  // namespace

WEFT_CUDA_KERNELS(cumulative) {
  table.add("cumSum", WEFT_CUDA_TYPED(Scan<reducer::Sum>, WEFT_ARITHMETIC_TYPES));
  table.add("cumProd", WEFT_CUDA_TYPED(Scan<reducer::Prod>, WEFT_ARITHMETIC_TYPES));
}

}  // namespace weft::cuda
