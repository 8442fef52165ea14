#include <cstring>

#include "ops/sparse/coo_sort.h"
#include "ops/sparse/entries.h"

namespace weft {
namespace {

// Moves the distinct entries of a sorted tensor to its front, and returns how many there are.
template <class T>
int64_t merge_runs(const Tensor& indices, const Tensor& values) {
  const int64_t row_bytes = indices.dim(1) * element_size(indices.dtype());
  const auto row = [&](int64_t entry) { return indices.bytes() + entry * row_bytes; };
  T* value = values.data<T>();
  int64_t kept = 0;
  for_each_index(values.size(), [&](int64_t entry) {
    if (kept > 0 && std::memcmp(row(kept - 1), row(entry), row_bytes) == 0) {
      value[kept - 1] = sum_of_duplicates(value[kept - 1], value[entry]);
    } else {
      std::memmove(row(kept), row(entry), row_bytes);
      value[kept++] = value[entry];
    }
  });
  return kept;
}

BUILD_SINGLE_TEMPLATE(template int64_t merge_runs, (const Tensor&, const Tensor&), WEFT_ALL_TYPES);

void sum_duplicates(KernelContext& c) {
  const Tensor indices = c.scratch_tensor(c.dtype(0), c.input(0).shape());
  const Tensor values = c.scratch_tensor(c.dtype(1), c.input(1).shape());
  sort_coo(c, c.input(0), c.input(1), indices, values);
  int64_t distinct = 0;
  BUILD_SINGLE_SELECTOR(values.dtype(), distinct = merge_runs, (indices, values), WEFT_ALL_TYPES);
  c.set_output(0, indices.view({distinct, indices.dim(1)}, indices.strides()));
  c.set_output(1, values.view({distinct}, {1}));
}

}  // namespace

WEFT_DECLARE_OP(sumCooDuplicates) {
  with_coo_inputs(op, kAllTypes)
      .doc("Sorts the entries of a sparse tensor, and adds up those with equal indices, in the order given.")
      .output("distinctIndices", kU)
      .output("sums", kT)
      .shape([](ShapeContext& c) {
        c.set_shape(0, {Dim::unknown(), coo_shape(c)[1]});
        c.set_shape(1, {Dim::unknown()});
      })
      .dynamic()
      .widens_halves()
      .cpu(sum_duplicates);
}

}  // namespace weft
