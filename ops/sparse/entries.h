// What the sparse ops share. A COO tensor is `indices` [entries, rank] and `values` [entries]. A CSR matrix
// is `offsets` [rows + 1], `columns` [entries] and `values` [entries].
#pragma once

#include "ops/core/op.h"

namespace weft {

/// Declares those inputs: the values are kT, and the rest kU, which is int32 or int64.
OpBuilder& with_coo_inputs(OpBuilder& op, TypeSet value_types);
OpBuilder& with_csr_inputs(OpBuilder& op, TypeSet value_types);

/// Checks the inputs' shapes and returns [entries, rank].
Dims coo_shape(const ShapeContext& c);
/// Checks the inputs' shapes, of which `values` may be absent, and returns [rows, entries].
Dims csr_shape(const ShapeContext& c);

/// Fails unless an index of this dtype can hold `largest`.
void require_index_fits(DType dtype, int64_t largest);

[[noreturn]] void fail_for_entry(int64_t entry, int64_t axis, int64_t index, int64_t size);

/// Fails, naming the entry, unless 0 <= index < size.
inline void check_entry(int64_t entry, int64_t axis, int64_t index, int64_t size) {
  if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) fail_for_entry(entry, axis, index, size);
}

/// Checks every entry of dense COO indices.
void check_entries(const Tensor& indices, const Shape& shape);
/// Fails unless dense CSR offsets rise from 0 to `entries`.
void check_offsets(const Tensor& offsets, int64_t entries);

/// What duplicates add up to. Integers wrap around, and bools are or-ed.
template <class T>
WEFT_HOST_DEVICE T sum_of_duplicates(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return static_cast<T>(a + b);
  }
}

}  // namespace weft
