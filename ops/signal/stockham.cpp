// Every vector lane has a transform of its own. Short lines are transposed to lie side by side. A long one is
// a matrix, whose columns are transformed, turned by twiddle factors, transposed, and transformed again.
#include "ops/signal/stockham.h"

#include <algorithm>
#include <array>
#include <vector>

#include "ops/core/block_copy.h"
#include "ops/core/dispatch.h"
#include "ops/core/error.h"
#include "ops/simd/fft.h"

namespace weft {
namespace {

/// Every length that can be planned has two factors no larger than this.
constexpr int64_t kTallestColumn = 375;
constexpr int64_t kWidestVectorBytes = 64;

template <class Real>
Complex<Real> rounded_root(int64_t k, int64_t n, bool inverse) {
  const Complex128 root = root_of_unity(k, n, inverse);
  return {static_cast<Real>(root.re), static_cast<Real>(root.im)};
}

template <class Real>
class StockhamColumns {
 public:
  StockhamColumns(int64_t n, bool inverse) : n_(n), inverse_(inverse) {
    for (const int radix : {8, 4, 2, 3, 5, 7}) {
      // 4·4 is quicker than 8·2.
      while (n % radix == 0 && (radix != 8 || n % 16 != 0 || n % 32 == 0)) {
        radices_.push_back(radix);
        for (int64_t p = 0; p < n / radix; ++p) {
          for (int k = 1; k < radix; ++k) twiddles_.push_back(rounded_root<Real>(p * k, n, inverse));
        }
        n /= radix;
      }
    }
    require(n == 1 && n_ <= kTallestColumn, ErrorCode::kInternal, "no transform has the length ", n_);
  }

  int64_t size() const { return n_; }
  void transform(const simd::ColumnOperands<Real>& operands) const {
    simd::transform_columns({n_, inverse_, radices_, twiddles_.data()}, operands);
  }

 private:
  int64_t n_;
  bool inverse_;
  std::vector<int> radices_;
  std::vector<Complex<Real>> twiddles_;
};

template <class Real>
class StockhamPlan final : public FftPlan {
  using Value = Complex<Real>;

 public:
  StockhamPlan(bool inverse, int64_t n, int64_t count)
      : count_(count),
        width_(simd::float_lanes() * sizeof(float) / sizeof(Value)),
        first_(first_length(n), inverse),
        second_(n / first_.size(), inverse) {
    for (int64_t strip = 0; second_.size() > 1 && strip < second_.size(); strip += width_) {
      for (int64_t i = 0; i < first_.size() * width_; ++i)
        factors_.push_back(rounded_root<Real>(i / width_ * (strip + i % width_), n, inverse));
    }
  }

  void execute(const void* input, void* output) const override {
    alignas(kWidestVectorBytes) std::array<std::byte, 2 * kTallestColumn * kWidestVectorBytes> storage;
    auto* buffers = reinterpret_cast<Value*>(storage.data());
    const auto* x = static_cast<const Value*>(input);
    auto* y = static_cast<Value*>(output);
    const int64_t rows = first_.size();
    const int64_t columns = second_.size();
    if (columns == 1) return transform(first_, {x, 1, rows}, {y, 1, rows}, count_, buffers);
    for (int64_t line = 0; line < count_; ++line, x += rows * columns, y += rows * columns) {
      transform(first_, {x, columns, 1}, {y, 1, rows}, columns, buffers, factors_.data());
      transform(second_, {y, rows, 1}, {y, rows, 1}, rows, buffers);
    }
  }

 private:
  struct Matrix {
    Block from(int64_t column) const {
      return {reinterpret_cast<std::byte*>(at(column)), row_stride, column_stride};
    }
    Value* at(int64_t column) const { return const_cast<Value*>(data) + column * column_stride; }

    const Value* data;
    int64_t row_stride;
    int64_t column_stride;
  };

  /// The whole length, or the factor that wastes the fewest lanes.
  int64_t first_length(int64_t n) const {
    const auto lanes_used = [&](int64_t rows) {
      return rows * round_up(n / rows, width_) + n / rows * round_up(rows, width_) + rows + n / rows;
    };
    int64_t best = 0;
    for (int64_t rows = 2; rows <= std::min(n / 2, kTallestColumn); ++rows) {
      if (n % rows == 0 && n / rows <= kTallestColumn && (best == 0 || lanes_used(rows) < lanes_used(best)))
        best = rows;
    }
    const bool side_by_side = best == 0 || (n <= kTallestColumn &&
                                            5 * n * round_up(count_, width_) < 2 * lanes_used(best) * count_);
    return side_by_side ? n : best;
  }

  /// A strip that is not a whole vector of neighbours goes through the second buffer.
  void transform(const StockhamColumns<Real>& transforms, Matrix x, Matrix y, int64_t columns, Value* buffers,
                 const Value* factors = nullptr) const {
    const int64_t n = transforms.size();
    const Matrix staged{buffers + n * width_, width_, 1};
    for (int64_t first = 0; first < columns; first += width_) {
      const int64_t count = std::min(width_, columns - first);
      const bool reads = count == width_ && x.column_stride == 1 && n > 1;
      const bool writes = count == width_ && y.column_stride == 1 && n > 1;
      if (count < width_) std::fill_n(staged.at(0), n * width_, Value(0));
      if (!reads) copy_block(x.from(first), staged.from(0), n, count, sizeof(Value));
      transforms.transform({reads ? x.at(first) : staged.at(0), reads ? x.row_stride : width_,
                            writes ? y.at(first) : staged.at(0), writes ? y.row_stride : width_, buffers,
                            factors != nullptr ? factors + first * n : nullptr});
      if (!writes) copy_block(staged.from(0), y.from(first), n, count, sizeof(Value));
    }
  }

  int64_t count_;
  int64_t width_;  // The complex numbers in a vector.
  StockhamColumns<Real> first_;
  StockhamColumns<Real> second_;
  std::vector<Value> factors_;  // [strip][row][lane]
};

}  // namespace

std::unique_ptr<FftPlan> plan_stockham(DType precision, bool inverse, int64_t n, int64_t count) {
  if (precision == DType::kFloat32) return std::make_unique<StockhamPlan<float>>(inverse, n, count);
  return std::make_unique<StockhamPlan<double>>(inverse, n, count);
}

}  // namespace weft
