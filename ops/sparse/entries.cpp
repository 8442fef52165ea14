#include "ops/sparse/entries.h"

namespace weft {
namespace {

template <class Index>
void check_entries_as(const Tensor& indices, const Shape& shape) {
  const Index* index = indices.data<Index>();
  for_each_index(indices.dim(0), [&](int64_t entry) {
    for (int axis = 0; axis < shape.size(); ++axis) check_entry(entry, axis, *index++, shape[axis]);
  });
}

template <class Index>
void check_offsets_as(const Tensor& tensor, int64_t entries) {
  const std::span offsets(tensor.data<Index>(), tensor.size());
  require(offsets.front() == 0 && offsets.back() == entries, "'offsets' run from ", offsets.front(), " to ",
          offsets.back(), "; expected 0 to ", entries, ", the number of entries");
  for (size_t row = 1; row < offsets.size(); ++row) {
    if (offsets[row] < offsets[row - 1]) {
      fail("'offsets' must not fall, but entry ", row, " is ", offsets[row], " after ", offsets[row - 1]);
    }
  }
}

}  // namespace

OpBuilder& with_coo_inputs(OpBuilder& op, TypeSet value_types) {
  return op.types(kT, value_types).types(kU, kIndexTypes).input("indices", kU).input("values", kT);
}

OpBuilder& with_csr_inputs(OpBuilder& op, TypeSet value_types) {
  return op.types(kT, value_types)
      .types(kU, kIndexTypes)
      .input("offsets", kU)
      .input("columns", kU)
      .input("values", kT);
}

Dims coo_shape(const ShapeContext& c) {
  const Dims indices = c.shape_of_rank(0, 2);
  return {unify(c.shape_of_rank(1, 1)[0], indices[0], "the number of values"), indices[1]};
}

Dims csr_shape(const ShapeContext& c) {
  const Dim offsets = c.shape_of_rank(0, 1)[0];
  require(offsets != 0, "input 'offsets' is empty; expected one more than there are rows");
  const Dim entries = c.shape_of_rank(1, 1)[0];
  return {offsets - 1,
          c.has_input(2) ? unify(c.shape_of_rank(2, 1)[0], entries, "the number of values") : entries};
}

void require_index_fits(DType dtype, int64_t largest) {
  require(dtype == DType::kInt64 || largest <= INT32_MAX, "the index ", largest, " does not fit in ", dtype,
          "; use int64");
}

void fail_for_entry(int64_t entry, int64_t axis, int64_t index, int64_t size) {
  fail("entry ", entry, " has the index ", index, " on axis ", axis, "; expected 0 <= index < ", size);
}

void check_entries(const Tensor& indices, const Shape& shape) {
  BUILD_SINGLE_SELECTOR(indices.dtype(), check_entries_as, (indices, shape), WEFT_INDEX_TYPES);
}

void check_offsets(const Tensor& offsets, int64_t entries) {
  BUILD_SINGLE_SELECTOR(offsets.dtype(), check_offsets_as, (offsets, entries), WEFT_INDEX_TYPES);
}

}  // namespace weft
