#include "ops/simd/softmax.h"

#include <algorithm>
#include <cmath>

#include "ops/core/op.h"

namespace weft {
namespace {

constexpr int64_t kExponentialsPerTask = 8192;
constexpr int64_t kColumnsPerTask = 64;

void softmax_rows(const float* x, float* y, int64_t rows, int64_t n, bool logarithm) {
  simd::softmax_rows(x, y, rows, n, logarithm);
}

void softmax_columns(const float* x, float* y, int64_t n, int64_t columns, int64_t stride, bool logarithm) {
  simd::softmax_columns(x, y, n, columns, stride, logarithm);
}

void softmax_columns(const double* x, double* y, int64_t n, int64_t columns, int64_t stride, bool logarithm) {
  for (int64_t j = 0; j < columns; ++j, ++x, ++y) {
    double peak = x[0];
    for_each_index(n, [&](int64_t i) { peak = std::max(peak, x[i * stride]); });
    double sum = 0;
    for_each_index(n, [&](int64_t i) { sum += std::exp(x[i * stride] - peak); });
    const double log_sum = std::log(sum);
    for_each_index(n, [&](int64_t i) {
      const double shifted = x[i * stride] - peak;
      y[i * stride] = logarithm ? shifted - log_sum : std::exp(shifted) / sum;
    });
    checkpoint(n);
  }
}

void softmax_rows(const double* x, double* y, int64_t rows, int64_t n, bool logarithm) {
  for (int64_t row = 0; row < rows; ++row) softmax_columns(x + row * n, y + row * n, n, 1, 1, logarithm);
}

template <class T>
void softmax(KernelContext& c, bool logarithm) {
  const Tensor& input = c.input();
  const T* x = input.data<T>();
  T* y = c.output().data<T>();
  const int64_t n = input.dim(c.axis());
  const int64_t inner = element_count(input.shape().slice(c.axis() + 1, input.rank()));
  const int64_t outer = input.size() / (n * inner);
  if (inner == 1) {
    c.parallel_ranges(outer, kExponentialsPerTask / n, [&](int64_t begin, int64_t end, int) {
      softmax_rows(x + begin * n, y + begin * n, end - begin, n, logarithm);
    });
    return;
  }
  const int64_t strips = ceil_div(inner, kColumnsPerTask);
  const int64_t strip_size = n * std::min(inner, kColumnsPerTask);
  c.parallel_ranges(outer * strips, kExponentialsPerTask / strip_size, [&](int64_t begin, int64_t end, int) {
    for (int64_t strip = begin; strip < end; ++strip) {
      const int64_t column = strip % strips * kColumnsPerTask;
      const int64_t start = strip / strips * n * inner + column;
      softmax_columns(x + start, y + start, n, std::min(kColumnsPerTask, inner - column), inner, logarithm);
    }
  });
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
