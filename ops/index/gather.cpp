#include "ops/core/op.h"
#include "ops/elementwise/packing.h"
#include "ops/index/blocks.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

Dims gathered(ShapeContext& c) {
  const int axis = c.axis();
  Dims dims = c.shape(0).slice(0, axis);
  dims.append(c.shape(1));
  dims.append(c.shape(0).slice(axis + 1, c.rank()));
  return dims;
}

void gather(KernelContext& c) {
  const Tensor& x = c.input();
  const std::span<const int64_t> positions = checked_positions(c, c.axis());
  if (!kSubByteTypes.contains(x.dtype())) return take_along(c, x, c.axis(), positions, c.output().bytes());
  const AxisSplit split(x.shape(), c.axis());
  const int64_t per_byte = 8 / element_bits(x.dtype());
  if (split.inner % per_byte == 0)
    return take_along(c, {DType::kUInt8, {split.outer, split.length, split.inner / per_byte}, x.bytes()}, 1,
                      positions, c.output().bytes());
  const Tensor spread = unpacked(x, c);
  fill_packed(c.output(), c, [&](const Tensor& y) { take_along(c, spread, c.axis(), positions, y.bytes()); });
}

Dims gathered_elements(ShapeContext& c) {
  if (c.input(0).ranked) check_element_indices(c);
  return c.shape(1);
}

void gather_elements(KernelContext& c) {
  const int64_t bytes = element_size(c.dtype());
  for_each_element_position(c, c.axis(), [&](int64_t first, std::span<const int64_t> positions) {
    take_blocks(c.input().bytes(), positions, bytes, c.output().bytes() + first * bytes);
  });
}

void gather_slices(KernelContext& c) {
  const auto positions = slice_positions(c, static_cast<int>(c.attrs().get_int("batchDims")));
  const int64_t slice_size = c.output().size() / std::ssize(positions);
  take_along(c, c.input().reshaped({c.input().size() / slice_size, slice_size}), 0, positions,
             c.output().bytes());
}

OpBuilder& gather_ports(OpBuilder& op) {
  return op.types(kT, kMovableTypes | kStringType)
      .types(kU, kIndexTypes)
      .input("x", kT)
      .input("indices", kU)
      .output("y", kT);
}

}  // namespace

WEFT_DECLARE_OP(gather) {
  gather_ports(op)
      .doc(
          "Takes the slices of `x` at `indices` along `axis`, as numpy.take does. Negative indices count "
          "from the end.")
      .types(kT, kMovableTypes | kSubByteTypes | kStringType)
      .attr("axis", 0)
      .shape(gathered)
      .cpu(gather);
}

WEFT_DECLARE_OP(gatherElements) {
  gather_ports(op)
      .doc("Takes one element of `x` for each index along `axis`: for axis 0, y[i, j] = x[indices[i, j], j].")
      .attr("axis", 0)
      .shape(gathered_elements)
      .cpu(gather_elements);
}

WEFT_DECLARE_OP(gatherNd) {
  gather_ports(op)
      .doc(
          "Takes the slice of `x` that each tuple along the last axis of `indices` names. The first "
          "`batchDims` axes of the two go together.")
      .attr("batchDims", 0)
      .shape([](ShapeContext& c) { return shape_of_slices(c, c.attrs().get_int("batchDims")); })
      .cpu(gather_slices);
}

}  // namespace weft
