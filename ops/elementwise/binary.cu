#include "ops/cuda/kernel_table.h"
#include "ops/cuda/map.cuh"
#include "ops/elementwise/functors.h"

namespace weft::cuda {
namespace {

std::string zero_divisor(const Fault& /*fault*/) { return "integer division by zero: input 'b' holds a 0"; }

std::string zero_base(const Fault& /*fault*/) {
  return "integer division by zero: input 'a' holds a 0 and 'b' raises it to a negative power";
}

template <class Functor>
struct Guarded {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    if (Functor::divides_by_zero(a, b)) faults.report();
    return Functor()(a, b);
  }

  Faults faults;
};

template <class Functor, class T>
concept MayDivideByZero = kIsInteger<T> && requires(T x) { Functor::divides_by_zero(x, x); };

template <class Functor>
struct Binary {
  template <class T>
  static void run(KernelContext& c) {
    const Queue& queue = queue_of(c);
    if constexpr (MayDivideByZero<Functor, T>) {
      const Faults faults(c, std::is_same_v<Functor, functor::Pow> ? zero_base : zero_divisor);
      map<T, T, T>(queue, Guarded<Functor>{faults}, c.output(), c.input(0), c.input(1));
    } else {
      map<MapResult<Functor, T, T>, T, T>(queue, functor::make<Functor>(c.attrs()), c.output(), c.input(0),
                                          c.input(1));
    }
  }
};

}  // namespace

#define WEFT_BINARY_OP(name, Functor, TYPES, ...) \
  table.add(#name, WEFT_CUDA_TYPED(Binary<functor::Functor>, TYPES));
WEFT_CUDA_KERNELS(binary) {
#include "ops/elementwise/binary_ops.def"
}

}  // namespace weft::cuda
