// cuBLAS, as column-major OpenBLAS in double precision, given the same sizes and leading dimensions.
#include <cblas.h>
#include <cublas_v2.h>

#include <algorithm>

#include "tests/cuda/emulator/emulator.h"

using namespace weft;
using namespace weft::emulator;

namespace {

struct Matrix {
  Matrix(Elements first, cublasOperation_t op, int64_t rows, int64_t columns, int64_t ld)
      : elements(first),
        transposition(op == CUBLAS_OP_N   ? CblasNoTrans
                      : op == CUBLAS_OP_T ? CblasTrans
                                          : CblasConjTrans),
        leading(static_cast<int>(ld)) {
    if (op != CUBLAS_OP_N) std::swap(rows, columns);
    expect(rows > 0 && columns > 0 && ld >= rows,
           "sizes of at least 1, and a leading dimension of at least the rows");
    extent = ld * (columns - 1) + rows;
    elements.expect_count(extent);
  }

  Elements elements;
  CBLAS_TRANSPOSE transposition;
  int leading;
  int64_t extent;
};

void multiply(int m, int n, int k, Complex128 alpha, const Matrix& a, const Matrix& b, Complex128 beta,
              const Matrix& c, bool tf32) {
  const std::vector<double> left = a.elements.parts(a.extent, tf32);
  const std::vector<double> right = b.elements.parts(b.extent, tf32);
  std::vector<double> result = c.elements.parts(c.extent);
  const bool complex = c.elements.is_complex();
  if (complex) {
    cblas_zgemm(CblasColMajor, a.transposition, b.transposition, m, n, k, &alpha, left.data(), a.leading,
                right.data(), b.leading, &beta, result.data(), c.leading);
  } else {
    cblas_dgemm(CblasColMajor, a.transposition, b.transposition, m, n, k, alpha.re, left.data(), a.leading,
                right.data(), b.leading, beta.re, result.data(), c.leading);
  }
  for (int64_t column = 0; column < n; ++column) {
    for (int64_t at = column * c.leading; at < column * c.leading + m; ++at)
      c.elements.set(at, complex ? Complex128(result[2 * at], result[2 * at + 1]) : result[at]);
  }
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "an emulated error"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  expect_not_capturing();
  openblas_set_num_threads(1);
  *handle = reinterpret_cast<cublasHandle_t>(new Handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  destroy_handle(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle_of(handle) = {stream};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  expect_on_device(workspace, static_cast<int64_t>(bytes), 256);
  handle_of(handle).has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode) {
  expect(mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, "no TF32 but by the compute type");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op,
                               int64_t m, int64_t n, int64_t k, const void* alpha, const void* a,
                               cudaDataType a_type, int64_t lda, const void* b, cudaDataType b_type,
                               int64_t ldb, const void* beta, void* c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  const bool halves = a_type == CUDA_R_16F || a_type == CUDA_R_16BF;
  expect(handle_of(handle).has_workspace, "a workspace, set after the stream");
  expect(a_type == b_type && (c_type == a_type || (halves && c_type == CUDA_R_32F)),
         "types that cuBLAS combines");
  expect((compute == CUBLAS_COMPUTE_64F) == (c_type == CUDA_R_64F || c_type == CUDA_C_64F),
         "a compute type to match");
  enqueue(handle_of(handle).stream,
          [=, alpha = coefficient(alpha, c_type), beta = coefficient(beta, c_type),
           a = Matrix({a, a_type}, a_op, m, k, lda), b = Matrix({b, b_type}, b_op, k, n, ldb),
           c = Matrix({c, c_type}, CUBLAS_OP_N, m, n, ldc)] {
            multiply(static_cast<int>(m), static_cast<int>(n), static_cast<int>(k), alpha, a, b, beta, c,
                     compute == CUBLAS_COMPUTE_32F_FAST_TF32);
          });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int64_t m, int64_t n, int64_t k,
    const void* alpha, const void* a, cudaDataType a_type, int64_t lda, long long a_stride, const void* b,
    cudaDataType b_type, int64_t ldb, long long b_stride, const void* beta, void* c, cudaDataType c_type,
    int64_t ldc, long long c_stride, int64_t count, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  expect(a_stride >= 0 && b_stride >= 0 && c_stride > 0, "a batch that runs forwards");
  for (int64_t i = 0; i < count; ++i) {
    cublasGemmEx_64(handle, a_op, b_op, m, n, k, alpha, Elements{a, a_type}.from(i * a_stride).data, a_type,
                    lda, Elements{b, b_type}.from(i * b_stride).data, b_type, ldb, beta,
                    const_cast<void*>(Elements{c, c_type}.from(i * c_stride).data), c_type, ldc, compute,
                    algorithm);
  }
  return CUBLAS_STATUS_SUCCESS;
}
