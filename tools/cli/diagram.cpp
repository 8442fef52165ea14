#include "tools/cli/diagram.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/cli/console.h"

namespace weft::cli {
namespace {

constexpr size_t kNoBox = SIZE_MAX;
constexpr size_t kMostDetails = 24;
constexpr size_t kLongestDetail = 200;

// What a plan knows of a node.
struct Placement {
  int stream = 0;
  std::span<const Tensor> outputs;
};

std::vector<Placement> placements(const Graph& graph, std::span<const Plan* const> plans) {
  std::vector<Placement> placed(graph.nodes.size());
  for (const Plan* plan : plans) {
    for (const Step& step : plan->steps) {
      if (step.kind != Step::Kind::kLaunch || step.node == kNoNode || step.op != graph.nodes[step.node].op)
        continue;
      placed[step.node] = {
          step.stream,
          std::span(plan->tensors).subspan(step.first_tensor + step.input_count, step.output_count)};
    }
  }
  return placed;
}

std::vector<std::string> details_of(const Model& model, const Node& node) {
  const Graph& graph = model.graph();
  std::vector<std::string> lines;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    const Value& value = graph.values[node.inputs[i]];
    lines.push_back(str(node.op->input_port(i).name, ": ", value.constant.defined() ? "constant " : "",
                        model.describe(value.type), ' ', value.name));
  }
  for (const auto& [name, value] : node.attrs) lines.push_back(str(name, " = ", value));
  for (const auto& subgraph : node.subgraphs)
    lines.push_back(str("a subgraph of ", counted(std::ssize(subgraph->nodes), "node")));
  for (const std::string& name : node.fused_from) lines.push_back(str("fused with ", name));
  if (lines.size() > kMostDetails) {
    lines.resize(kMostDetails);
    lines.emplace_back("...");
  }
  for (std::string& line : lines) line = printable(line.substr(0, kLongestDetail));
  return lines;
}

Box box_of(const Model& model, const Node& node, const Placement& placement) {
  std::vector<std::string> shapes;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    shapes.push_back(i < placement.outputs.size()
                         ? str(placement.outputs[i])
                         : model.describe(model.graph().values[node.outputs[i]].type));
  }
  const std::string device = node.on_cpu() ? "cpu" : printable(node.device);
  return {.title = printable(node.op->name),
          .name = printable(node.name),
          .shapes = joined(shapes),
          .place = !placement.outputs.empty() ? str(device, ", stream ", placement.stream)
                   : node.op->view != nullptr ? "view"
                                              : device,
          .details = details_of(model, node)};
}

std::string dot_string(std::span<const std::string> lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    if (!text.empty()) text += "\\n";
    for (const char letter : line) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter == '&' ? "&amp;" : std::string(1, letter);  // Graphviz reads entities in any label.
    }
  }
  return str('"', text, '"');
}

}  // namespace

std::string Diagram::color_of(double seconds) const {
  constexpr std::array kHottest = {0xf5, 0x8a, 0x3c};
  constexpr std::string_view kHex = "0123456789abcdef";
  const double heat = most_seconds > 0 && std::isfinite(most_seconds) ? seconds / most_seconds : 0;
  std::string color = "#";
  for (const int hottest : kHottest) {
    const auto level = static_cast<size_t>(std::lround(0xff + (hottest - 0xff) * heat));
    color += str(kHex[level / 16], kHex[level % 16]);
  }
  return color;
}

std::string Diagram::time_of(const Box& box) const {
  return box.seconds > 0
             ? str(format_seconds(box.seconds), ", ", fixed(100 * box.seconds / total_seconds, 1), '%')
             : "";
}

Diagram make_diagram(std::string_view title, const Model& model, std::span<const Plan* const> plans,
                     std::span<const double> seconds) {
  const Graph& graph = model.graph();
  Diagram diagram{.title = printable(title)};
  std::vector<size_t> box_of_value(graph.values.size(), kNoBox);
  const auto connect = [&](ValueId value) {
    if (box_of_value[value] != kNoBox) diagram.boxes.back().sources.push_back(box_of_value[value]);
  };
  for (const GraphInput& input : graph.inputs) {
    box_of_value[input.value] = diagram.boxes.size();
    diagram.boxes.push_back(
        {Box::Kind::kInput, "input", printable(input.name), model.describe(graph.values[input.value].type)});
  }
  const std::vector<Placement> placed = placements(graph, plans);
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    for (const ValueId output : node.outputs) box_of_value[output] = diagram.boxes.size();
    Box& box = diagram.boxes.emplace_back(box_of(model, node, placed[id]));
    for_each_operand(node, connect);
    std::sort(box.sources.begin(), box.sources.end());
    box.sources.erase(std::unique(box.sources.begin(), box.sources.end()), box.sources.end());
    box.seconds = seconds.empty() ? 0 : seconds[id];
    diagram.total_seconds += box.seconds;
    diagram.most_seconds = std::max(diagram.most_seconds, box.seconds);
  }
  for (const GraphOutput& output : graph.outputs) {
    diagram.boxes.push_back({Box::Kind::kOutput, "output", printable(output.name),
                             model.describe(graph.values[output.value].type)});
    connect(output.value);
  }
  return diagram;
}

std::string to_dot(const Diagram& diagram) {
  std::string text =
      "digraph model {\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", "
      "fontsize=10];\n";
  for (size_t id = 0; id < diagram.boxes.size(); ++id) {
    const Box& box = diagram.boxes[id];
    text += str("  n", id, " [label=",
                dot_string(std::array{box.title, box.name, box.shapes, box.place, diagram.time_of(box)}),
                ", fillcolor=\"", box.kind == Box::Kind::kNode ? diagram.color_of(box.seconds) : "#e3edf9",
                '"', box.details.empty() ? "" : str(", tooltip=", dot_string(box.details)), "];\n");
    for (const size_t source : box.sources) text += str("  n", source, " -> n", id, ";\n");
  }
  return text + "}\n";
}

}  // namespace weft::cli
