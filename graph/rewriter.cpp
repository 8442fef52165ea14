#include "graph/rewriter.h"

#include <algorithm>

#include "graph/look_ahead.h"
#include "graph/rebuild.h"

namespace weft {

UseLists& Rewriter::uses() const { return uses_ ? *uses_ : uses_.emplace(graph()); }

void Rewriter::on_node_added(NodeId id) {
  if (uses_) uses_->add_operands(id, graph().nodes[id]);
}

int Rewriter::use_count(ValueId value) const { return uses().count(value); }

bool Rewriter::is_graph_output(ValueId value) const { return uses().is_graph_output(value); }

std::vector<const Node*> Rewriter::users(ValueId value) const {
  std::vector<const Node*> nodes;
  uses().for_each(value, [&](UseLists::Use use) {
    if (use.node != kNoNode && graph().nodes[use.node].op != nullptr)
      nodes.push_back(&graph().nodes[use.node]);
  });
  return nodes;
}

const Node* Rewriter::sole_user(ValueId value) const {
  return use_count(value) == 1 && !is_graph_output(value) ? users(value)[0] : nullptr;
}

const Node* Rewriter::fusable_producer(ValueId value) const {
  const Node* node = use_count(value) == 1 ? producer(value) : nullptr;
  if (node == nullptr) return nullptr;
  return node->device == visited_->device || (node->on_cpu() && visited_->on_cpu()) ? node : nullptr;
}

void Rewriter::replace(ValueId old, ValueId replacement) {
  if (old == replacement) return;
  Graph& edited = mutable_graph();
  require(dtype(old) == dtype(replacement), ErrorCode::kInternal, "a pass replaced ", type(old), " by ",
          type(replacement));
  if (edited.values[replacement].name.empty()) edited.values[replacement].name = edited.values[old].name;
  uses().take_each(old, [&](UseLists::Use use) {
    if (use.node == kNoNode) {
      edited.outputs[use.slot].value = replacement;
      uses().add(replacement, use);
      return;
    }
    Node& reader = edited.nodes[use.node];
    if (reader.op == nullptr) return;
    const ValueId value = static_cast<size_t>(use.node) >= first_new_node_ ? old : replacement;
    if (use.slot >= 0) {
      reader.inputs[use.slot] = value;
    } else {
      reader.attrs.begin()[-1 - use.slot].value = Fed{value};
    }
    uses().add(value, use);
  });
  maybe_unused_.push_back(old);
  changed_ = true;
}

void Rewriter::begin_visit(const Node& node) {
  visited_ = &node;
  first_new_node_ = graph().nodes.size();
  first_new_value_ = graph().values.size();
  set_origin(node.name, node.device);
}

void Rewriter::remove_if_unused(ValueId value, std::vector<std::string>& removed_names) {
  if (use_count(value) > 0) return;
  Value& unused = mutable_graph().values[value];
  unused.constant = {};  // At once, so that a weight and its folded or packed forms are never all in memory.
  if (unused.producer == kNoNode) return;
  Node& node = mutable_graph().nodes[unused.producer];
  const auto is_used = [&](ValueId output) { return use_count(output) > 0; };
  if (node.op == nullptr || std::any_of(node.outputs.rbegin(), node.outputs.rend(), is_used)) return;
  for_each_operand(node, [&](ValueId operand) {
    if (uses().drop_one(operand) == 0) maybe_unused_.push_back(operand);
  });
  // The shorter list joins the longer, or fusing a long chain would take quadratic time.
  if (node.fused_from.size() > removed_names.size()) removed_names.swap(node.fused_from);
  removed_names.insert(removed_names.end(), node.fused_from.begin(), node.fused_from.end());
  // A view that only rearranged its namesake's result takes no work with it.
  const NodeId source = node.op->view != nullptr ? graph().values[node.input(0)].producer : kNoNode;
  const bool lives_on = source != kNoNode && graph().nodes[source].name == node.name;
  if (node.name != visited_->name && !lives_on) removed_names.push_back(node.name);
  node.op = nullptr;
}

void Rewriter::end_visit() {
  for (size_t id = first_new_value_; id < graph().values.size(); ++id)
    maybe_unused_.push_back(static_cast<ValueId>(id));
  std::vector<std::string> removed_names;
  while (!maybe_unused_.empty()) {
    const ValueId value = maybe_unused_.back();
    maybe_unused_.pop_back();
    remove_if_unused(value, removed_names);
  }
  // The names go to the last new node that computes something.
  Node* successor = nullptr;
  for (size_t id = first_new_node_; id < graph().nodes.size(); ++id) {
    Node& node = mutable_graph().nodes[id];
    if (node.op != nullptr && (successor == nullptr || node.op->view == nullptr)) successor = &node;
  }
  for (size_t id = first_new_node_; id < graph().nodes.size(); ++id) {
    const Node& node = graph().nodes[id];
    if (node.op != nullptr && node.name != visited_->name) std::erase(removed_names, node.name);
  }
  if (successor != nullptr && successor->name != visited_->name && visited_->op == nullptr)
    removed_names.push_back(visited_->name);
  if (successor != nullptr) successor->fused_from = std::move(removed_names);
}

bool rewrite(Graph& graph, FunctionRef<void(Rewriter&, const Node&)> visit) {
  Rewriter rewriter(graph);
  const size_t node_count = graph.nodes.size();
  const size_t value_count = graph.values.size();
  for (size_t id = 0; id < node_count; ++id) {
    look_ahead(graph, id);
    const Node& node = graph.nodes[id];
    if (node.op == nullptr) continue;
    rewriter.begin_visit(node);
    try {
      visit(rewriter, node);
    } catch (const NotYetKnown&) {  // NOLINT(bugprone-empty-catch): the pattern needs more than is known
    }
    rewriter.end_visit();
  }
  if (rewriter.changed_ || graph.values.size() > value_count) graph = rebuild(std::move(graph));
  return rewriter.changed_;
}

}  // namespace weft
