#include "tools/cli/plan_listing.h"

#include "tools/cli/console.h"

namespace weft::cli {
namespace {

std::string place_of(const Plan& plan, Location location) {
  if (location.buffer == kNoBuffer) return "constant";
  const PlanBuffer& buffer = plan.buffers[location.buffer];
  if (buffer.kind == PlanBuffer::Kind::kArena) return str("arena+", buffer.offset + location.offset);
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
  return {step.op->name, step.node != kNoNode ? original_names(graph.nodes[step.node]) : "", joined(results)};
}

}  // namespace

void print_plans(const Graph& graph, std::span<const Plan* const> plans) {
  for (const Plan* plan : plans) {
    print_line("\nPlan: ", counted(std::ssize(plan->steps), "step"), " on ",
               counted(plan->stream_count, "stream"));
    Table table("rrlll");
    table.add({"step", "stream", "kernel", "node", "results"});
    for (size_t index = 0; index < plan->steps.size(); ++index) {
      const Step& step = plan->steps[index];
      std::vector<std::string> cells = step_cells(graph, *plan, step);
      cells.insert(cells.begin(), {str(index), str(step.stream)});
      table.add(std::move(cells));
    }
    table.print("  ");
  }
}

}  // namespace weft::cli
