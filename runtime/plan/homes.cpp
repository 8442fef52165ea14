#include "runtime/plan/homes.h"

#include <algorithm>

namespace weft {
namespace {

SlotHome& home_of(Program& program, ValueId value) { return program.homes[program.slot_of[value]]; }

// The slots of subprograms that one value of a call passes through, and which must therefore share a memory.
class Passage {
 public:
  void add_input(Program& program, size_t index) { add(program, program.graph->inputs[index].value); }
  void add_output(Program& program, size_t index) { add(program, program.graph->outputs[index].value); }

  Memory settle() const {
    const Memory memory = wanted_ && possible_ ? Memory::kDevice : Memory::kHost;
    for (SlotHome* home : homes_) home->memory = memory;
    return memory;
  }

 private:
  // A slot that serves two ports, or holds a constant, stays on the host.
  void add(Program& program, ValueId id) {
    const Graph& graph = *program.graph;
    SlotHome& home = home_of(program, id);
    const auto ports = std::ranges::count(graph.inputs, id, &GraphInput::value) +
                       std::ranges::count(graph.outputs, id, &GraphOutput::value);
    possible_ = possible_ && !home.host_only && ports == 1 && graph.values[id].type.plain() &&
                !graph.values[id].constant.defined();
    wanted_ = wanted_ || home.made_on_gpu || home.read_on_gpu;
    homes_.push_back(&home);
  }

  std::vector<SlotHome*> homes_;
  bool wanted_ = false;
  bool possible_ = true;
};

void choose_for_eager_node(Program& program, NodeId id) {
  const Node& node = program.graph->nodes[id];
  const auto call = program.calls.find(id);
  std::vector<ValueId> on_host;
  for_each_operand(node, [&](ValueId value) { on_host.push_back(value); });
  for (size_t i = 0; call != program.calls.end() && i < node.inputs.size(); ++i) {
    if (call->second.inputs[i] == Memory::kHost || program.slot_of[node.inputs[i]] == kNoSlot) continue;
    home_of(program, node.inputs[i]).read_on_gpu = true;
    on_host.erase(std::ranges::find(on_host, node.inputs[i]));
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (call == program.calls.end() || call->second.outputs[i] == Memory::kHost) {
      on_host.push_back(node.outputs[i]);
    } else if (program.slot_of[node.outputs[i]] != kNoSlot) {
      home_of(program, node.outputs[i]) = {.memory = Memory::kDevice, .made_on_gpu = true};
    }
  }
  for (const ValueId value : on_host) {
    if (program.slot_of[value] != kNoSlot) home_of(program, value) = {.host_only = true};
  }
}

}  // namespace

void choose_homes(Program& program) {
  const Graph& graph = *program.graph;
  program.homes.resize(program.slot_count);
  for (const Stage& stage : program.stages) {
    if (stage.eager) {
      choose_for_eager_node(program, stage.first);
      continue;
    }
    for (const ValueId output : stage.outputs) {
      if (!graph.nodes[graph.values[output].producer].on_cpu())
        home_of(program, output) = {.memory = Memory::kDevice, .made_on_gpu = true};
    }
    for (const StageInput& input : stage.inputs) {
      if (input.keyed) home_of(program, input.value) = {.host_only = true};
    }
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (!node.on_cpu() && input != kNoValue && program.slot_of[input] != kNoSlot)
        home_of(program, input).read_on_gpu = true;
    }
  }
  for (const GraphOutput& output : graph.outputs) home_of(program, output.value).memory = Memory::kHost;
}

// An `if` has a condition before its arguments. A `loop` and its body both have two inputs that steer, the
// body gives a condition before its results, and the host stacks those that are not carried.
std::optional<CallMemories> choose_call_memories(const Node& node,
                                                 std::span<const std::shared_ptr<Program>> subprograms) {
  const bool loops = node.op->name == "loop";
  const size_t first_argument = loops ? 2 : 1;
  const auto carried = static_cast<size_t>(loops ? node.attrs.get_int("carried") : 0);
  CallMemories call{std::vector(node.inputs.size(), Memory::kHost),
                    std::vector(node.outputs.size(), Memory::kHost)};
  for (size_t input = first_argument; input < node.inputs.size(); ++input) {
    const size_t argument = input - first_argument;
    if (node.inputs[input] == kNoValue) continue;
    Passage passage;
    for (const auto& program : subprograms) passage.add_input(*program, loops ? input : argument);
    if (argument < carried) passage.add_output(*subprograms[0], 1 + argument);
    call.inputs[input] = passage.settle();
    if (argument < carried) call.outputs[argument] = call.inputs[input];
  }
  for (size_t output = 0; !loops && output < node.outputs.size(); ++output) {
    Passage passage;
    for (const auto& program : subprograms) passage.add_output(*program, output);
    call.outputs[output] = passage.settle();
  }
  const bool uses_gpu =
      std::ranges::count(call.inputs, Memory::kDevice) + std::ranges::count(call.outputs, Memory::kDevice) >
      0;
  return uses_gpu ? std::optional(call) : std::nullopt;
}

}  // namespace weft
