// dot, asum and nrm2. They add in double precision, in an order that depends on the length alone.
#include <algorithm>
#include <array>
#include <cmath>

#include "ops/core/copy.h"
#include "ops/core/op.h"

namespace weft {
namespace {

constexpr int64_t kBlock = 16384;

double widen(double x) { return x; }
template <class Real>
Complex128 widen(Complex<Real> x) {
  return {x.re, x.im};
}

template <class T, class Wide>
T narrow(Wide x) {
  if constexpr (kIsComplex<T>) {
    return {static_cast<RealOf<T>>(x.re), static_cast<RealOf<T>>(x.im)};
  } else {
    return static_cast<T>(x);
  }
}

double conj(double x) { return x; }
double magnitude(double x) { return std::fabs(x); }
double magnitude(Complex128 x) { return std::hypot(x.re, x.im); }
double squared_magnitude(double x) { return x * x; }
double squared_magnitude(Complex128 x) { return x.re * x.re + x.im * x.im; }

/// An input as one run of evenly spaced elements, which takes a copy only if it has gaps along several axes.
template <class T>
struct Run {
  Run(KernelContext& c, int input) : data(c.input(input).data<T>()) {
    const Tensor& tensor = c.input(input);
    if (tensor.dense()) return;
    if (tensor.rank() == 1) {
      step = tensor.stride(0);
      return;
    }
    const Tensor dense = c.scratch_tensor(tensor.dtype(), tensor.shape());
    copy_elements(tensor, dense);
    data = dense.data<T>();
  }

  const T* data;
  int64_t step = 1;
};

// Independent partial sums hide the latency of an addition, and the compiler keeps them in vectors.
template <class Term>
auto sum_block(int64_t begin, int64_t end, const Term& term) {
  constexpr int kLanes = 8;
  std::array<decltype(term(0)), kLanes> lanes{};
  for (; begin + kLanes <= end; begin += kLanes) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += term(begin + lane);
  }
  for (; begin < end; ++begin) lanes[0] += term(begin);
  for (int lane = 1; lane < kLanes; ++lane) lanes[0] += lanes[lane];
  return lanes[0];
}

// The sum of term(x[i], y[i]).
template <class T, class Term>
auto sum(KernelContext& c, Run<T> x, Run<T> y, const Term& term) {
  using Total = decltype(term(widen(T{}), widen(T{})));
  const int64_t count = c.input().size();
  auto* partial = c.scratch<Total>(ceil_div(count, kBlock));
  c.parallel_ranges(count, kBlock, [&](int64_t begin, int64_t end, int /*worker*/) {
    const auto dense = [&](int64_t i) { return term(widen(x.data[i]), widen(y.data[i])); };
    const auto spaced = [&](int64_t i) { return term(widen(x.data[i * x.step]), widen(y.data[i * y.step])); };
    partial[begin / kBlock] =
        x.step == 1 && y.step == 1 ? sum_block(begin, end, dense) : sum_block(begin, end, spaced);
  });
  return sum_block(0, ceil_div(count, kBlock), [&](int64_t i) { return partial[i]; });
}

template <class T>
void dot(KernelContext& c) {
  const Run<T> x(c, 0);
  const Run<T> y(c, 1);
  *c.output().data<T>() =
      narrow<T>(c.attrs().get_bool("conjugate") ? sum(c, x, y, [](auto a, auto b) { return conj(a) * b; })
                                                : sum(c, x, y, [](auto a, auto b) { return a * b; }));
}

template <class T>
void asum(KernelContext& c) {
  const Run<T> x(c, 0);
  *c.output().data<RealOf<T>>() = narrow<RealOf<T>>(sum(c, x, x, [](auto a, auto) { return magnitude(a); }));
}

template <class T>
void nrm2(KernelContext& c) {
  const Run<T> x(c, 0);
  const auto norm_scaled_by = [&](double scale) {
    return std::sqrt(sum(c, x, x, [scale](auto a, auto) { return squared_magnitude(a * scale); })) / scale;
  };
  double norm = norm_scaled_by(1);
  // Only the squares of doubles can leave a double's range. A power of two brings them back exactly.
  if (sizeof(RealOf<T>) == sizeof(double) && (std::isinf(norm) || norm < 0x1p-450)) {
    norm = norm_scaled_by(std::isinf(norm) ? 0x1p-600 : 0x1p600);
  }
  *c.output().data<RealOf<T>>() = narrow<RealOf<T>>(norm);
}

BUILD_SINGLE_TEMPLATE(template void dot, (KernelContext&), WEFT_BLAS_TYPES);
BUILD_SINGLE_TEMPLATE(template void asum, (KernelContext&), WEFT_BLAS_TYPES);
BUILD_SINGLE_TEMPLATE(template void nrm2, (KernelContext&), WEFT_BLAS_TYPES);

void declare_sum(OpBuilder& op) {
  op.types(kT, kBlasTypes | kHalfTypes)
      .input("x", kT)
      .flops([](const ShapeContext& c) { return 2 * static_cast<double>(product(c.shape()).value()); })
      .strided()
      .widens_halves();
}

Dims scalar_shape(ShapeContext& c) {
  if (c.has_input(1)) unify(c.shape(1), c.shape(0), "the shape of 'y'");
  return {};
}

}  // namespace

WEFT_DECLARE_OP(dot) {
  declare_sum(op);
  op.doc("The sum of x·y over two tensors of one shape. With `conjugate`, x is conjugated first.")
      .input("y", kT)
      .output("sum", kT)
      .attr("conjugate", false)
      .shape(scalar_shape)
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), dot, (c), WEFT_BLAS_TYPES); });
}

WEFT_DECLARE_OP(asum) {
  declare_sum(op);
  op.doc(
        "The sum of |x| over all elements. For complex x that is the true magnitude, not BLAS's |re| + |im|.")
      .output("sum", real_of(kT))
      .shape(scalar_shape)
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), asum, (c), WEFT_BLAS_TYPES); });
}

WEFT_DECLARE_OP(nrm2) {
  declare_sum(op);
  op.doc("The Euclidean norm of all elements, with no overflow or underflow on the way.")
      .output("norm", real_of(kT))
      .shape(scalar_shape)
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), nrm2, (c), WEFT_BLAS_TYPES); });
}

}  // namespace weft
