#include "ops/cuda/cublas.h"

#include <cublas_v2.h>

#include <algorithm>
#include <array>

#include "ops/core/loops/strided_layout.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/library.h"
#include "ops/cuda/library_types.h"

namespace weft::cuda {
namespace {

// What NVIDIA advises for Hopper. With its own, a handle never allocates, so it can be recorded.
constexpr int64_t kWorkspaceBytes = 32 << 20;

void check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, call,
       " failed: ", WEFT_LIBRARY_FUNCTION(kCublas, cublasGetStatusString)(status));
}

struct Cublas {
  std::shared_ptr<Buffer> workspace;
  HandleLease<cublasHandle_t> lease;
};

cublasHandle_t cublas_of(KernelContext& c) {
  auto& kept = c.services().resource<Cublas>();
  const Queue& queue = queue_of(c);
  const auto create = [](cublasHandle_t* handle) { WEFT_LIBRARY_CALL(kCublas, cublasCreate, handle); };
  return kept.lease.get(queue, create, [&](cublasHandle_t handle) {
    kept.workspace = queue.allocator->allocate(kWorkspaceBytes);
    WEFT_LIBRARY_CALL(kCublas, cublasSetStream, handle,
                      queue.stream);  // First, because it drops the workspace.
    WEFT_LIBRARY_CALL(kCublas, cublasSetWorkspace, handle, kept.workspace->data(), kWorkspaceBytes);
    WEFT_LIBRARY_CALL(kCublas, cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  });
}

cublasOperation_t operation(Transposition op) {
  return op == Transposition::kNone ? CUBLAS_OP_N : op == Transposition::kPlain ? CUBLAS_OP_T : CUBLAS_OP_C;
}

// Half types run on tensor cores in any case, and add up in float32.
cublasComputeType_t compute_type(DType factors, bool tf32) {
  if (real_dtype(factors) == DType::kFloat64) return CUBLAS_COMPUTE_64F;
  return tf32 && real_dtype(factors) == DType::kFloat32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// `batch` has the strides of gemm's c, a and b.
void call_gemm(KernelContext& c, DType factors, const GemmArguments& gemm, const StridedAxis& batch) {
  const Coefficient alpha(factors, gemm.alpha);
  const Coefficient beta(factors, gemm.beta);
  const cudaDataType in = library_type(factors);
  const cudaDataType out = library_type(gemm.dtype);
  const cublasComputeType_t compute = compute_type(factors, queue_of(c).tf32);
  if (batch.size == 1) {
    WEFT_LIBRARY_CALL(kCublas, cublasGemmEx_64, cublas_of(c), operation(gemm.a.op), operation(gemm.b.op),
                      gemm.m, gemm.n, gemm.k, alpha.address(), gemm.a.data, in, gemm.a.leading, gemm.b.data,
                      in, gemm.b.leading, beta.address(), gemm.c, out, gemm.c_leading, compute,
                      CUBLAS_GEMM_DEFAULT);
    return;
  }
  WEFT_LIBRARY_CALL(kCublas, cublasGemmStridedBatchedEx_64, cublas_of(c), operation(gemm.a.op),
                    operation(gemm.b.op), gemm.m, gemm.n, gemm.k, alpha.address(), gemm.a.data, in,
                    gemm.a.leading, batch.strides[1], gemm.b.data, in, gemm.b.leading, batch.strides[2],
                    beta.address(), gemm.c, out, gemm.c_leading, batch.strides[0], batch.size, compute,
                    CUBLAS_GEMM_DEFAULT);
}

// One element of each matrix.
Tensor corners(const Tensor& matrices) {
  const int rank = matrices.rank() - 2;
  return matrices.view(matrices.shape().slice(0, rank), matrices.strides().slice(0, rank));
}

void make_readable(KernelContext& c, Factor& factor) {
  const Strides& strides = factor.tensor.strides();
  const bool backwards =
      std::any_of(strides.begin(), strides.end() - 2, [](int64_t stride) { return stride < 0; });
  if (backwards || !is_blas_readable(factor))
    factor.tensor = scratch_copy(c, factor.tensor, factor.tensor.dtype());
}

// cuBLAS does not say what an empty sum gives, so it gets a sum of one zero.
void replace_empty_sum(KernelContext& c, BatchedGemm& problem) {
  const Tensor zeros = c.scratch_tensor(problem.a.tensor.dtype(), {std::max(problem.m(), problem.n())});
  clear(queue_of(c), zeros);
  problem.a = {zeros.view({problem.m(), 1}, {1, 1})};
  problem.b = {zeros.view({1, problem.n()}, {problem.n(), 1})};
  problem.alpha = 1;
}

// Matrices that share their weights, and whose rows follow on from each other, are one taller matrix.
void join_rows(GemmArguments& gemm, StridedLayout& batch) {
  const StridedAxis& inner = batch.axes[batch.rank - 1];
  if (inner.size == 1 || inner.strides[1] != 0 || gemm.b.op != Transposition::kNone) return;
  if (inner.strides[0] == gemm.n * gemm.c_leading && inner.strides[2] == gemm.n * gemm.b.leading)
    gemm.n *= batch.extract(batch.rank - 1).size;
}

}  // namespace

void multiply(KernelContext& c, BatchedGemm problem) {
  const Tensor& y = problem.y;
  if (y.size() == 0) return;
  if (problem.beta != 0) copy(queue_of(c), problem.addend, y);
  if (problem.k() == 0) replace_empty_sum(c, problem);
  make_readable(c, problem.a);
  make_readable(c, problem.b);

  GemmArguments first = gemm_arguments(problem, 0);
  if (problem.m() > 1) first.c_leading = std::max(y.stride(-2), problem.n());
  const Tensor operands[] = {corners(y), corners(problem.b.tensor), corners(problem.a.tensor)};
  StridedLayout calls = simplify_layout(std::array{&operands[0], &operands[1], &operands[2]});
  join_rows(first, calls);
  // A call has one batch axis. It takes the longest, and is repeated along the others.
  const auto shorter = [](const StridedAxis& a, const StridedAxis& b) { return a.size < b.size; };
  const StridedAxis batch = calls.extract(
      static_cast<int>(std::max_element(calls.axes, calls.axes + calls.rank, shorter) - calls.axes));
  const DType factors = problem.a.tensor.dtype();
  for (int64_t call = 0; call < calls.size(); ++call) {
    const PerOperand at = calls.locate(call);
    GemmArguments gemm = first;
    gemm.c += at[0] * element_size(y.dtype());
    gemm.a.data += at[1] * element_size(factors);
    gemm.b.data += at[2] * element_size(factors);
    call_gemm(c, factors, gemm, batch);
  }
}

}  // namespace weft::cuda
