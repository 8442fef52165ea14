#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

Dims reversed_shape(ShapeContext& c) {
  const int64_t time_axis = c.attrs().get_int("timeAxis");
  require(time_axis == 0 || time_axis == 1, "'timeAxis' is ", time_axis, "; expected 0 or 1");
  require(c.rank() >= 2, "the input has the shape ", c.shape(), "; expected at least 2 axes");
  unify(c.shape_of_rank(1, 1)[0], c.shape()[1 - time_axis], "the number of lengths");
  return c.shape();
}

void reverse_sequence(KernelContext& c) {
  const Tensor& x = c.input();
  const int time_axis = c.axis("timeAxis");
  const int64_t steps = x.dim(time_axis);
  const int64_t time_stride = time_axis == 0 ? x.dim(1) : 1;
  const int64_t batch_stride = time_axis == 0 ? 1 : x.dim(1);
  const int64_t count = x.dim(0) * x.dim(1);
  const std::span positions(c.scratch<int64_t>(count), count);
  const std::span<const int64_t> lengths = widened_indices(c, 1);
  for (int64_t item = 0; item < std::ssize(lengths); ++item) {
    const int64_t length = lengths[item];
    require(length >= 0 && length <= steps, "lengths[", item, "] is ", length, "; expected 0 to ", steps);
    checkpoint(steps);
    for_each_index(steps, [&](int64_t step) {
      const int64_t source = step < length ? length - 1 - step : step;
      positions[item * batch_stride + step * time_stride] = item * batch_stride + source * time_stride;
    });
  }
  take_along(c, x.reshaped({count, x.size() / count}), 0, positions, c.output().bytes());
}

}  // namespace

WEFT_DECLARE_OP(reverseSequence) {
  op.doc(
        "Reverses the first lengths[i] steps of each sequence i. Of the first two axes, `timeAxis` counts "
        "the steps and the other the sequences.")
      .types(kT, kMovableTypes)
      .types(kU, kIndexTypes)
      .input("x", kT)
      .input("lengths", kU)
      .output("y", kT)
      .attr("timeAxis", 0)
      .shape(reversed_shape)
      .cpu(reverse_sequence);
}

}  // namespace weft
