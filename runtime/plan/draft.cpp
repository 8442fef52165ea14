#include "runtime/plan/draft.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "graph/inference.h"
#include "graph/look_ahead.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/registry.h"
#include "ops/core/validate.h"
#include "os/fork.h"
#include "runtime/plan/sizes.h"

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

Memory memory_of(const Node& node) { return node.on_cpu() ? Memory::kHost : Memory::kDevice; }

Residence residence_of(const StageOperands& operands, size_t index) {
  return operands.residences.empty() ? Residence() : operands.residences[index];
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.bytes() == b.bytes() && a.shape() == b.shape() && a.strides() == b.strides();
}

bool is_same_operand(const Operand& a, const Operand& b) {
  if (a.location.buffer != b.location.buffer || a.location.offset != b.location.offset) return false;
  const Tensor& x = a.tensor;
  const Tensor& y = b.tensor;
  return is_same_view(x, y) || (a.known() && x.shape() == y.shape() && x.dense() && y.dense() &&
                                (x.size() == 0 || std::memcmp(x.bytes(), y.bytes(), x.byte_size()) == 0));
}

// Evaluates each node's shapes, resolves views into aliases, and adds copies where a kernel needs an operand
// dense, or in the other memory. A revision does the same, and writes over what the node left before.
class StepMaker final : public Draft {
 public:
  StepMaker(const Program& program, const Stage& stage, const StageOperands& operands, Workers& workers)
      : program_(program),
        graph_(*program.graph),
        stage_(stage),
        growing_(operands.growing),
        sliding_(operands.sliding),
        services_(&workers),
        first_node_(stage.first),
        flops_(stage.end - stage.first),
        attributes_(flops_.size()),
        operands_(flops_.size()) {
    plan_.tensors.reserve(2 * flops_.size());
    plan_.outputs.resize(stage.outputs.size());
    // A value that is wanted in the other memory is copied whole anyway.
    const auto is_moved = [&](ValueId value) {
      const size_t output = std::ranges::find(stage.outputs, value) - stage.outputs.begin();
      return residence_of(operands, stage.inputs.size() + output).memory !=
             memory_of(graph_.nodes[graph_.values[value].producer]);
    };
    std::erase_if(growing_, [&](const GrowingValue& growing) { return is_moved(growing.value); });
    std::erase_if(sliding_, [&](const SlidingValue& sliding) { return is_moved(sliding.value); });
    walk(operands);
  }

  Plan& plan() override { return plan_; }

  const Revision* revise(const StageOperands& operands) override {
    if (!std::exchange(revising_, true)) list_reads();
    changed_.assign(graph_.values.size(), false);
    revision_.steps.clear();
    revision_.tensors.clear();
    sizes_.forget();
    walk(operands);
    return alike_ ? &revision_ : nullptr;
  }

 private:
  /// Where the next entries of the plan go.
  struct Cursor {
    int step = 0;
    int tensor = 0;
    BufferId buffer = 0;

    bool operator==(const Cursor&) const = default;
  };

  // A copy that later readers share.
  struct SharedCopy {
    Operand operand;
    NodeId maker = kNoNode;
  };

  void walk(const StageOperands& operands) {
    size_t turn = 0;
    const auto take_turn = [&](bool is_changed, const auto& add) {
      if (!revising_) {
        add();
        starts_.push_back(cursor_);
      } else if (is_changed && alike_) {
        cursor_ = starts_[turn];
        add();
        alike_ = alike_ && cursor_ == starts_[turn + 1];
      }
      ++turn;
    };
    const auto input_count = static_cast<int>(stage_.inputs.size());
    for (int i = 0; i < input_count; ++i)
      take_turn(true,
                [&] { add_input(i, stage_.inputs[i], *operands.inputs[i], residence_of(operands, i)); });
    for (NodeId id = stage_.first; id < stage_.end; ++id)
      take_turn(revising_ && reads_a_change(id), [&] { add_node(id); });
    for (int i = 0; i < std::ssize(stage_.outputs); ++i) {
      const ValueId value = stage_.outputs[i];
      take_turn(revising_ && changed_[value],
                [&] { add_output(i, value, residence_of(operands, input_count + i)); });
    }
  }

  // Weights pass through the caches between two revisions, so what each must scan is kept small.
  void list_reads() {
    first_reads_.push_back(0);
    for (NodeId id = stage_.first; id < stage_.end; ++id) {
      for_each_operand(graph_.nodes[id], [&](ValueId value) { reads_.push_back(value); });
      first_reads_.push_back(static_cast<int>(reads_.size()));
    }
  }

  bool reads_a_change(NodeId id) const {
    return std::any_of(reads_.begin() + first_reads_[id - first_node_],
                       reads_.begin() + first_reads_[id - first_node_ + 1],
                       [&](ValueId value) { return changed_[value]; });
  }

  const Operand& define(ValueId value, Operand operand) {
    Operand& entry = operands_[value];
    if (revising_) {
      if (is_same_operand(entry, operand)) return entry;
      alike_ = alike_ && entry.location.buffer == operand.location.buffer;
      changed_[value] = true;
      forget_copies(value, kNoNode);
    }
    return entry = std::move(operand);
  }

  // Those that `maker` made, or all.
  void forget_copies(ValueId value, NodeId maker) {
    for (auto* copies : {&dense_copies_.host, &dense_copies_.device, &moved_}) {
      const auto copy = copies->find(value);
      if (copy != copies->end() && (maker == kNoNode || copy->second.maker == maker)) copies->erase(copy);
    }
  }

  template <class T>
  static void put(std::vector<T>& entries, int index, const T& entry) {
    if (index == std::ssize(entries)) return entries.push_back(entry);
    entries[index] = entry;
  }

  void add_input(int index, const StageInput& input, const Tensor& tensor, Residence residence) {
    const auto [memory, pinned] = residence;
    sizes_.learn(graph_.values[input.value].type, tensor.shape());
    if (input.keyed) {
      define(input.value, {clone(tensor), {}});
      return;
    }
    define(
        input.value,
        {Tensor(tensor.dtype(), tensor.shape(), tensor.strides(), nullptr),
         {add_buffer({.kind = PlanBuffer::Kind::kInput, .memory = memory, .pinned = pinned, .index = index})},
         memory});
  }

  void add_node(NodeId id) {
    checkpoint(kCheckpointWork / 256);
    node_id_ = id;
    const Node& node = graph_.nodes[id];
    if (revising_) {
      attributes_[id - first_node_] = nullptr;
      for (const ValueId input : node.inputs) forget_copies(input, id);
    }
    look_ahead_at_values(graph_, id);
    with_node_context([&] { return describe_with_shapes(node); }, [&] { lower(node); });
  }

  // An output takes over the buffer that it fills. Anything else, such as a slice or an input, is copied.
  void add_output(int index, ValueId value, Residence residence) {
    node_id_ = graph_.values[value].producer;
    const bool downloads_in_place = residence.pinned && operand(value).memory == Memory::kDevice;
    Operand output = downloads_in_place ? copy_to(Memory::kHost, dense_in(Memory::kDevice, value))
                                        : operand_in(residence.memory, value);
    const auto capacity = capacities_.find(value);
    const bool grows = capacity != capacities_.end();
    if (!grows && !(ends_arena_buffer(output) && (output.location.offset == 0 || slides(value))))
      output = dense_copy(output);
    PlanBuffer& buffer = plan_.buffers[output.location.buffer];
    buffer.kind = PlanBuffer::Kind::kOutput;
    buffer.index = index;
    buffer.pinned = residence.pinned;
    plan_.outputs[index] = {output.tensor, grows ? capacity->second : output.tensor.shape(),
                            output.location.offset, grows};
  }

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
    put(plan_.buffers, cursor_.buffer, buffer);
    return cursor_.buffer++;
  }

  Operand allocate(DType dtype, const Shape& shape, Memory memory) {
    Tensor layout(dtype, shape, nullptr);
    const BufferId buffer =
        add_buffer({.memory = memory, .bytes = layout.byte_size(), .first_step = cursor_.step});
    return {std::move(layout), {buffer}, memory};
  }

  // The buffer is an output's from the start, so that no view of the value takes it over.
  Operand allocate_with_capacity(const GrowingValue& value, DType dtype, const Shape& shape, int64_t axis,
                                 Memory memory) {
    const Shape& capacity = capacities_[value.value] =
        with_capacity(dtype, shape, normalize_axis(axis, shape.size()), value.capacity);
    Operand operand = allocate(dtype, capacity, memory);
    operand.tensor = operand.tensor.view(shape, operand.tensor.strides());
    PlanBuffer& buffer = plan_.buffers[operand.location.buffer];
    buffer.kind = PlanBuffer::Kind::kOutput;
    buffer.elastic = true;
    return operand;
  }

  bool ends_arena_buffer(const Operand& operand) const {
    if (operand.known() || !operand.tensor.dense()) return false;
    const PlanBuffer& buffer = plan_.buffers[operand.location.buffer];
    return buffer.kind == PlanBuffer::Kind::kArena && !buffer.staging &&
           buffer.bytes == operand.location.offset + operand.tensor.byte_size();
  }

  bool slides(ValueId value) {
    const auto found = std::ranges::find(sliding_, value, &SlidingValue::value);
    return found != sliding_.end() && operand(found->whole).location.buffer == operand(value).location.buffer;
  }

  void add_step(const OpDef& op, const Attributes& attrs, std::span<const Operand* const> operands,
                int output_count, double flops) {
    const auto outputs = operands.last(output_count);
    if (std::all_of(outputs.begin(), outputs.end(),
                    [](const Operand* output) { return output->tensor.size() == 0; }))
      return;
    const int first_tensor = cursor_.tensor;
    if (revising_) note_changes(op, operands);
    for (const Operand* operand : operands) {
      put(plan_.tensors, cursor_.tensor, operand->tensor);
      put(plan_.locations, cursor_.tensor++, operand->location);
      if (!operand->known()) plan_.buffers[operand->location.buffer].last_step = cursor_.step;
    }
    const bool transfers = operands.front()->memory != operands.back()->memory && &op == &copy_;
    const Memory memory = transfers ? Memory::kDevice : operands.back()->memory;
    if (memory == Memory::kDevice) plan_.uses_gpu = true;
    put(plan_.steps, cursor_.step++,
        Step{.kind = transfers ? Step::Kind::kTransfer : Step::Kind::kLaunch,
             .memory = memory,
             .node = node_id_,
             .op = &op,
             .attrs = &attrs,
             .first_tensor = first_tensor,
             .input_count = static_cast<int>(operands.size()) - output_count,
             .output_count = output_count,
             .flops = flops});
  }

  void note_changes(const OpDef& op, std::span<const Operand* const> operands) {
    const Step* old = cursor_.step < std::ssize(plan_.steps) ? &plan_.steps[cursor_.step] : nullptr;
    alike_ = alike_ && old != nullptr && old->op == &op && old->first_tensor == cursor_.tensor &&
             old->input_count + old->output_count == std::ssize(operands);
    if (!alike_) return;
    revision_.steps.push_back(cursor_.step);
    for (int index = cursor_.tensor; const Operand* operand : operands) {
      const Location& location = plan_.locations[index];
      alike_ = alike_ && location.buffer == operand->location.buffer;
      if (location.offset != operand->location.offset || !is_same_view(plan_.tensors[index], operand->tensor))
        revision_.tensors.push_back(index);
      ++index;
    }
  }

  Operand copy_to(Memory memory, const Operand& source) {
    const Attributes& no_attributes = made_once([] { return Attributes(); });
    Operand copy = allocate(source.tensor.dtype(), source.tensor.shape(), memory);
    add_step(copy_, no_attributes, std::array<const Operand*, 2>{&source, &copy}, 1, 0);
    return copy;
  }

  Operand dense_copy(const Operand& source) { return copy_to(source.memory, source); }

  // The host's end of a transfer is pinned. As a rule that is its arena, which also keeps its address between
  // runs.
  Operand transfer(Operand source, Memory memory) {
    const PlanBuffer* buffer = source.known() ? nullptr : &plan_.buffers[source.location.buffer];
    const bool pinned = buffer != nullptr && (buffer->kind == PlanBuffer::Kind::kArena || buffer->pinned);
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

  const Operand& operand_in(Memory memory, ValueId value) {
    const Operand& source = operand(value);
    if (source.memory == memory || value == kNoValue) return source;
    const auto [entry, added] = moved_.try_emplace(value);
    if (added) entry->second = {move_to(memory, source), node_id_};
    return entry->second.operand;
  }

  const Operand& dense_in(Memory memory, ValueId value) {
    const Operand& source = operand_in(memory, value);
    if (source.tensor.dense()) return source;
    const auto [entry, added] = dense_copies_[memory].try_emplace(value);
    if (added) entry->second = {dense_copy(source), node_id_};
    return entry->second.operand;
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
    // They keep their address, which steps hold.
    std::shared_ptr<Attributes>& resolved = resolved_[node_id_];
    if (!resolved) plan_.resolved_attrs.push_back(resolved = std::make_shared<Attributes>(node.attrs));
    for (auto target = resolved->begin(); const NamedAttribute& attribute : node.attrs) {
      if (is_fed(attribute))
        target->value = fed_attribute(*node.op, attribute.name, operand(attribute.value.fed_value()).tensor);
      ++target;
    }
    return *resolved;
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
      define(node.output(), {std::move(elements), {}});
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
      define(node.outputs[i], {densified(outputs[i]), {}});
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
    const Memory memory = memory_of(node);
    step_operands_.clear();
    for (const ValueId input : node.inputs)
      step_operands_.push_back(node.op->reads_strided(step_operands_.size()) ? &operand_in(memory, input)
                                                                             : &dense_in(memory, input));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId output = node.outputs[i];
      const DType dtype = type_of(output).dtype;
      const Shape& shape = output_shapes_[i];
      const auto growing = std::ranges::find(growing_, output, &GrowingValue::value);
      step_operands_.push_back(&define(
          output, growing != growing_.end()
                      ? allocate_with_capacity(*growing, dtype, shape, node.op->growth.axis(attrs), memory)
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
        define(node.outputs[i], alias(node, attrs, static_cast<int>(i)));
    } else {
      launch(node, attrs);
    }
  }

  const Program& program_;
  const Graph& graph_;
  const Stage& stage_;
  Plan plan_;
  Cursor cursor_;
  std::vector<Cursor> starts_{1};  // Of each input, node and output, and then the end.
  std::vector<GrowingValue> growing_;
  std::vector<SlidingValue> sliding_;
  std::unordered_map<ValueId, Shape> capacities_;
  const OpDef& copy_ = get_op("copy");
  HostServices services_;
  NodeId first_node_;
  NodeId node_id_ = kNoNode;
  Sizes sizes_;
  std::vector<double> flops_;                  // By node of the stage.
  std::vector<const Attributes*> attributes_;  // Likewise. Nodes share those of their checker.
  std::unordered_map<ValueId, Operand> operands_;
  std::unordered_map<ValueId, SharedCopy> moved_;  // To the memory that they were not made in.
  PerMemory<std::unordered_map<ValueId, SharedCopy>> dense_copies_;
  std::unordered_map<NodeId, std::shared_ptr<Attributes>> resolved_;
  bool revising_ = false;
  bool alike_ = true;             // Whether the revision has the same steps, on the same buffers.
  std::vector<bool> changed_;     // By value.
  std::vector<ValueId> reads_;    // The operands of all nodes.
  std::vector<int> first_reads_;  // By node of the stage, and then the end.
  Revision revision_;
  // Kept from node to node for their capacity.
  std::vector<ValueType> input_types_;
  std::vector<const ValueType*> present_types_;
  std::vector<ValueType> output_types_;
  std::vector<Shape> output_shapes_;
  std::vector<const Operand*> step_operands_;
};

}  // namespace

std::unique_ptr<Draft> make_draft(const Program& program, const Stage& stage, const StageOperands& operands,
                                  Workers& workers) {
  return std::make_unique<StepMaker>(program, stage, operands, workers);
}

}  // namespace weft
