#include "ops/core/op.h"
#include "ops/index/blocks.h"

namespace weft {
namespace {

Dims tiled(ShapeContext& c) {
  const std::vector<Dim> repeats = c.symbolic_ints("repeats");
  Dims dims = c.input(0).ranked ? c.shape() : Dims::filled(std::ssize(repeats), Dim::unknown());
  require(std::ssize(repeats) == dims.size(), "'repeats' has ", repeats.size(), " entries; expected ",
          dims.size(), ", one for each axis");
  for (int axis = 0; axis < dims.size(); ++axis) {
    const Dim count = repeats[axis];
    require(!count.known() || count.value() >= 0, "repeats[", axis, "] is ", count, "; expected 0 or more");
    dims[axis] = dims[axis] * count;
  }
  return dims;
}

// Writes one copy of the axis, with the later axes tiled, and then repeats it.
void tile_axis(std::span<const int64_t> sizes, std::span<const int64_t> repeats,
               std::span<const std::byte> from, std::span<std::byte> to) {
  if (from.size() == to.size()) {
    copy_bytes(from.data(), to.data(), std::ssize(to));
    return;
  }
  const size_t copy_bytes = to.size() / repeats[0];
  const size_t slabs = copy_bytes == from.size() ? 1 : sizes[0];
  const size_t from_bytes = from.size() / slabs;
  const size_t to_bytes = copy_bytes / slabs;
  WorkMeter meter;
  for (size_t i = 0; i < slabs; ++i) {
    meter.add(static_cast<int64_t>(to_bytes));
    tile_axis(sizes.subspan(1), repeats.subspan(1), from.subspan(i * from_bytes, from_bytes),
              to.subspan(i * to_bytes, to_bytes));
  }
  repeat_block(to.data(), static_cast<int64_t>(copy_bytes), repeats[0]);
}

void tile(KernelContext& c) {
  const auto bytes_of = [](const Tensor& tensor) { return std::span(tensor.bytes(), tensor.byte_size()); };
  tile_axis(c.input().shape(), c.attrs().get_ints("repeats"), bytes_of(c.input()), bytes_of(c.output()));
}

}  // namespace

WEFT_DECLARE_OP(tile) {
  op.doc("Repeats its input `repeats[i]` times along each axis i.")
      .types(kT, kMovableTypes)
      .input("x", kT)
      .output("y", kT)
      .required_attr("repeats", AttrType::kInts)
      .shape(tiled)
      .cpu(tile);
}

}  // namespace weft
