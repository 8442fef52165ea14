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
  fill_elements(y.bytes(), y.size(), off, bytes);
  const std::span<const int64_t> indices = widened_indices(c, 0);
  for_each_index(std::ssize(indices), [&](int64_t i) {
    const int64_t hot = indices[i] < 0 ? indices[i] + split.length : indices[i];
    if (hot < 0 || hot >= split.length) return;
    const int64_t position = (i / split.inner * split.length + hot) * split.inner + i % split.inner;
    std::memcpy(y.bytes() + position * bytes, off + bytes, bytes);
  });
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
