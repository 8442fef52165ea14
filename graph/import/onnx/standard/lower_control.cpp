// If, and the three ops that become a loop.
#include <algorithm>

#include "graph/import/onnx/file/proto.h"
#include "graph/import/onnx/file/types.h"
#include "graph/import/onnx/standard/closure.h"

namespace weft::onnx {
namespace {

using Exprs = std::vector<Expr>;

Exprs inputs_between(const Lowering& n, int64_t first, int64_t last) {
  Exprs inputs;
  for (int64_t index = first; index < last; ++index) inputs.push_back(n.input(static_cast<int>(index)));
  return inputs;
}

void set_outputs(Lowering& n, const Exprs& values) { n.set_outputs({values.begin(), values.end()}); }

// Deals out a body's results from `first` on: the carried values, and then the stacked ones.
void take_results(Iteration& iteration, const Exprs& results, size_t first = 0) {
  const size_t end_of_carried = first + iteration.carried.size();
  require(results.size() >= end_of_carried, "the body has ", results.size(), " outputs; expected at least ",
          end_of_carried);
  iteration.carried.assign(results.begin() + first, results.begin() + end_of_carried);
  iteration.stacked.assign(results.begin() + end_of_carried, results.end());
}

void lower_if(Lowering& n) {
  // Exporters branch on shapes, and then the branch that is not taken may make no sense for these.
  if (const std::optional<double> condition = n.input().number()) {
    n.set_outputs(n.inline_graph(*condition != 0 ? "then_branch" : "else_branch"));
    return;
  }
  Closure first(n);
  Closure second(n);
  const Exprs first_results = first.call("then_branch");
  for (const Expr value : first.captured()) second.capture(value);
  const Exprs second_results = second.call("else_branch");
  std::vector<ValueId> inputs = {n.input()};
  for (const Expr value : second.captured()) {
    first.capture(value);
    inputs.push_back(value);
  }
  n.set_outputs(n.builder().add_multi("if", inputs, {}, static_cast<int>(first_results.size()),
                                      {first.finish(first_results), second.finish(second_results)}));
}

// Some exporters declare the iteration number and the condition as vectors of one element.
Expr as_declared(Expr scalar, const GraphProto& body, size_t input) {
  if (input >= body.inputs.size() || body.inputs[input].type.empty()) return scalar;
  return parse_type(body.inputs[input].type).type.dims.size() == 1 ? scalar.unsqueeze(0) : scalar;
}

void lower_loop(Lowering& n) {
  const GraphProto& body = n.get_graph("body");
  const LoopStart start{n.optional_input(0), n.optional_input(1), inputs_between(n, 2, n.input_count())};
  std::vector<bool> stays_optional;
  Exprs outputs = add_loop(n, start, [&](Iteration& iteration) {
    Exprs arguments = {as_declared(iteration.index, body, 0), as_declared(iteration.condition, body, 1)};
    arguments.insert(arguments.end(), iteration.carried.begin(), iteration.carried.end());
    const Exprs results = iteration.body.call("body", arguments);
    take_results(iteration, results, 1);
    // The specification ignores this in a loop with only a trip count, but it is how exporters write `break`.
    iteration.condition = results[0];
    stays_optional.clear();
    for (const Expr value : iteration.carried) stays_optional.push_back(value.type().optional);
  });
  // A value may start as an optional and leave the body as a plain one, which the Loop's output then is too.
  for (size_t i = 0; i < stays_optional.size(); ++i) {
    if (outputs[i].type().optional && !stays_optional[i]) outputs[i] = outputs[i].apply("optionalValue");
  }
  set_outputs(n, outputs);
}

// If the lengths differ, reading past the shorter ones is the error.
Expr longest(const Exprs& lengths) {
  Expr most = lengths[0];
  for (const Expr length : lengths) {
    const std::optional<double> expected = lengths[0].number();
    if (const std::optional<double> actual = length.number(); actual && expected) {
      require(*actual == *expected, "its inputs have the lengths ", *expected, " and ", *actual,
              "; expected one");
    } else if (ValueId{length} != ValueId{most}) {
      most = most.with("max", length);
    }
  }
  return most;
}

Ints one_each(const Lowering& n, std::string_view name, size_t count) {
  Ints values = n.get_ints(name, Ints(count, 0));
  require(values.size() == count, "'", name, "' has ", values.size(), " entries; expected ", count);
  return values;
}

Expr with_first_axis_at(const Lowering& n, Expr x, int64_t axis) {
  if (axis == 0) return x;
  if (!x.type().ranked) {
    const Expr axes = n.add("range", {}, {{"stop", x.sizes().size(0).fed()}});
    const Fed cut = (axes.with("gather", n.ints({axis})) + 1.0).fed();
    const Expr order = concat({axes.slice(0, 1, cut), n.ints({0}), axes.slice(0, cut, INT64_MAX)});
    return x.apply("transpose", {{"perm", order.fed()}});
  }
  Ints order;
  for (int other = 1; other < x.rank(); ++other) order.push_back(other);
  order.insert(order.begin() + normalize_axis(axis, x.rank()), 0);
  return x.transpose(order);
}

Expr length_along(Expr x, int64_t axis) { return x.size(axis).reshape(Ints{}); }

// `inputs` are the states and then the scanned tensors. They belong to `outer` if that is given.
Exprs scan(const Lowering& n, const Exprs& inputs, Closure* outer) {
  const int64_t count = n.get_int("num_scan_inputs");
  require(count >= 1 && count <= std::ssize(inputs), "num_scan_inputs is ", count, "; expected 1 to ",
          inputs.size());
  const Exprs states(inputs.begin(), inputs.end() - count);
  const Exprs scanned(inputs.end() - count, inputs.end());
  const Ints axes = one_each(n, "scan_input_axes", count);
  const Ints backwards = one_each(n, n.opset() < 9 ? "directions" : "scan_input_directions", count);
  Exprs lengths;
  for (int64_t i = 0; i < count; ++i) lengths.push_back(length_along(scanned[i], axes[i]));

  const auto step = [&](Iteration& iteration) {
    Exprs arguments = iteration.carried;
    for (int64_t i = 0; i < count; ++i) {
      const Expr position = backwards[i] != 0 ? -1.0 - iteration.index : iteration.index;
      arguments.push_back(iteration.body.capture(scanned[i]).with("gather", position, {{"axis", axes[i]}}));
    }
    take_results(iteration, iteration.body.call("body", arguments));
  };
  Exprs results = add_loop(n, {longest(lengths), {}, states}, step, outer);

  const size_t stacked = results.size() - states.size();
  const Ints output_axes = one_each(n, "scan_output_axes", stacked);
  const Ints prepends = one_each(n, "scan_output_directions", stacked);
  for (size_t i = 0; i < stacked; ++i) {
    Expr& result = results[states.size() + i];
    result = with_first_axis_at(n, prepends[i] != 0 ? result.reversed(0) : result, output_axes[i]);
  }
  return results;
}

// In opset 8 every tensor has a batch axis first, and each of its rows is scanned alone.
Exprs scan_batches(const Lowering& n) {
  require(!n.has_input(0), ErrorCode::kUnsupported, "sequence_lens, which opset 9 removed, is not supported");
  require(n.input_count() > 1, "expected at least one tensor to scan");
  const Exprs batches = inputs_between(n, 1, n.input_count());
  Exprs sizes;
  for (const Expr batch : batches) sizes.push_back(length_along(batch, 0));
  return add_loop(n, {longest(sizes), {}, {}}, [&](Iteration& iteration) {
    Exprs rows;
    for (const Expr batch : batches)
      rows.push_back(iteration.body.capture(batch).with("gather", iteration.index));
    iteration.stacked = scan(n, rows, &iteration.body);
  });
}

void lower_scan(Lowering& n) {
  set_outputs(n, n.opset() < 9 ? scan_batches(n) : scan(n, inputs_between(n, 0, n.input_count()), nullptr));
}

bool is_sequence(Expr value) { return value.type().kind == ValueKind::kSequence; }

Exprs call_on_items(const Lowering& n, Closure& body, Expr position) {
  Exprs arguments;
  for (const Expr input : inputs_between(n, 0, n.input_count())) {
    const Expr whole = body.capture(input);
    arguments.push_back(is_sequence(input) ? whole.apply("sequenceAt", {{"position", position.fed()}})
                                           : whole);
  }
  return body.call("body", arguments);
}

void lower_sequence_map(Lowering& n) {
  Exprs lengths = {n.input().apply("sequenceLength")};
  for (const Expr input : inputs_between(n, 1, n.input_count())) {
    if (is_sequence(input)) lengths.push_back(input.apply("sequenceLength"));
  }
  // The results start empty, and only a trial of the body can tell their dtypes.
  Exprs empty;
  Closure trial(n);
  for (const Expr result : call_on_items(n, trial, trial.parameter({DType::kInt64, {}}))) {
    empty.push_back(n.add("sequenceOf", {}, {{"dtype", result.dtype()}}));
  }
  set_outputs(n, add_loop(n, {longest(lengths), {}, empty}, [&](Iteration& iteration) {
                const Exprs items = call_on_items(n, iteration.body, iteration.index);
                for (size_t i = 0; i < items.size(); ++i) {
                  iteration.carried[i] = iteration.carried[i].with("sequenceInsert", items[i]);
                }
              }));
}

}  // namespace

void register_control(LoweringTable& table) {
  table.add("If", lower_if);
  table.add("Loop", lower_loop);
  table.add("Scan", lower_scan);
  table.add("SequenceMap", lower_sequence_map);
}

}  // namespace weft::onnx
