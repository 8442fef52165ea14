// Finds softmax(q·k + mask)·v, with constant factors anywhere before the mask, and with or without the guard
// where(isNan(weights), 0, weights) that PyTorch puts after the softmax.
#include <cmath>
#include <numeric>
#include <utility>

#include "graph/passes/arithmetic.h"
#include "graph/passes/fusions/fusion.h"
#include "graph/passes/transformer/repeated_heads.h"
#include "ops/core/registry.h"

namespace weft::fusions {
namespace {

constexpr size_t kLongestChain = 4;

/// `value` before the constant factors that end it.
WithNumber before_factors(const Rewriter& r, ValueId value) {
  WithNumber result{value, 1};
  for (size_t step = 0; step < kLongestChain; ++step) {
    const std::optional<WithNumber> scaled = as_scaling(r, r.fusable_producer(result.value));
    if (!scaled) break;
    result = {scaled->value, scaled->number * result.number};
  }
  return result;
}

ValueId with_last_axes_swapped(Rewriter& r, ValueId value) {
  Ints order(r.rank(value));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[order.size() - 2]);
  return r.add("transpose", {value}, {{"perm", order}});
}

/// The inputs of attention, with the keys and values unrepeated if q has all the heads.
std::vector<ValueId> sharing_heads(Rewriter& r, std::vector<ValueId> inputs) {
  const auto heads_of = [&](ValueId x) {
    return r.type(x).ranked && r.rank(x) >= 3 ? as_declared(r.shape(x)[r.rank(x) - 3]) : Dim::unknown();
  };
  for (ValueId& shared : std::span(inputs).subspan(1, 2)) {
    if (heads_of(inputs[0]).known() && heads_of(inputs[0]) == heads_of(shared))
      shared = without_repeated_heads(r, shared);
  }
  return inputs;
}

ValueId share_heads(Rewriter& r, const Match& m) {
  const std::vector<ValueId> inputs = sharing_heads(r, m.node().inputs);
  return inputs == m.node().inputs ? kNoValue : r.add("attention", inputs, m.node().attrs);
}

Pattern matrices() {
  return any().where([](const Rewriter& r, ValueId value) { return r.rank(value) >= 2; });
}

class AttentionRule {
 public:
  Pattern whole() const {
    return of_type(get_op("attention").types[kT], op("matmul", sole(softmax_) | sole(guarded_), v_));
  }

  ValueId operator()(Rewriter& r, const Match& m) const {
    const bool has_guard = m.has(guarded_);
    const int rank = r.rank(m[softmax_]);
    if (has_guard && (r.use_count(m[softmax_]) != 2 || r.rank(m[zero_]) > rank)) return kNoValue;
    if (normalize_axis(m.node(softmax_).attrs.get_int("axis"), rank) != rank - 1) return kNoValue;
    const WithNumber scores = before_factors(r, m[scores_]);
    const std::optional<Match> factors = match(r, product_, scores.value);
    if (!factors) return kNoValue;
    const WithNumber q = unscaled(r, factors->node().input(0));
    const WithNumber transposed_k = unscaled(r, factors->node().input(1));
    const double scale = scores.number * q.number * transposed_k.number;
    if (!std::isnormal(static_cast<float>(scale))) return kNoValue;
    return r.add("attention",
                 sharing_heads(r, {q.value, with_last_axes_swapped(r, transposed_k.value), m[v_], m[mask_]}),
                 {{"scale", scale}, {"zeroRows", has_guard ? "nan" : "none"}});
  }

 private:
  /// As before_factors, looking also behind the views that split the heads, which it then adds again.
  WithNumber unscaled(Rewriter& r, ValueId value) const {
    const WithNumber outer = before_factors(r, value);
    std::vector<const Node*> views;
    ValueId source = outer.value;
    while (views.size() < kLongestChain && match(r, rearranged_, source))
      source = views.emplace_back(r.producer(source))->input(0);
    WithNumber inner = before_factors(r, source);
    if (inner.value == source) return outer;
    for (; !views.empty(); views.pop_back())
      inner.value = r.add(views.back()->op->name, {inner.value}, views.back()->attrs);
    return {inner.value, inner.number * outer.number};
  }

  Pattern scores_ = any();
  Pattern mask_ = any();
  Pattern v_ = matrices();
  Pattern zero_ = number(0);
  Pattern softmax_ = op("softmax", sole(scores_ + mask_) | scores_);
  Pattern guarded_ = op("where", sole(op("isNan", softmax_)), zero_, softmax_);
  Pattern product_ = sole(op("matmul", matrices(), matrices()));
  Pattern rearranged_ = sole(op("transpose") | op("reshape"));
};

}  // namespace

WEFT_FUSION(attention) {
  const AttentionRule rule;
  return {{rule.whole(), rule}, {op("attention"), share_heads}};
}

}  // namespace weft::fusions
