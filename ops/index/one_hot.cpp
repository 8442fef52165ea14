#include <cstring>

#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

Dims one_hot_shape(ShapeContext& c) {
  unify(c.shape_of_rank(1, 1)[0], 2, "the length of 'values'");
  const Dim depth = symbolic_int(c, "depth");
  require(!depth.known() || depth.value() >= 0, "'depth' is ", depth, "; expected 0 or more");
  Dims dims = c.shape();
  dims.insert(normalize_axis(c.attrs().get_int("axis"), dims.size() + 1), depth);
  return dims;
}

void one_hot(KernelContext& c) {
  const Tensor& y = c.output();
  const AxisSplit split(y.shape(), normalize_axis(c.attrs().get_int("axis"), y.rank()));
  const int64_t bytes = element_size(y.dtype());
  const std::byte* off = c.input(1).bytes();
  const bool is_zero = std::all_of(off, off + bytes, [](std::byte bits) { return bits == std::byte{0}; });
  fill_elements(y.bytes(), y.size(), is_zero ? nullptr : off, bytes);
  const std::span<int64_t> positions = widened_indices(c, 0);
  int64_t count = 0;
  int64_t start = 0;  // Of the slab.
  int64_t inner = 0;
  for_each_index(std::ssize(positions), [&](int64_t i) {
    const int64_t hot = positions[i] < 0 ? positions[i] + split.length : positions[i];
    if (hot >= 0 && hot < split.length) positions[count++] = start + hot * split.inner + inner;
    if (++inner < split.inner) return;
    inner = 0;
    start += split.length * split.inner;
  });
  put_blocks(off + bytes, positions.first(count), bytes, y.bytes(), /*repeats=*/true);
}

}  // namespace

WEFT_DECLARE_OP(oneHot) {
  op.doc(
        "Adds an `axis` of size `depth` that holds values[1] at each index and values[0] elsewhere. Negative "
        "indices count from the end, and one that is out of range marks nothing.")
      .types(kT, kMovableTypes)
      .types(kU, kIndexTypes)
      .input("indices", kU)
      .input("values", kT)
      .output("y", kT)
      .required_attr("depth", AttrType::kInt)
      .attr("axis", -1)
      .shape(one_hot_shape)
      .cpu(one_hot);
}

}  // namespace weft
