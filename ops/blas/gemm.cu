#include "ops/cuda/cublas.h"
#include "ops/cuda/kernel_table.h"

namespace weft::cuda {

WEFT_CUDA_KERNELS(gemm) {
  table.add("gemm", [](KernelContext& c) { multiply(c, product_of_gemm(c)); });
  table.add("gemv", [](KernelContext& c) { multiply(c, product_of_gemv(c)); });
  table.add("matmul", [](KernelContext& c) { multiply(c, product_of_matmul(c)); }, kBlasTypes | kHalfTypes);
}

}  // namespace weft::cuda
