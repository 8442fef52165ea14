#include <array>

#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

std::string bad_start(const Fault& fault) {
  return str("row ", fault.entry, " adds ", fault.axis, " tokens after ", fault.value,
             ", but the past holds ", fault.size, " and the total length is ",
             fault.attrs->get_int("length"));
}

// A thread writes one element of every `lanes`-th token. In place, that starts at the new ones.
template <class T>
void update_cache(KernelContext& c) {
  const Tensor& present = c.output();
  const bool in_place = present.bytes() == c.input(0).bytes();
  const int64_t held = c.input(0).dim(2);
  const int64_t added = c.input(1).dim(2);
  const int64_t length = c.attrs().get_int("length");
  const int64_t latest = std::min(held, std::max<int64_t>(length, 0) - added);
  const int64_t end = in_place ? length : present.dim(2);
  const Shape grid{present.dim(0), present.dim(1), in_place ? std::max<int64_t>(added, 1) : end,
                   present.dim(3)};
  const std::array strides{c.input(0).strides(), c.input(1).strides(), present.strides()};
  const Faults faults(c, bad_start);
  const int64_t* starts = c.input(2).data<int64_t>();
  const int64_t start_step = c.input(2).stride(0);
  const T* past = c.input(0).data<T>();
  const T* update = c.input(1).data<T>();
  T* y = present.data<T>();
  launch(queue_of(c), element_count(grid), [=] WEFT_DEVICE(int64_t item) {
    const int64_t lanes = grid[2];
    const int64_t head = item / grid[3] / lanes % grid[1];
    const int64_t row = item / grid[3] / lanes / grid[1];
    const auto at = [&](const Strides& steps, int64_t token) {
      return row * steps[0] + head * steps[1] + token * steps[2] + item % grid[3] * steps[3];
    };
    const int64_t start = starts[row * start_step];
    if (start < 0 || start > latest) return faults.report(row, start, added, held);
    for (int64_t token = (in_place ? start : 0) + item / grid[3] % lanes; token < end; token += lanes) {
      y[at(strides[2], token)] = token < start           ? past[at(strides[0], token)]
                                 : token < start + added ? update[at(strides[1], token - start)]
                                                         : T{};
    }
  });
}

}  // namespace

WEFT_CUDA_KERNELS(update_cache) {
  table.add(
      "updateCache",
      [](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), update_cache, (c), WEFT_STORAGE_TYPES);
      },
      kMovableTypes);
}

}  // namespace weft::cuda
