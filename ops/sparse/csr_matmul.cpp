#include <algorithm>
#include <array>

#include "ops/sparse/entries.h"

namespace weft {
namespace {

constexpr int64_t kTaskMultiplications = 65536;
constexpr int64_t kEntriesAhead = 256;
constexpr int64_t kLongestRun = 2048;

template <class T, class Index>
struct CsrMatmul {
  const Index* offsets;
  const Index* columns;
  const T* values;
  const T* x;
  T* y;
  int64_t height;  ///< Of x.
  int64_t width;   ///< Of x and y.

  // kWidth sums over some entries of a row, which stay in registers while those are added in order.
  template <int kWidth>
  [[gnu::always_inline]] std::array<T, kWidth> sums_of(int64_t begin, int64_t end, int64_t first,
                                                       int64_t stride) const {
    std::array<T, kWidth> sums{};
    for (int64_t entry = begin; entry < end; ++entry) {
      check_entry(entry, 1, columns[entry], height);
      const T* source = x + columns[entry] * stride + first;
#pragma GCC unroll 16
      for (int j = 0; j < kWidth; ++j) sums[j] += values[entry] * source[j];
    }
    return sums;
  }

  // In runs, so that the sums of a long row do not drift.
  template <int kWidth>
  [[gnu::noinline]] std::array<T, kWidth> long_sums_of(int64_t begin, int64_t end, int64_t first,
                                                       int64_t stride) const {
    std::array<T, kWidth> sums{};
    for (; begin < end; begin += kLongestRun) {
      const std::array<T, kWidth> more =
          sums_of<kWidth>(begin, std::min(begin + kLongestRun, end), first, stride);
      for (int j = 0; j < kWidth; ++j) sums[j] += more[j];
      checkpoint(kLongestRun * kWidth);
    }
    return sums;
  }

  template <int kWidth>
  [[gnu::always_inline]] void add_up(int64_t row, int64_t first, int64_t stride) const {
    const int64_t begin = offsets[row];
    const int64_t end = offsets[row + 1];
    const std::array<T, kWidth> sums = end - begin <= kLongestRun
                                           ? sums_of<kWidth>(begin, end, first, stride)
                                           : long_sums_of<kWidth>(begin, end, first, stride);
    std::copy(sums.begin(), sums.end(), y + row * stride + first);
  }

  void multiply_rows(int64_t begin, int64_t end) const {
    if (width == 1) {
      for (int64_t row = begin; row < end; ++row) {
        // The matrix is read once. Saying so leaves the caches to x.
        const int64_t ahead = std::min<int64_t>(offsets[row] + kEntriesAhead, offsets[end]);
        __builtin_prefetch(columns + ahead, 0, 0);
        __builtin_prefetch(values + ahead, 0, 0);
        add_up<1>(row, 0, 1);
      }
      return;
    }
    for (int64_t row = begin; row < end; ++row) {
      int64_t first = 0;
      for (; first + 16 <= width; first += 16) add_up<16>(row, first, width);
      for (; first + 4 <= width; first += 4) add_up<4>(row, first, width);
      for (; first < width; ++first) add_up<1>(row, first, width);
    }
  }
};

template <class T, class Index>
void multiply_with(KernelContext& c) {
  const int64_t rows = c.output().dim(0);
  const CsrMatmul<T, Index> problem{c.input(0).data<Index>(), c.input(1).data<Index>(), c.input(2).data<T>(),
                                    c.input(3).data<T>(),     c.output().data<T>(),     c.input(3).dim(0),
                                    c.output().size() / rows};
  const int64_t rows_per_task = kTaskMultiplications / problem.width / (c.input(1).size() / rows + 1);
  c.parallel_ranges(rows, rows_per_task,
                    [&](int64_t begin, int64_t end, int /*worker*/) { problem.multiply_rows(begin, end); });
}

template <class T>
void multiply(KernelContext& c) {
  check_offsets(c.input(0), c.input(1).size());
  (c.dtype(0) == DType::kInt32 ? multiply_with<T, int32_t> : multiply_with<T, int64_t>)(c);
}

BUILD_SINGLE_TEMPLATE(template void multiply, (KernelContext&), WEFT_BLAS_TYPES);

}  // namespace

WEFT_DECLARE_OP(csrMatmul) {
  with_csr_inputs(op, kBlasTypes | kHalfTypes)
      .doc("A CSR matrix times a dense vector or matrix. Its columns may repeat, and come in any order.")
      .input("x", kT)
      .output("y", kT)
      .shape([](ShapeContext& c) {
        const Dim rows = csr_shape(c)[0];
        Dims dims = c.shape(3);
        require(dims.size() == 1 || dims.size() == 2, "input 'x' has the shape ", dims,
                "; expected a vector or a matrix");
        dims[0] = rows;
        return dims;
      })
      .flops([](const ShapeContext& c) {
        const Dim width = c.rank(3) == 2 ? c.shape(3)[1] : 1;
        return 2 * static_cast<double>(csr_shape(c)[1].value()) * static_cast<double>(width.value());
      })
      .widens_halves()
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(2), multiply, (c), WEFT_BLAS_TYPES); });
}

}  // namespace weft
