// Optimised graphs keep their intermediates in layouts of their own, or not at all. So the two configurations
// are compared on the original graph cut short, and the cut is moved by bisection.
#include <algorithm>

#include "graph/passes/pipeline.h"
#include "graph/rebuild.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/input_flags.h"
#include "tools/cli/reports/difference.h"
#include "tools/cli/reports/finite_check.h"

namespace weft::cli {
namespace {

// So that the next state is compared too, and the graph can be cut anywhere.
Graph with_state_as_ports(Graph graph) {
  for (GraphInput& state : std::span(graph.inputs).last(std::exchange(graph.state_count, 0))) {
    const ValueType& type = graph.values[state.value].type;
    if (!state.default_value.defined() && type.plain() && type.static_shape())
      state.default_value = Tensor::zeros(type.dtype, to_shape(type.dims));
  }
  return graph;
}

// The first `count` nodes. Their results that the rest of the graph needs are the outputs.
Graph cut_after(Graph graph, NodeId count) {
  std::vector<bool> needed(graph.values.size());
  for (const GraphOutput& output : graph.outputs) needed[output.value] = true;
  for (size_t id = count; id < graph.nodes.size(); ++id) {
    for_each_operand(graph.nodes[id], [&](ValueId value) { needed[value] = true; });
  }
  graph.outputs.clear();
  for (NodeId id = count; id-- > 0;) {
    for (const ValueId output : graph.nodes[id].outputs) {
      const std::string& name = graph.values[output].name;
      if (needed[output]) graph.outputs.push_back({name.empty() ? graph.nodes[id].name : name, output});
    }
  }
  return rebuild(std::move(graph));
}

// The node of an optimised graph that has taken in `original` and others, if there is one.
const Node* fusion_of(const Node& original, const Graph& optimized) {
  const Node* found = nullptr;
  for (const Node& node : optimized.nodes) {
    const auto& others = node.fused_from;
    const bool has_it =
        node.name == original.name || std::find(others.begin(), others.end(), original.name) != others.end();
    if (has_it && !others.empty()) found = &node;
  }
  return found;
}

struct Outcome {
  std::shared_ptr<const Model> candidate;
  std::vector<Difference> differences;  // By output.

  // The first output that differs, or else their count.
  size_t first_wrong() const {
    return std::find_if(differences.begin(), differences.end(), [](const auto& d) { return d.matters(); }) -
           differences.begin();
  }
  bool diverges() const { return first_wrong() < differences.size(); }
};

class Compare final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("MODEL", path_, "A .weft, .json, .onnx or .fb file");
    tolerance_.declare(flags);
    model_flags_.declare_fetch(flags);
    input_flags_.declare(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft compare model.onnx -i image.npy        # optimised against -O0\n"
        "  weft compare model.onnx --device cuda -O0   # the GPU against the CPU\n"
        "The flags choose what is tried. The reference is always -O0 on the CPU.\n"
        "Inputs that are not given are random.");
  }

  int run() override {
    const ModelOptions options = model_flags_.model_options();
    const Graph graph = rebuild(with_state_as_ports(model_flags_.read(path_)));
    inputs_ = input_flags_.given_or_random(*reference_for(graph), model_flags_);
    const Outcome whole = try_both(graph);

    print_line(options.optimize ? "Optimised" : "-O0", " on ", options.device, ", against -O0 on cpu:");
    Table table("llll");
    for (size_t index = 0; index < graph.outputs.size(); ++index) {
      const Difference& difference = whole.differences[index];
      table.add({graph.outputs[index].name, difference.matters() ? "DIVERGES" : "agrees",
                 str("largest error ", rounded(difference.largest_error, 3)),
                 str("largest value ", rounded(difference.largest_value, 3))});
    }
    table.print("  ");
    if (!whole.diverges()) return kSuccess;
    if (!graph.nodes.empty()) report_first_divergence(graph, whole);
    return kFailure;
  }

 private:
  void report_first_divergence(const Graph& graph, Outcome diverging) const {
    NodeId agreeing_count = 0;
    auto diverging_count = static_cast<NodeId>(graph.nodes.size());
    while (diverging_count - agreeing_count > 1) {
      const NodeId count = agreeing_count + (diverging_count - agreeing_count) / 2;
      Outcome outcome = try_both(cut_after(graph, count));
      (outcome.diverges() ? diverging_count : agreeing_count) = count;
      if (outcome.diverges()) diverging = std::move(outcome);
    }
    const Node& node = graph.nodes[diverging_count - 1];
    const Graph& optimized = diverging.candidate->graph();
    const size_t output = diverging.first_wrong();
    const Difference& difference = diverging.differences[output];
    print_line("The first to diverge is ", describe(graph, node), '.');
    if (const Node* fusion = fusion_of(node, optimized))
      print_line("  ", describe_origin(*fusion), " computes it.");
    print_line("  ", quote(optimized.outputs[output].name), ' ', difference.complaint, '.');
    print_line("  The largest error is ", rounded(difference.largest_error, 3), ", among values of up to ",
               rounded(difference.largest_value, 3), '.');
  }

  std::shared_ptr<const Model> reference_for(Graph graph) const {
    ModelOptions options = model_flags_.model_options();
    options.device = "cpu";
    options.optimize = false;
    for_each_graph(graph, [](Graph& part) {
      for (Node& node : part.nodes) node.device.clear();
    });
    return model_flags_.prepare(std::move(graph), options);
  }

  Outcome try_both(const Graph& graph) const {
    const Progress progress(str("comparing ", counted(std::ssize(graph.nodes), "node")));
    const std::vector<Tensor> expected = inputs_.outputs_of(reference_for(graph));
    Outcome outcome{model_flags_.prepare(graph, model_flags_.model_options())};
    for (const Tensor& actual : inputs_.outputs_of(outcome.candidate)) {
      outcome.differences.push_back(
          find_difference(actual, expected[outcome.differences.size()], tolerance_));
    }
    return outcome;
  }

  std::string path_;
  Tolerance tolerance_;
  InputFlags input_flags_;
  ModelFlags model_flags_;
  Inputs inputs_;
};

}  // namespace

std::unique_ptr<Command> make_compare() { return std::make_unique<Compare>(); }

}  // namespace weft::cli
