#include "ops/index/scatter.h"

#include "ops/core/copy.h"
#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

template <class T>
void reduce_into(const Tensor& y, std::span<const int64_t> positions, const Tensor& updates,
                 ScatterReduction reduction) {
  const int64_t length = updates.size() / std::ssize(positions);
  const T* update = updates.data<T>();
  T* elements = y.data<T>();
  const auto apply = [=](auto known) {
    for (const auto [begin, end] : Stretches(std::ssize(positions), length)) {
      for (int64_t i = begin; i < end && length == 1; ++i)
        elements[positions[i]] = scattered(known, elements[positions[i]], update[i]);
      for (int64_t i = begin; i < end && length > 1; ++i) {
        T* slice = elements + positions[i] * length;
        WEFT_LANES for (int64_t j = 0; j < length; ++j) slice[j] =
            scattered(known, slice[j], update[i * length + j]);
      }
    }
  };
  using Sum = std::integral_constant<ScatterReduction, ScatterReduction::kAdd>;
  reduction == Sum::value ? apply(Sum()) : apply(reduction);
}

Tensor safe_updates(KernelContext& c) {
  const Tensor& updates = c.input(2);
  if (!starts_within(updates, c.output())) return updates;
  Tensor copy = c.scratch_tensor(updates.dtype(), updates.shape());
  copy_elements(updates, copy);
  return copy;
}

// On one thread, so that updates to the same place apply in order.
void scatter(KernelContext& c, std::span<const int64_t> positions) {
  const Tensor& y = c.output();
  if (y.bytes() != c.input().bytes()) copy_elements(c.input(), y);
  if (positions.empty()) return;
  const Tensor updates = safe_updates(c);
  const std::string_view reduction = c.attrs().get_string("reduction");
  if (reduction == "none") {
    put_blocks(updates.bytes(), positions, updates.byte_size() / std::ssize(positions), y.bytes());
    return;
  }
  BUILD_SINGLE_SELECTOR(y.dtype(), reduce_into, (y, positions, updates, parse_scatter_reduction(reduction)),
                        WEFT_ALL_TYPES);
}

void scatter_elements(KernelContext& c) {
  const std::span all(c.scratch<int64_t>(c.input(1).size()), c.input(1).size());
  for_each_element_position(c, c.axis(), [&](int64_t first, std::span<const int64_t> some) {
    std::ranges::copy(some, &all[first]);
  });
  scatter(c, all);
}

void check_reduction(const ShapeContext& c) {
  const std::string_view reduction = c.attrs().get_string("reduction");
  const bool ordered = reduction == "min" || reduction == "max";
  const bool possible = kAllTypes.contains(c.dtype()) && !(ordered && kComplexTypes.contains(c.dtype()));
  require(reduction == "none" || possible, "the reduction '", reduction, "' is not defined on ", c.dtype());
}

Dims scattered_elements(ShapeContext& c) {
  check_reduction(c);
  check_element_indices(c);
  unify(c.shape_of_rank(2, c.rank()), c.shape_of_rank(1, c.rank()), "the shape of the updates");
  return c.shape();
}

Dims scattered_slices(ShapeContext& c) {
  check_reduction(c);
  const bool checkable =
      c.input(1).ranked && c.input(2).ranked && (c.rank(1) == 0 || c.shape(1).back().known());
  if (checkable) unify(c.shape(2), shape_of_slices(c, 0), "the shape of the updates");
  return c.shape();
}

OpBuilder& scatter_ports(OpBuilder& op) {
  return op.types(kT, kMovableTypes)
      .types(kU, kIndexTypes)
      .input("x", kT)
      .input("indices", kU)
      .input("updates", kT)
      .output("y", kT)
      .choice_attr("reduction", {"none", "add", "mul", "min", "max"})
      .in_place(0);
}

}  // namespace

WEFT_DECLARE_OP(scatterElements) {
  scatter_ports(op)
      .doc(
          "`x`, with `updates` in the places that gatherElements would read. They apply in row-major order, "
          "each replacing the element or joining it by `reduction`.")
      .attr("axis", 0)
      .shape(scattered_elements)
      .cpu(scatter_elements);
}

WEFT_DECLARE_OP(scatterNd) {
  scatter_ports(op)
      .doc(
          "`x`, with `updates` in the slices that gatherNd would read. They apply in row-major order, each "
          "replacing the slice or joining it by `reduction`.")
      .shape(scattered_slices)
      .cpu([](KernelContext& c) { scatter(c, slice_positions(c, 0)); });
}

}  // namespace weft
