// Every vector lane has a transform of its own. Short lines are transposed to lie side by side. A long one is
// a matrix, whose columns are transformed, turned by twiddle factors, transposed, and transformed again.
#include "ops/signal/stockham.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "base/error.h"
#include "ops/core/loops/dispatch.h"
#include "ops/simd/signal/fft.h"

namespace weft {
namespace {

// Every length that can be planned has two factors no larger than this.
using simd::kTallestColumn;

template <class Real>
Complex<Real> rounded_root(int64_t k, int64_t n, bool inverse) {
  const Complex128 root = root_of_unity(k, n, inverse);
  return {static_cast<Real>(root.re), static_cast<Real>(root.im)};
}

/// As few as there can be, and of similar sizes.
std::vector<int> radices_of(int64_t n) {
  const int twos = std::countr_zero(static_cast<uint64_t>(n));
  // Sixteen vectors leave no registers to work in, unless there are thirty-two.
  const int passes = static_cast<int>(ceil_div(twos, simd::float_lanes() == 16 ? 4 : 3));
  std::vector<int> radices;
  for (int pass = 0; pass < passes; ++pass) radices.push_back(1 << (twos + pass) / passes);
  n >>= twos;
  for (const int radix : {3, 5, 7}) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  require(n == 1, ErrorCode::kInternal, "no transform has the factor ", n);
  return radices;
}

template <class Real>
class StockhamPlan final : public FftPlan {
  using Value = Complex<Real>;

 public:
  StockhamPlan(bool inverse, int64_t n, int64_t count)
      : inverse_(inverse), width_(simd::float_lanes() * sizeof(float) / sizeof(Value)) {
    const int64_t rows = best_rows(n, count);
    const int64_t columns = n / rows;
    if (columns == 1) {
      add_step(n, count, {1, n}, {1, n}, nullptr);
      return;
    }
    for (int64_t strip = 0; strip < columns; strip += width_) {
      for (int64_t i = 0; i < rows * width_; ++i)
        factors_.push_back(rounded_root<Real>(i / width_ * (strip + i % width_), n, inverse));
    }
    matrices_ = count;
    add_step(rows, columns, {columns, 1}, {1, rows}, factors_.data());
    add_step(columns, rows, {rows, 1}, {rows, 1}, nullptr);
  }

  void execute(const void* input, void* output) const override {
    simd::transform_columns(steps_, inverse_, static_cast<const Value*>(input), static_cast<Value*>(output),
                            matrices_);
  }

 private:
  void add_step(int64_t rows, int64_t columns, simd::MatrixStrides from, simd::MatrixStrides to,
                const Value* factors) {
    require(rows <= kTallestColumn, ErrorCode::kInternal, "no transform has the length ", rows);
    const std::vector<int>& radices = radices_[steps_.size()] = radices_of(rows);
    std::vector<Value>& twiddles = twiddles_[steps_.size()];
    int64_t order = rows;
    for (const int radix : radices) {
      for (int64_t p = 0; p < order / radix; ++p) {
        for (int k = 1; k < radix; ++k) twiddles.push_back(rounded_root<Real>(p * k, order, inverse_));
      }
      order /= radix;
    }
    steps_.push_back({rows, columns, from, to, radices, twiddles.data(), factors});
  }

  /// The whole length, or the factor for which the fewest vectors are loaded and stored.
  int64_t best_rows(int64_t n, int64_t count) const {
    const auto step_cost = [&](int64_t rows, int64_t columns, int64_t transposes) {
      const int64_t staging = transposes < 2 ? columns % width_ * rows * (2 - transposes) : 0;
      return ceil_div(columns, width_) * (rows + 4) * (std::ssize(radices_of(rows)) + transposes) +
             staging / 2;
    };
    int64_t best = n;
    int64_t least = n <= kTallestColumn ? step_cost(n, count, 2) : INT64_MAX;
    for (int64_t rows = 2; rows <= std::min(n / 2, kTallestColumn); ++rows) {
      if (n % rows != 0 || n / rows > kTallestColumn) continue;
      const int64_t cost = count * (step_cost(rows, n / rows, 1) + step_cost(n / rows, rows, 0));
      if (cost < least) best = rows;
      least = std::min(least, cost);
    }
    return best;
  }

  bool inverse_;
  int64_t width_;  // The complex numbers in a vector.
  int64_t matrices_ = 1;
  std::vector<simd::ColumnTransform<Real>> steps_;
  // What the steps point to.
  std::array<std::vector<int>, 2> radices_;
  std::array<std::vector<Value>, 2> twiddles_;
  std::vector<Value> factors_;
};

}  // namespace

std::unique_ptr<FftPlan> plan_stockham(DType precision, bool inverse, int64_t n, int64_t count) {
  if (precision == DType::kFloat32) return std::make_unique<StockhamPlan<float>>(inverse, n, count);
  return std::make_unique<StockhamPlan<double>>(inverse, n, count);
}

}  // namespace weft
