#include "runtime/plan/placement.h"

#include <algorithm>

#include "graph/passes/pipeline.h"
#include "graph/shape_arithmetic.h"
#include "runtime/plan/islands.h"
#include "runtime/plan/program.h"

namespace weft {
namespace {

std::string key_of(const Node& node) { return str(node.name, '\n', node.op->name); }

// A view runs no kernel. It stays on the GPU with its input, and goes there if only the GPU reads it, so that
// an input is uploaded once, whatever views of it are taken.
void place_views(Graph& graph, const std::vector<Node*>& views, std::string_view gpu) {
  std::vector<int> cpu_readers(graph.values.size());
  std::vector<int> gpu_readers(graph.values.size());
  for (Node* view : views) {
    const NodeId producer = graph.values[view->input(0)].producer;
    if (producer != kNoNode) view->device = graph.nodes[producer].device;
  }
  const auto only_gpu_reads = [&](ValueId value) { return cpu_readers[value] == 0; };
  const auto gpu_reads = [&](ValueId value) { return gpu_readers[value] > 0; };
  auto view = views.rbegin();
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (view != views.rend() && *view == &*node) {
      ++view;
      const auto& outputs = node->outputs;
      if (std::all_of(outputs.begin(), outputs.end(), only_gpu_reads) &&
          std::any_of(outputs.begin(), outputs.end(), gpu_reads))
        node->device = gpu;
    }
    if (node->op->reads_only_shape) continue;
    for_each_operand(*node, [&](ValueId value) { ++(node->on_cpu() ? cpu_readers : gpu_readers)[value]; });
  }
}

void find_wanted_gpu(const Graph& graph, std::string& wanted) {
  for (const Node& node : graph.nodes) {
    if (!node.on_cpu() && node.device != wanted) {
      if (wanted.empty() || wanted == "cuda") {
        wanted = node.device;
      } else if (node.device != "cuda") {
        fail(ErrorCode::kUnsupported, describe(node), " asks for ", quote(node.device),
             " and another node for ", quote(wanted), "; a model runs on one GPU");
      }
    }
    for (const auto& subgraph : node.subgraphs) find_wanted_gpu(*subgraph, wanted);
  }
}

}  // namespace

Placement::Placement(Graph& graph, const PlacementRules& rules) {
  for_each_graph(graph, [&](Graph& part) {
    const std::vector<bool> shape_arithmetic = find_shape_arithmetic(part);
    std::vector<Node*> views;
    std::vector<bool> may_return(part.nodes.size());
    const auto reason_for_cpu = [&](Node& node, bool computes_shapes) -> std::string {
      if (rules.gpu.empty()) return "no GPU can be used";
      if (is_eager(part, node)) return "its shapes depend on its data, or it handles sequences or optionals";
      if (computes_shapes) return "shape arithmetic";
      if (node.op->view != nullptr) {
        views.push_back(&node);
        return "a view";
      }
      if (node.device == "cpu") return "it asks for the CPU";
      if (node.device.empty() && !rules.gpu_by_default) return "the model's device";
      return rules.refusal(part, node);
    };
    const auto keep_on_cpu = [&](Node& node, const std::string& reason) {
      node.device = "";
      kept_on_cpu_.try_emplace(key_of(node), reason);
      if (node.op->view == nullptr) kept_on_cpu_.try_emplace(node.name, reason);
    };
    for (size_t id = 0; id < part.nodes.size(); ++id) {
      Node& node = part.nodes[id];
      may_return[id] = node.device.empty();
      if (const std::string reason = reason_for_cpu(node, shape_arithmetic[id]); !reason.empty()) {
        keep_on_cpu(node, reason);
      } else {
        node.device = rules.gpu;
      }
    }
    if (rules.weighs_copies) {
      for (const NodeId id : nodes_not_worth_copying(part)) {
        if (may_return[id])
          keep_on_cpu(part.nodes[id], "the GPU would not save the time that its copies take");
      }
    }
    place_views(part, views, rules.gpu);
  });
}

std::string Placement::reason(const Node& node) const {
  if (node.op->view != nullptr) return "a view";
  if (!node.on_cpu()) return "it has a kernel there";
  auto found = kept_on_cpu_.find(key_of(node));
  if (found == kept_on_cpu_.end()) found = kept_on_cpu_.find(node.name);
  if (found != kept_on_cpu_.end()) return found->second;
  return node.op->joins ? "it copies a value that is there" : "the model's device";
}

std::string gpu_wanted_by(const Graph& graph) {
  std::string wanted;
  find_wanted_gpu(graph, wanted);
  return wanted;
}

}  // namespace weft
