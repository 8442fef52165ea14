#include "graph/import/samediff/results.h"

#include <algorithm>

#include "graph/import/samediff/lowering.h"

namespace weft::samediff {
namespace {

using Marks = std::vector<bool>;
using Readers = std::vector<std::vector<int>>;

Readers readers_of_ops(const FlatGraph& graph) {
  Readers readers(graph.ops.size());
  for (int index = 0; index < std::ssize(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    for (const int input : op.inputs) readers[graph.variables[input].producer].push_back(index);
  }
  return readers;
}

// Marks the ops that are `chosen`, and all that follows from them.
template <class Chosen>
Marks downstream_of(const FlatGraph& graph, const Readers& readers, const Chosen& chosen) {
  std::vector<int> pending;
  for (int index = 0; index < std::ssize(graph.ops); ++index) {
    if (chosen(graph.ops[index])) pending.push_back(index);
  }
  Marks marks(graph.ops.size());
  while (!pending.empty()) {
    const int index = pending.back();
    pending.pop_back();
    if (marks[index]) continue;
    marks[index] = true;
    pending.insert(pending.end(), readers[index].begin(), readers[index].end());
  }
  return marks;
}

// The list that follows `key` in the training configuration, as JSON text.
std::string_view configured_list(const FlatGraph& graph, std::string_view key) {
  std::string_view text = graph.training_config;
  text.remove_prefix(std::min(text.find(key), text.size()));
  text.remove_prefix(std::min(text.find_first_of("[,"), text.size()));
  return text.starts_with('[') ? text.substr(0, text.find(']')) : "";
}

Marks ops_of_the_loss(const FlatGraph& graph, const Readers& readers) {
  Marks is_loss(graph.variables.size());
  for (const int loss : graph.losses) is_loss[loss] = true;
  const std::string labels =
      str(configured_list(graph, "dataSetLabelMapping"), configured_list(graph, "dataSetLabelMaskMapping"));
  return downstream_of(graph, readers, [&](const Op& op) {
    if (op.role != Role::kPlaceholder)
      return is_loss[op.outputs[0]] || op.op_name.find("_loss") != std::string_view::npos;
    if (!labels.empty()) return labels.find(str('"', op.name, '"')) != std::string::npos;
    return !graph.losses.empty() && op.name.starts_with("label");
  });
}

// Ops that steer or order others, and whose results mean nothing of themselves.
bool is_plumbing(const FlatGraph& graph, const Op& op) {
  if (op.is("noop") || op.is("Assert") || (op.definition != nullptr && op.definition->makes_list))
    return true;
  if (op.role != Role::kMerge) return op.role != Role::kComputed && op.role != Role::kExit;
  // TensorFlow ends an assertion's conditional by merging copies of its predicate.
  const auto copies_predicate = [&](int variable) {
    const Op* source = &graph.producer(variable);
    for (int hops = 0; hops < 2 && source->is("identity") && !source->inputs.empty(); ++hops)
      source = &graph.producer(source->inputs[0]);
    return source->role == Role::kSwitch && source->inputs[0] == source->inputs[1];
  };
  return std::all_of(op.inputs.begin(), op.inputs.end(), copies_predicate);
}

// Follows a value back through what only passes it on, to see whether it is a tensor array's handle or flow.
bool holds_list(const FlatGraph& graph, int variable) {
  const Op* op = &graph.producer(variable);
  while (op->role == Role::kExit || op->role == Role::kSwitch || op->role == Role::kEnter ||
         op->role == Role::kMerge || (op->is("identity") && !op->inputs.empty())) {
    const bool comes_back =
        graph.producer(op->inputs[0]).role == Role::kNextIteration && op->role == Role::kMerge;
    op = &graph.producer(op->inputs[comes_back ? 1 : 0]);
  }
  return op->definition != nullptr && op->definition->makes_list;
}

}  // namespace

std::vector<int> named_values(const FlatGraph& graph, std::span<const std::string> names) {
  std::vector<int> values;
  for (const std::string& name : names) {
    const auto found = graph.variable_by_name.find(name);
    if (found != graph.variable_by_name.end()) {
      if (std::find(values.begin(), values.end(), found->second) == values.end())
        values.push_back(found->second);
      continue;
    }
    std::vector<std::string_view> known;
    std::vector<std::string_view> last;
    for (const Variable& variable : graph.variables) known.push_back(variable.name);
    for (const int variable : final_values(graph)) last.push_back(graph.variables[variable].name);
    fail("the graph has no variable named ", quote(name), suggestion(name, known), "; its final values are ",
         quote_all(last));
  }
  return values;
}

std::vector<int> final_values(const FlatGraph& graph) {
  const Readers readers = readers_of_ops(graph);
  const Marks of_loss = ops_of_the_loss(graph, readers);
  const Marks of_inputs =
      downstream_of(graph, readers, [](const Op& op) { return op.role == Role::kPlaceholder; });
  const Marks of_weights = downstream_of(graph, readers, [&](const Op& op) {
    return op.role == Role::kConstant && graph.variables[op.outputs[0]].trainable;
  });
  // What the loss alone reads is a prediction only if it joins inputs and weights. The rest is
  // regularisation, and the preparing of labels.
  std::vector<int> values;
  std::vector<int> side_values;
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const Op& op = graph.ops[index];
    const bool is_last = std::all_of(readers[index].begin(), readers[index].end(),
                                     [&](int reader) { return of_loss[reader]; });
    if (!is_last || of_loss[index] || is_plumbing(graph, op)) continue;
    std::vector<int>& list =
        readers[index].empty() || (of_inputs[index] && of_weights[index]) ? values : side_values;
    list.insert(list.end(), op.outputs.begin(), op.outputs.end());
  }
  return values.empty() ? side_values : values;
}

void keep_fetchable(const FlatGraph& graph, const Schedule& schedule, std::vector<int>& results,
                    bool asked_for) {
  std::erase_if(results, [&](int variable) {
    const Place place = place_of(graph, schedule, variable);
    const std::string_view flaw =
        place.frame != kTopFrame ? "exists only inside a loop; fetch the result of its exit"
        : !place.guard.empty()   ? "exists only in one branch of a conditional; fetch the result of its merge"
        : holds_list(graph, variable) ? "stands for a tensor array; fetch what is read from it"
                                      : "";
    require(flaw.empty() || !asked_for, "variable ", quote(graph.variables[variable].name), ' ', flaw);
    return !flaw.empty() || graph.variables[variable].name.empty();
  });
  require(!results.empty(), ErrorCode::kInvalidModel,
          "the SameDiff graph has no final value but its loss, if any; name what to compute with --fetch");
}

}  // namespace weft::samediff
