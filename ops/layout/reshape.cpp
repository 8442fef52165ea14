// The ops that keep the elements in row-major order and change only the shape.
#include <algorithm>

#include "ops/core/op.h"

namespace weft {
namespace {

// Works from the last axis backwards. Input axes that are contiguous with each other form one run, which the
// output may cut anywhere; an output axis that would straddle two runs needs a copy.
std::optional<View> regroup(const ViewRequest& request) {
  const Shape& from = request.input_shape;
  const Shape& to = request.output_shape;
  View view{dense_strides(to)};
  int next = from.size() - 1;
  int64_t left = 1;  // Of the current run, in steps of `stride`.
  int64_t stride = 1;
  for (int axis = to.size() - 1; axis >= 0; --axis) {
    for (; left % to[axis] != 0; --next) {
      if (from[next] == 1) continue;
      if (left == 1) stride = request.input_strides[next];
      if (request.input_strides[next] != stride * left) return std::nullopt;
      left *= from[next];
    }
    view.strides[axis] = stride;
    stride *= to[axis];
    left /= to[axis];
  }
  return view;
}

/// Whether a run in which the symbolic size on `axis` comes to 0, and so copies another, is sure to fail: the
/// input is then empty, and the output cannot be.
bool fails_if_zero(const Dims& dims, int axis, Dim copied, Dim count) {
  bool others_positive = copied.sign() == Sign::kPositive;
  for (int other = 0; other < dims.size(); ++other)
    others_positive = others_positive && (other == axis || dims[other].sign() == Sign::kPositive);
  return others_positive && is_multiple(count, dims[axis]);
}

/// The new shape, with each size that is 0, or may come to 0, standing for the input's.
Dims with_copied_sizes(const ShapeContext& c, Dims dims, Dim count) {
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis].known() && dims[axis] != 0) continue;
    if (c.input(0).ranked && axis >= c.rank()) {
      require(dims[axis] != 0, "a 0 at position ", axis, " of the new shape copies an axis that ", c.shape(),
              " lacks");
      continue;
    }
    const Dim copied = c.input(0).ranked ? c.shape()[axis] : Dim::unknown();
    if (dims[axis] == 0 || !fails_if_zero(dims, axis, copied, count))
      dims[axis] = unless_zero(dims[axis], copied);
  }
  return dims;
}

Dims reshaped(ShapeContext& c) {
  const Dims wanted(c.symbolic_ints("shape"));
  const Dim count = c.input(0).ranked ? product(c.shape()) : Dim::unknown();
  const auto inferred = static_cast<int>(std::find(wanted.begin(), wanted.end(), -1) - wanted.begin());
  Dims dims = wanted;
  // An expression may come to -1, but not beside another, nor where the sizes already multiply to the count.
  if (inferred == dims.size() && !all_known(dims) && product(dims) != count) {
    for (Dim& size : dims) size = size.symbolic() && size.sign() == Sign::kAny ? Dim::unknown() : size;
  }
  if (c.attrs().get_bool("zeroCopies")) dims = with_copied_sizes(c, dims, count);
  Dim rest = 1;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axis == inferred) continue;
    require(!dims[axis].known() || dims[axis].value() >= 0, "the new shape ", dims,
            " may hold one -1, and no other negative size");
    rest = rest * dims[axis];
  }
  if (inferred < dims.size()) {
    require(!(rest == 0), "the -1 in the new shape ", dims,
            " is ambiguous, because the other sizes multiply to 0");
    dims[inferred] = count / rest;
  }
  require(!differs(product(dims), count), "cannot reshape ", count, " elements to ", wanted);
  return dims;
}

Dims squeezed(ShapeContext& c) {
  const Dims& from = c.shape();
  const bool chosen = c.attrs().has("axes");
  if (chosen && c.attrs().at("axes").fed()) {
    const int64_t count = std::ssize(c.symbolic_ints("axes"));
    require(count <= from.size(), "cannot squeeze ", count, " axes of ", from);
    return Dims::filled(from.size() - count, Dim::unknown());
  }
  const PerAxis<bool> named =
      axis_flags(chosen ? c.attrs().get_ints("axes") : std::span<const int64_t>(), from.size());
  Dims dims;
  for (int axis = 0; axis < from.size(); ++axis) {
    require(!named[axis] || !differs(from[axis], 1), "cannot squeeze axis ", axis, " of ", from,
            "; expected size 1");
    if (chosen ? !named[axis] : from[axis].value() != 1) dims.push_back(from[axis]);
  }
  return dims;
}

Dims unsqueezed(ShapeContext& c) {
  if (c.attrs().at("axes").fed())
    return Dims::filled(c.rank() + std::ssize(c.symbolic_ints("axes")), Dim::unknown());
  const auto axes = c.attrs().get_ints("axes");
  if (axes.size() > kMaxRank) fail_for_rank(static_cast<int64_t>(axes.size()));
  Dims dims;
  int next = 0;
  for (const bool added : axis_flags(axes, c.rank() + static_cast<int>(axes.size()))) {
    dims.push_back(added ? 1 : c.shape()[next++]);
  }
  return dims;
}

Dims collapsed(ShapeContext& c) {
  if (!c.input(0).ranked) return {Dim::unknown(), Dim::unknown()};
  const int cut = c.attrs().get_int("axis") == c.rank() ? c.rank() : c.axis();
  return {product(c.shape().slice(0, cut)), product(c.shape().slice(cut, c.rank()))};
}

OpBuilder& regrouping(OpBuilder& op) {
  return op.types(kT, kEveryType | kStringType).input("x", kT).output("y", kT).view(regroup);
}

}  // namespace

WEFT_DECLARE_OP(reshape) {
  regrouping(op)
      .doc(
          "The same elements in row-major order under a new `shape`, in which one -1 stands for the rest. "
          "With `zeroCopies`, a 0 keeps the input's size on that axis.")
      .required_attr("shape", AttrType::kInts)
      .attr("zeroCopies", false)
      .shape(reshaped);
}

WEFT_DECLARE_OP(squeeze) {
  regrouping(op)
      .doc("Removes the `axes`, which have size 1; by default, every axis of size 1.")
      .optional_attr("axes", AttrType::kInts)
      .shape(squeezed);
}

WEFT_DECLARE_OP(unsqueeze) {
  regrouping(op)
      .doc("Inserts axes of size 1, at the positions `axes` of the result.")
      .required_attr("axes", AttrType::kInts)
      .shape(unsqueezed);
}

WEFT_DECLARE_OP(collapse) {
  regrouping(op)
      .doc("A matrix whose rows run over the axes before `axis`, and whose columns run over the rest.")
      .attr("axis", 1)
      .shape(collapsed);
}

}  // namespace weft
