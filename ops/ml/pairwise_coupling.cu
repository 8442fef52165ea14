#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/ml/pairwise_coupling.h"

namespace weft::cuda {
namespace {

void couple(KernelContext& c) {
  const int64_t rows = c.output().dim(0);
  const int64_t k = c.output().dim(1);
  const int64_t pairs = c.input().dim(1);
  const auto* wins = c.input().data<float>();
  auto* probabilities = c.output().data<float>();
  auto* scratch = c.scratch<double>(checked_mul(rows, k * (k + 1)));
  launch(queue_of(c), rows, [=] WEFT_DEVICE(int64_t row) {
    couple_row(wins + row * pairs, k, scratch + row * k * (k + 1), probabilities + row * k, [] {});
  });
}

}  // namespace

WEFT_CUDA_KERNELS(pairwise_coupling) { table.add("pairwiseCoupling", couple); }

}  // namespace weft::cuda
