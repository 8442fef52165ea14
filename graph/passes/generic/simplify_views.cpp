#include <algorithm>

#include "graph/passes/arithmetic.h"
#include "graph/passes/generic/passes.h"
#include "graph/pattern.h"
#include "graph/shape_arithmetic.h"
#include "os/fork.h"

namespace weft {
namespace {

bool keeps_shape(const Rewriter& r, ValueId value) {
  const ValueType& input = r.type(r.producer(value)->input(0));
  return input.ranked && r.type(value).ranked && input.dims == r.shape(value);
}

bool goes_forwards(const Rewriter& r, ValueId slice) {
  const Attributes& attrs = r.producer(slice)->attrs;
  return !attrs.has("steps") ||
         std::ranges::all_of(attrs.get_ints("steps"), [](int64_t step) { return step > 0; });
}

bool keeps_dtype(const Rewriter& r, ValueId value) {
  return r.dtype(r.producer(value)->input(0)) == r.dtype(value);
}
bool has_one_input(const Rewriter& r, ValueId value) { return r.producer(value)->inputs.size() == 1; }
bool has_fed_shape(const Rewriter& r, ValueId reshape) {
  return r.producer(reshape)->attrs.at("shape").fed();
}
bool is_ranked(const Rewriter& r, ValueId value) { return r.type(value).ranked; }

/// `inner` may be null.
ValueId merge_transposes(Rewriter& r, const Node& node, const Node* inner) {
  Shape order = permutation(r, node);
  if (inner != nullptr) {
    const Shape first = permutation(r, *inner);
    for (int64_t& axis : order) axis = first[axis];
  }
  const ValueId source = (inner != nullptr ? *inner : node).input(0);
  // On a value of unknown rank, even a transpose that moves nothing checks the rank.
  if (std::is_sorted(order.begin(), order.end()) && r.type(source).ranked) return source;
  return inner != nullptr ? r.add("transpose", {source}, {{"perm", order}}) : kNoValue;
}

ValueId gather_as_view(Rewriter& r, const Node& gather) {
  const ValueId x = gather.input(0);
  if (is_short(r.type(x)) || r.rank(gather.input(1)) > 1) return kNoValue;
  const int axis = normalize_axis(gather.attrs.get_int("axis"), r.rank(x));
  const Dim size = r.shape(x)[axis];
  const double index = r.number_of(gather.input(1)).value_or(0);
  if (!size.known() || index < -static_cast<double>(size.value()) ||
      index >= static_cast<double>(size.value()))
    return kNoValue;
  const int64_t first = static_cast<int64_t>(index) + (index < 0 ? size.value() : 0);
  const ValueId slice =
      r.add("slice", {x}, {{"starts", Ints{first}}, {"ends", Ints{first + 1}}, {"axes", Ints{axis}}});
  return r.rank(gather.input(1)) == 1 ? slice : r.add("squeeze", {slice}, {{"axes", Ints{axis}}});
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

ValueId reshape_from(Rewriter& r, ValueId source, ValueId result) {
  const std::optional<Shape> shape = fixed_shape(r.shape(source), r.shape(result));
  if (!shape) return kNoValue;
  return r.shape(source) == r.shape(result)
             ? source
             : r.add("reshape", {source}, {{"shape", *shape}, {"zeroCopies", true}});
}

/// ONNX's version converter has a softmax work on a matrix of the rows.
ValueId softmax_in_place(Rewriter& r, ValueId x, const Node& softmax, ValueId result) {
  const Dims& rows = r.shape(softmax.output());
  const bool along_rows =
      !rows.empty() && normalize_axis(softmax.attrs.get_int("axis"), rows.size()) == rows.size() - 1;
  if (!along_rows || r.rank(x) == 0 || r.shape(x) != r.shape(result) || rows.back() != r.shape(x).back())
    return kNoValue;
  r.set_origin(softmax.name, softmax.device);
  return r.add("softmax", {x}, {{"axis", -1}});
}

Rules view_rules() {
  using namespace pattern;
  const auto regrouped = [](const Pattern& x) {
    return op("reshape", x) | op("squeeze", x) | op("unsqueeze", x) | op("collapse", x);
  };
  const Pattern x = any();
  const Pattern idle =
      op("identity", x) | op("concat", x).where(has_one_input) | op("cast", x).where(keeps_dtype) |
      (regrouped(x) | op("broadcastTo", x) | op("slice", x).where(goes_forwards)).where(keeps_shape);
  const Pattern inner = op("transpose");
  const Pattern softmax = sole(op("softmax", regrouped(x)));
  return {
      {idle, [=](Rewriter& /*r*/, const Match& m) { return m[x]; }},
      {op("transpose", inner | any()),
       [=](Rewriter& r, const Match& m) { return merge_transposes(r, m.node(), r.producer(m[inner])); }},
      {op("reshape", softmax),
       [=](Rewriter& r, const Match& m) { return softmax_in_place(r, m[x], m.node(softmax), m.value()); }},
      {regrouped(regrouped(x.where(is_ranked))) | op("reshape", x).where(has_fed_shape),
       [=](Rewriter& r, const Match& m) { return reshape_from(r, m[x], m.value()); }},
      {op("gather", any(), number()),
       [](Rewriter& r, const Match& m) { return gather_as_view(r, m.node()); }},
  };
}

}  // namespace

void simplify_views(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, made_once([] { return view_rules(); }));
}

}  // namespace weft
