#include "graph/passes/transformer/repeated_heads.h"

#include <algorithm>
#include <numeric>

#include "graph/passes/arithmetic.h"

namespace weft {
namespace {

/// The node that makes a value, if it is this op and the ranks on both sides of it are known.
const Node* ranked_maker(const Rewriter& r, ValueId value, std::string_view op) {
  const Node* node = r.producer(value);
  return node != nullptr && node->op->name == op && r.type(value).ranked && r.type(node->input(0)).ranked
             ? node
             : nullptr;
}

// Exporters compute each size anew, through ops that treat 0 and 1 apart, so the expressions differ.
bool are_declared_alike(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [](Dim x, Dim y) { return as_declared(x) == as_declared(y); });
}

Dims last_two(const Dims& dims) { return dims.slice(std::max(dims.size() - 2, 0), dims.size()); }

/// A value as `source` reshaped to `dims`, and then transposed by `order`.
struct Rearranged {
  ValueId source;
  Dims dims;
  Shape order;
};

Rearranged behind_views(const Rewriter& r, ValueId value) {
  Rearranged found{value, {}, Shape::filled(r.rank(value), 0)};
  std::iota(found.order.begin(), found.order.end(), 0);
  while (const Node* transpose = ranked_maker(r, found.source, "transpose")) {
    const Shape first = permutation(r, *transpose);
    for (int64_t& axis : found.order) axis = first[axis];
    found.source = transpose->input(0);
  }
  found.dims = r.shape(found.source);
  const int rank = found.dims.size();
  while (const Node* reshape = ranked_maker(r, found.source, "reshape")) {
    found.source = reshape->input(0);
    // PyTorch transposes the keys as one batch of matrices.
    const Node* swap = ranked_maker(r, found.source, "transpose");
    if (swap == nullptr || permutation(r, *swap) != Shape{0, 2, 1} ||
        !are_declared_alike(last_two(r.shape(found.source)), last_two(found.dims)))
      continue;
    std::swap(found.dims[rank - 2], found.dims[rank - 1]);
    for (int64_t& axis : found.order) axis = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    found.source = swap->input(0);
  }
  return found;
}

}  // namespace

ValueId without_repeated_heads(Rewriter& r, ValueId value) {
  if (!r.type(value).ranked || r.rank(value) < 3) return value;
  const auto [source, dims, order] = behind_views(r, value);
  const Node* repeat = ranked_maker(r, source, "broadcastTo");
  if (repeat == nullptr) repeat = ranked_maker(r, source, "tile");
  const ValueId once = repeat != nullptr ? repeat->input(0) : kNoValue;
  if (once == kNoValue || r.rank(source) != dims.size() + 1 || r.rank(once) != r.rank(source)) return value;

  const auto heads = static_cast<int>(order[order.size() - 3]);
  const Dim repeats = r.shape(source)[heads + 1];
  Dims spread = r.shape(once);
  if (spread[heads + 1] != 1 || !spread[heads].known() || !repeats.known() || repeats == 0) return value;
  spread[heads + 1] = repeats;
  Dims merged = spread.slice(0, heads);
  merged.push_back(spread[heads] * repeats);
  merged.append(spread.slice(heads + 2, spread.size()));
  if (!are_declared_alike(spread, r.shape(source)) || !are_declared_alike(merged, dims)) return value;
  return r.add("transpose", {r.add("squeeze", {once}, {{"axes", Ints{heads + 1}}})}, {{"perm", order}});
}

}  // namespace weft
