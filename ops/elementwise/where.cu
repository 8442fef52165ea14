// where and clip: the ops that choose among three inputs.
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/map.cuh"
#include "ops/elementwise/arithmetic.h"

namespace weft::cuda {
namespace {

struct Choose {
  template <class T>
  WEFT_HOST_DEVICE T operator()(bool condition, T a, T b) const {
    return condition ? a : b;
  }
};

template <class T>
void where(KernelContext& c) {
  map<T, bool, T, T>(queue_of(c), Choose(), c.output(), c.input(0), c.input(1), c.input(2));
}

struct Clip {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x, T low, T high) const {
    return has_high ? smaller(larger(x, low), high) : larger(x, low);
  }

  bool has_high;
};

template <class T>
void clip(KernelContext& c) {
  const auto bound = [&](int index) { return c.input(c.has_input(index) ? index : 0); };
  map<T, T, T, T>(queue_of(c), Clip{c.has_input(2)}, c.output(), c.input(), bound(1), bound(2));
}

BUILD_SINGLE_TEMPLATE(template void where, (KernelContext&), WEFT_STORAGE_TYPES);
BUILD_SINGLE_TEMPLATE(template void clip, (KernelContext&), WEFT_ORDERED_TYPES);

}  // namespace

WEFT_CUDA_KERNELS(where) {
  table.add(
      "where",
      [](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype(1)), where, (c), WEFT_STORAGE_TYPES);
      },
      kMovableTypes);
  table.add("clip",
            [](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), clip, (c), WEFT_ORDERED_TYPES); });
}

}  // namespace weft::cuda
