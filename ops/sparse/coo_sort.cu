// Axes are packed into 64-bit keys, as many as their ranges allow, and sorted from the last key to the first.
#include <bit>

#include "ops/cuda/copy.h"
#include "ops/cuda/indices.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/cuda/radix_sort.h"
#include "ops/cuda/reduce.h"
#include "ops/sparse/coo_sort.cuh"

namespace weft::cuda {
namespace {

// From here on, the passes that true ranges save take longer than waiting for the GPU to find them.
constexpr int64_t kFewestEntriesToMeasure = 1 << 15;

struct KeyField {
  int64_t axis;
  uint64_t lowest;
  int shift;
};

struct MakeKeys {
  WEFT_HOST_DEVICE void operator()(int64_t entry) const {
    if (first) positions[entry] = static_cast<uint32_t>(entry);
    const int64_t start = positions[entry] * rank;
    uint64_t key = 0;
    for (const KeyField& field : fields)
      key |= (static_cast<uint64_t>(indices[start + field.axis]) - field.lowest) << field.shift;
    keys[entry] = key;
  }

  PerAxis<KeyField> fields;
  Indices indices;
  int64_t rank;
  uint64_t* keys;
  uint32_t* positions;
  bool first;
};

template <class T>
struct TakeRows {
  WEFT_HOST_DEVICE void operator()(int64_t item) const {
    to[item] = from[positions[item / width] * width + item % width];
  }

  const uint32_t* positions;
  int64_t width;
  const T* from;
  T* to;
};

template <class T>
void take_rows(const Queue& queue, const uint32_t* positions, const Tensor& from, const Tensor& to) {
  launch(queue, to.size(), TakeRows<T>{positions, to.size() / to.dim(0), from.data<T>(), to.data<T>()});
}

BUILD_SINGLE_TEMPLATE(template void take_rows, (const Queue&, const uint32_t*, const Tensor&, const Tensor&),
                      WEFT_STORAGE_TYPES);

int bits_of(IndexRange range) {
  return static_cast<int>(
      std::bit_width(static_cast<uint64_t>(range.highest) - static_cast<uint64_t>(range.lowest)));
}

std::vector<IndexRange> ranges_of(KernelContext& c, const Tensor& indices) {
  const int64_t rank = indices.dim(1);
  const bool wide = indices.dtype() == DType::kInt64;
  std::vector<IndexRange> ranges(rank,
                                 wide ? IndexRange{INT64_MIN, INT64_MAX} : IndexRange{INT32_MIN, INT32_MAX});
  if (rank == 0 || indices.dim(0) < kFewestEntriesToMeasure) return ranges;
  const Tensor ends = c.scratch_tensor(indices.dtype(), {2, rank});
  find_column_ranges(c, indices, narrowed(ends, 0, 0, 1), narrowed(ends, 0, 1, 1));
  download(queue_of(c), scratch_copy(c, ends.permuted({1, 0}), DType::kInt64), ranges.data());
  return ranges;
}

}  // namespace

void sort_coo(KernelContext& c, const std::vector<IndexRange>& ranges, const Tensor& indices,
              const Tensor& values, const Tensor& sorted_indices, const Tensor& sorted_values) {
  const int count = as_int(values.size(), "a sort on the GPU");
  if (count == 0) return;
  SortBuffers buffers = sort_buffers(c, count);
  int64_t axis = indices.dim(1) - 1;
  for (bool first = true; first || axis >= 0; first = false) {
    PerAxis<KeyField> fields;
    int bits = 0;
    for (; axis >= 0 && fields.size() < kMaxRank && bits + bits_of(ranges[axis]) <= 64;
         bits += bits_of(ranges[axis--])) {
      if (bits_of(ranges[axis]) > 0)
        fields.push_back({axis, static_cast<uint64_t>(ranges[axis].lowest), bits});
    }
    launch(queue_of(c), count,
           MakeKeys{fields, Indices(indices), indices.dim(1), buffers.keys, buffers.positions, first});
    if (bits > 0) radix_sort(c, buffers, count, bits);
  }
  BUILD_SINGLE_SELECTOR(storage_dtype(indices.dtype()), take_rows,
                        (queue_of(c), buffers.positions, indices, sorted_indices), WEFT_STORAGE_TYPES);
  BUILD_SINGLE_SELECTOR(storage_dtype(values.dtype()), take_rows,
                        (queue_of(c), buffers.positions, values, sorted_values), WEFT_STORAGE_TYPES);
}

WEFT_CUDA_KERNELS(coo_sort) {
  const auto sort = [](KernelContext& c) {
    sort_coo(c, ranges_of(c, c.input(0)), c.input(0), c.input(1), c.output(0), c.output(1));
  };
  table.add("sortCooIndices", sort, kMovableTypes);
}

}  // namespace weft::cuda
