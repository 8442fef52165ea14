#include "ops/blas/small_gemms.h"

#include <optional>

#include "ops/core/loops/block_copy.h"
#include "ops/core/loops/vectorized.h"
#include "ops/core/tensor/type_lists.h"

#define WEFT_LANE_TYPES(X, ...) \
  WEFT_REAL_TYPES(X, __VA_ARGS__) X(uint32_t, __VA_ARGS__) X(uint64_t, __VA_ARGS__)

namespace weft {
namespace {

constexpr int64_t kMostSmallWork = 1024;
constexpr int64_t kMostWorkPerRow = 64;
constexpr int64_t kFewestMatrices = 16;

/// Evenly spaced matrices.
struct Stack {
  /// Copies some, so that each element of a matrix has its values side by side.
  void spread(int64_t first, int64_t count, std::byte* lanes, int64_t width, int64_t bytes) const {
    std::byte* start = data + first * step * bytes;
    if (rows == 1 || row_stride == columns * column_stride)
      return copy_block({start, column_stride, step}, {lanes, width, 1}, rows * columns, count, bytes);
    for (int64_t row = 0; row < rows; ++row) {
      copy_block({start + row * row_stride * bytes, column_stride, step},
                 {lanes + row * columns * width * bytes, width, 1}, columns, count, bytes);
    }
  }

  std::byte* data;
  int64_t step;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

std::optional<Stack> as_stack(const Factor& factor, const Tensor& y) {
  const Tensor& x = factor.tensor;
  const Shape batch = y.shape().slice(0, y.rank() - 2);
  const Strides strides[] = {
      dense_strides(batch),
      broadcast_strides(x.shape().slice(0, x.rank() - 2), x.strides().slice(0, x.rank() - 2), batch)};
  const StridedLayout layout = simplify_layout(batch, strides);
  if (layout.rank > 1) return std::nullopt;
  const int rows = factor.op == Transposition::kNone ? -2 : -1;
  return Stack{x.bytes(),      layout.axes[0].size > 1 ? layout.axes[0].strides[1] : 0,
               x.dim(rows),    x.dim(-3 - rows),
               x.stride(rows), x.stride(-3 - rows)};
}

template <class T>
void multiply_stacks(KernelContext& c, const Stack& a, const Stack& b, const Tensor& y) {
  const int64_t m = a.rows;
  const int64_t k = a.columns;
  const int64_t n = b.columns;
  const int64_t elements = m * k + k * n + m * n;
  const int64_t width = std::clamp<int64_t>(24576 / sizeof(T) / elements / 16 * 16, 16, 256);
  T* scratch = c.scratch<T>(elements * width * c.threads());
  c.parallel_ranges(y.size() / (m * n), 16 * width, [&](int64_t begin, int64_t end, int worker) {
    T* left = scratch + worker * elements * width;
    T* right = left + m * k * width;
    T* result = right + k * n * width;
    for (int64_t first = begin; first < end; first += width) {
      const int64_t count = std::min(width, end - first);
      a.spread(first, count, reinterpret_cast<std::byte*>(left), width, sizeof(T));
      if (first == begin || b.step != 0)
        b.spread(first, count, reinterpret_cast<std::byte*>(right), width, sizeof(T));
      vectorized([=] {
        for (int64_t i = 0; i < m; ++i) {
          for (int64_t j = 0; j < n; ++j) {
            T* sums = result + (i * n + j) * width;
            const T* u = left + i * k * width;
            const T* v = right + j * width;
            WEFT_LANES for (int64_t lane = 0; lane < count; ++lane) sums[lane] = u[lane] * v[lane];
            for (int64_t term = 1; term < k; ++term) {
              u += width;
              v += n * width;
              WEFT_LANES for (int64_t lane = 0; lane < count; ++lane) sums[lane] += u[lane] * v[lane];
            }
          }
        }
      });
      copy_block({reinterpret_cast<std::byte*>(result), 1, width},
                 {y.bytes() + first * m * n * sizeof(T), m * n, 1}, count, m * n, sizeof(T));
    }
  });
}

}  // namespace

bool multiply_small_matrices(KernelContext& c, const BatchedGemm& problem) {
  const Tensor& y = problem.y;
  // Sums of integers wrap round, so an unsigned type serves the signed one too.
  const DType dtype = kIntegerTypes.contains(y.dtype()) ? storage_dtype(y.dtype()) : y.dtype();
  const int64_t k = problem.k();
  if (!WEFT_TYPE_SET(WEFT_LANE_TYPES).contains(dtype) || problem.alpha != 1 || problem.beta != 0 || k == 0 ||
      problem.n() > kMostSmallWork / k || y.size() < kFewestMatrices)
    return false;
  std::optional<Stack> a = as_stack(problem.a, y);
  const std::optional<Stack> b = as_stack(problem.b, y);
  if (!a || !b) return false;
  const bool has_one_tall_matrix =
      b->step == 0 && (problem.batch() == 1 || a->step == a->rows * a->row_stride);
  if (has_one_tall_matrix) {
    if (problem.n() * k > kMostWorkPerRow || problem.n() >= 16 || y.size() / problem.n() < kFewestMatrices)
      return false;
    a->step = a->row_stride;
    a->rows = 1;
  } else if (problem.m() > kMostSmallWork / k / problem.n() || problem.batch() < kFewestMatrices) {
    return false;
  }
  BUILD_SINGLE_SELECTOR(dtype, multiply_stacks, (c, *a, *b, y), WEFT_LANE_TYPES);
  return true;
}

}  // namespace weft
