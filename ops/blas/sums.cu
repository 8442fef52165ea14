// dot, asum and nrm2. cuBLAS would lose the rounding errors of its sums, take only one stride, and give
// |re| + |im| for a complex asum.
#include <array>

#include "ops/cuda/fold.cuh"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/elementwise/unary_functors.h"
#include "ops/reduce/single_precision.cuh"

namespace weft::cuda {
namespace {

template <class T>
using SumOf = GpuReducer<reducer::Sum<Widened<T>>>;

template <class T>
struct Dot : SumOf<T> {
  using State = typename SumOf<T>::State;

  WEFT_HOST_DEVICE State read(const PerOperand& at, int64_t /*position*/) const {
    const Widened<T> left = widen(x[at[0]]);
    return SumOf<T>::lift((conjugate ? functor::Conj()(left) : left) * widen(y[at[1]]));
  }
  WEFT_HOST_DEVICE void write(int64_t /*at*/, State total) const {
    *sum = narrow<T>(SumOf<T>::finish(total, 0));
  }

  const T* x;
  const T* y;
  T* sum;
  bool conjugate;
};

template <class T>
struct Asum : SumOf<RealOf<T>> {
  using Sum = SumOf<RealOf<T>>;

  WEFT_HOST_DEVICE typename Sum::State read(const PerOperand& at, int64_t /*position*/) const {
    return Sum::lift(functor::Abs()(widen(x[at[0]])));
  }
  WEFT_HOST_DEVICE void write(int64_t /*at*/, typename Sum::State total) const {
    *sum = narrow<RealOf<T>>(Sum::finish(total, 0));
  }

  const T* x;
  RealOf<T>* sum;
};

// The squares are also summed scaled down and scaled up, in case the plain sum leaves the range.
template <class T>
struct Nrm2 {
  using Real = Widened<RealOf<T>>;
  using Sum = reducer::CompensatedSum<Real>;
  static constexpr Real kScale = sizeof(Real) == 8 ? 0x1p600 : 0x1p90;
  static constexpr Real kLeastPlain = sizeof(Real) == 8 ? 0x1p-900 : 0x1p-80;
  struct State {
    typename Sum::State plain;
    Real shrunk;
    Real grown;
  };

  WEFT_HOST_DEVICE static State identity() { return {Sum::identity(), 0, 0}; }
  WEFT_HOST_DEVICE static State combine(State a, State b) {
    return {Sum::combine(a.plain, b.plain), a.shrunk + b.shrunk, a.grown + b.grown};
  }
  WEFT_HOST_DEVICE State read(const PerOperand& at, int64_t /*position*/) const {
    const Complex<Real> z = widen(x[at[0]]);
    const auto squared = [](Complex<Real> w) { return w.re * w.re + w.im * w.im; };
    return {Sum::lift(squared(z)), squared(z * (1 / kScale)), squared(z * Real{kScale})};
  }
  WEFT_HOST_DEVICE void write(int64_t /*at*/, State sums) const {
    const Real plain = Sum::total(sums.plain);
    *norm = narrow<RealOf<T>>(std::isinf(plain)     ? std::sqrt(sums.shrunk) * kScale
                              : plain < kLeastPlain ? std::sqrt(sums.grown) / kScale
                                                    : std::sqrt(plain));
  }

  const T* x;
  RealOf<T>* norm;
};

ReductionLayout all_elements(const KernelContext& c) {
  const std::array strides{c.input().strides(), c.inputs().back().strides()};
  return {simplify_layout(Shape(), {}), simplify_layout(c.input().shape(), strides)};
}

struct DotKernel {
  template <class T>
  static void run(KernelContext& c) {
    fold(c, all_elements(c),
         Dot<T>{{},
                c.input(0).data<T>(),
                c.input(1).data<T>(),
                c.output().data<T>(),
                c.attrs().get_bool("conjugate")});
  }
};

struct AsumKernel {
  template <class T>
  static void run(KernelContext& c) {
    fold(c, all_elements(c), Asum<T>{{}, c.input().data<T>(), c.output().data<RealOf<T>>()});
  }
};

struct Nrm2Kernel {
  template <class T>
  static void run(KernelContext& c) {
    fold(c, all_elements(c), Nrm2<T>{c.input().data<T>(), c.output().data<RealOf<T>>()});
  }
};

}  // namespace

WEFT_CUDA_KERNELS(sums) {
  table.add("dot", WEFT_CUDA_TYPED(DotKernel, WEFT_BLAS_TYPES));
  table.add("asum", WEFT_CUDA_TYPED(AsumKernel, WEFT_BLAS_TYPES));
  table.add("nrm2", WEFT_CUDA_TYPED(Nrm2Kernel, WEFT_BLAS_TYPES));
}

}  // namespace weft::cuda
