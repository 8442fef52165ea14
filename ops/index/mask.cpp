// The ops whose output is as long as a mask has true elements.
#include <algorithm>

#include "ops/core/op.h"
#include "ops/index/blocks.h"

namespace weft {
namespace {

std::span<int64_t> true_positions(KernelContext& c, const Tensor& mask) {
  const std::span flags(mask.data<uint8_t>(), mask.size());
  int64_t count = 0;
  for (const auto [begin, end] : Stretches(mask.size()))
    count += end - begin - std::count(flags.begin() + begin, flags.begin() + end, 0);
  auto* positions = c.scratch<int64_t>(count + 1);
  int64_t found = 0;
  for_each_index(mask.size(), [&](int64_t i) {
    positions[found] = i;
    found += flags[i] != 0 ? 1 : 0;
  });
  return {positions, static_cast<size_t>(count)};
}

void non_zero(KernelContext& c) {
  const Tensor& mask = c.input();
  const std::span<int64_t> positions = true_positions(c, mask);
  const int64_t count = std::ssize(positions);
  auto* indices = c.allocate_output(0, {mask.rank(), count}).data<int64_t>();
  for (int axis = mask.rank() - 1; axis >= 0; --axis) {
    const int64_t size = mask.dim(axis);
    for_each_index(count, [=](int64_t i) {
      indices[axis * count + i] = positions[i] % size;
      positions[i] /= size;
    });
  }
}

Dims compressed(ShapeContext& c) {
  c.shape_of_rank(1, 1);
  if (!c.attrs().has("axis")) return {Dim::unknown()};
  Dims dims = c.shape();
  dims[c.axis()] = Dim::unknown();
  return dims;
}

void compress(KernelContext& c) {
  const bool flat = !c.attrs().has("axis");
  const Tensor x = flat ? c.input().reshaped({c.input().size()}) : c.input();
  const int axis = flat ? 0 : c.axis();
  const std::span<const int64_t> positions = true_positions(c, c.input(1));
  if (!positions.empty() && positions.back() >= x.dim(axis)) {
    fail("mask[", positions.back(), "] is true, but there are only ", x.dim(axis), " slices to choose from");
  }
  Shape shape = x.shape();
  shape[axis] = std::ssize(positions);
  take_along(c, x, axis, positions, c.allocate_output(0, shape).bytes());
}

}  // namespace

WEFT_DECLARE_OP(nonZero) {
  op.doc("The indices of the true elements in row-major order, as a matrix with one row for each axis.")
      .input("mask", DType::kBool)
      .output("indices", DType::kInt64)
      .shape([](ShapeContext& c) {
        return Dims{c.input(0).ranked ? Dim(c.rank()) : Dim::unknown(), Dim::unknown()};
      })
      .dynamic()
      .cpu(non_zero);
}

WEFT_DECLARE_OP(compress) {
  op.doc(
        "The slices of `x` along `axis` where the vector `mask` is true; with no axis, its elements. A short "
        "mask counts as false from its end on.")
      .types(kT, kMovableTypes | kStringType)
      .input("x", kT)
      .input("mask", DType::kBool)
      .output("y", kT)
      .optional_attr("axis", AttrType::kInt)
      .shape(compressed)
      .dynamic()
      .cpu(compress);
}

}  // namespace weft
