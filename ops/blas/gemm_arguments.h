// From strided tensors to the column-major arguments that OpenBLAS and cuBLAS both take. Nothing here reads
// an element, so the tensors may be on any device.
#pragma once

#include <cstdint>
#include <optional>

#include "ops/core/kernel_context.h"

namespace weft {

enum class Transposition : uint8_t { kNone, kPlain, kConjugate };

/// A factor of a GEMM: the matrices in the last two axes of `tensor`, transposed as `op` says.
struct Factor {
  Tensor tensor;
  Transposition op = Transposition::kNone;
};

/// y = alpha·a·b + beta·addend, in float32, float64, complex64 or complex128.
struct BatchedGemm {
  Factor a;  ///< [..., m, k] once transposed. Any strides; the leading axes broadcast to those of y.
  Factor b;  ///< [..., k, n], likewise.
  Tensor y;  ///< [..., m, n], dense.
  Complex128 alpha = 1;
  Complex128 beta = 0;
  Tensor addend;  ///< Broadcasts to y. Not read if beta is zero.

  int64_t m() const { return y.dim(-2); }
  int64_t n() const { return y.dim(-1); }
  /// Zero if alpha is: as in BLAS, the factors are then not read.
  int64_t k() const { return alpha == 0 ? 0 : a.tensor.dim(a.op == Transposition::kNone ? -1 : -2); }
  /// How many matrices y holds. It must not be empty.
  int64_t batch() const { return y.size() / (m() * n()); }
  /// The first element of the factor's matrix that goes into matrix `index` of y.
  const std::byte* matrix(const Factor& factor, int64_t index) const;
};

/// What a node of each of these ops asks for.
BatchedGemm problem_of_gemm(const KernelContext& c);
BatchedGemm problem_of_gemv(const KernelContext& c);
BatchedGemm problem_of_matmul(const KernelContext& c);

struct BlasMatrix {
  const std::byte* data;
  Transposition op;
  int64_t leading;  ///< The leading dimension, in elements.
};

/// One call of ?gemm, in its own order and terms: column-major, c = alpha·op(a)·op(b) + beta·c.
struct GemmArguments {
  DType dtype;
  int64_t m;
  int64_t n;
  int64_t k;
  Complex128 alpha;
  BlasMatrix a;
  BlasMatrix b;
  Complex128 beta;
  std::byte* c;
  int64_t c_leading;

  /// The call that computes only this block of c.
  GemmArguments block(int64_t row, int64_t rows, int64_t column, int64_t columns) const;
  /// The call that adds only these terms of each sum. Such calls must come in order.
  GemmArguments terms(int64_t first, int64_t count) const;
};

/// One call of ?gemv: y = alpha·op(a)·x + beta·y, where a is stored as `rows` by `columns` and y is dense.
struct GemvArguments {
  DType dtype;
  int64_t rows;
  int64_t columns;
  Complex128 alpha;
  BlasMatrix a;
  const std::byte* x;
  int64_t x_increment;  ///< Always positive.
  Complex128 beta;
  std::byte* y;
};

/// Whether BLAS can read the factor where it lies. If not, it can read a dense copy of the tensor.
bool is_blas_readable(const Factor& factor);

/// The call that computes matrix `index` of y, as yᵀ = bᵀ·aᵀ. Both factors must be readable, and unless beta
/// is zero the addend must already be in y.
GemmArguments gemm_arguments(const BatchedGemm& problem, int64_t index);

/// The same work as a quicker ?gemv call, if it has that form.
std::optional<GemvArguments> as_gemv(const GemmArguments& gemm);

}  // namespace weft
