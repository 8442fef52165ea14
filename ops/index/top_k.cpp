#include <algorithm>
#include <cstring>

#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/indices.h"
#include "ops/index/order_keys.h"

namespace weft {
namespace {

constexpr int64_t kElementsPerTask = 4096;

void top_k_shapes(ShapeContext& c) {
  Dims dims = c.shape();
  Dim& size = dims[c.axis()];
  const Dim k = symbolic_int(c, "k");
  require(!k.known() || (k.value() >= 0 && (!size.known() || k.value() <= size.value())), "'k' is ", k,
          "; expected 0 to ", size, ", the size of axis ", c.axis());
  size = k;
  c.set_shape(0, dims);
  c.set_shape(1, dims);
}

// Leaves the positions of the k lowest keys at the start of `order`, lowest first.
void select_lowest(const uint64_t* keys, std::span<int64_t> order, int64_t k) {
  WorkMeter meter;
  const auto before = [keys, &meter](int64_t a, int64_t b) {
    meter.add();
    return keys[a] != keys[b] ? keys[a] < keys[b] : a < b;
  };
  for_each_index(std::ssize(order), [=](int64_t i) { order[i] = i; });
  // A small heap turns nearly every element away with one comparison.
  if (k < std::ssize(order) / 16) {
    std::partial_sort(order.begin(), order.begin() + k, order.end(), before);
    return;
  }
  std::nth_element(order.begin(), order.begin() + k, order.end(), before);
  std::sort(order.begin(), order.begin() + k, before);
}

void top_k(KernelContext& c) {
  const Tensor& x = c.input();
  const AxisSplit split(x.shape(), c.axis());
  const int64_t size = split.length;
  const int64_t step = split.inner;
  const int64_t k = c.attrs().get_int("k");
  const bool largest = c.attrs().get_bool("largest");
  const int64_t bytes = element_size(x.dtype());
  auto* all_keys = c.scratch<uint64_t>(size * c.threads());
  auto* all_orders = c.scratch<int64_t>(size * c.threads());
  c.parallel_ranges(x.size() / size, kElementsPerTask / size, [&](int64_t begin, int64_t end, int worker) {
    uint64_t* keys = all_keys + worker * size;
    const std::span order(all_orders + worker * size, size);
    for (int64_t line = begin; line < end; ++line) {
      const int64_t from = line / step * size * step + line % step;
      const int64_t to = line / step * k * step + line % step;
      order_keys(x, from, step, size, keys);
      if (largest) for_each_index(size, [=](int64_t i) { keys[i] = ~keys[i]; });
      select_lowest(keys, order, k);
      for_each_index(k, [&](int64_t i) {
        std::memcpy(c.output(0).bytes() + (to + i * step) * bytes,
                    x.bytes() + (from + order[i] * step) * bytes, bytes);
        c.output(1).data<int64_t>()[to + i * step] = order[i];
      });
    }
  });
}

}  // namespace

WEFT_DECLARE_OP(topK) {
  op.doc(
        "The `k` largest elements along `axis`, or the smallest if `largest` is false, in that order. Of "
        "equal elements the first comes first. NaN is larger than everything else.")
      .types(kT, kOrderedTypes)
      .input("x", kT)
      .output("values", kT)
      .output("indices", DType::kInt64)
      .required_attr("k", AttrType::kInt)
      .attr("axis", -1)
      .attr("largest", true)
      .shape(top_k_shapes)
      .cpu(top_k);
}

}  // namespace weft
