#include "runtime/plan/program.h"

#include <algorithm>

#include "graph/shape_arithmetic.h"
#include "runtime/plan/homes.h"
#include "runtime/plan/sizes.h"

namespace weft {
namespace {

class Cutter {
 public:
  explicit Cutter(Program& program)
      : program_(program),
        graph_(*program.graph),
        shape_arithmetic_(find_shape_arithmetic(graph_)),
        derivable_(graph_.nodes.size()),
        keyed_in_(graph_.values.size(), -1) {}

  void cut() {
    program_.precomputed.resize(graph_.nodes.size());
    for (NodeId id = 0; id < static_cast<NodeId>(graph_.nodes.size()); ++id) add(id, graph_.nodes[id]);
    if (!program_.stages.empty()) list_inputs();
    program_.checkers.resize(graph_.nodes.size());
    for (const Stage& cut : program_.stages)
      find_checkers(graph_, cut.first, cut.end, program_.precomputed, program_.checkers);
  }

 private:
  Stage& stage() { return program_.stages.back(); }
  int stage_index() const { return static_cast<int>(program_.stages.size()) - 1; }
  bool made_here(ValueId value) { return graph_.values[value].producer >= stage().first; }

  // Whether the planner could compute the value from shapes, constants and short inputs of the stage.
  bool derivable(ValueId id) {
    const Value& value = graph_.values[id];
    if (made_here(id)) return derivable_[value.producer];
    return value.constant.defined() || is_short(value.type);
  }

  void add(NodeId id, const Node& node) {
    const bool eager = is_eager(graph_, node);
    std::vector<ValueId> fed;
    for (const NamedAttribute& attribute : node.attrs) {
      if (attribute.value.fed()) fed.push_back(attribute.value.fed_value());
    }
    const auto needs_a_run = [&](ValueId value) { return made_here(value) && !derivable(value); };
    if (program_.stages.empty() || eager || stage().eager ||
        std::any_of(fed.begin(), fed.end(), needs_a_run)) {
      if (!program_.stages.empty()) list_inputs();
      program_.stages.push_back({id, id, eager, {}, {}});
    }
    stage().end = id + 1;
    if (eager) return;
    need_while_planning(std::move(fed));
    const auto available = [&](ValueId value) { return value == kNoValue || derivable(value); };
    derivable_[id] = node.op->reads_only_shape ||
                     (!node.op->stateful && std::all_of(node.inputs.begin(), node.inputs.end(), available));
    // What an earlier stage computed is not at hand while planning.
    bool at_hand = shape_arithmetic_[id];
    for_each_operand(node, [&](ValueId operand) {
      const Value& value = graph_.values[operand];
      at_hand = at_hand &&
                (value.constant.defined() || (made_here(operand) && program_.precomputed[value.producer]));
    });
    program_.precomputed[id] = at_hand || node.op->reads_only_shape;
  }

  void need_while_planning(std::vector<ValueId> pending) {
    while (!pending.empty()) {
      const ValueId value = pending.back();
      pending.pop_back();
      if (!made_here(value)) {
        keyed_in_[value] = stage_index();
        continue;
      }
      const NodeId producer = graph_.values[value].producer;
      if (program_.precomputed[producer]) continue;
      program_.precomputed[producer] = true;
      const Node& node = graph_.nodes[producer];
      if (!node.op->reads_only_shape)
        for_each_operand(node, [&](ValueId operand) { pending.push_back(operand); });
    }
  }

  void list_inputs() {
    std::vector<ValueId> values;
    for (NodeId id = stage().first; id < stage().end; ++id) {
      for_each_operand(graph_.nodes[id], [&](ValueId value) {
        if (!made_here(value) && !graph_.values[value].constant.defined()) values.push_back(value);
      });
    }
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    for (const ValueId value : values) stage().inputs.push_back({value, keyed_in_[value] == stage_index()});
  }

  Program& program_;
  const Graph& graph_;
  std::vector<bool> shape_arithmetic_;  // By node, as is the next.
  std::vector<bool> derivable_;
  std::vector<int> keyed_in_;  // By value: the last stage whose plans are keyed on it.
};

void assign_slots(Program& program) {
  const Graph& graph = *program.graph;
  program.slot_of.assign(graph.values.size(), kNoSlot);
  const auto give_slot = [&](ValueId value) {
    if (program.slot_of[value] == kNoSlot) program.slot_of[value] = program.slot_count++;
  };
  for (const GraphInput& input : graph.inputs) give_slot(input.value);
  for (const GraphOutput& output : graph.outputs) give_slot(output.value);
  for (const Stage& stage : program.stages) {
    for (const StageInput& input : stage.inputs) give_slot(input.value);
  }
  for (Stage& stage : program.stages) {
    for (NodeId id = stage.first; id < stage.end; ++id) {
      for (const ValueId output : graph.nodes[id].outputs) {
        if (program.slot_of[output] != kNoSlot) stage.outputs.push_back(output);
      }
    }
  }
}

// FNV-1a, which unlike std::hash is the same everywhere.
uint64_t hash_of(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325ULL;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3ULL;
  return hash;
}

class ProgramMaker {
 public:
  ProgramMaker(int cpu_threads, FunctionRef<Tensor(const Tensor&)> upload)
      : cpu_threads_(cpu_threads), upload_(upload) {}

  std::shared_ptr<Program> make(std::shared_ptr<const Graph> graph) {
    auto program = std::make_shared<Program>();
    program->graph = std::move(graph);
    program->cpu_threads = cpu_threads_;
    Cutter(*program).cut();
    assign_slots(*program);
    NodeId id = 0;
    for (const Node& node : program->graph->nodes) {
      if (node.op->stateful)
        program->random_keys[id] = hash_of(str(node.name, '#', random_names_[node.name]++));
      for (const ValueId input : node.inputs) {
        if (!node.on_cpu()) upload_if_constant(*program, input);
      }
      if (!node.subgraphs.empty()) add_call(*program, id, node);
      ++id;
    }
    choose_homes(*program);
    return program;
  }

 private:
  void add_call(Program& program, NodeId id, const Node& node) {
    std::vector<std::shared_ptr<Program>> subprograms;
    subprograms.reserve(node.subgraphs.size());
    for (const auto& subgraph : node.subgraphs) subprograms.push_back(make(subgraph));
    program.subprograms[id].assign(subprograms.begin(), subprograms.end());
    const std::optional<CallMemories> call = choose_call_memories(node, subprograms);
    if (!call) return;
    program.calls[id] = *call;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (call->inputs[i] == Memory::kDevice) upload_if_constant(program, node.inputs[i]);
    }
  }

  void upload_if_constant(Program& program, ValueId value) const {
    if (value == kNoValue || program.device_weights.contains(value)) return;
    const Tensor& constant = program.graph->values[value].constant;
    if (constant.defined()) program.device_weights[value] = upload_(constant);
  }

  int cpu_threads_;
  FunctionRef<Tensor(const Tensor&)> upload_;
  std::unordered_map<std::string_view, int64_t> random_names_;
};

}  // namespace

bool is_eager(const Graph& graph, const Node& node) {
  const auto odd = [&](ValueId value) { return value != kNoValue && !graph.values[value].type.plain(); };
  return node.op->dynamic || std::any_of(node.inputs.begin(), node.inputs.end(), odd) ||
         std::any_of(node.outputs.begin(), node.outputs.end(), odd);
}

std::shared_ptr<const Program> make_program(std::shared_ptr<const Graph> graph, int cpu_threads,
                                            FunctionRef<Tensor(const Tensor&)> upload) {
  return ProgramMaker(cpu_threads, upload).make(std::move(graph));
}

}  // namespace weft
