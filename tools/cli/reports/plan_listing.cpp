#include "tools/cli/reports/plan_listing.h"

#include <map>

#include "runtime/device/gpu.h"
#include "tools/cli/console.h"

namespace weft::cli {
namespace {

using NamesByReason = std::map<std::string, std::vector<std::string_view>>;

std::string place_of(const Plan& plan, Location location) {
  if (location.buffer == kNoBuffer) return "constant";
  const PlanBuffer& buffer = plan.buffers[plan.home_of(location.buffer)];
  if (buffer.kind == PlanBuffer::Kind::kArena)
    return str(buffer.memory == Memory::kHost ? "" : "GPU ", "arena+", buffer.offset + location.offset);
  return str(buffer.kind == PlanBuffer::Kind::kInput ? "input " : "output ", buffer.index);
}

std::string original_names(const Node& node) {
  return node.fused_from.empty() ? node.name : str(node.name, " (with ", joined(node.fused_from), ')');
}

std::vector<std::string> step_cells(const Graph& graph, const Plan& plan, const Step& step) {
  if (step.kind == Step::Kind::kSignal) return {str("signal event ", step.event)};
  if (step.kind == Step::Kind::kWait) return {str("wait for event ", step.event)};
  std::vector<std::string> results;
  for (int i = 0; i < step.output_count; ++i) {
    const int tensor = step.first_tensor + step.input_count + i;
    results.push_back(str(plan.tensors[tensor], " at ", place_of(plan, plan.locations[tensor])));
  }
  std::string kernel = step.op->name;
  if (step.kind == Step::Kind::kTransfer) {
    const PlanBuffer& target = plan.buffers[plan.locations[step.first_tensor + 1].buffer];
    kernel = target.memory == Memory::kHost ? "download" : "upload";
  }
  return {kernel, step.node != kNoNode ? original_names(graph.nodes[step.node]) : "", joined(results)};
}

// A view runs nowhere.
void collect_cpu_nodes(const Model& model, const Graph& graph, NamesByReason& names) {
  for (const Node& node : graph.nodes) {
    if (node.on_cpu() && node.op->view == nullptr) names[model.placement_reason(node)].push_back(node.name);
    for (const auto& subgraph : node.subgraphs) collect_cpu_nodes(model, *subgraph, names);
  }
}

}  // namespace

void print_plans(const Model& model, std::span<const Plan* const> plans) {
  for (const Plan* plan : plans) {
    print_line("\nPlan: ", counted(std::ssize(plan->steps), "step"), " on ",
               counted(plan->stream_count, "stream"));
    Table table("rlrlll");
    table.add({"step", "device", "stream", "kernel", "node", "results"});
    for (size_t index = 0; index < plan->steps.size(); ++index) {
      const Step& step = plan->steps[index];
      std::vector<std::string> cells = step_cells(model.graph(), *plan, step);
      const std::string_view device = step.memory == Memory::kHost ? "cpu" : model.gpu()->name();
      cells.insert(cells.begin(), {str(index), str(device), str(step.stream)});
      table.add(std::move(cells));
    }
    table.print("  ");
  }
}

void print_cpu_nodes(const Model& model) {
  NamesByReason by_reason;
  collect_cpu_nodes(model, model.graph(), by_reason);
  print_line("\nOn the CPU", by_reason.empty() ? ": none" : ", and why");
  for (const auto& [reason, names] : by_reason) print_line("  ", reason, ": ", quote_all(names));
}

}  // namespace weft::cli
