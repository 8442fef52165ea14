#pragma once

#include <array>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "ops/core/evaluate.h"
#include "runtime/execute/bound_plan.h"

namespace weft {

/// Runs one Program for one Context. It holds the values that pass between stages, the recent plans of each
/// stage, and a Frame for each subgraph.
class Frame {
 public:
  Frame(const Program& program, Workspace& workspace);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  /// The graph's inputs, to be set before a run, and its outputs, after one.
  Tensor& input(size_t index) { return slot(graph_.inputs[index].value).value; }
  const Tensor& output(size_t index) { return slot(graph_.outputs[index].value).value; }
  /// Says where an input lies, which must be the host unless input_may_be_on_gpu(index).
  void set_input_residence(size_t index, Residence residence);
  bool input_may_be_on_gpu(size_t index) const { return !home(graph_.inputs[index].value).host_only; }
  /// Asks for an output to be computed there. One that the host itself must read stays on the host.
  void want_output_in(size_t index, Memory memory);
  Memory output_memory(size_t index) { return slot(graph_.outputs[index].value).memory; }
  bool output_made_on_gpu(size_t index) const { return home(graph_.outputs[index].value).made_on_gpu; }
  /// Dense memory in which to compute an output, whenever the shapes match. Null withdraws the offer.
  void offer_memory(size_t output, const Tensor* memory, bool pinned = false);
  /// Says that an output will come back as an input. If it continues that input (see growth.h), it gets spare
  /// capacity, and so may not be dense.
  void expect_feedback(size_t output, size_t input);
  /// Whether later runs may change the elements of this output, even while it is held.
  bool overwrites(size_t output) { return slot(graph_.outputs[output].value).overwritten; }
  /// The buffer of an output that holds this address, or null. No run writes over one that is held.
  std::shared_ptr<const Storage> output_storage_at(const std::byte* address);

  /// The GPU may still be at work on the last stage: see Workspace::settle.
  void run();
  /// The latest plan of each stage that has one. The first stage is planned now, for the present inputs.
  std::vector<const Plan*> plans();
  /// Starts every random sequence again, from the workspace's seed.
  void reseed();
  /// Visits the random nodes, those of subgraphs too, each with its key in Program::random_keys.
  void for_each_random_node(FunctionRef<void(uint64_t key, NodeState& state)> visit);
  /// Drops plans, inputs, results and spare buffers.
  void trim();

 private:
  class Caller;

  struct Slot {
    Tensor value;
    /// Two, so that one run's result can be the next one's input. Neither is reused while held elsewhere.
    std::array<std::shared_ptr<Buffer>, 2> buffers;
    const Tensor* offered = nullptr;
    Memory memory = Memory::kHost;
    bool pinned = false;            ///< The value of an input, or the memory offered for an output.
    const Tensor* start = nullptr;  ///< For a value that grows or slides, the input that it continues.
    bool overwritten = false;       ///< See Growth.
    Tensor latest;                  ///< Its last result, without ownership.
    Shape capacity{};               ///< The shape that this is laid out for.
  };

  struct StageState {
    StageOperands operands;
    std::vector<std::unique_ptr<BoundPlan>> plans;  // The most recently used first.
  };

  Slot& slot(ValueId value) { return slots_[program_.slot_of[value]]; }
  const SlotHome& home(ValueId value) const { return program_.homes[program_.slot_of[value]]; }
  const Tensor& value_of(ValueId value);
  NodeState& state_of(NodeId node);
  void grow_in_place(ValueId value, size_t input);
  void expect_any_feedback();
  std::unique_ptr<BoundPlan> adapt_or_plan(const Stage& stage, StageState& state);
  BoundPlan& plan_for(const Stage& stage, StageState& state);
  void provide_memory(Slot& slot, const PlanOutput& output);
  std::byte* slide(Slot& slot, const PlanOutput& output);
  std::byte* place(Slot& slot, const PlanOutput& output);
  StageState& stage_of(ValueId value);
  void run_planned(const Stage& stage, StageState& state);
  Tensor argument_in(Memory memory, ValueId value);
  void observe_eager(const Node& node, const CallMemories* call, std::vector<Tensor> inputs,
                     std::vector<Tensor> outputs, bool done);
  void run_eagerly(NodeId id);
  void call(std::span<const Tensor> arguments, std::span<Tensor> results);
  void drop_values();

  const Program& program_;
  const Graph& graph_;
  Workspace& workspace_;
  std::vector<Slot> slots_;
  std::vector<StageState> stages_;
  NodeState stateless_;
  std::unordered_map<NodeId, std::unique_ptr<Caller>> states_;
  // Each Frame has its own, so that a loop's scratch memory survives the kernels of its body.
  std::unique_ptr<HostServices> eager_services_;
};

}  // namespace weft
