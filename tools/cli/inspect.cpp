#include <algorithm>
#include <map>

#include "graph/format/container.h"
#include "graph/format/json_graph.h"
#include "graph/format/json_text.h"
#include "graph/format/weft_file.h"
#include "graph/io/atomic_file.h"
#include "graph/io/paths.h"
#include "graph/load.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/diagram.h"
#include "tools/cli/input_flags.h"
#include "tools/cli/plan_listing.h"
#include "tools/cli/profiler.h"

namespace weft::cli {
namespace {

constexpr size_t kLongestMetadata = 100;
constexpr size_t kLineWidth = 100;

// What a graph and its subgraphs consist of.
struct Census {
  explicit Census(const Graph& graph) { add(graph); }

  void add(const Graph& graph) {
    for (const Value& value : graph.values) add(value.constant);
    for (const GraphInput& input : graph.inputs) add(input.default_value);
    for (const Node& node : graph.nodes) {
      ++ops[node.op->name];
      ++nodes;
      for (const auto& subgraph : node.subgraphs) add(*subgraph);
    }
  }

  void add(const Tensor& weight) {
    if (weight.defined()) weight_bytes += weight.byte_size();
    if (weight.kind() != ValueKind::kSequence) return;
    for (const Tensor& item : weight.items()) add(item);
  }

  void print(std::string_view heading) const {
    std::vector<std::pair<std::string_view, int64_t>> sorted(ops.begin(), ops.end());
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    print_line('\n', heading, ": ", counted(nodes, "node"));
    std::string line;
    for (const auto& [op, count] : sorted) {
      if (line.size() > kLineWidth - op.size()) print_line(std::exchange(line, ""), ',');
      line += str(line.empty() ? "  " : ", ", count, ' ', printable(op));
    }
    if (!line.empty()) print_line(line);
  }

  std::string json() const {
    JsonObject counts;
    for (const auto& [op, count] : ops) counts.integer(op, count);
    return counts.row();
  }

  std::map<std::string_view, int64_t> ops;
  int64_t nodes = 0;
  int64_t weight_bytes = 0;
};

// What a run would take. Nothing runs, so what follows a data-dependent shape is not planned.
struct Cost {
  std::vector<const Plan*> plans;
  bool planned = false;
  bool complete = false;
  std::string remark;  // The inputs that it is for, or why there is no plan.
  int64_t arena_bytes = 0;
  double flops = 0;
};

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

struct Summary {
  std::string_view format;
  std::string_view packing;
  bool verified;
  Census stored;
  const Model& model;
  const Cost& cost;

  void print(const std::string& path) const {
    const Graph& graph = model.graph();
    print_line(printable(path), ": ", format, packing.empty() ? "" : ", packed for ", packing,
               verified ? ", checksums verified" : "");
    Table metadata("ll");
    for (const auto& [key, value] : graph.metadata) {
      metadata.add(
          {key, value.size() > kLongestMetadata ? value.substr(0, kLongestMetadata) + "..." : value});
    }
    metadata.print("  ");
    Table inputs("lll");
    Table outputs("ll");
    for (const GraphInput& input : graph.inputs) {
      inputs.add({input.name, model.describe(graph.values[input.value].type),
                  input.default_value.defined() ? "has a default" : ""});
    }
    for (const GraphOutput& output : graph.outputs)
      outputs.add({output.name, model.describe(graph.values[output.value].type)});
    print_line("\nInputs", graph.inputs.empty() ? ": none" : "");
    inputs.print("  ");
    print_line("Outputs");
    outputs.print("  ");
    stored.print("As loaded");
    Census(graph).print("As run");
    print_line("\nWeights  ", format_bytes(stored.weight_bytes));
    const char* bound = cost.complete ? "" : "at least ";
    if (cost.planned) {
      print_line("Arena    ", bound, format_bytes(cost.arena_bytes), "\nWork     ", bound,
                 format_count(cost.flops), "FLOP");
    }
    print_line(cost.remark);
  }

  std::string json() const {
    const Graph& graph = model.graph();
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    JsonObject metadata;
    for (const GraphInput& input : graph.inputs) {
      inputs.push_back(
          value_json(model, input.name, graph.values[input.value].type, input.default_value.defined()));
    }
    for (const GraphOutput& output : graph.outputs) {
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
        .add("op_counts", stored.json())
        .add("optimized_op_counts", Census(graph).json())
        .integer("weight_bytes", stored.weight_bytes)
        .add("arena_bytes", cost.planned ? str(cost.arena_bytes) : "null")
        .add("flops", cost.planned ? fixed(cost.flops, 0) : "null")
        .flag("fully_planned", cost.complete)
        .add("metadata", metadata.column())
        .column();
  }
};

std::string_view packing_of(const Bytes& file) {
  if (!is_weft(file) || read_header(file).packed_graph.size == 0) return "";
  return read_header(file).packing_key == packing_key() ? "this build and CPU" : "another build or CPU";
}

void emit(const std::string& path, const std::string& text) {
  path.empty() || path == "-" ? print_text(text) : write_file(path, text);
}

class Inspect final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("MODEL", path_, "A .weft, .json, .onnx or .fb file");
    flags.flag("--json", json_, "Print the summary as JSON");
    flags.flag("--verify", verify_, "Check the weights of a .weft file against their checksum");
    flags.flag("--plan", plan_, "List the steps of a run, with their streams and memory");
    flags.optional_text("--dot [FILE]", dot_path_, "Draw the graph for Graphviz");
    flags.optional_text("--html [FILE]", html_path_, "Draw the graph as one self-contained page");
    flags.text("--profile TRACE", trace_path_, "Colour a drawing by time, from `weft profile --trace`");
    model_flags_.declare_fetch(flags);
    input_flags_.declare(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft inspect model.onnx --shape batch=8\n"
        "  weft inspect model.onnx --html graph.html     # as it runs; add -O0 for the graph as written\n"
        "  weft inspect model.weft --verify");
  }

  int run() override {
    if (!trace_path_.empty() && !dot_path_ && !html_path_)
      throw UsageError("--profile goes with --dot or --html");
    if (json_ && plan_) throw UsageError("--plan is a listing for people, and does not go with --json");
    std::optional<Progress> progress(str("loading ", printable(path_)));
    const Bytes file = model_flags_.open(path_);
    Graph graph = model_flags_.read(file, path_);
    const bool verified = verify_ && verify(file);
    Census stored(graph);
    const std::unique_ptr<Context> context =
        model_flags_.make_context(model_flags_.prepare(std::move(graph), model_flags_.model_options()));
    const Cost cost = estimate(*context);
    progress.reset();

    if (dot_path_ || html_path_) {
      draw(context->model(), cost);
      return kSuccess;
    }
    const Summary summary{format_name(file), packing_of(file), verified,
                          std::move(stored), context->model(), cost};
    json_ ? print_line(summary.json()) : summary.print(path_);
    if (plan_) print_plans(context->model().graph(), cost.plans);
    return kSuccess;
  }

 private:
  bool verify(const Bytes& file) const {
    if (!is_weft(file)) {
      warn("only a .weft file has checksums to verify");
      return false;
    }
    with_context([&] { return printable(path_); }, [&] { verify_weft(file); });
    return true;
  }

  Cost estimate(Context& context) const {
    const Model& model = context.model();
    input_flags_.given(model, model_flags_).bind(context);  // What the user gave has to be right.
    Cost cost;
    try {
      const Inputs inputs = input_flags_.given_or_random(model, model_flags_);
      inputs.bind(context);
      cost.plans = context.plans();
      cost.remark = str("(for the inputs: ", describe_inputs(model, inputs), ')');
    } catch (const Error& error) {
      cost.remark =
          str("No plan for the arena and the work: ", printable(error.what()), ". --shape sets sizes.");
      return cost;
    }
    cost.planned = true;
    cost.complete = cost.plans.size() == model.program().stages.size();
    for (const Plan* plan : cost.plans) {
      cost.arena_bytes = std::max(cost.arena_bytes, plan->arena_bytes);
      for (const Step& step : plan->steps) cost.flops += step.flops;
    }
    return cost;
  }

  void draw(const Model& model, const Cost& cost) const {
    const std::vector<double> seconds =
        trace_path_.empty() ? std::vector<double>() : read_trace(trace_path_, model.graph());
    const Diagram diagram = make_diagram(file_name_of(path_), model, cost.plans, seconds);
    if (dot_path_) emit(*dot_path_, to_dot(diagram));
    if (html_path_) emit(*html_path_, to_html(diagram));
  }

  std::string path_;
  bool json_ = false;
  bool verify_ = false;
  bool plan_ = false;
  std::optional<std::string> dot_path_;
  std::optional<std::string> html_path_;
  std::string trace_path_;
  InputFlags input_flags_;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_inspect() { return std::make_unique<Inspect>(); }

}  // namespace weft::cli
