// Finds softmax(q·k + mask)·v, with constant factors anywhere before the mask, and with or without the guard
// where(isNan(weights), 0, weights) that PyTorch puts after the softmax.
#include <cmath>
#include <numeric>
#include <utility>

#include "graph/passes/arithmetic.h"
#include "graph/passes/transformer.h"
#include "ops/core/registry.h"

namespace weft {
namespace {

constexpr int kLongestChain = 4;

bool only_rearranges(const Node* node) {
  return node != nullptr && (node->is("transpose") || node->is("reshape"));
}

/// `value` before the constant factors that end it.
WithNumber before_factors(const Rewriter& r, ValueId value) {
  WithNumber result{value, 1};
  for (int step = 0; step < kLongestChain; ++step) {
    const std::optional<WithNumber> scaled = as_scaling(r, r.fusable_producer(result.value));
    if (!scaled) break;
    result = {scaled->value, scaled->number * result.number};
  }
  return result;
}

/// The same, looking also behind the views that split the heads, which it then adds again.
WithNumber unscaled(Rewriter& r, ValueId value) {
  const WithNumber outer = before_factors(r, value);
  std::vector<const Node*> views;
  ValueId source = outer.value;
  while (views.size() < kLongestChain && only_rearranges(r.fusable_producer(source))) {
    views.push_back(r.producer(source));
    source = views.back()->input(0);
  }
  WithNumber inner = before_factors(r, source);
  if (inner.value == source) return outer;
  for (; !views.empty(); views.pop_back())
    inner.value = r.add(views.back()->op->name, {inner.value}, views.back()->attrs);
  return {inner.value, inner.number * outer.number};
}

/// The order that swaps the axis `back` places from the end with the next.
Ints swapping(int rank, int back) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - back], order[rank - back + 1]);
  return order;
}

/// What is left of where(isNan(x), 0, x) without its guard; or kNoValue.
ValueId guarded(const Rewriter& r, ValueId value) {
  const Node* choice = r.fusable_producer(value, "where");
  const Node* test = choice != nullptr ? r.fusable_producer(choice->input(0), "isNan") : nullptr;
  if (test == nullptr) return kNoValue;
  const ValueId x = test->input(0);
  const bool matches = choice->input(2) == x && r.use_count(x) == 2 && r.number_of(choice->input(1)) == 0 &&
                       r.rank(choice->input(1)) <= r.rank(x);
  return matches ? x : kNoValue;
}

struct Scores {
  const Node* product;
  double scale;
  ValueId mask;
};

std::optional<Scores> as_scaled_product(const Rewriter& r, ValueId value, ValueId mask) {
  const WithNumber scaled = before_factors(r, value);
  const Node* product = r.fusable_producer(scaled.value, "matmul");
  if (product == nullptr || r.rank(product->input(0)) < 2 || r.rank(product->input(1)) < 2)
    return std::nullopt;
  return Scores{product, scaled.number, mask};
}

std::optional<Scores> as_scores(const Rewriter& r, ValueId value) {
  const Node* sum = r.fusable_producer(value, "add");
  if (sum == nullptr) return as_scaled_product(r, value, kNoValue);
  const std::optional<Scores> first = as_scaled_product(r, sum->input(0), sum->input(1));
  return first ? first : as_scaled_product(r, sum->input(1), sum->input(0));
}

void fuse_mixing(Rewriter& r, const Node& mixing) {
  const ValueId behind_guard = guarded(r, mixing.input(0));
  const bool has_guard = behind_guard != kNoValue;
  const Node* softmax =
      has_guard ? r.producer(behind_guard, "softmax") : r.fusable_producer(mixing.input(0), "softmax");
  if (softmax == nullptr || r.rank(mixing.input(1)) < 2) return;
  const int rank = r.rank(softmax->output());
  if (normalize_axis(softmax->attrs.get_int("axis"), rank) != rank - 1) return;
  const std::optional<Scores> scores = as_scores(r, softmax->input(0));
  if (!scores) return;
  const WithNumber q = unscaled(r, scores->product->input(0));
  const WithNumber transposed_k = unscaled(r, scores->product->input(1));
  const double scale = scores->scale * q.number * transposed_k.number;
  if (!std::isnormal(static_cast<float>(scale))) return;
  const ValueId k =
      r.add("transpose", {transposed_k.value}, {{"perm", swapping(r.rank(transposed_k.value), 2)}});
  r.replace(mixing.output(), r.add("attention", {q.value, k, mixing.input(1), scores->mask},
                                   {{"scale", scale}, {"zeroRows", has_guard ? "nan" : "none"}}));
}

/// Whether the value is next transposed so that the heads come just before the last axis.
bool joins_heads(const Rewriter& r, ValueId value) {
  const int rank = r.rank(value);
  for (const Node* user : r.users(value)) {
    // PyTorch's exporter restates the shape first.
    const Node* next =
        user->is("reshape") && r.rank(user->output()) == rank ? r.sole_user(user->output()) : user;
    if (next == nullptr || !next->is("transpose") || !next->attrs.has("perm") || rank < 3) continue;
    const auto order = next->attrs.get_ints("perm");
    if (order[rank - 2] == rank - 3 && order[rank - 1] == rank - 1) return true;
  }
  return false;
}

}  // namespace

void fuse_attention(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (node.is("matmul") && get_op("attention").types[kT].contains(r.dtype(node.output())))
      fuse_mixing(r, node);
  });
}

void interleave_heads(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (!node.is("attention") || !joins_heads(r, node.output())) return;
    const ValueId interleaved = r.add("interleavedAttention", node.inputs, node.attrs);
    r.replace(node.output(), r.add("transpose", {interleaved}, {{"perm", swapping(r.rank(interleaved), 3)}}));
  });
}

}  // namespace weft
