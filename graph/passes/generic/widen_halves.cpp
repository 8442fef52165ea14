#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/inference.h"
#include "graph/passes/generic/passes.h"
#include "graph/rewriter.h"
#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

class Widener {
 public:
  void visit(Rewriter& r, const Node& node) {
    const bool is_constant = !node.op->stateful && std::ranges::all_of(node.inputs, [&](ValueId value) {
      return value == kNoValue || folds(r, value);
    });
    if (is_constant) constants_.insert(node.outputs.begin(), node.outputs.end());
    const auto is_half = [&](ValueId value) {
      return value != kNoValue && kHalfTypes.contains(r.dtype(value));
    };
    if (std::ranges::none_of(node.inputs, is_half) || !(must_widen(r, node) || can_stay_wide(r, node)))
      return;
    if (node.op == &cast_ && r.dtype(node.input(0)) == r.dtype(node.output()))
      return r.replace(node.output(), node.input(0));
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = is_half(input) ? wide(r, input) : input;
    if (node.op == &cast_ && r.dtype(node.output()) == DType::kFloat32)
      return r.replace(node.output(), inputs[0]);
    const auto outputs =
        r.add_multi(node.op->name, inputs, node.attrs, static_cast<int>(node.outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId narrow = r.cast(outputs[i], r.dtype(node.outputs[i]));
      if (is_constant) constants_.insert(narrow);
      if (!is_constant && narrow != outputs[i] && node.op != &cast_) unrounded_[narrow] = outputs[i];
      r.replace(node.outputs[i], narrow);
    }
  }

 private:
  bool folds(const Rewriter& r, ValueId value) const {
    return r.constant_of(value) != nullptr || constants_.contains(value) ||
           known_elements(r.type(value)).defined();
  }

  /// A GPU has kernels for halves, so it widens only chains of pointwise ops and reductions, to round them
  /// once.
  bool must_widen(const Rewriter& r, const Node& node) const {
    if (node.on_cpu()) return node.op->widens_halves;
    const auto chains = [](const Node* link) {
      return link->op->widens_halves && (link->op->pointwise || link->op->takes_prologue);
    };
    return chains(&node) &&
           (std::ranges::any_of(r.users(node.output()), chains) ||
            std::ranges::any_of(node.inputs, [&](ValueId value) { return unrounded_.contains(value); }));
  }

  /// Whether the op, which has a kernel for halves, gives the same in float32, and has that at hand.
  bool can_stay_wide(const Rewriter& r, const Node& node) const {
    if (node.op == &cast_ || node.op->reads_only_shape) return unrounded_.contains(node.input(0));
    if (!node.on_cpu() && node.op->view == nullptr) return false;
    const TypeRule& result = node.op->output_port(0).type;
    if (result.kind != TypeRule::Kind::kVariable ||
        !node.op->types[result.variable].contains(DType::kFloat32) || node.op->dynamic ||
        node.op->user_data != nullptr || !kHalfTypes.contains(r.dtype(node.output())))
      return false;
    const auto is_unrounded = [&](ValueId value) { return unrounded_.contains(value); };
    return std::ranges::any_of(node.inputs, is_unrounded) &&
           std::ranges::all_of(node.inputs, [&](ValueId value) {
             return value == kNoValue || !kHalfTypes.contains(r.dtype(value)) || is_unrounded(value) ||
                    folds(r, value);
           });
  }

  ValueId wide(Rewriter& r, ValueId half) {
    if (const auto found = unrounded_.find(half); found != unrounded_.end()) return found->second;
    ValueId& cast = widened_.try_emplace(half, kNoValue).first->second;
    if (r.producer(cast) == nullptr) cast = r.cast(half, DType::kFloat32);
    return cast;
  }

  const OpDef& cast_ = get_op("cast");
  std::unordered_map<ValueId, ValueId> unrounded_;  // What each cast that this pass added has rounded.
  std::unordered_map<ValueId, ValueId> widened_;
  std::unordered_set<ValueId>
      constants_;  // What folding would compute. It rounds at every node, and so must -O0.
};

}  // namespace

void widen_halves(Graph& graph, const PassOptions& /*options*/) {
  Widener widener;
  rewrite(graph, [&](Rewriter& r, const Node& node) { widener.visit(r, node); });
}

}  // namespace weft
