#include "ops/blas/gemm_arguments.h"

#include <algorithm>
#include <climits>

#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

Factor factor_of(const KernelContext& c, int input, std::string_view attribute) {
  const std::string_view letter = c.attrs().get_string(attribute);
  if (letter == "N") return {c.input(input)};
  const bool conjugate = letter == "C" && kComplexTypes.contains(c.dtype());
  return {c.input(input), conjugate ? Transposition::kConjugate : Transposition::kPlain};
}

BatchedGemm with_coefficients(const KernelContext& c) {
  BatchedGemm problem;
  problem.alpha = c.attrs().at("alpha").as_complex();
  if (c.has_input(2)) problem.beta = c.attrs().at("beta").as_complex();
  return problem;
}

Tensor as_column(const Tensor& vector) { return vector.view({vector.dim(0), 1}, {vector.stride(0), 1}); }

// The leading dimension, if the matrix is made of contiguous runs along the axis `inner` that do not overlap.
std::optional<int64_t> leading_dimension(const Tensor& matrix, int inner, int outer) {
  const int64_t run = std::max<int64_t>(matrix.dim(inner), 1);
  if (matrix.size() == 0) return run;
  if (run > 1 && matrix.stride(inner) != 1) return std::nullopt;
  if (matrix.dim(outer) == 1) return run;
  if (matrix.stride(outer) < run || matrix.stride(outer) > INT_MAX) return std::nullopt;
  return matrix.stride(outer);
}

// The transpose of the factor, which is what a row-major matrix is to a column-major reader.
std::optional<BlasMatrix> transposed_for_blas(const Factor& factor, const std::byte* data) {
  if (const auto leading = leading_dimension(factor.tensor, -1, -2))
    return BlasMatrix{data, factor.op, *leading};
  const auto leading = leading_dimension(factor.tensor, -2, -1);
  if (!leading || factor.op == Transposition::kConjugate) return std::nullopt;  // BLAS cannot only conjugate.
  return BlasMatrix{data, factor.op == Transposition::kNone ? Transposition::kPlain : Transposition::kNone,
                    *leading};
}

BlasMatrix blas_matrix(const BatchedGemm& problem, const Factor& factor, int64_t index) {
  const auto matrix = transposed_for_blas(factor, problem.matrix(factor, index));
  if (!matrix) fail(ErrorCode::kInternal, "BLAS cannot read the strides of ", factor.tensor);
  return *matrix;
}

int64_t row_step(const BlasMatrix& matrix) { return matrix.op == Transposition::kNone ? 1 : matrix.leading; }
int64_t column_step(const BlasMatrix& matrix) {
  return matrix.op == Transposition::kNone ? matrix.leading : 1;
}

GemvArguments gemv_of(const GemmArguments& gemm, const BlasMatrix& a, const std::byte* x, int64_t increment) {
  const int64_t length = gemm.m * gemm.n;
  const bool plain = a.op == Transposition::kNone;
  return {
      gemm.dtype, plain ? length : gemm.k, plain ? gemm.k : length, gemm.alpha, a, x, increment, gemm.beta,
      gemm.c};
}

}  // namespace

const std::byte* BatchedGemm::matrix(const Factor& factor, int64_t index) const {
  const Tensor& tensor = factor.tensor;
  if (tensor.size() == 0) return tensor.bytes();
  int64_t offset = 0;
  for (int axis = -3; axis >= -tensor.rank(); --axis) {
    if (tensor.dim(axis) > 1) offset += index % y.dim(axis) * tensor.stride(axis);
    index /= y.dim(axis);
  }
  return tensor.bytes() + offset * element_size(tensor.dtype());
}

BatchedGemm problem_of_gemm(const KernelContext& c) {
  BatchedGemm problem = with_coefficients(c);
  problem.a = factor_of(c, 0, "transA");
  problem.b = factor_of(c, 1, "transB");
  problem.y = c.output();
  if (c.has_input(2)) problem.addend = c.input(2);
  return problem;
}

BatchedGemm problem_of_gemv(const KernelContext& c) {
  BatchedGemm problem = with_coefficients(c);
  problem.a = factor_of(c, 0, "trans");
  problem.b.tensor = as_column(c.input(1));
  problem.y = as_column(c.output());
  if (c.has_input(2)) problem.addend = as_column(c.input(2).broadcast_to(c.output().shape()));
  return problem;
}

BatchedGemm problem_of_matmul(const KernelContext& c) {
  Tensor a = c.input(0);
  Tensor b = c.input(1);
  Shape result = c.output().shape();
  if (b.rank() == 1) {
    b = as_column(b);
    result.push_back(1);
  }
  if (a.rank() == 1) {
    a = a.view({1, a.dim(0)}, {a.dim(0), a.stride(0)});
    result.insert(result.size() - 1, 1);
  }
  return {.a = {a}, .b = {b}, .y = c.output().reshaped(result)};
}

GemmArguments GemmArguments::block(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
  const int64_t size = element_size(dtype);
  GemmArguments part = *this;
  part.m = rows;
  part.n = columns;
  part.c += (row + column * c_leading) * size;
  if (k == 0) return part;
  part.a.data += row * row_step(a) * size;
  part.b.data += column * column_step(b) * size;
  return part;
}

GemmArguments GemmArguments::terms(int64_t first, int64_t count) const {
  GemmArguments part = *this;
  part.k = count;
  part.a.data += first * column_step(a) * element_size(dtype);
  part.b.data += first * row_step(b) * element_size(dtype);
  if (first > 0) part.beta = 1;
  return part;
}

bool is_blas_readable(const Factor& factor) { return transposed_for_blas(factor, nullptr).has_value(); }

GemmArguments gemm_arguments(const BatchedGemm& problem, int64_t index) {
  const Tensor& y = problem.y;
  return {.dtype = y.dtype(),
          .m = problem.n(),
          .n = problem.m(),
          .k = problem.k(),
          .alpha = problem.alpha,
          .a = blas_matrix(problem, problem.b, index),
          .b = blas_matrix(problem, problem.a, index),
          .beta = problem.beta,
          .c = y.bytes() + index * problem.m() * problem.n() * element_size(y.dtype()),
          .c_leading = problem.n()};
}

std::optional<GemvArguments> as_gemv(const GemmArguments& gemm) {
  // ?gemv does not apply beta to an empty sum, and cannot conjugate its vector.
  if (gemm.k == 0 || gemm.b.op == Transposition::kConjugate) return std::nullopt;
  if (gemm.n == 1) return gemv_of(gemm, gemm.a, gemm.b.data, row_step(gemm.b));
  if (gemm.m > 1 || gemm.c_leading > 1 || gemm.a.op == Transposition::kConjugate) return std::nullopt;
  BlasMatrix transposed = gemm.b;
  transposed.op = gemm.b.op == Transposition::kNone ? Transposition::kPlain : Transposition::kNone;
  return gemv_of(gemm, transposed, gemm.a.data, column_step(gemm.a));
}

}  // namespace weft
