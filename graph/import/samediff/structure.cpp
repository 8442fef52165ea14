#include "graph/import/samediff/structure.h"

#include <algorithm>
#include <unordered_map>

#include "graph/import/samediff/body.h"
#include "graph/import/samediff/lowering.h"
#include "graph/limit_checks.h"

namespace weft::samediff {
namespace {

struct Import {
  const FlatGraph& graph;
  const Schedule& schedule;
  const Limits& limits;
  /// A loop's condition is lowered more than once, so the count of the file's own nodes is no bound.
  int64_t visits = 0;
};

// Makes `type` hold `result` too. Returns whether that changed it.
bool widen(ValueType& type, const ValueType& result) {
  if (!type.ranked) return false;
  if (!result.ranked || result.rank() != type.rank()) {
    type.ranked = false;
    type.dims = {};
    return true;
  }
  bool changed = false;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!type.dims[axis].known() || type.dims[axis] == result.dims[axis]) continue;
    type.dims[axis] = Dim::unknown();
    changed = true;
  }
  return changed;
}

Expr add_placeholder(GraphBuilder& builder, const Variable& variable) {
  GraphInput input;
  input.name = variable.name;
  ValueType type(dtype_of(variable.type));
  if (variable.declared_shape) {
    Shape& advised = input.advised_shape.emplace();
    for (const int64_t size : *variable.declared_shape) advised.push_back(std::max<int64_t>(size, -1));
    type = ValueType(type.dtype, Dims::filled(advised.size(), Dim::unknown()));
  }
  if (variable.array) {
    input.default_value = value_of(variable);
    // Where the file contradicts itself, neither rank can be enforced.
    if (type.ranked && type.rank() != input.default_value.rank()) type = ValueType(type.dtype);
  }
  return {builder, builder.input(std::move(input), type)};
}

/// The values that are live at one place, lowered into one graph. A scope lowers only the ops that its place
/// allows; those of deeper places wait for the scope that their merge or exit opens. So each level of
/// recursion is one of nesting, which the schedule has bounded.
class Scope {
 public:
  Scope(Import& import, Body& body)
      : import_(import), graph_(import.graph), schedule_(import.schedule), body_(body) {}

  std::vector<Expr> compute(const std::vector<int>& variables) {
    const auto available = [&](int variable) { return find(variable) != nullptr; };
    for (const int index : ops_behind(graph_, schedule_, variables, available)) {
      check_node_count(++import_.visits / 2, import_.limits);  // Two scopes may each visit an op.
      const Op& op = graph_.ops[index];
      if (available(op.outputs[0]) || !allows(schedule_.entries[index].place)) continue;
      with_context([&] { return describe(op); }, [&] { lower(op, schedule_.entries[index].group); });
    }
    std::vector<Expr> values;
    values.reserve(variables.size());
    for (const int variable : variables) values.push_back(get(variable));
    return values;
  }

 private:
  Scope(const Scope& outer, Body& body, int frame, const Guard& outcomes)
      : import_(outer.import_),
        graph_(outer.graph_),
        schedule_(outer.schedule_),
        body_(body),
        outer_(&outer),
        depth_(outer.depth_ + 1),
        place_{frame, both(outer.place_.guard, outcomes)} {
    check_nesting(depth_, import_.limits);
  }

  bool allows(const Place& place) const {
    int frame = place_.frame;
    while (frame != place.frame && frame != kTopFrame) frame = schedule_.frames[frame].parent;
    return frame == place.frame &&
           std::includes(place_.guard.begin(), place_.guard.end(), place.guard.begin(), place.guard.end());
  }

  const Expr* find(int variable) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      if (const auto found = scope->values_.find(variable); found != scope->values_.end())
        return &found->second;
    }
    return nullptr;
  }

  Expr get(int variable) {
    const Expr* value = find(variable);
    if (value == nullptr)
      fail("variable ", quote(graph_.variables[variable].name),
           " is read where it is dead, or outside its loop");
    return body_.bring(*value);
  }

  // At the top, each variable is a value of its own, so that it can be fetched from a converted file.
  void bind(int variable, Expr value) {
    if (outer_ == nullptr && value.type().plain()) {
      const std::string_view name = graph_.variables[variable].name;
      const std::string& taken = body_.builder().graph().values[value].name;
      if (!taken.empty() && taken != name) value = value.apply("identity");
      body_.builder().set_name(value, name);
    }
    values_.insert_or_assign(variable, value);
  }

  void lower(const Op& op, int group) {
    GraphBuilder& builder = body_.builder();
    const Variable& variable = graph_.variables[op.outputs[0]];
    builder.set_origin(op.name);
    if (group != kNoGroup) {
      op.role == Role::kExit ? lower_loop(schedule_.groups[group])
                             : lower_conditional(schedule_.groups[group]);
    } else if (op.role == Role::kComputed) {
      lower_computed(op);
    } else if (op.role == Role::kConstant) {
      bind(op.outputs[0], {builder, builder.constant(value_of(variable))});
    } else if (op.role == Role::kPlaceholder) {
      require(outer_ == nullptr, ErrorCode::kUnsupported, "it is a placeholder inside a loop or a branch");
      bind(op.outputs[0], add_placeholder(builder, variable));
    } else {
      require(op.role != Role::kMerge, "it is read outside its loop");
      for (const int output : op.outputs) values_.insert_or_assign(output, get(op.inputs[0]));
    }
  }

  void lower_computed(const Op& op) {
    std::vector<Expr> inputs(op.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (reads_input(op, i)) inputs[i] = get(op.inputs[i]);
    }
    std::vector<Expr> assertions;
    for (const int dependency : op.dependencies) {
      if (schedule_.entries[graph_.variables[dependency].producer].vouches)
        assertions.push_back(get(dependency));
    }
    const std::vector<Expr> results = Call(graph_, op, body_.builder(), std::move(inputs)).lower();
    for (size_t i = 0; i < results.size(); ++i) bind(op.outputs[i], after(assertions, results[i]));
  }

  // Makes a value depend on assertions, which would otherwise never run.
  static Expr after(const std::vector<Expr>& assertions, Expr value) {
    if (assertions.empty() || !value.type().plain()) return value;
    GraphBuilder& builder = value.builder();
    std::vector<ValueId> inputs = {value};
    for (const Expr assertion : assertions) inputs.push_back(assertion.with("or", assertion.scalar(1)));
    return {builder, builder.add("assert", inputs)};
  }

  void bind_group(const Group& group, const std::vector<ValueId>& results) {
    for (size_t i = 0; i < results.size(); ++i)
      bind(graph_.ops[group.ops[i]].outputs[0], {body_.builder(), results[i]});
  }

  std::vector<Expr> compute_branch(const Group& group, Body& body, bool holds) {
    const Outcome outcome{group.predicate, holds};
    std::vector<int> inputs;
    for (const int merge : group.ops) {
      const std::vector<int>& both_inputs = graph_.ops[merge].inputs;
      const Guard first = place_of(graph_, schedule_, both_inputs[0]).guard;
      inputs.push_back(both_inputs[std::binary_search(first.begin(), first.end(), outcome) ? 0 : 1]);
    }
    std::vector<Expr> results = Scope(*this, body, place_.frame, {outcome}).compute(inputs);
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = as_declared(results[i], graph_.variables[graph_.ops[group.ops[i]].outputs[0]]);
    return results;
  }

  void lower_conditional(const Group& group) {
    Body if_true(&body_);
    Body if_false(&body_);
    const std::vector<Expr> true_results = compute_branch(group, if_true, true);
    const std::vector<Expr> false_results = compute_branch(group, if_false, false);
    std::vector<ValueId> arguments;
    const std::vector<ValueId> some = if_true.captured();
    const std::vector<ValueId> others = if_false.captured();
    std::set_union(some.begin(), some.end(), others.begin(), others.end(), std::back_inserter(arguments));
    const Subgraphs branches = {if_true.finish_subgraph(arguments, true_results),
                                if_false.finish_subgraph(arguments, false_results)};
    arguments.insert(arguments.begin(), get(group.predicate).cast(DType::kBool));
    bind_group(group,
               body_.builder().add_multi("if", arguments, {}, static_cast<int>(group.ops.size()), branches));
  }

  // Computes `variables` inside a loop whose merges hold `state`.
  std::vector<Expr> compute_in_loop(const Group& group, Body& body, const std::vector<Expr>& state,
                                    const Guard& outcomes, const std::vector<int>& variables) const {
    Scope inside(*this, body, group.loop, outcomes);
    for (size_t i = 0; i < state.size(); ++i)
      inside.bind(graph_.ops[schedule_.frames[group.loop].merges[i]].outputs[0], state[i]);
    return inside.compute(variables);
  }

  Expr loop_condition(const Group& group, Body& body, const std::vector<Expr>& state) const {
    return compute_in_loop(group, body, state, {}, {group.predicate})[0].cast(DType::kBool);
  }

  std::vector<int> merge_inputs(const Group& group, Role role) const {
    std::vector<int> inputs;
    for (const int merge : schedule_.frames[group.loop].merges)
      inputs.push_back(merge_input(graph_, graph_.ops[merge], role));
    return inputs;
  }

  // Lowers one round, and the test for the next. Returns nothing if `types` turned out too narrow.
  std::optional<std::vector<Expr>> compute_round(const Group& group, Body& body,
                                                 std::vector<ValueType>& types) const {
    body.add_input({DType::kInt64, {}});
    body.add_input({DType::kBool, {}});
    std::vector<Expr> state;
    state.reserve(types.size());
    for (const ValueType& type : types) state.push_back(body.add_input(type));
    state = compute_in_loop(group, body, state, {{group.predicate, true}},
                            merge_inputs(group, Role::kNextIteration));
    bool widened = false;
    for (size_t i = 0; i < types.size(); ++i) {
      if (state[i].type().plain()) state[i] = state[i].cast(types[i].dtype);
      widened = widen(types[i], state[i].type()) || widened;
    }
    if (widened) return std::nullopt;
    const Expr goes_on = loop_condition(group, body, state);
    state.insert(state.begin(), goes_on);
    return state;
  }

  std::vector<Expr> add_loop(const Group& group, const std::vector<Expr>& initial) {
    std::vector<ValueId> inputs = {kNoValue, loop_condition(group, body_, initial)};
    std::vector<ValueType> types;
    for (const Expr value : initial) {
      inputs.push_back(value);
      types.push_back(value.type());
    }
    for (;;) {
      Body round(&body_);
      const auto results = compute_round(group, round, types);
      if (!results) continue;
      const std::vector<ValueId> arguments = round.captured();
      inputs.insert(inputs.end(), arguments.begin(), arguments.end());
      const auto count = static_cast<int>(initial.size());
      body_.builder().set_origin(graph_.ops[group.ops[0]].name);
      std::vector<Expr> last;
      for (const ValueId value : body_.builder().add_multi("loop", inputs, {{"carried", count}}, count,
                                                           {round.finish_subgraph(arguments, *results)})) {
        last.emplace_back(body_.builder(), value);
      }
      return last;
    }
  }

  void lower_loop(const Group& group) {
    const std::vector<Expr> last =
        add_loop(group, compute_in_loop(group, body_, {}, {}, merge_inputs(group, Role::kEnter)));
    std::vector<int> leaving;
    for (const int exit : group.ops) leaving.push_back(graph_.ops[exit].inputs[0]);
    const std::vector<Expr> results =
        compute_in_loop(group, body_, last, {{group.predicate, false}}, leaving);
    bind_group(group, {results.begin(), results.end()});
  }

  Import& import_;
  const FlatGraph& graph_;
  const Schedule& schedule_;
  Body& body_;
  const Scope* outer_ = nullptr;
  int depth_ = 0;
  Place place_;
  std::unordered_map<int, Expr> values_;
};

}  // namespace

Graph build_graph(const FlatGraph& graph, const Schedule& schedule, const std::vector<int>& results,
                  const Limits& limits) {
  Import import{graph, schedule, limits};
  Body top;
  const std::vector<Expr> values = Scope(import, top).compute(results);
  for (size_t i = 0; i < results.size(); ++i)
    top.builder().output(graph.variables[results[i]].name, values[i]);
  return std::move(top).finish();
}

}  // namespace weft::samediff
