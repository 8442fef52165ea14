#include "ops/cuda/fold.cuh"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/reducers.h"

namespace weft::cuda {
namespace {

template <class T>
struct Search {
  struct State {
    Widened<T> value;
    int64_t position;  // Negative for none.
  };

  WEFT_HOST_DEVICE static State identity() { return {{}, -1}; }
  WEFT_HOST_DEVICE State combine(State a, State b) const {
    const State earlier = a.position < b.position ? a : b;
    const State later = a.position < b.position ? b : a;
    const bool displaced = largest ? reducer::displaces<true>(later.value, earlier.value, last)
                                   : reducer::displaces<false>(later.value, earlier.value, last);
    return earlier.position < 0 || displaced ? later : earlier;
  }
  WEFT_HOST_DEVICE State read(const PerOperand& at, int64_t position) const {
    return {widen(x[at[0]]), position};
  }
  WEFT_HOST_DEVICE void write(int64_t at, State state) const { positions[at] = state.position; }

  const T* x;
  int64_t* positions;
  bool largest;
  bool last;
};

template <bool kLargest>
struct ArgExtremum {
  template <class T>
  static void run(KernelContext& c) {
    auto axes = PerAxis<bool>::filled(c.input().rank(), false);
    axes[c.axis()] = true;
    fold(c, reduction_layout(c.input(), axes),
         Search<T>{c.input().data<T>(), c.output().data<int64_t>(), kLargest, c.attrs().get_bool("last")});
  }
};

}  // namespace

WEFT_CUDA_KERNELS(arg_extremum) {
  table.add("argMax", WEFT_CUDA_TYPED(ArgExtremum<true>, WEFT_SORTABLE_TYPES));
  table.add("argMin", WEFT_CUDA_TYPED(ArgExtremum<false>, WEFT_SORTABLE_TYPES));
}

}  // namespace weft::cuda
