#include "ops/blas/multiply.h"

#include <algorithm>

#include "ops/blas/openblas.h"
#include "ops/blas/sgemm.h"
#include "ops/blas/small_gemms.h"
#include "ops/core/copy.h"
#include "ops/core/lock_notice.h"
#include "ops/core/loops/strided.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

/// The multiplications that make a task worth handing to another thread.
constexpr int64_t kTaskWork = int64_t{1} << 17;
/// OpenBLAS packs both factors anew for each block of the result, so blocks are large.
constexpr int64_t kBlockRows = 512;
constexpr int64_t kBlockColumns = 256;
/// With no more multiplications than this, plain loops are done before OpenBLAS has taken its locks.
constexpr int64_t kTinyWork = 256;

// How many GEMMs of this size make one task.
int64_t gemms_per_task(int64_t m, int64_t n, int64_t k) {
  return kTaskWork / m / n / std::max<int64_t>(k, 1);
}

simd::MatrixView view_of(const BatchedGemm& problem, const Factor& factor, int64_t index) {
  const simd::MatrixView stored{reinterpret_cast<const float*>(problem.matrix(factor, index)),
                                factor.tensor.stride(-2), factor.tensor.stride(-1)};
  return factor.op == Transposition::kNone ? stored : stored.transposed();
}

Sgemm sgemm_of(const BatchedGemm& problem, int64_t index, const simd::Activation& activation) {
  Sgemm call{.m = problem.m(),
             .n = problem.n(),
             .k = problem.k(),
             .a = view_of(problem, problem.a, index),
             .b = view_of(problem, problem.b, index),
             .c = problem.y.data<float>() + index * problem.m() * problem.n(),
             .c_stride = problem.n()};
  if (call.n == 1) {  // A column is quickest as a row: yᵀ = bᵀ·aᵀ.
    call = {.m = 1,
            .n = call.m,
            .k = call.k,
            .a = call.b.transposed(),
            .b = call.a.transposed(),
            .c = call.c,
            .c_stride = call.m};
  }
  call.epilogue = {.alpha = static_cast<float>(problem.alpha.re),
                   .residual = problem.beta == 0 ? nullptr : call.c,
                   .residual_stride = call.c_stride,
                   .beta = static_cast<float>(problem.beta.re),
                   .activation = activation};
  return call;
}

/// A few long sums, as in the covariance of points, would fill neither a tile nor a panel. They become dot
/// GEMMs.
void multiply_by_dots(KernelContext& c, const Sgemm& whole) {
  auto* columns = c.scratch<float>(whole.n * whole.k);
  copy_elements(
      Tensor(DType::kFloat32, {whole.n, whole.k}, {whole.b.column_stride, whole.b.row_stride}, whole.b.data),
      Tensor(DType::kFloat32, {whole.n, whole.k}, columns), c.workers());
  for (int64_t row = 0; row < whole.m; ++row) {
    sgemm(c, {.m = 1,
              .n = whole.n,
              .k = whole.k,
              .a = whole.a.from(row, 0),
              .b = {columns, 1, whole.k},
              .c = whole.c + row * whole.c_stride,
              .c_stride = whole.c_stride,
              .epilogue = whole.epilogue.from(row, 0)});
  }
}

void multiply_float32(KernelContext& c, const BatchedGemm& problem, const simd::Activation& activation) {
  const Sgemm first = sgemm_of(problem, 0, activation);
  if (problem.batch() == 1 && first.m > 1 && std::max(first.m, first.n) <= 8 && first.k >= 1024)
    return multiply_by_dots(c, first);
  if (problem.batch() < c.threads() || problem.batch() == 1) {
    for (int64_t index = 0; index < problem.batch(); ++index) sgemm(c, sgemm_of(problem, index, activation));
    return;
  }
  const int64_t share = sgemm_serial_scratch(first);
  auto* scratch = c.scratch<float>(share * c.threads());
  c.parallel_ranges(problem.batch(), gemms_per_task(first.m, first.n, first.k),
                    [&](int64_t begin, int64_t end, int worker) {
                      for (int64_t index = begin; index < end; ++index) {
                        sgemm_serial(sgemm_of(problem, index, activation), scratch + worker * share);
                      }
                    });
}

void make_readable(KernelContext& c, Factor& factor) {
  if (is_blas_readable(factor)) return;
  const Tensor dense = c.scratch_tensor(factor.tensor.dtype(), factor.tensor.shape());
  copy_elements(factor.tensor, dense);
  factor.tensor = dense;
}

template <class T>
void multiply_tiny(const GemmArguments& g) {
  const auto element = [](const BlasMatrix& matrix, int64_t row, int64_t column) {
    const bool plain = matrix.op == Transposition::kNone;
    const T value = reinterpret_cast<const T*>(
        matrix.data)[plain ? row + column * matrix.leading : column + row * matrix.leading];
    if constexpr (kIsComplex<T>) return matrix.op == Transposition::kConjugate ? conj(value) : value;
    return value;
  };
  const auto times = [](Complex128 factor, T x) {
    if constexpr (kIsComplex<T>) {
      return factor == 1 ? x : x * T{static_cast<RealOf<T>>(factor.re), static_cast<RealOf<T>>(factor.im)};
    } else {
      return x * factor.re;
    }
  };
  for (int64_t j = 0; j < g.n; ++j) {
    for (int64_t i = 0; i < g.m; ++i) {
      T sum = 0;
      for (int64_t at = 0; at < g.k; ++at) sum = sum + element(g.a, i, at) * element(g.b, at, j);
      T& y = reinterpret_cast<T*>(g.c)[i + j * g.c_leading];
      if (g.k > 0) sum = times(g.alpha, sum);
      y = g.beta == 0 ? sum : sum + times(g.beta, y);
    }
  }
}

void multiply_tiny_matrices(KernelContext& c, const BatchedGemm& problem) {
  const DType dtype = problem.y.dtype();
  const auto multiply = dtype == DType::kFloat64     ? multiply_tiny<double>
                        : dtype == DType::kComplex64 ? multiply_tiny<Complex64>
                                                     : multiply_tiny<Complex128>;
  c.parallel_ranges(problem.batch(), kTaskWork / kTinyWork, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t index = begin; index < end; ++index) multiply(gemm_arguments(problem, index));
  });
}

// Nothing can stop a call, so each takes only a few milliseconds.
void call_in_pieces(const GemmArguments& block) {
  constexpr int64_t kCallBytes = int64_t{1} << 28;  // Of the factors' elements, each time they are used.
  const int64_t depth = kCallBytes / (std::max<int64_t>(block.m * block.n, 64) * element_size(block.dtype));
  int64_t first = 0;
  do {
    call_openblas(block.terms(first, std::min(depth, block.k - first)));
    checkpoint(block.m * block.n * std::min(depth, block.k));
  } while ((first += depth) < block.k);
}

// The blocks depend on the shape alone, so the results do not depend on the number of threads.
void multiply_with_openblas(KernelContext& c, const BatchedGemm& problem) {
  c.services().resource<LockNotice>().reason = "a float64 or complex GEMM calls OpenBLAS";
  const GemmArguments first = gemm_arguments(problem, 0);
  const int64_t down = ceil_div(first.m, kBlockRows);
  const int64_t blocks = down * ceil_div(first.n, kBlockColumns);
  const int64_t grain =
      gemms_per_task(std::min(first.m, kBlockRows), std::min(first.n, kBlockColumns), first.k);
  c.parallel_ranges(problem.batch() * blocks, grain, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task % down * kBlockRows;
      const int64_t column = task % blocks / down * kBlockColumns;
      call_in_pieces(gemm_arguments(problem, task / blocks)
                         .block(row, std::min(kBlockRows, first.m - row), column,
                                std::min(kBlockColumns, first.n - column)));
    }
  });
}

}  // namespace

void multiply_matrices(KernelContext& c, BatchedGemm problem, const simd::Activation& activation) {
  if (problem.y.size() == 0) return;
  if (multiply_small_matrices(c, problem)) {
    if (problem.y.dtype() != DType::kFloat32 || (!activation.clips() && activation.program == nullptr))
      return;
    const int64_t n = problem.n() > 1 ? problem.n() : problem.m();  // As in sgemm_of.
    return c.parallel_ranges(problem.y.size() / n, kTaskWork / 16 / n, [&](int64_t begin, int64_t end, int) {
      activation.apply(problem.y.data<float>() + begin * n, end - begin, n, n);
    });
  }
  if (problem.beta != 0) copy_elements(problem.addend.broadcast_to(problem.y.shape()), problem.y);
  if (problem.y.dtype() == DType::kFloat32) {
    multiply_float32(c, problem, activation);
    return;
  }
  make_readable(c, problem.a);
  make_readable(c, problem.b);
  const bool is_tiny = problem.m() * problem.n() <= kTinyWork / std::max<int64_t>(problem.k(), 1);
  is_tiny ? multiply_tiny_matrices(c, problem) : multiply_with_openblas(c, problem);
}

}  // namespace weft
