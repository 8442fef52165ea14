#include "ops/simd/math/softmax.h"

#include <algorithm>
#include <cmath>

#include "ops/core/op.h"
#include "ops/reduce/fold_loops.h"
#include "ops/reduce/lines.h"
#include "ops/simd/math/elementwise.h"
#include "os/fork.h"

namespace weft {
namespace {

void softmax_rows(const float* x, float* y, int64_t rows, int64_t n, bool logarithm) {
  simd::softmax_rows(x, y, rows, n, logarithm);
}

void softmax_columns(const float* x, float* y, int64_t n, int64_t columns, int64_t stride, bool logarithm) {
  simd::softmax_columns(x, y, n, columns, stride, logarithm);
}

/// Float64 goes a run at a time: part of one line if `shared`, and else one element of several.
void softmax_in_runs(const double* x, double* y, int64_t width, bool shared, bool logarithm,
                     FunctionRef<void(FunctionRef<void(int64_t offset, int64_t count)>)> for_each_run) {
  const ElementLoop& exponential = made_once([] { return simd::vector_loop("exp", DType::kFloat64); });
  std::array<double, Lines::kMost> peaks;
  std::array<double, Lines::kMost> sums{};
  std::array<double, Lines::kMost> terms;
  std::fill_n(peaks.data(), width, -INFINITY);
  for_each_run([&](int64_t at, int64_t count) {
    vectorized([=, peak = peaks.data()] { fold_row<reducer::Max<double>>(peak, x + at, count); });
  });
  if (shared) std::fill_n(peaks.data(), width, fold_line<reducer::Max<double>>(peaks.data(), width));
  for_each_run([&](int64_t at, int64_t count) {
    WEFT_LANES for (int64_t i = 0; i < count; ++i) y[at + i] = x[at + i] - peaks[i];
    double* grown = logarithm ? terms.data() : y + at;
    exponential(count, grown, RunInput<double>{y + at});
    WEFT_LANES for (int64_t i = 0; i < count; ++i) sums[i] += grown[i];
  });
  if (shared) sums[0] = fold_line<reducer::WideSum<double>>(sums.data(), width);
  for (int64_t i = 0; i < width; ++i)
    sums[i] = shared && i > 0 ? sums[0] : logarithm ? std::log(sums[i]) : 1 / sums[i];
  for_each_run([&](int64_t at, int64_t count) {
    WEFT_LANES for (int64_t i = 0; i < count; ++i) y[at + i] =
        logarithm ? y[at + i] - sums[i] : y[at + i] * sums[i];
  });
}

void softmax_columns(const double* x, double* y, int64_t n, int64_t columns, int64_t stride, bool logarithm) {
  softmax_in_runs(x, y, columns, /*shared=*/false, logarithm, [&](auto body) {
    for (int64_t i = 0; i < n; ++i, checkpoint(columns)) body(i * stride, columns);
  });
}

void softmax_rows(const double* x, double* y, int64_t rows, int64_t n, bool logarithm) {
  const int64_t width = std::min<int64_t>(n, 64);
  for (int64_t row = 0; row < rows; ++row) {
    softmax_in_runs(x + row * n, y + row * n, width, /*shared=*/true, logarithm, [&](auto body) {
      for (int64_t at = 0; at < n; at += width, checkpoint(width)) body(at, std::min(width, n - at));
    });
  }
}

template <class T>
void softmax(KernelContext& c, bool logarithm) {
  const AxisSplit split(c.input().shape(), c.axis());
  const int64_t n = split.length;
  for_each_line(c, split, c.input(), c.outputs(),
                {[&](const Lines& lines) {
                   softmax_columns(lines.input<T>(), lines.output<T>(), n, lines.count, lines.stride,
                                   logarithm);
                 },
                 [&](const Lines& lines) {
                   softmax_rows(lines.input<T>(), lines.output<T>(), lines.count, n, logarithm);
                 }});
}

BUILD_SINGLE_TEMPLATE(template void softmax, (KernelContext&, bool), WEFT_REAL_TYPES);

OpBuilder& along_an_axis(OpBuilder& op) {
  return op.input("x", kT)
      .output("y", kT)
      .types(kT, kFloatTypes)
      .attr("axis", -1)
      .along({"axis"})
      .widens_halves()
      .in_place()
      .shape([](ShapeContext& c) {
        c.axis();
        return c.shape();
      });
}

}  // namespace

WEFT_DECLARE_OP(softmax) {
  along_an_axis(op)
      .doc("exp(x) divided by its sum along `axis`, computed without overflow.")
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), softmax, (c, false), WEFT_REAL_TYPES); });
}

WEFT_DECLARE_OP(logSoftmax) {
  along_an_axis(op)
      .doc("The logarithm of softmax(x) along `axis`, which stays finite where softmax underflows.")
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), softmax, (c, true), WEFT_REAL_TYPES); });
}

}  // namespace weft
