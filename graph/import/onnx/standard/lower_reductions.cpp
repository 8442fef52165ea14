#include "graph/import/onnx/lowering.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

// For a list whose length only a run will tell: the list itself, or every axis of x if it is empty.
Expr all_if_empty(const Lowering& n, Expr axes, Expr x) {
  const Expr count = axes.apply("sizeOf");
  const Expr stop = where(count.with("equal", count.scalar(0)), x.sizes().apply("sizeOf"), count.scalar(0));
  return concat({axes, n.add("range", {}, {{"stop", stop.fed()}})});
}

// To ONNX an empty list of axes means all of them, unless noop_with_empty_axes is set. To Weft it means none.
Expr reduce(const Lowering& n, std::string_view op, Expr x) {
  const bool noop_if_empty = n.get_bool("noop_with_empty_axes");
  Attributes attrs{{"keepDims", n.get_bool("keepdims", true)}};
  if (!n.has_input(1)) {
    const Ints axes = n.get_ints("axes", Ints{});
    if (!axes.empty() || noop_if_empty) attrs.set("axes", axes);
    return x.apply(op, attrs);
  }
  const Expr axes = n.input(1);
  if (noop_if_empty || (axes.type().static_shape() && product(axes.shape()).value() > 0)) {
    attrs.set("axes", axes.fed());
  } else if (!axes.type().static_shape()) {
    attrs.set("axes", all_if_empty(n, axes, x).fed());
  }
  return x.apply(op, attrs);
}

// The input in a dtype that has logarithms and roots, and the range for squares.
Expr as_real(Expr x) { return kIntegerTypes.contains(x.dtype()) ? x.cast(DType::kFloat64) : x.widened(); }

Expr plain(Lowering& n) { return reduce(n, n.native_op(), n.input()); }

Expr sum_of(Lowering& n) { return reduce(n, "reduceSum", n.input().apply(n.native_op())); }

Expr l2(Lowering& n) {
  return reduce(n, "reduceSum", as_real(n.input()).apply("square")).apply("sqrt").cast(n.input().dtype());
}

Expr log_sum(Lowering& n) {
  return reduce(n, "reduceSum", as_real(n.input())).apply("log").cast(n.input().dtype());
}

Expr log_sum_exp(Lowering& n) {
  return reduce(n, "reduceLogSumExp", as_real(n.input())).cast(n.input().dtype());
}

Expr arg_extremum(Lowering& n) {
  return n.input().apply(n.native_op(), {{"axis", n.get_int("axis", 0)},
                                         {"keepDims", n.get_bool("keepdims", true)},
                                         {"last", n.get_bool("select_last_index")}});
}

Expr cumulative(Lowering& n) {
  return n.input().apply(n.native_op(), {{"axis", n.input(1).fed()},
                                         {"exclusive", n.get_bool("exclusive")},
                                         {"reverse", n.get_bool("reverse")}});
}

}  // namespace

void register_reductions(LoweringTable& table) {
  table.add("ReduceSum", plain, "reduceSum");
  table.add("ReduceMean", plain, "reduceMean");
  table.add("ReduceProd", plain, "reduceProd");
  table.add("ReduceMin", plain, "reduceMin");
  table.add("ReduceMax", plain, "reduceMax");
  table.add("ReduceL1", sum_of, "abs");
  table.add("ReduceSumSquare", sum_of, "square");
  table.add("ReduceL2", l2);
  table.add("ReduceLogSum", log_sum);
  table.add("ReduceLogSumExp", log_sum_exp);
  table.add("ArgMax", arg_extremum, "argMax");
  table.add("ArgMin", arg_extremum, "argMin");
  table.add("CumSum", cumulative, "cumSum");
  table.add("CumProd", cumulative, "cumProd");
}

}  // namespace weft::onnx
