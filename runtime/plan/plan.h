// What to do for one stage and one set of input shapes. A Plan is plain data, and making one runs no kernel
// beyond shape arithmetic.
#pragma once

#include <memory>
#include <span>
#include <vector>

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
  };

  Kind kind = Kind::kArena;
  int index = 0;  ///< Among the stage's inputs or outputs.
  int64_t bytes = 0;
  int64_t offset = 0;  ///< In the arena.
  int first_step = 0;
  int last_step = 0;
};

/// Where a tensor's first element lies.
struct Location {
  BufferId buffer = kNoBuffer;
  int64_t offset = 0;  ///< In bytes.
};

struct Step {
  enum class Kind : uint8_t {
    kLaunch,  ///< Runs a kernel.
    kSignal,  ///< Marks `event` once all earlier steps of the stream are done.
    kWait,    ///< Holds the stream's later steps until `event` is marked.
  };

  Kind kind = Kind::kLaunch;
  int stream = 0;
  int event = 0;
  /// The node that the step serves. Its op is `op`, unless this is a copy that makes an operand dense.
  NodeId node = kNoNode;
  const OpDef* op = nullptr;
  const Attributes* attrs = nullptr;
  /// The step's inputs and then its outputs, in Plan::tensors.
  int first_tensor = 0;
  int input_count = 0;
  int output_count = 0;
  double flops = 0;
};

struct Plan {
  /// In the order of submission, in which each Signal precedes its Waits.
  std::vector<Step> steps;
  /// Shapes and strides. Their addresses are filled in from `locations` when the plan runs.
  std::vector<Tensor> tensors;
  std::vector<Location> locations;
  std::vector<PlanBuffer> buffers;
  /// The dense layout of each output of the stage.
  std::vector<Tensor> outputs;
  /// The attributes of nodes that have fed ones.
  std::vector<std::unique_ptr<const Attributes>> resolved_attrs;
  int64_t arena_bytes = 0;
  int stream_count = 1;
  int event_count = 0;

  std::span<Tensor> inputs_of(const Step& step) {
    return {tensors.data() + step.first_tensor, static_cast<size_t>(step.input_count)};
  }
  std::span<Tensor> outputs_of(const Step& step) {
    return {tensors.data() + step.first_tensor + step.input_count, static_cast<size_t>(step.output_count)};
  }
};

/// Plans a stage that is not eager. Only the layouts of `inputs` matter, and the elements of the keyed ones.
Plan make_plan(const Program& program, const Stage& stage, std::span<const Tensor* const> inputs);

/// "node 'name' (op of float32[2, 3], float32[3])", with the shapes of this run.
std::string describe_call(const Node& node, std::span<const Tensor> inputs);

}  // namespace weft
