#include "tools/cli/reports/summary.h"

#include <algorithm>

#include "graph/format/json_graph.h"
#include "graph/format/json_text.h"
#include "graph/streaming/timing.h"
#include "tools/cli/console.h"

namespace weft::cli {
namespace {

constexpr size_t kLongestMetadata = 100;
constexpr size_t kLineWidth = 100;

int64_t bytes_of(const Tensor& weight) {
  if (weight.kind() != ValueKind::kSequence) return weight.defined() ? weight.byte_size() : 0;
  int64_t bytes = 0;
  for (const Tensor& item : weight.items()) bytes += bytes_of(item);
  return bytes;
}

void count_into(Census& census, const Graph& graph) {
  for (const Value& value : graph.values) census.weight_bytes += bytes_of(value.constant);
  for (const GraphInput& input : graph.inputs) census.weight_bytes += bytes_of(input.default_value);
  for (const Node& node : graph.nodes) {
    ++census.ops[node.op->name];
    ++census.nodes;
    for (const auto& subgraph : node.subgraphs) count_into(census, *subgraph);
  }
}

void print_ops(std::string_view heading, const Census& census) {
  std::vector<std::pair<std::string_view, int64_t>> sorted(census.ops.begin(), census.ops.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  print_line('\n', heading, ": ", counted(census.nodes, "node"));
  std::string line;
  for (const auto& [op, count] : sorted) {
    if (!line.empty() && line.size() + op.size() > kLineWidth) print_line(std::exchange(line, ""), ',');
    line += str(line.empty() ? "  " : ", ", count, ' ', printable(op));
  }
  if (!line.empty()) print_line(line);
}

std::string ops_json(const Census& census) {
  JsonObject counts;
  for (const auto& [op, count] : census.ops) counts.integer(op, count);
  return counts.row();
}

std::string value_json(const Model& model, std::string_view name, const ValueType& type, bool has_default) {
  std::vector<std::string> names;
  for (const Dim dim : type.dims) names.emplace_back(model.dim_name(dim));
  JsonObject entry;
  entry.text("name", name)
      .text("dtype", dtype_name(type.dtype))
      .add("shape", type.ranked ? json_shape(type.dims, names) : "null");
  if (type.kind == ValueKind::kSequence) entry.flag("sequence", true);
  if (type.optional) entry.flag("optional", true);
  if (has_default) entry.flag("has_default", true);
  return entry.row();
}

/// At the start, for state that grows.
int64_t state_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const GraphInput& state : graph.state()) {
    const ValueType& type = graph.values[state.value].type;
    bytes = checked_add(bytes, type.static_shape() ? byte_size(type.dtype, element_count(to_shape(type.dims)))
                                                   : bytes_of(state.default_value));
  }
  return bytes;
}

}  // namespace

Census::Census(const Graph& graph) { count_into(*this, graph); }

void Summary::print(const std::string& path) const {
  const Graph& graph = model.graph();
  print_line(printable(path), ": ", format, packing.empty() ? "" : ", packed for ", packing,
             verified ? ", checksums verified" : "");
  Table metadata("ll");
  for (const auto& [key, value] : graph.metadata) {
    metadata.add({key, str(value.substr(0, kLongestMetadata), value.size() > kLongestMetadata ? "..." : "")});
  }
  metadata.print("  ");
  Table inputs("lll");
  Table outputs("lll");
  for (const GraphInput& input : graph.caller_inputs()) {
    inputs.add({input.name, model.describe(graph.values[input.value].type),
                input.default_value.defined() ? "has a default" : ""});
  }
  for (const GraphOutput& output : graph.caller_outputs()) {
    const std::optional<OutputTiming> timing = output_timing(graph, output);
    outputs.add(
        {output.name, model.describe(graph.values[output.value].type),
         timing ? str("delayed by ", counted(timing->delay, "step"), " along axis ", timing->axis) : ""});
  }
  print_line("\nInputs", graph.caller_inputs().empty() ? ": none" : "");
  inputs.print("  ");
  print_line("Outputs");
  outputs.print("  ");
  print_ops("As loaded", stored);
  print_ops("As run", Census(graph));
  print_line("\nWeights  ", format_bytes(stored.weight_bytes));
  if (graph.state_count > 0) print_line("State    ", format_bytes(state_bytes(graph)));
  const char* bound = cost.complete ? "" : "at least ";
  if (cost.planned) {
    const std::string on_gpu =
        model.gpu() != nullptr ? str(", and ", format_bytes(cost.arena_bytes.device), " on the GPU") : "";
    print_line("Arena    ", bound, format_bytes(cost.arena_bytes.host), on_gpu, "\nWork     ", bound,
               format_count(cost.flops), "FLOP");
  }
  print_line(cost.remark);
}

JsonObject Summary::json() const {
  const Graph& graph = model.graph();
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  JsonObject metadata;
  for (const GraphInput& input : graph.caller_inputs()) {
    inputs.push_back(
        value_json(model, input.name, graph.values[input.value].type, input.default_value.defined()));
  }
  for (const GraphOutput& output : graph.caller_outputs()) {
    outputs.push_back(value_json(model, output.name, graph.values[output.value].type, false));
  }
  for (const auto& [key, value] : graph.metadata) metadata.text(key, value);
  return JsonObject()
      .text("format", format)
      .add("packed_for", packing.empty() ? "null" : json_string(packing))
      .flag("verified", verified)
      .add("inputs", json_column(inputs))
      .add("outputs", json_column(outputs))
      .integer("nodes", stored.nodes)
      .add("op_counts", ops_json(stored))
      .add("optimized_op_counts", ops_json(Census(graph)))
      .integer("weight_bytes", stored.weight_bytes)
      .integer("state_bytes", state_bytes(graph))
      .add("arena_bytes", cost.planned ? str(cost.arena_bytes.host) : "null")
      .add("device_arena_bytes", cost.planned ? str(cost.arena_bytes.device) : "null")
      .add("flops", cost.planned ? fixed(cost.flops, 0) : "null")
      .flag("fully_planned", cost.complete)
      .add("metadata", metadata.column());
}

}  // namespace weft::cli
