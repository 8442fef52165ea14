#include "runtime/plan/plan.h"

#include <algorithm>
#include <unordered_map>

#include "graph/inference.h"
#include "graph/look_ahead.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/fork.h"
#include "ops/core/registry.h"
#include "ops/core/validate.h"
#include "runtime/plan/arena.h"
#include "runtime/plan/forks.h"
#include "runtime/plan/growth.h"
#include "runtime/plan/joins.h"
#include "runtime/plan/sizes.h"
#include "runtime/plan/streams.h"
#include "runtime/plan/verify.h"

namespace weft {
namespace {

struct Operand {
  /// Its layout; and, unless it is in a buffer, its elements.
  Tensor tensor;
  Location location;
  Memory memory = Memory::kHost;
  ValueId constant = kNoValue;  ///< The constant of the graph in which it lies, if any.

  bool known() const { return location.buffer == kNoBuffer; }
};

// Turns nodes into steps: evaluates each node's shapes, resolves views into aliases, and adds copies where a
// kernel needs an operand dense, or in the other memory.
class StepMaker {
 public:
  StepMaker(const Program& program, const Stage& stage, Plan& plan, std::span<const ValueId> growing,
            Workers& workers)
      : program_(program),
        graph_(*program.graph),
        plan_(plan),
        growing_(growing),
        services_(&workers),
        first_node_(stage.first),
        flops_(stage.end - stage.first),
        attributes_(flops_.size()),
        operands_(flops_.size()) {
    plan.tensors.reserve(2 * flops_.size());
  }

  void add_input(int index, const StageInput& input, const Tensor& tensor, Memory memory) {
    sizes_.learn(graph_.values[input.value].type, tensor.shape());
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
    look_ahead_at_values(graph_, id);
    node_id_ = id;
    const Node& node = graph_.nodes[id];
    with_node_context([&] { return describe_with_shapes(node); }, [&] { lower(node); });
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
    const NodeId checker = program_.checkers[node_id_];
    const Attributes*& shared = attributes_[(checker >= first_node_ ? checker : node_id_) - first_node_];
    if (shared == nullptr) shared = &resolved_attributes(node);
    return *shared;
  }

  const Attributes& resolved_attributes(const Node& node) {
    const auto is_fed = [](const NamedAttribute& attribute) { return attribute.value.fed(); };
    if (std::none_of(node.attrs.begin(), node.attrs.end(), is_fed)) return node.attrs;
    const auto tensor_of = [&](ValueId value) -> const Tensor& { return operand(value).tensor; };
    return *plan_.resolved_attrs.emplace_back(std::make_unique<Attributes>(with_fed_values(node, tensor_of)));
  }

  const ValueType& type_of(ValueId value) const { return graph_.values[value].type; }

  // These two leave the outputs' shapes in output_shapes_, and the node's operations in flops_.
  void infer_shapes(const Node& node, const Attributes& attrs) {
    input_types_.resize(node.inputs.size());
    present_types_.assign(node.inputs.size(), nullptr);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue)
        present_types_[i] = &(input_types_[i] = ValueType::of(operand(node.inputs[i]).tensor));
    }
    output_types_.resize(node.outputs.size());
    ShapeContext c(*node.op, attrs, present_types_, output_types_);
    infer_outputs(c);
    output_shapes_.clear();
    for (const ValueType& type : output_types_) {
      require(type.static_shape(), ErrorCode::kInternal, "the shape function left an output as ", type);
      sizes_.learn(type_of(node.outputs[output_shapes_.size()]), to_shape(type.dims));
      output_shapes_.push_back(to_shape(type.dims));
    }
    flops_[node_id_ - first_node_] = count_flops(c);
  }

  // Returns false if the node has to be inferred.
  bool evaluate_shapes(const Node& node) {
    const NodeId checker = program_.checkers[node_id_];
    if (checker == node_id_) return false;
    output_shapes_.clear();
    for (const ValueId output : node.outputs) {
      const std::optional<Shape> shape = sizes_.shape_of(type_of(output));
      if (!shape) return false;
      output_shapes_.push_back(*shape);
    }
    flops_[node_id_ - first_node_] =
        checker == kCheckedAtLoad ? count_flops(graph_, node) : flops_[checker - first_node_];
    return true;
  }

  void precompute(const Node& node) {
    if (Tensor elements = sizes_.elements_of(type_of(node.output())); elements.defined()) {
      operands_[node.output()] = {std::move(elements), {}};
      return;
    }
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(operand(input).tensor);
    std::vector<Tensor> outputs(node.outputs.size());
    NodeState state;
    evaluate(*node.op, attributes_of(node), inputs, outputs, services_, state);
    for (size_t i = 0; i < outputs.size(); ++i) {
      sizes_.learn(type_of(node.outputs[i]), outputs[i].shape());
      operands_[node.outputs[i]] = {densified(outputs[i]), {}};
    }
  }

  Operand alias(const Node& node, const Attributes& attrs, int index) {
    const Shape& shape = output_shapes_[index];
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

  void launch(const Node& node, const Attributes& attrs) {
    const Memory memory = node.on_cpu() ? Memory::kHost : Memory::kDevice;
    step_operands_.clear();
    for (const ValueId input : node.inputs)
      step_operands_.push_back(node.op->reads_strided(step_operands_.size()) ? &operand_in(memory, input)
                                                                             : &dense_in(memory, input));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId output = node.outputs[i];
      const DType dtype = type_of(output).dtype;
      const Shape& shape = output_shapes_[i];
      const bool grows = std::find(growing_.begin(), growing_.end(), output) != growing_.end();
      step_operands_.push_back(
          &(operands_[output] = grows ? allocate_with_room(output, dtype, shape, attrs.get_int("axis"))
                                      : allocate(dtype, shape, memory)));
    }
    add_step(*node.op, attrs, step_operands_, static_cast<int>(node.outputs.size()),
             flops_[node_id_ - first_node_]);
  }

  void lower(const Node& node) {
    if (program_.precomputed[node_id_]) return precompute(node);
    const Attributes& attrs = attributes_of(node);
    if (!evaluate_shapes(node)) infer_shapes(node, attrs);
    if (node.op->view != nullptr) {
      for (size_t i = 0; i < node.outputs.size(); ++i)
        operands_[node.outputs[i]] = alias(node, attrs, static_cast<int>(i));
    } else {
      launch(node, attrs);
    }
  }

  const Program& program_;
  const Graph& graph_;
  Plan& plan_;
  std::span<const ValueId> growing_;
  std::unordered_map<ValueId, Shape> rooms_;
  const OpDef& copy_ = get_op("copy");
  HostServices services_;
  NodeId first_node_;
  NodeId node_id_ = kNoNode;
  Sizes sizes_;
  std::vector<double> flops_;                  // By node of the stage.
  std::vector<const Attributes*> attributes_;  // Likewise. Nodes share those of their checker.
  std::unordered_map<ValueId, Operand> operands_;
  std::unordered_map<ValueId, Operand> moved_;  // To the memory that they were not made in.
  PerMemory<std::unordered_map<ValueId, Operand>> dense_copies_;
  // Kept from node to node for their capacity.
  std::vector<ValueType> input_types_;
  std::vector<const ValueType*> present_types_;
  std::vector<ValueType> output_types_;
  std::vector<Shape> output_shapes_;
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
  StepMaker maker(program, stage, plan, growing, workers);
  for (size_t i = 0; i < inputs.size(); ++i)
    maker.add_input(static_cast<int>(i), stage.inputs[i], *inputs[i], memory_of(i));
  for (NodeId id = stage.first; id < stage.end; ++id) maker.add_node(id);
  for (size_t i = 0; i < stage.outputs.size(); ++i)
    maker.add_output(static_cast<int>(i), stage.outputs[i], memory_of(inputs.size() + i));

  write_parts_in_place(plan);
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
