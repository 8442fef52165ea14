#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/vision/grid_sampler.h"

namespace weft::cuda {
namespace {

template <class T>
void grid_sample(KernelContext& c) {
  using Sampler = GridSampler<T>;
  const Tensor& images = c.input();
  const Sampler sampler(c.attrs(), images.shape().slice(2, images.rank()));
  const int64_t channels = images.dim(1);
  const int64_t pixels = element_count(sampler.image());
  const int64_t points = c.output().size() / (images.dim(0) * channels);
  const T* x = images.data<T>();
  const T* grid = c.input(1).data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int rank = sampler.image().size();
    const int64_t plane = item / points;
    typename Sampler::Tap taps[kMaxRank][Sampler::kMostAxisTaps];
    int counts[kMaxRank];
    int combinations = 1;
    for (int axis = 0; axis < rank; ++axis) {
      counts[axis] =
          sampler.axis_taps(grid + (plane / channels * points + item % points) * rank, axis, taps[axis]);
      combinations *= counts[axis];
    }
    T sum = 0;
    for (int combination = 0; combination < combinations; ++combination) {
      int64_t offset = 0;
      T weight = 1;
      for (int axis = 0, rest = combination; axis < rank; rest /= counts[axis++]) {
        offset = offset * sampler.image()[axis] + taps[axis][rest % counts[axis]].offset;
        weight *= taps[axis][rest % counts[axis]].weight;
      }
      sum += weight * x[plane * pixels + offset];
    }
    y[item] = sum;
  });
}

}  // namespace

WEFT_CUDA_KERNELS(grid_sample) { table.add("gridSample", WEFT_CUDA_REAL(grid_sample)); }

}  // namespace weft::cuda
