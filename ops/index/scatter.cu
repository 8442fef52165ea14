// Updates to one place apply in order, which atomics would not keep. So the entries are sorted by their
// places.
#include <bit>

#include "ops/cuda/copy.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/cuda/radix_sort.h"
#include "ops/index/scatter.h"
#include "ops/index/walk.cuh"

namespace weft::cuda {
namespace {

// The first of each run of entries that share a place applies them all.
template <class T>
void apply_updates(KernelContext& c, const SortBuffers& sorted, int64_t entries, const Tensor& given) {
  const ScatterReduction reduction = parse_scatter_reduction(c.attrs().get_string("reduction"));
  const int64_t length = given.size() / entries;
  const auto size = static_cast<uint64_t>(c.output().size());
  const T* updates = given.data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), given.size(), [=] WEFT_DEVICE(int64_t item) {
    int64_t entry = item / length;
    const uint64_t place = sorted.keys[entry];
    if (place == size || (entry > 0 && sorted.keys[entry - 1] == place)) return;
    T element = y[place + item % length];
    for (; entry < entries && sorted.keys[entry] == place; ++entry)
      element = scattered(reduction, element, updates[sorted.positions[entry] * length + item % length]);
    y[place + item % length] = element;
  });
}

void scatter(KernelContext& c, const Walk& walk) {
  const Tensor& y = c.output();
  if (y.bytes() != c.input().bytes()) copy(queue_of(c), c.input(), y);
  if (c.input(2).size() == 0) return;
  const int entries = as_int(element_count(walk.shape), "CUB");
  const auto size = static_cast<uint64_t>(y.size());
  const Locator locate(c, walk);
  SortBuffers buffers = sort_buffers(c, entries);
  launch(queue_of(c), entries, [=] WEFT_DEVICE(int64_t entry) {
    const int64_t place = locate(entry);
    buffers.keys[entry] = place == Locator::kNowhere ? size : place;
    buffers.positions[entry] = static_cast<uint32_t>(entry);
  });
  if (entries > 1) radix_sort(c, buffers, entries, static_cast<int>(std::bit_width(size)));
  const Tensor updates = starts_within(c.input(2), y) ? scratch_copy(c, c.input(2), y.dtype()) : c.input(2);
  const DType dtype = c.attrs().get_string("reduction") == "none" ? storage_dtype(y.dtype()) : y.dtype();
  BUILD_SINGLE_SELECTOR(dtype, apply_updates, (c, buffers, entries, updates), WEFT_ALL_TYPES);
}

}  // namespace

WEFT_CUDA_KERNELS(scatter) {
  table.add("scatterElements", [](KernelContext& c) { scatter(c, walk_elements(c)); }, kMovableTypes);
  table.add("scatterNd", [](KernelContext& c) { scatter(c, walk_slices(c, 0)); }, kMovableTypes);
}

}  // namespace weft::cuda
