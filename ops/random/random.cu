#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/random/request.h"

namespace weft::cuda {
namespace {

template <class D, class T>
struct DrawBlock {
  WEFT_HOST_DEVICE void operator()(int64_t index) const {
    draw_block(distribution, stream, index, output, size);
  }

  D distribution;
  RandomStream stream;
  T* output;
  int64_t size;
};

struct DrawOnGpu {
  template <class D, class T>
  void operator()(const D& distribution, T* output) const {
    const int64_t blocks = ceil_div(c.output().size(), D::kCount);
    launch(queue_of(c), blocks,
           DrawBlock<D, T>{distribution, take_blocks(c, blocks), output, c.output().size()});
  }

  KernelContext& c;
};

}  // namespace

WEFT_CUDA_KERNELS(random) {
  table.add("randomUniform", [](KernelContext& c) { with_uniform(c, DrawOnGpu{c}); });
  table.add("randomNormal", [](KernelContext& c) { with_normal(c, DrawOnGpu{c}); });
  table.add("randomBernoulli", [](KernelContext& c) { with_bernoulli(c, DrawOnGpu{c}); });
  table.add("randomBits", [](KernelContext& c) { with_bits(c, DrawOnGpu{c}); });
}

}  // namespace weft::cuda
