#include "ops/cuda/cublas.h"
#include "ops/cuda/gemm.cuh"
#include "ops/cuda/kernel_table.h"

namespace weft::cuda {
namespace {

// Sums wrap round, so the unsigned types serve the signed ones too.
template <class T>
void multiply_integers(KernelContext& c, const BatchedGemm& problem) {
  multiply_portably<T, T, T>(c, problem.a.tensor, problem.b.tensor, problem.y);
}

void matmul(KernelContext& c) {
  if (!kIntegerTypes.contains(c.dtype())) return multiply(c, problem_of_matmul(c));
  BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), multiply_integers, (c, problem_of_matmul(c)),
                        WEFT_UNSIGNED_TYPES);
}

}  // namespace

WEFT_CUDA_KERNELS(gemm) {
  table.add("gemm", [](KernelContext& c) { multiply(c, problem_of_gemm(c)); }).library = &kCublas;
  table.add("gemv", [](KernelContext& c) { multiply(c, problem_of_gemv(c)); }).library = &kCublas;
  table.add("matmul", matmul).library = &kCublas;
}

}  // namespace weft::cuda
