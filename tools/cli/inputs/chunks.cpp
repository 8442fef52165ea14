#include "tools/cli/inputs/chunks.h"

#include "graph/streaming/timing.h"
#include "ops/core/copy.h"
#include "ops/core/tensor/narrowed.h"
#include "tools/cli/console.h"

namespace weft::cli {
namespace {

/// Those of the steps [first, first + count) that there are.
Tensor steps_of(const Tensor& signal, int axis, int64_t first, int64_t count) {
  first = std::min(first, signal.dim(axis));
  return narrowed(signal, axis, first, std::min(count, signal.dim(axis) - first));
}

struct Signal {
  size_t input;
  int axis;
  Shape chunk_shape;
};

std::vector<Signal> signals_of(const Model& model, const Inputs& inputs) {
  std::vector<Signal> signals;
  for (size_t index = 0; index < inputs.tensors.size(); ++index) {
    const GraphInput& input = model.graph().inputs[index];
    const std::optional<int> axis = time_axis(model.graph(), input);
    const Tensor& whole = inputs.tensors[index];
    if (!axis || !whole.defined()) continue;
    const Shape chunk_shape = to_shape(model.input_type(index).dims);
    Shape expected = chunk_shape;
    if (whole.rank() == expected.size()) expected[*axis] = whole.dim(*axis);
    require(whole.shape() == expected, "input ", quote(input.name), " is ", whole, "; expected ",
            model.describe(model.input_type(index)), " with any length along axis ", *axis);
    signals.push_back({index, *axis, chunk_shape});
    const Signal& leader = signals[0];
    const int64_t length = inputs.tensors[leader.input].dim(leader.axis);
    require(whole.dim(*axis) == length, "input ", quote(input.name), " has ",
            counted(whole.dim(*axis), "step"), "; expected ", length, ", as input ",
            quote(model.graph().inputs[leader.input].name), " has");
  }
  return signals;
}

/// Zeros fill the last one.
Inputs chunk_of(Inputs inputs, const std::vector<Signal>& signals, int64_t index) {
  for (const auto& [input, axis, shape] : signals) {
    const Tensor present = steps_of(inputs.tensors[input], axis, index * shape[axis], shape[axis]);
    inputs.tensors[input] = Tensor::zeros(present.dtype(), shape);
    copy_elements(present, steps_of(inputs.tensors[input], axis, 0, present.dim(axis)));
  }
  return inputs;
}

}  // namespace

std::vector<Tensor> run_over_signal(Context& context, const Inputs& inputs,
                                    FunctionRef<void(const Inputs&)> run) {
  const Graph& graph = context.model().graph();
  const std::vector<Signal> signals = signals_of(context.model(), inputs);
  const int64_t chunk = signals.empty() ? 1 : signals[0].chunk_shape[signals[0].axis];
  const int64_t length = signals.empty() ? 1 : inputs.tensors[signals[0].input].dim(signals[0].axis);
  const int64_t chunks = std::max<int64_t>(ceil_div(length, chunk), 1);
  std::vector<std::optional<OutputTiming>> timings;
  for (const GraphOutput& output : graph.caller_outputs()) {
    timings.push_back(signals.empty() ? std::nullopt : output_timing(graph, output));
    if (!signals.empty() && !timings.back())
      warn("the model gives ", quote(output.name), " no axis of time, so only its last value is kept");
  }

  const Allocator::Scope scope(inputs.flags->allocator());
  std::vector<Tensor> outputs(timings.size());
  for (int64_t index = 0; index < chunks; ++index) {
    const Inputs bound = chunk_of(inputs, signals, index);
    bound.bind(context);
    run(bound);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& result = context.output(i);
      const std::optional<OutputTiming>& timing = timings[i];
      if (!timing) {
        outputs[i] = result;
        continue;
      }
      const int64_t steps = result.dim(timing->axis);
      Shape joined = result.shape();
      joined[timing->axis] = checked_mul(steps, chunks);
      if (index == 0) outputs[i] = Tensor::allocate(result.dtype(), joined);
      copy_elements(result, steps_of(outputs[i], timing->axis, index * steps, steps));
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<OutputTiming>& timing = timings[i];
    if (!timing) continue;
    const int64_t steps = outputs[i].dim(timing->axis) / chunks;
    const int64_t decided = checked_mul(length - length % least_chunk(graph), steps) / chunk;
    outputs[i] = densified(
        steps_of(outputs[i], timing->axis, timing->delay, std::max<int64_t>(decided - timing->delay, 0)));
  }
  return outputs;
}

}  // namespace weft::cli
