#include <algorithm>
#include <numeric>

#include "graph/import/samediff/lowering.h"
#include "ops/core/copy.h"

namespace weft::samediff {
namespace {

using enum Family;

// The order of the axes that puts the `reduced` ones last, and otherwise keeps it.
Attribute reduced_last(Expr x, const Ints& reduced) {
  if (!x.type().ranked) {
    const Expr axes = axes_of(x);
    const Expr chosen = axes.with("gather", {x.builder(), x.builder().ints(reduced)});
    const Expr is_reduced = axes.unsqueeze(1).with("equal", chosen).apply("reduceMax", {{"axes", Ints{1}}});
    return concat({axes.with("compress", is_reduced.apply("not")), axes.with("compress", is_reduced)}).fed();
  }
  const PerAxis<bool> is_reduced = axis_flags(reduced, x.rank());
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](int64_t axis) { return !is_reduced[axis]; });
  return order;
}

/// The axes of a reduction, from wherever its form keeps them.
class Reduction {
 public:
  explicit Reduction(const Call& c) : keeps_axes_(c.flag(0, c.op().family == kCustom && c.real(0, 0) != 0)) {
    const bool custom = c.op().family == kCustom;
    const size_t axes_input = c.op().family == kReducePairs ? 2 : 1;
    Ints axes = custom ? c.op().ints : c.op().dimensions;
    if (c.has_input(axes_input)) {
      const Expr given = c.index_input(axes_input);
      const Tensor known = given.known();
      if (!known.defined()) {
        axes_ = given.fed();
        return;
      }
      axes = to_ints(known);
      reduces_nothing_ = axes.empty() && !custom;
    }
    if (!axes.empty() && axes[0] != INT32_MAX) axes_ = axes;
  }

  Expr apply(std::string_view op, Expr x) const { return reduce(op, x, keeps_axes_); }
  Expr sum(Expr x) const { return apply("reduceSum", x); }
  Expr count(Expr flags) const { return sum(flags.cast(DType::kInt64)); }
  Expr centered(Expr x) const { return x - reduce("reduceMean", x, true); }

  /// The position counts the reduced axes together, in row-major order.
  Expr position(std::string_view op, Expr x) const {
    if (reduces_nothing_) return x.scalar(0).broadcast_to(x.sizes().fed());
    if (!axes_) return restore_axes(x.reshape(Ints{-1}).apply(op, {{"axis", 0}, {"keepDims", false}}), x);
    if (axes_->fed()) return x.apply(op, {{"axis", *axes_}, {"keepDims", keeps_axes_}});
    const auto axes = axes_->as_ints();
    if (axes.size() == 1) return x.apply(op, {{"axis", axes[0]}, {"keepDims", keeps_axes_}});
    const Expr moved = x.apply("transpose", {{"perm", reduced_last(x, {axes.begin(), axes.end()})}});
    const Expr rest(x.builder(), x.builder().ints({-1}));
    const Expr flat = moved.reshape(concat({moved.sizes(0, -std::ssize(axes)), rest}).fed());
    return restore_axes(flat.apply(op, {{"axis", -1}, {"keepDims", false}}), x);
  }

 private:
  Expr reduce(std::string_view op, Expr x, bool keeps_axes) const {
    Attributes attrs = {{"keepDims", keeps_axes}};
    if (axes_) attrs.set("axes", *axes_);
    return reduces_nothing_ ? x : x.apply(op, attrs);
  }

  Expr restore_axes(Expr y, Expr x) const {
    if (!keeps_axes_) return y;
    return axes_ ? y.unsqueeze(*axes_) : y.reshape((x.sizes() * 0.0 + 1.0).fed());
  }

  bool keeps_axes_;
  bool reduces_nothing_ = false;
  std::optional<Attribute> axes_;  // Absent for all of them.
};

Expr of_values(const Call& c) { return Reduction(c).apply(c.native_op(), c.operand()); }
Expr of_magnitudes(const Call& c) { return Reduction(c).apply(c.native_op(), c.operand().apply("abs")); }
Expr squared_norm(const Call& c, Expr x) { return Reduction(c).sum(x.apply("square")); }
Expr norm(const Call& c, Expr x) { return squared_norm(c, x).apply("sqrt"); }

Expr count_true(const Call& c) { return Reduction(c).count(c.input().cast(DType::kBool)); }
Expr count_false(const Call& c) { return Reduction(c).count(c.input().cast(DType::kBool).apply("not")); }

Expr position(const Call& c) { return Reduction(c).position(c.native_op(), c.input()); }
Expr position_of_magnitude(const Call& c) {
  return Reduction(c).position(c.native_op(), c.input().apply("abs"));
}

Expr dot(const Call& c) { return Reduction(c).sum(c.operand(0) * c.operand(1)); }

// Whether it divides by n - 1 is among the arguments in some files, and only a property in others.
Expr variance(const Call& c) {
  const Property* property = c.op().property("biasCorrected");
  const bool corrected =
      c.integer(0, property != nullptr && !property->numbers.empty() ? property->numbers[0] : 1) != 0;
  const Expr x = c.operand();
  const Expr squares = squared_norm(c, Reduction(c).centered(x));
  const Expr one = c.scalar(DType::kInt64, 1);
  const Expr count = x.apply("sizeOf") / squares.apply("sizeOf").with("max", one);
  return squares / (corrected ? (count - one).with("max", one) : count).cast(x.dtype());
}

Expr log_loss(const Call& c) {
  const Expr p = c.operand(0);
  const Expr y = c.operand(2);
  const double epsilon = c.real(0, 0);
  const Expr losses =
      c.operand(1) * (-y * (p + epsilon).apply("log") - (1.0 - y) * (1.0 - p + epsilon).apply("log"));
  const int64_t mode = c.integer(0);
  require(mode >= 0 && mode <= 3, "its reduction is ", mode, "; expected 0 to 3");
  if (mode <= 1) return mode == 0 ? losses : losses.apply("reduceSum");
  const Expr weights = c.operand(1).broadcast_to(losses.sizes().fed());
  const Expr total = (mode == 2 ? weights : weights.cast(DType::kBool).cast(p.dtype())).apply("reduceSum");
  return where(total.cast(DType::kBool), losses.apply("reduceSum") / total, p.scalar(0));
}

}  // namespace

void register_reductions(LoweringTable& table) {
  table.add(kReduceFloat, 0, of_values, "reduceMean");
  table.add(kReduceFloat, 1, of_magnitudes, "reduceMean");
  table.add(kReduceFloat, 2, of_magnitudes, "reduceSum");
  table.add(kReduceFloat, 3, [](const Call& c) { return norm(c, c.operand()); });
  table.add(kReduceFloat, 4, of_magnitudes, "reduceMax");
  table.add(kReduceFloat, 7, [](const Call& c) { return squared_norm(c, c.operand()); });

  table.add(kReduceSame, 0, of_values, "reduceSum");
  table.add(kReduceSame, 1, of_values, "reduceMax");
  table.add(kReduceSame, 2, of_values, "reduceMin");
  table.add(kReduceSame, 3, of_values, "reduceProd");
  table.add(kReduceSame, 4, of_magnitudes, "reduceSum");
  table.add(kReduceSame, 5, of_magnitudes, "reduceMax");
  table.add(kReduceSame, 6, of_magnitudes, "reduceMin");

  table.add(kReduceLong, 0, count_true);
  table.add(kReduceLong, 1, count_false);
  table.add(kReduceBool, 0, [](const Call& c) { return count_true(c).cast(DType::kBool); });
  table.add(kReduceBool, 1, [](const Call& c) { return count_false(c).cast(DType::kBool).apply("not"); });

  table.add(kIndexReduce, 0, position, "argMax");
  table.add(kIndexReduce, 1, position, "argMin");
  table.add(kIndexReduce, 2, position_of_magnitude, "argMax");
  table.add(kIndexReduce, 3, position_of_magnitude, "argMin");

  table.add(kReducePairs, 0,
            [](const Call& c) { return Reduction(c).sum((c.operand(0) - c.operand(1)).apply("abs")); });
  table.add(kReducePairs, 1, [](const Call& c) { return norm(c, c.operand(0) - c.operand(1)); });
  table.add(kReducePairs, 2,
            [](const Call& c) { return dot(c) / (norm(c, c.operand(0)) * norm(c, c.operand(1))); });
  table.add(kReducePairs, 3, dot);

  table.add(kSummaryStats, 0, variance);
  table.add(kSummaryStats, 1, [](const Call& c) { return variance(c).apply("sqrt"); });

  table.add("reduce_sum", of_values, "reduceSum");
  table.add("reduce_mean", of_values, "reduceMean");
  table.add("reduce_max", of_values, "reduceMax");
  table.add("reduce_min", of_values, "reduceMin");
  table.add("reduce_prod", of_values, "reduceProd");
  table.add("argmax", position, "argMax");
  table.add("argmin", position, "argMin");
  table.add("log_loss", log_loss);
}

}  // namespace weft::samediff
