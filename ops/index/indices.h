// From tensors of indices to positions that are safe to use. Every result lies in the kernel's scratch.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ops/core/op_def.h"

namespace weft {

/// "indices[1, 2]", for the element of that input which comes `entry`-th in row-major order.
std::string describe_entry(const KernelContext& c, int input, int64_t entry);

/// An int32 or int64 input as int64, unchecked.
std::span<int64_t> widened_indices(KernelContext& c, int input);

/// The entries of input 1 as positions on `axis_count` axes of input 0, which they index in turn, starting at
/// `first_axis`. Negative ones count from the end. Fails, naming the first entry that is out of range.
std::span<int64_t> checked_positions(KernelContext& c, int first_axis, int axis_count = 1);

/// For each entry of input 1, the element of input 0 that has the entry's own indices, except on `axis`,
/// where it has the entry's value. They are visited in order, some at a time.
void for_each_element_position(KernelContext& c, int axis,
                               FunctionRef<void(int64_t first, std::span<const int64_t> positions)> visit);
/// The part of a shape function that makes that safe.
void check_element_indices(const ShapeContext& c);

/// For each tuple along the last axis of input 1, the slice of input 0 that it names, counted in slices. The
/// first `batch_axes` axes of the two inputs go together.
std::span<const int64_t> slice_positions(KernelContext& c, int batch_axes);
/// The shape of all those slices together. Its checks make slice_positions safe.
Dims shape_of_slices(const ShapeContext& c, int64_t batch_axes);

/// An int attribute, as far as it is known.
Dim symbolic_int(const ShapeContext& c, std::string_view name);

}  // namespace weft
