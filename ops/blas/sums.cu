// dot, asum and nrm2. cuBLAS would add in the elements' own precision, take only one stride, and give
// |re| + |im| for a complex asum.
#include <array>

#include "ops/cuda/fold.cuh"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/elementwise/unary_functors.h"
#include "ops/reduce/reducers.h"

namespace weft::cuda {
namespace {

template <class T>
using Wide = reducer::Wide<Widened<T>>;

template <class T>
WEFT_HOST_DEVICE Wide<T> wide(T x) {
  return reducer::resized<Wide<T>>(widen(x));
}

template <class T, class Total>
WEFT_HOST_DEVICE T rounded(Total total) {
  return narrow<T>(reducer::resized<Widened<T>>(total));
}

template <class T>
struct Dot : reducer::WideSum<Wide<T>> {
  WEFT_HOST_DEVICE Wide<T> read(const PerOperand& at, int64_t /*position*/) const {
    const Wide<T> left = wide(x[at[0]]);
    return (conjugate ? functor::Conj()(left) : left) * wide(y[at[1]]);
  }
  WEFT_HOST_DEVICE void write(int64_t /*at*/, Wide<T> total) const { *sum = rounded<T>(total); }

  const T* x;
  const T* y;
  T* sum;
  bool conjugate;
};

template <class T>
struct Asum : reducer::WideSum<double> {
  WEFT_HOST_DEVICE double read(const PerOperand& at, int64_t /*position*/) const {
    return functor::Abs()(wide(x[at[0]]));
  }
  WEFT_HOST_DEVICE void write(int64_t /*at*/, double total) const { *sum = rounded<RealOf<T>>(total); }

  const T* x;
  RealOf<T>* sum;
};

// The squares are also summed scaled down and scaled up, in case the plain sum leaves a double's range.
template <class T>
struct Nrm2 {
  struct State {
    double plain;
    double shrunk;
    double grown;
  };

  WEFT_HOST_DEVICE static State identity() { return {0, 0, 0}; }
  WEFT_HOST_DEVICE static State combine(State a, State b) {
    return {a.plain + b.plain, a.shrunk + b.shrunk, a.grown + b.grown};
  }
  WEFT_HOST_DEVICE State read(const PerOperand& at, int64_t /*position*/) const {
    const Complex128 z = wide(x[at[0]]);
    const auto squared = [](Complex128 w) { return w.re * w.re + w.im * w.im; };
    return {squared(z), squared(z * 0x1p-600), squared(z * 0x1p600)};
  }
  WEFT_HOST_DEVICE void write(int64_t /*at*/, State sums) const {
    *norm = rounded<RealOf<T>>(std::isinf(sums.plain)  ? std::sqrt(sums.shrunk) * 0x1p600
                               : sums.plain < 0x1p-900 ? std::sqrt(sums.grown) * 0x1p-600
                                                       : std::sqrt(sums.plain));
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
