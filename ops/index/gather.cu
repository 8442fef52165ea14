#include "ops/cuda/copy.h"
#include "ops/cuda/elements.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/index/walk.cuh"

namespace weft::cuda {
namespace {

template <class T>
void gather_as(KernelContext& c, const Walk& walk) {
  const Locator locate(c, walk);
  const T* x = c.input().data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t source = locate(item);
    y[item] = source == Locator::kNowhere ? T{} : x[source];
  });
}

void gather_packed(KernelContext& c, const Walk& walk, const Tensor& spread) {
  const Locator locate(c, walk);
  const auto* x = c.input().data<uint8_t>();
  const int bits = element_bits(c.dtype());
  auto* y = spread.data<uint8_t>();
  launch(queue_of(c), spread.size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t source = locate(item);
    y[item] = source == Locator::kNowhere ? 0 : packed_element(x, source, bits);
  });
}

void gather_along(KernelContext& c, const Walk& walk) {
  if (kSubByteTypes.contains(c.dtype()))
    return fill_packed(c, c.output(), [&](const Tensor& spread) { gather_packed(c, walk, spread); });
  BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), gather_as, (c, walk), WEFT_STORAGE_TYPES);
}

void gather(KernelContext& c) {
  Walk walk{.first_axis = c.axis()};
  walk.follow_x(c.input(), 0, walk.first_axis);
  walk.add_axis(c.input(1).size(), 0, 1);
  walk.follow_x(c.input(), walk.first_axis + 1, c.input().rank());
  gather_along(c, walk);
}

void gather_slices(KernelContext& c) {
  Walk walk = walk_slices(c, static_cast<int>(c.attrs().get_int("batchDims")));
  walk.follow_x(c.input(), walk.first_axis + walk.axis_count, c.input().rank());
  gather_along(c, walk);
}

}  // namespace

WEFT_CUDA_KERNELS(gather) {
  table.add("gather", gather, kEveryType);
  table.add("gatherElements", [](KernelContext& c) { gather_along(c, walk_elements(c)); }, kMovableTypes);
  table.add("gatherNd", gather_slices, kMovableTypes);
}

}  // namespace weft::cuda
