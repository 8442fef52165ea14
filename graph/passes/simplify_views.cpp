#include <algorithm>

#include "graph/passes/generic.h"
#include "graph/rewriter.h"

namespace weft {
namespace {

bool regroups(const Node& node) {
  return node.is("reshape") || node.is("squeeze") || node.is("unsqueeze") || node.is("collapse");
}

Shape permutation(const Rewriter& r, const Node& transpose) {
  const int rank = r.rank(transpose.output());
  Shape order;
  for (int axis = 0; axis < rank; ++axis) {
    order.push_back(transpose.attrs.has("perm") ? normalize_axis(transpose.attrs.get_ints("perm")[axis], rank)
                                                : rank - 1 - axis);
  }
  return order;
}

bool changes_nothing(const Rewriter& r, const Node& node) {
  if (node.is("identity") || (node.is("concat") && node.inputs.size() == 1)) return true;
  if (node.is("cast")) return r.dtype(node.input(0)) == r.dtype(node.output());
  if (node.is("slice") && node.attrs.has("steps")) {
    const auto steps = node.attrs.get_ints("steps");
    if (std::any_of(steps.begin(), steps.end(), [](int64_t step) { return step < 0; })) return false;
  }
  const bool keeps_order = regroups(node) || node.is("broadcastTo") || node.is("slice");
  return keeps_order && r.shape(node.input(0)) == r.shape(node.output());
}

void merge_transposes(Rewriter& r, const Node& node) {
  Shape order = permutation(r, node);
  ValueId source = node.input(0);
  if (const Node* inner = r.producer(source, "transpose")) {
    const Shape first = permutation(r, *inner);
    for (int64_t& axis : order) axis = first[axis];
    source = inner->input(0);
  }
  // On a value of unknown rank, even a transpose that moves nothing checks the rank.
  if (std::is_sorted(order.begin(), order.end()) && r.type(source).ranked) {
    r.replace(node.output(), source);
  } else if (source != node.input(0)) {
    r.replace(node.output(), r.add("transpose", {source}, {{"perm", order}}));
  }
}

// A fixed `shape` that turns `from` into `to` whatever their symbols stand for: 0 copies a size, and -1 is
// the rest. The two never meet, because -1 is ambiguous beside a size that turns out to be 0.
std::optional<Shape> fixed_shape(const Dims& from, const Dims& to) {
  if (!(product(from) == product(to))) return std::nullopt;
  const auto unknowns = std::count_if(to.begin(), to.end(), [](Dim dim) { return !dim.known(); });
  Shape shape;
  for (int axis = 0; axis < to.size(); ++axis) {
    const bool copied = axis < from.size() && from[axis] == to[axis];
    if (to[axis] == 0 || (!to[axis].known() && !copied && unknowns > 1)) return std::nullopt;
    shape.push_back(to[axis].known() ? to[axis].value() : copied ? 0 : -1);
  }
  return shape;
}

void simplify_reshape(Rewriter& r, const Node& node) {
  const auto reshape_from = [&](ValueId source) {
    const std::optional<Shape> shape = fixed_shape(r.shape(source), r.shape(node.output()));
    if (!shape) return false;
    const bool same = r.shape(source) == r.shape(node.output());
    r.replace(node.output(),
              same ? source : r.add("reshape", {source}, {{"shape", *shape}, {"zeroCopies", true}}));
    return true;
  };
  const Node* inner = r.producer(node.input(0));
  if (inner != nullptr && regroups(*inner) && r.type(inner->input(0)).ranked && reshape_from(inner->input(0)))
    return;
  if (node.is("reshape") && node.attrs.at("shape").fed()) reshape_from(node.input(0));
}

}  // namespace

void simplify_views(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (changes_nothing(r, node)) {
      r.replace(node.output(), node.input(0));
    } else if (node.is("transpose")) {
      merge_transposes(r, node);
    } else if (regroups(node)) {
      simplify_reshape(r, node);
    }
  });
}

}  // namespace weft
