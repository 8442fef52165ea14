// What to do for one stage and one set of input shapes. A Plan is plain data, and making one runs no kernel
// beyond shape arithmetic.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/device/memory.h"
#include "runtime/plan/program.h"

namespace weft {

using BufferId = int32_t;
/// The memory of a constant, which is where its tensor already points.
constexpr BufferId kNoBuffer = -1;

struct PlanBuffer {
  enum class Kind : uint8_t {
    kArena,
    kInput,   ///< Of the stage.
    kOutput,  ///< Of the stage.
    kUnused,  ///< Merged into another.
    kPart,    ///< It lies within `whole`, from whose start its locations count. See joins.h.
  };

  Kind kind = Kind::kArena;
  Memory memory = Memory::kHost;
  bool staging = false;  ///< A transfer touches it, so it has to stay in the host's arena, which is pinned.
  bool pinned = false;   ///< An input or output that a transfer may touch where it lies.
  int index = 0;         ///< Among the stage's inputs or outputs.
  int64_t bytes = 0;
  int64_t offset = 0;  ///< In the arena of its memory.
  int first_step = 0;  ///< The one that writes it.
  int last_step = 0;
  BufferId whole = kNoBuffer;  ///< Of a part. It is no part itself.
  bool has_parts = false;
  /// Its tensors may change size from run to run, so it shares memory with no other. See refit.h.
  bool elastic = false;
};

/// Where a tensor's first element lies.
struct Location {
  BufferId buffer = kNoBuffer;
  int64_t offset = 0;  ///< In bytes.
};

/// Stream 0 is the calling thread. The others are on the GPU if the plan uses one, and else in the pool.
constexpr int kMostStreams = 8;

struct Step {
  enum class Kind : uint8_t {
    kLaunch,    ///< Runs a kernel.
    kTransfer,  ///< Copies its dense input to the other memory.
    kSignal,    ///< Marks `event` once all earlier steps of the stream are done.
    kWait,      ///< Holds the stream's later steps until `event` is marked.
  };

  Kind kind = Kind::kLaunch;
  Memory memory = Memory::kHost;  ///< That of the processor which does it. The GPU does all transfers.
  int stream = 0;
  int event = 0;
  /// The node that the step serves. `op` is its op, or else a copy that moves an operand or makes it dense.
  NodeId node = kNoNode;
  const OpDef* op = nullptr;
  const Attributes* attrs = nullptr;
  /// The step's inputs and then its outputs, in Plan::tensors.
  int first_tensor = 0;
  int input_count = 0;
  int output_count = 0;
  double flops = 0;

  bool does_work() const { return kind == Kind::kLaunch || kind == Kind::kTransfer; }
};

/// Steps [begin, end) of a CPU plan, whose streams need nothing from each other and so run side by side.
struct Fork {
  int begin;
  int end;
  int streams;
};

/// An output of the stage.
struct PlanOutput {
  Tensor layout;
  /// The shape of the dense tensor that it is the start of. Only for an output that grows is it not its own.
  Shape capacity;
  /// For an output that slides, the bytes before it, which the plan writes too.
  int64_t lead = 0;
  /// Whether its kernel may find its start already in place. See growth.h.
  bool grows = false;
};

struct Plan {
  /// In the order of submission, in which each Signal precedes its Waits.
  std::vector<Step> steps;
  /// Shapes and strides. Their addresses are filled in from `locations` when the plan runs.
  std::vector<Tensor> tensors;
  std::vector<Location> locations;
  std::vector<PlanBuffer> buffers;
  std::vector<PlanOutput> outputs;
  /// The attributes of nodes that have fed ones.
  std::vector<std::shared_ptr<const Attributes>> resolved_attrs;
  std::vector<Fork> forks;
  /// For each event, the stream that signals it.
  std::vector<int> signallers;
  int64_t arena_bytes = 0;  ///< On the host.
  int64_t device_arena_bytes = 0;
  int stream_count = 1;
  bool uses_gpu = false;

  /// The buffer that has memory for this one.
  BufferId home_of(BufferId id) const {
    return buffers[id].kind == PlanBuffer::Kind::kPart ? buffers[id].whole : id;
  }

  std::span<Tensor> inputs_of(const Step& step) {
    return {tensors.data() + step.first_tensor, static_cast<size_t>(step.input_count)};
  }
  std::span<Tensor> outputs_of(const Step& step) {
    return {tensors.data() + step.first_tensor + step.input_count, static_cast<size_t>(step.output_count)};
  }
};

/// Completes the plan of a Draft: places parts, assigns streams, and lays out the arenas.
Plan finish_plan(Plan draft, int cpu_threads);

/// "node 'name' (op of float32[2, 3], float32[3])", with the shapes of this run.
std::string describe_call(const Node& node, std::span<const Tensor> inputs);

}  // namespace weft
