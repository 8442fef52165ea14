#include "runtime/plan/plan.h"

#include <algorithm>
#include <unordered_map>

#include "graph/inference.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/fork.h"
#include "ops/core/registry.h"
#include "ops/core/validate.h"
#include "runtime/plan/arena.h"
#include "runtime/plan/forks.h"
#include "runtime/plan/growth.h"
#include "runtime/plan/streams.h"
#include "runtime/plan/verify.h"

namespace weft {
namespace {

// What follows from shapes and constants is computed once for each plan, if no operand or result is larger.
constexpr int64_t kMostPrecomputedElements = 1024;

struct Operand {
  /// Its layout; and, unless it is in a buffer, its elements.
  Tensor tensor;
  Location location;
  Memory memory = Memory::kHost;
  ValueId constant = kNoValue;  ///< The constant of the graph in which it lies, if any.

  bool known() const { return location.buffer == kNoBuffer; }
};

// Turns nodes into steps: infers each node's shapes, resolves views into aliases, and adds copies where a
// kernel needs an operand dense, or in the other memory.
class StepMaker {
 public:
  StepMaker(const Program& program, Plan& plan, std::span<const ValueId> growing, Workers& workers)
      : program_(program), graph_(*program.graph), plan_(plan), growing_(growing), services_(&workers) {}

  void add_input(int index, const StageInput& input, const Tensor& tensor, Memory memory) {
    if (input.keyed) {
      operands_[input.value] = {clone(tensor), {}};
      return;
    }
    operands_[input.value] = {
        Tensor(tensor.dtype(), tensor.shape(), tensor.strides(), nullptr),
        {add_buffer({.kind = PlanBuffer::Kind::kInput, .memory = memory, .index = index})},
        memory};
  }

  void add_node(NodeId id) {
    checkpoint(kCheckpointWork / 256);
    node_id_ = id;
    const Node& node = graph_.nodes[id];
    with_context([&] { return describe_with_shapes(node); }, [&] { lower(node); });
  }

  // An output takes over the buffer that it fills. Anything else, such as a slice or an input, is copied.
  void add_output(int index, ValueId value, Memory memory) {
    node_id_ = graph_.values[value].producer;
    Operand output = operand_in(memory, value);
    const auto room = rooms_.find(value);
    if (room == rooms_.end() && !fills_arena_buffer(output)) output = dense_copy(output);
    plan_.rooms.push_back(room != rooms_.end() ? room->second : output.tensor.shape());
    PlanBuffer& buffer = plan_.buffers[output.location.buffer];
    buffer.kind = PlanBuffer::Kind::kOutput;
    buffer.index = index;
    plan_.outputs.push_back(output.tensor);
  }

 private:
  Operand& operand(ValueId value) {
    const auto [entry, added] = operands_.try_emplace(value);
    if (added && value != kNoValue) {
      entry->second.tensor = graph_.values[value].constant;
      entry->second.constant = value;
    }
    return entry->second;
  }

  std::string describe_with_shapes(const Node& node) {
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(operand(input).tensor);
    return describe_call(node, inputs);
  }

  BufferId add_buffer(const PlanBuffer& buffer) {
    plan_.buffers.push_back(buffer);
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

  Operand allocate(DType dtype, const Shape& shape, Memory memory) {
    Tensor layout(dtype, shape, nullptr);
    const BufferId buffer = add_buffer(
        {.memory = memory, .bytes = layout.byte_size(), .first_step = static_cast<int>(plan_.steps.size())});
    return {std::move(layout), {buffer}, memory};
  }

  // The buffer is an output's from the start, so that no view of the value takes it over.
  Operand allocate_with_room(ValueId value, DType dtype, const Shape& shape, int64_t axis) {
    const Shape& room = rooms_[value] = with_room(dtype, shape, normalize_axis(axis, shape.size()));
    Operand operand = allocate(dtype, room, Memory::kHost);
    operand.tensor = operand.tensor.view(shape, operand.tensor.strides());
    plan_.buffers.back().kind = PlanBuffer::Kind::kOutput;
    return operand;
  }

  bool fills_arena_buffer(const Operand& operand) const {
    if (operand.known() || !operand.tensor.dense() || operand.location.offset != 0) return false;
    const PlanBuffer& buffer = plan_.buffers[operand.location.buffer];
    return buffer.kind == PlanBuffer::Kind::kArena && !buffer.staging &&
           buffer.bytes == operand.tensor.byte_size();
  }

  void add_step(const OpDef& op, const Attributes& attrs, std::span<const Operand* const> operands,
                int output_count, double flops) {
    const auto outputs = operands.last(output_count);
    if (std::all_of(outputs.begin(), outputs.end(),
                    [](const Operand* output) { return output->tensor.size() == 0; }))
      return;
    const int first_tensor = static_cast<int>(plan_.tensors.size());
    for (const Operand* operand : operands) {
      plan_.tensors.push_back(operand->tensor);
      plan_.locations.push_back(operand->location);
      if (!operand->known())
        plan_.buffers[operand->location.buffer].last_step = static_cast<int>(plan_.steps.size());
    }
    const bool transfers = operands.front()->memory != operands.back()->memory && &op == &copy_;
    const Memory memory = transfers ? Memory::kDevice : operands.back()->memory;
    if (memory == Memory::kDevice) plan_.uses_gpu = true;
    plan_.steps.push_back({.kind = transfers ? Step::Kind::kTransfer : Step::Kind::kLaunch,
                           .memory = memory,
                           .node = node_id_,
                           .op = &op,
                           .attrs = &attrs,
                           .first_tensor = first_tensor,
                           .input_count = static_cast<int>(operands.size()) - output_count,
                           .output_count = output_count,
                           .flops = flops});
  }

  Operand copy_to(Memory memory, const Operand& source) {
    const Attributes& no_attributes = made_once([] { return Attributes(); });
    Operand copy = allocate(source.tensor.dtype(), source.tensor.shape(), memory);
    add_step(copy_, no_attributes, std::array<const Operand*, 2>{&source, &copy}, 1, 0);
    return copy;
  }

  Operand dense_copy(const Operand& source) { return copy_to(source.memory, source); }

  // The host's end of a transfer is always in its arena, which is pinned and keeps its address between runs.
  Operand transfer(Operand source, Memory memory) {
    const bool pinned =
        !source.known() && plan_.buffers[source.location.buffer].kind == PlanBuffer::Kind::kArena;
    if (!source.tensor.dense() || (source.memory == Memory::kHost && !pinned)) source = dense_copy(source);
    Operand moved = copy_to(memory, source);
    plan_.buffers[(memory == Memory::kHost ? moved : source).location.buffer].staging = true;
    return moved;
  }

  Operand move_to(Memory memory, const Operand& source) {
    const auto weight = program_.device_weights.find(source.constant);
    if (weight == program_.device_weights.end()) return transfer(source, memory);
    Tensor view = source.tensor;
    view.rebind(weight->second.bytes() + (view.bytes() - graph_.values[source.constant].constant.bytes()));
    return {std::move(view), {}, memory};
  }

  // Later readers share the copies that these two make.
  const Operand& operand_in(Memory memory, ValueId value) {
    const Operand& source = operand(value);
    if (source.memory == memory || value == kNoValue) return source;
    const auto [entry, added] = moved_.try_emplace(value);
    if (added) entry->second = move_to(memory, source);
    return entry->second;
  }

  const Operand& dense_in(Memory memory, ValueId value) {
    const Operand& source = operand_in(memory, value);
    if (source.tensor.dense()) return source;
    const auto [entry, added] = dense_copies_[memory].try_emplace(value);
    if (added) entry->second = dense_copy(source);
    return entry->second;
  }

  const Attributes& attributes_of(const Node& node) {
    const auto is_fed = [](const NamedAttribute& attribute) { return attribute.value.fed(); };
    if (std::none_of(node.attrs.begin(), node.attrs.end(), is_fed)) return node.attrs;
    const auto tensor_of = [&](ValueId value) -> const Tensor& { return operand(value).tensor; };
    return *plan_.resolved_attrs.emplace_back(std::make_unique<Attributes>(with_fed_values(node, tensor_of)));
  }

  // Leaves the outputs' types in output_types_, and returns the operations that the node takes.
  double infer(const Node& node, const Attributes& attrs) {
    input_types_.resize(node.inputs.size());
    present_types_.assign(node.inputs.size(), nullptr);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue)
        present_types_[i] = &(input_types_[i] = ValueType::of(operand(node.inputs[i]).tensor));
    }
    output_types_.resize(node.outputs.size());
    ShapeContext c(*node.op, attrs, present_types_, output_types_);
    infer_outputs(c);
    for (const ValueType& type : output_types_) {
      require(type.static_shape(), ErrorCode::kInternal, "the shape function left an output as ", type);
    }
    return count_flops(c);
  }

  bool worth_precomputing(const Node& node) {
    if (program_.feeds_plan[node_id_] || node.op->reads_only_shape) return true;
    const auto small = [](const ValueType& type) {
      return product(type.dims).value() <= kMostPrecomputedElements;
    };
    const auto small_and_known = [&](ValueId value) {
      return operand(value).known() && operand(value).tensor.size() <= kMostPrecomputedElements;
    };
    return !node.op->stateful && std::all_of(node.inputs.begin(), node.inputs.end(), small_and_known) &&
           std::all_of(output_types_.begin(), output_types_.end(), small);
  }

  void precompute(const Node& node, const Attributes& attrs) {
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(operand(input).tensor);
    std::vector<Tensor> outputs(node.outputs.size());
    NodeState state;
    evaluate(*node.op, attrs, inputs, outputs, services_, state);
    for (size_t i = 0; i < outputs.size(); ++i) operands_[node.outputs[i]] = {densified(outputs[i]), {}};
  }

  Operand alias(const Node& node, const Attributes& attrs, int index) {
    const Shape shape = to_shape(output_types_[index].dims);
    const Operand* source = &operand(node.input(0));
    if (element_count(shape) == 0) return {Tensor::allocate(source->tensor.dtype(), shape), {}};
    if (!node.on_cpu() && !source->known()) source = &operand_in(Memory::kDevice, node.input(0));
    const auto ask = [&] {
      return node.op->view({attrs, source->tensor.shape(), source->tensor.strides(), shape, index,
                            static_cast<int>(node.outputs.size())});
    };
    std::optional<View> view = ask();
    if (!view) {
      source = &dense_in(source->memory, node.input(0));
      view = ask();
    }
    if (!view) fail(ErrorCode::kInternal, "no view of a dense tensor");
    if (source->known())
      return {source->tensor.view(shape, view->strides, view->offset), {}, Memory::kHost, source->constant};
    const int64_t offset = source->location.offset + view->offset * element_size(source->tensor.dtype());
    return {source->tensor.view(shape, view->strides), {source->location.buffer, offset}, source->memory};
  }

  void launch(const Node& node, const Attributes& attrs, double flops) {
    const Memory memory = node.on_cpu() ? Memory::kHost : Memory::kDevice;
    step_operands_.clear();
    for (const ValueId input : node.inputs)
      step_operands_.push_back(node.op->strided ? &operand_in(memory, input) : &dense_in(memory, input));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId output = node.outputs[i];
      const DType dtype = output_types_[i].dtype;
      const Shape shape = to_shape(output_types_[i].dims);
      const bool grows = std::find(growing_.begin(), growing_.end(), output) != growing_.end();
      step_operands_.push_back(
          &(operands_[output] = grows ? allocate_with_room(output, dtype, shape, attrs.get_int("axis"))
                                      : allocate(dtype, shape, memory)));
    }
    add_step(*node.op, attrs, step_operands_, static_cast<int>(node.outputs.size()), flops);
  }

  void lower(const Node& node) {
    const Attributes& attrs = attributes_of(node);
    const double flops = infer(node, attrs);
    if (worth_precomputing(node)) {
      precompute(node, attrs);
    } else if (node.op->view != nullptr) {
      for (size_t i = 0; i < node.outputs.size(); ++i)
        operands_[node.outputs[i]] = alias(node, attrs, static_cast<int>(i));
    } else {
      launch(node, attrs, flops);
    }
  }

  const Program& program_;
  const Graph& graph_;
  Plan& plan_;
  std::span<const ValueId> growing_;
  std::unordered_map<ValueId, Shape> rooms_;
  const OpDef& copy_ = get_op("copy");
  HostServices services_;
  NodeId node_id_ = kNoNode;
  std::unordered_map<ValueId, Operand> operands_;
  std::unordered_map<ValueId, Operand> moved_;  // To the memory that they were not made in.
  PerMemory<std::unordered_map<ValueId, Operand>> dense_copies_;
  // Kept from node to node for their capacity.
  std::vector<ValueType> input_types_;
  std::vector<const ValueType*> present_types_;
  std::vector<ValueType> output_types_;
  std::vector<const Operand*> step_operands_;
};

}  // namespace

std::string describe_call(const Node& node, std::span<const Tensor> inputs) {
  constexpr size_t kMostShown = 6;
  std::string text = describe(node);
  text.pop_back();
  for (size_t i = 0; i < std::min(inputs.size(), kMostShown); ++i)
    text += str(i == 0 ? " of " : ", ", inputs[i]);
  return text + (inputs.size() > kMostShown ? ", ...)" : ")");
}

Plan make_plan(const Program& program, const Stage& stage, std::span<const Tensor* const> inputs,
               std::span<const Memory> memories, std::span<const ValueId> growing, Workers& workers) {
  const auto memory_of = [&](size_t i) { return memories.empty() ? Memory::kHost : memories[i]; };
  Plan plan;
  StepMaker maker(program, plan, growing, workers);
  for (size_t i = 0; i < inputs.size(); ++i)
    maker.add_input(static_cast<int>(i), stage.inputs[i], *inputs[i], memory_of(i));
  for (NodeId id = stage.first; id < stage.end; ++id) maker.add_node(id);
  for (size_t i = 0; i < stage.outputs.size(); ++i)
    maker.add_output(static_cast<int>(i), stage.outputs[i], memory_of(inputs.size() + i));

  if (plan.uses_gpu) {
    assign_gpu_streams(plan);
  } else if (program.cpu_threads > 1) {
    fork_branches(plan, program.cpu_threads);
  }
  if (plan.stream_count == 1) {
    lay_out_arena(plan);
  } else {
    const Ordering ordering(plan);
    lay_out_arenas(plan, ordering);
    insert_events(plan, ordering);
  }
  if (verifies_every_plan()) verify_plan(plan);
  return plan;
}

}  // namespace weft
