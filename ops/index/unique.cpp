#include <algorithm>

#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/order_keys.h"

namespace weft {
namespace {

void unique_shapes(ShapeContext& c) {
  const bool flat = !c.attrs().has("axis");
  c.set_shape(1, {Dim::unknown()});
  c.set_shape(2, {Dim::unknown()});
  c.set_shape(3, {Dim::unknown()});
  Dims dims = flat ? Dims{0} : c.shape();
  dims[flat ? 0 : c.axis()] = Dim::unknown();
  c.set_shape(0, dims);
}

// Finds, for each slice along `axis`, the first slice that equals it. Returns those firsts, each once and in
// the order of their contents.
std::span<int64_t> find_firsts(KernelContext& c, const Tensor& x, int axis, int64_t* first_equal) {
  const AxisSplit split(x.shape(), axis);
  const int64_t length = split.outer * split.inner;
  auto* keys = c.scratch<uint64_t>(x.size());
  WorkMeter meter;
  for (int64_t run = 0; run * split.inner < x.size(); ++run) {
    meter.add(split.inner);
    order_keys(x, run * split.inner, 1, split.inner,
               keys + run % split.length * length + run / split.length * split.inner);
  }
  const auto compare = [&](int64_t a, int64_t b) {
    meter.add();
    return std::lexicographical_compare_three_way(keys + a * length, keys + (a + 1) * length,
                                                  keys + b * length, keys + (b + 1) * length);
  };
  const std::span order(c.scratch<int64_t>(split.length), split.length);
  for_each_index(split.length, [=](int64_t i) { order[i] = i; });
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    const auto ordering = compare(a, b);
    return std::is_eq(ordering) ? a < b : std::is_lt(ordering);
  });
  size_t distinct = 0;
  for (const int64_t slice : order) {
    if (distinct == 0 || std::is_neq(compare(order[distinct - 1], slice))) order[distinct++] = slice;
    first_equal[slice] = order[distinct - 1];
  }
  return order.first(distinct);
}

void unique(KernelContext& c) {
  const bool flat = !c.attrs().has("axis");
  const Tensor x = flat ? c.input().reshaped({c.input().size()}) : c.input();
  const int axis = flat ? 0 : c.axis();
  const int64_t size = x.dim(axis);
  auto* first_equal = c.scratch<int64_t>(size);
  const std::span<int64_t> firsts = find_firsts(c, x, axis, first_equal);
  if (!c.attrs().get_bool("sorted")) {
    int64_t found = 0;
    for_each_index(size, [&](int64_t i) {
      if (first_equal[i] == i) firsts[found++] = i;
    });
  }

  const int64_t distinct = std::ssize(firsts);
  Shape shape = x.shape();
  shape[axis] = distinct;
  take_along(c, x, axis, firsts, c.allocate_output(0, shape).bytes());

  const auto ints = [&](int output, int64_t count) {
    return output < c.output_count() ? c.allocate_output(output, {count}).data<int64_t>()
                                     : c.scratch<int64_t>(count);
  };
  std::copy(firsts.begin(), firsts.end(), ints(1, distinct));
  int64_t* inverse = ints(2, size);
  int64_t* counts = ints(3, distinct);
  std::fill_n(counts, distinct, 0);
  for_each_index(distinct, [=](int64_t i) { inverse[firsts[i]] = i; });
  for_each_index(size, [=](int64_t i) {
    inverse[i] = inverse[first_equal[i]];
    ++counts[inverse[i]];
  });
}

}  // namespace

WEFT_DECLARE_OP(unique) {
  op.doc(
        "The distinct slices along `axis`, or with no axis the distinct elements: ascending if `sorted`, "
        "else as they first occur. Also where each first occurs, where each input went, and how many went "
        "there.")
      .types(kT, kOrderedTypes | TypeSet{DType::kBool})
      .input("x", kT)
      .output("values", kT)
      .optional_output("indices", DType::kInt64)
      .optional_output("inverse", DType::kInt64)
      .optional_output("counts", DType::kInt64)
      .optional_attr("axis", AttrType::kInt)
      .attr("sorted", true)
      .shape(unique_shapes)
      .dynamic()
      .cpu(unique);
}

}  // namespace weft
