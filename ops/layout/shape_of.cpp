#include <algorithm>

#include "ops/core/op.h"

namespace weft {
namespace {

int bound(const Attributes& attrs, std::string_view name, int rank) {
  const int64_t position = attrs.has(name) ? attrs.get_int(name) : rank;
  return static_cast<int>(std::clamp<int64_t>(position < 0 ? position + rank : position, 0, rank));
}

Dims axis_count(ShapeContext& c) {
  if (!c.input(0).ranked) return {Dim::unknown()};
  return {std::max(bound(c.attrs(), "end", c.rank()) - bound(c.attrs(), "start", c.rank()), 0)};
}

void write_shape(KernelContext& c) {
  const int64_t* first = c.input().shape().begin() + bound(c.attrs(), "start", c.input().rank());
  std::copy_n(first, c.output().size(), c.output().data<int64_t>());
}

}  // namespace

WEFT_DECLARE_OP(shapeOf) {
  op.doc("The sizes of its input's axes from `start` up to `end`.")
      .types(kT, kEveryType | kStringType)
      .input("x", kT)
      .output("shape", DType::kInt64)
      .attr("start", 0)
      .optional_attr("end", AttrType::kInt)
      .shape(axis_count)
      .reads_only_shape()
      .cpu(write_shape);
}

WEFT_DECLARE_OP(sizeOf) {
  op.doc("The number of elements of its input.")
      .types(kT, kEveryType | kStringType)
      .input("x", kT)
      .output("size", DType::kInt64)
      .shape([](ShapeContext&) { return Dims{}; })
      .reads_only_shape()
      .cpu([](KernelContext& c) { *c.output().data<int64_t>() = c.input().size(); });
}

}  // namespace weft
