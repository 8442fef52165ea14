// The parts of ops/simd/gemm/gemm.h that read a matrix as it lies: copying, packing and vector-GEMMs.

#include <algorithm>
#include <array>

#include "ops/core/loops/block_copy.h"
#include "ops/core/loops/checkpoint.h"
#include "ops/simd/gemm/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/gemm/gemm_unpacked.cpp"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

/// sums[j] = x · (column j of b), for columns that are contiguous.
template <int kColumns>
HWY_INLINE void dot_columns(const float* x, MatrixView b, int64_t k, float* sums) {
  Vector even[kColumns];  // NOLINT(*-avoid-c-arrays)
  Vector odd[kColumns];   // NOLINT(*-avoid-c-arrays)
  WEFT_UNROLLED for (int j = 0; j < kColumns; ++j) even[j] = odd[j] = zeros();
  int64_t i = 0;
  for (; i + 2 * kLanes <= k; i += 2 * kLanes) {
    WEFT_UNROLLED for (int j = 0; j < kColumns; ++j) {
      const float* column = b.data + j * b.column_stride + i;
      even[j] = hn::MulAdd(load(x + i), load(column), even[j]);
      odd[j] = hn::MulAdd(load(x + i + kLanes), load(column + kLanes), odd[j]);
    }
  }
  WEFT_UNROLLED for (int j = 0; j < kColumns; ++j) {
    float sum = hn::GetLane(hn::SumOfLanes(Tag(), hn::Add(even[j], odd[j])));
    for (int64_t rest = i; rest < k; ++rest) sum += x[rest] * b.data[j * b.column_stride + rest];
    sums[j] = sum;
  }
}

/// sums += Σ x[i] · (row i of b), for rows that are contiguous.
template <int kRows>
HWY_INLINE void add_rows(const float* x, MatrixView b, int64_t n, float* HWY_RESTRICT sums) {
  int64_t j = 0;
  for (; j + kLanes <= n; j += kLanes) {
    Vector sum = load(sums + j);
    WEFT_UNROLLED for (int i = 0; i < kRows; ++i) {
      sum = hn::MulAdd(splat(x[i]), load(b.data + i * b.row_stride + j), sum);
    }
    store(sum, sums + j);
  }
  for (; j < n; ++j) {
    for (int i = 0; i < kRows; ++i) sums[j] += x[i] * b.data[i * b.row_stride + j];
  }
}

void sum_products(const float* x, MatrixView b, int64_t k, int64_t n, float* sums) {
  if (b.row_stride == 1) {
    int64_t j = 0;
    for (; j + 4 <= n; j += 4) dot_columns<4>(x, b.from(0, j), k, sums + j);
    for (; j < n; ++j) dot_columns<1>(x, b.from(0, j), k, sums + j);
    return;
  }
  std::fill_n(sums, n, 0.0F);
  int64_t i = 0;
  for (; i + 8 <= k; i += 8) add_rows<8>(x + i, b.from(i, 0), n, sums);
  for (; i < k; ++i) add_rows<1>(x + i, b.from(i, 0), n, sums);
}

constexpr int64_t kChunk = 2048;
/// A float sum of more terms could drift.
constexpr int64_t kLongestFloatSum = 8192;

/// The same for at most kChunk sums of any length, whose parts are added in double precision.
HWY_NOINLINE void sum_many_products(const float* x, MatrixView b, int64_t k, int64_t n, float* sums) {
  std::array<double, kChunk> totals{};
  for (int64_t first = 0; first < k; first += kLongestFloatSum / 8) {
    const int64_t count = std::min(kLongestFloatSum / 8, k - first);
    sum_products(x + first, b.from(first, 0), count, n, sums);
    for (int64_t j = 0; j < n; ++j) totals[j] += sums[j];
    checkpoint(count * n);
  }
  std::copy_n(totals.begin(), n, sums);
}

}  // namespace

void pack_panels(MatrixView b, int64_t k, int64_t n, float* packed) {
  int64_t column = 0;
  if (b.column_stride == 1) {
    // A few rows at a time, so that both matrices are walked nearly in memory order.
    constexpr int64_t kRows = 8;
    constexpr int64_t kCheckpointRows = 32 * kRows;
    column = n / kPanelWidth * kPanelWidth;
    for (int64_t first = 0; first < k; first += kRows) {
      if (first % kCheckpointRows == kCheckpointRows - kRows) checkpoint(kCheckpointRows * n);
      for (int64_t j = 0; j < column; j += kPanelWidth) {
        for (int64_t i = first; i < std::min(k, first + kRows); ++i) {
          WEFT_UNROLLED for (int64_t v = 0; v < kPanelWidth; v += kLanes) {
            store(load(b.data + i * b.row_stride + j + v), packed + j * k + i * kPanelWidth + v);
          }
        }
      }
    }
  }
  for (; column < n; column += kPanelWidth) {
    float* panel = packed + column * k;
    if (n - column < kPanelWidth) std::fill_n(panel, k * kPanelWidth, 0.0F);
    copy_matrix(b.from(0, column), k, std::min(kPanelWidth, n - column), panel, kPanelWidth);
    checkpoint(k * kPanelWidth);
  }
}

void multiply_vector(const float* x, MatrixView b, int64_t k, int64_t n, float* y, const Epilogue& epilogue) {
  HWY_ALIGN std::array<float, kChunk> sums;
  for (int64_t first = 0; first < n; first += kChunk) {
    const int64_t count = std::min(kChunk, n - first);
    (k > kLongestFloatSum ? sum_many_products : sum_products)(x, b.from(0, first), k, count, sums.data());
    checkpoint(k * count / 8);
    const Epilogue part = epilogue.from(0, first);
    for (int64_t j = 0; j < count; ++j) {
      float value = part.alpha * sums[j];
      if (part.bias != nullptr) value += part.bias[j];
      if (part.residual != nullptr) value += part.beta * part.residual[j];
      y[first + j] = value;
    }
  }
  epilogue.activation.apply(y, 1, n, n);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void copy_matrix(MatrixView source, int64_t rows, int64_t columns, float* target, int64_t stride) {
  copy_block({reinterpret_cast<std::byte*>(const_cast<float*>(source.data)), source.row_stride,
              source.column_stride},
             {reinterpret_cast<std::byte*>(target), stride, 1}, rows, columns, sizeof(float));
}

void pack_panels(MatrixView b, int64_t k, int64_t n, float* packed) {
  if (k > 0) WEFT_SIMD_DISPATCH(tile::pack_panels)(b, k, n, packed);
}

void multiply_vector(const float* x, MatrixView b, int64_t k, int64_t n, float* y, const Epilogue& epilogue) {
  WEFT_SIMD_DISPATCH(tile::multiply_vector)(x, b, k, n, y, epilogue);
}

}  // namespace weft::simd
#endif
