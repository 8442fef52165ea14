#include "ops/cuda/kernel_table.h"
#include "ops/cuda/map.cuh"
#include "ops/elementwise/functors.h"

namespace weft::cuda {
namespace {

template <class Functor>
struct Unary {
  template <class T>
  static void run(KernelContext& c) {
    map<MapResult<Functor, T>, T>(queue_of(c), functor::make<Functor>(c.attrs()), c.output(), c.input());
  }
};

}  // namespace

#define WEFT_UNARY_OP(name, Functor, TYPES, ...) \
  table.add(#name, WEFT_CUDA_TYPED(Unary<functor::Functor>, TYPES));
WEFT_CUDA_KERNELS(unary) {
#include "ops/elementwise/unary_ops.def"
}

}  // namespace weft::cuda
