#include "ops/cuda/cublas.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/product.cuh"

namespace weft::cuda {
namespace {

// Sums wrap round, so the unsigned types serve the signed ones too.
template <class T>
void multiply_integers(KernelContext& c, const MatrixProduct& product) {
  multiply_portably<T, T, T>(c, product.a.tensor, product.b.tensor, product.y);
}

void matmul(KernelContext& c) {
  if (!kIntegerTypes.contains(c.dtype())) return multiply(c, product_of_matmul(c));
  BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), multiply_integers, (c, product_of_matmul(c)),
                        WEFT_UNSIGNED_TYPES);
}

}  // namespace

WEFT_CUDA_KERNELS(gemm) {
  table.add("gemm", [](KernelContext& c) { multiply(c, product_of_gemm(c)); }).library = &kCublas;
  table.add("gemv", [](KernelContext& c) { multiply(c, product_of_gemv(c)); }).library = &kCublas;
  table.add("matmul", matmul).library = &kCublas;
}

}  // namespace weft::cuda
