// Between a tensor and the sequence of its parts.
#include <algorithm>

#include "ops/control/sequence.h"
#include "ops/core/copy.h"
#include "ops/core/tensor/narrowed.h"

namespace weft {
namespace {

// Even an empty part costs a few hundred bytes, so an empty tensor could otherwise take all memory.
constexpr int64_t kMostParts = int64_t{1} << 22;

Ints part_sizes(const Attributes& attrs, int64_t total) {
  if (attrs.has("sizes")) {
    Ints sizes(attrs.get_ints("sizes").begin(), attrs.get_ints("sizes").end());
    int64_t sum = 0;
    for (const int64_t size : sizes) {
      require(size >= 0, "'sizes' holds the negative size ", size);
      sum = checked_add(sum, size);
    }
    require(sum == total, "the sum of 'sizes' is ", sum, " but should be ", total);
    return sizes;
  }
  const int64_t each = attrs.get_int("size");
  require(each > 0, "'size' is ", each, "; expected a positive number");
  const int64_t count = ceil_div(total, each);
  require(count <= kMostParts, ErrorCode::kLimit, count, " parts are more than the limit of ", kMostParts);
  Ints sizes(count, each);
  if (total % each != 0) sizes.back() = total % each;
  return sizes;
}

void split_into_parts(KernelContext& c) {
  const int axis = c.axis();
  const bool keep_axis = c.attrs().get_bool("keepDims");
  std::vector<Tensor> parts;
  int64_t first = 0;
  for (const int64_t size : part_sizes(c.attrs(), c.input().dim(axis))) {
    require(keep_axis || size == 1, "a part has size ", size, "; without 'keepDims', expected 1");
    const Tensor part = clone(narrowed(c.input(), axis, first, size));
    Shape shape = part.shape();
    if (!keep_axis) shape.erase(axis);
    parts.push_back(part.reshaped(shape));
    first += size;
  }
  c.set_output(0, Tensor::sequence(c.dtype(), std::move(parts)));
}

Tensor with_new_axis(const Tensor& item, int64_t axis) {
  const int position = normalize_axis(axis, item.rank() + 1);
  Shape shape = item.shape();
  Strides strides = item.strides();
  shape.insert(position, 1);
  strides.insert(position, 0);
  return item.view(shape, strides);
}

void join_parts(KernelContext& c) {
  std::vector<Tensor> parts(c.input().items().begin(), c.input().items().end());
  require(!parts.empty(), "the sequence is empty; expected at least one tensor to join");
  if (c.attrs().get_bool("newAxis")) {
    for (Tensor& part : parts) part = with_new_axis(part, c.attrs().get_int("axis"));
  }
  const int axis = normalize_axis(c.attrs().get_int("axis"), parts[0].rank());
  Shape shape = parts[0].shape();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    if (part.rank() == shape.size()) shape[axis] = part.dim(axis);
    require(part.shape() == shape, "cannot join ", parts[0], " and ", part, " along axis ", axis);
    total = checked_add(total, shape[axis]);
  }
  shape[axis] = total;
  const Tensor& whole = c.allocate_output(0, shape);
  int64_t first = 0;
  for (const Tensor& part : parts) {
    copy_elements(part, narrowed(whole, axis, first, part.dim(axis)));
    first += part.dim(axis);
  }
}

void type_of_whole(ShapeContext& c) {
  require(kMovableTypes.contains(item_dtype(c)), ErrorCode::kUnsupported, "cannot join a ", c.input(0));
  c.output() = ValueType(c.dtype());
}

}  // namespace

WEFT_DECLARE_OP(sequenceSplit) {
  op.doc(
        "Cuts a tensor along `axis` into a sequence: of parts of the given `sizes`, or else of one `size`, "
        "the last perhaps smaller. Without `keepDims`, the parts have size 1 and lose that axis.")
      .types(kT, kMovableTypes)
      .input("x", kT)
      .output("parts", kAnyValue)
      .attr("axis", 0)
      .attr("size", 1)
      .optional_attr("sizes", AttrType::kInts)
      .attr("keepDims", true)
      .shape([](ShapeContext& c) { c.output() = ValueType::sequence(c.dtype()); })
      .dynamic()
      .strided()
      .cpu(split_into_parts);
}

WEFT_DECLARE_OP(sequenceConcat) {
  op.doc("Joins the tensors of a sequence along `axis`, which with `newAxis` is inserted first.")
      .input("parts", kAnyValue)
      .output("y", kAnyValue)
      .attr("axis", 0)
      .attr("newAxis", false)
      .shape(type_of_whole)
      .dynamic()
      .cpu(join_parts);
}

}  // namespace weft
