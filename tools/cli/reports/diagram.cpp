#include "tools/cli/reports/diagram.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/cli/console.h"

namespace weft::cli {
namespace {

constexpr size_t kNoBox = SIZE_MAX;
constexpr size_t kMostDetails = 24;
constexpr size_t kLongestDetail = 200;

// What the plans know of each node and value, with the graph's own types where they know nothing.
class Planned {
 public:
  Planned(const Model& model, std::span<const Plan* const> plans)
      : model_(model),
        end_(plans.empty() ? 0 : model.program().stages[plans.size() - 1].end),
        streams_(model.graph().nodes.size(), kNoStream),
        layouts_(model.graph().values.size()) {
    for (const Plan* plan : plans) {
      for (const Step& step : plan->steps) add(*plan, step);
    }
  }

  std::string type_of(ValueId value) const {
    return layouts_[value] != nullptr ? str(*layouts_[value])
                                      : model_.describe(model_.graph().values[value].type);
  }

  std::string place_of(NodeId id) const {
    const Node& node = model_.graph().nodes[id];
    const std::string device = node.on_cpu() ? "cpu" : printable(node.device);
    if (streams_[id] != kNoStream) return str(device, ", stream ", streams_[id]);
    if (node.op->view != nullptr) return "view";
    return id < end_ ? "needs no kernel" : device;
  }

 private:
  static constexpr int kNoStream = -1;

  // A view has no step, so its shape comes from the kernel that reads it.
  void add(const Plan& plan, const Step& step) {
    if (step.kind != Step::Kind::kLaunch || step.node == kNoNode) return;
    const Node& node = model_.graph().nodes[step.node];
    if (step.op != node.op) return;
    streams_[step.node] = step.stream;
    const Tensor* operand = &plan.tensors[step.first_tensor];
    for (const std::vector<ValueId>* values : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *values) {
        if (value != kNoValue) layouts_[value] = operand;
        ++operand;
      }
    }
  }

  const Model& model_;
  NodeId end_;
  std::vector<int> streams_;
  std::vector<const Tensor*> layouts_;
};

std::vector<std::string> details_of(const Graph& graph, const Node& node, const Planned& planned) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    const Value& value = graph.values[node.inputs[i]];
    lines.push_back(str(node.op->input_port(i).name, ": ", value.constant.defined() ? "constant " : "",
                        planned.type_of(node.inputs[i]), ' ', value.name));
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

Box box_of(const Graph& graph, NodeId id, const Planned& planned) {
  const Node& node = graph.nodes[id];
  std::vector<std::string> shapes;
  shapes.reserve(node.outputs.size());
  for (const ValueId output : node.outputs) shapes.push_back(planned.type_of(output));
  const auto is_other = [&](const std::string& name) { return name != node.name; };
  return {.title = printable(node.op->name),
          .name = printable(node.name),
          .shapes = joined(shapes),
          .place = planned.place_of(id),
          .details = details_of(graph, node, planned),
          .fused = static_cast<size_t>(std::ranges::count_if(node.fused_from, is_other))};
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

std::string Diagram::color_of(const Box& box) const {
  return box.kind == Box::Kind::kNode ? color_of(box.seconds) : "#e3edf9";
}

std::string Diagram::time_of(const Box& box) const {
  return box.seconds > 0
             ? str(format_seconds(box.seconds), ", ", fixed(100 * box.seconds / total_seconds, 1), '%')
             : "";
}

Diagram make_diagram(std::string_view title, std::string_view remark, const Model& model,
                     std::span<const Plan* const> plans, std::span<const double> seconds) {
  const Graph& graph = model.graph();
  Diagram diagram{.title = printable(title), .remark = printable(remark)};
  std::vector<size_t> box_of_value(graph.values.size(), kNoBox);
  const auto connect = [&](ValueId value) {
    if (box_of_value[value] != kNoBox) diagram.boxes.back().sources.push_back(box_of_value[value]);
  };
  for (const GraphInput& input : graph.inputs) {
    box_of_value[input.value] = diagram.boxes.size();
    diagram.boxes.push_back(
        {Box::Kind::kInput, "input", printable(input.name), model.describe(graph.values[input.value].type)});
  }
  const Planned planned(model, plans);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    for (const ValueId output : node.outputs) box_of_value[output] = diagram.boxes.size();
    Box& box = diagram.boxes.emplace_back(box_of(graph, id, planned));
    for_each_operand(node, connect);
    std::sort(box.sources.begin(), box.sources.end());
    box.sources.erase(std::unique(box.sources.begin(), box.sources.end()), box.sources.end());
    box.seconds = seconds.empty() ? 0 : seconds[id];
    diagram.total_seconds += box.seconds;
    diagram.most_seconds = std::max(diagram.most_seconds, box.seconds);
  }
  for (const GraphOutput& output : graph.outputs) {
    diagram.boxes.push_back(
        {Box::Kind::kOutput, "output", printable(output.name), planned.type_of(output.value)});
    connect(output.value);
  }
  return diagram;
}

std::string to_dot(const Diagram& diagram) {
  std::string text =
      str("digraph model {\n  label=", dot_string(std::array{diagram.title, diagram.remark}),
          "; labelloc=t; fontname=\"sans-serif\"; fontsize=10;\n"
          "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=10];\n");
  for (size_t id = 0; id < diagram.boxes.size(); ++id) {
    const Box& box = diagram.boxes[id];
    text += str("  n", id, " [label=",
                dot_string(std::array{box.title, box.name, box.shapes, box.place, diagram.time_of(box)}),
                ", fillcolor=\"", diagram.color_of(box), '"',
                box.details.empty() ? "" : str(", tooltip=", dot_string(box.details)), "];\n");
    for (const size_t source : box.sources) text += str("  n", source, " -> n", id, ";\n");
  }
  return text + "}\n";
}

}  // namespace weft::cli
