// Ops whose results depend on all earlier steps, through a few numbers that they carry along.
#include <algorithm>

#include "graph/streaming/rules.h"
#include "ops/core/copy.h"

namespace weft::streaming {
namespace {

/// Runs the node with its outputs after the first fed back to the inputs from `first_carried` on. If the node
/// is given first values, or `waits`, those hold until the stream starts, which must be with a chunk.
Streams carry_state(const StreamedNode& n, const Stream& x, std::vector<ValueId> inputs, int first_carried,
                    bool waits) {
  ChunkBuilder& b = n.builder();
  const int output_count = static_cast<int>(n.op().outputs.size());
  inputs.resize(n.op().inputs.size(), kNoValue);
  const std::vector<ValueId> for_types = b.add_multi(n.op().name, inputs, n.attrs(), output_count);
  std::vector<ValueId> states;
  for (int i = 1; i < output_count; ++i) {
    const Tensor zeros = Tensor::zeros(b.dtype(for_types[i]), to_shape(b.shape(for_types[i])));
    const int port = first_carried + i - 1;
    const bool is_given = n.has_input(port);
    const bool is_plain = (x.delay == 0 || !waits) && (!is_given || n.known(port) != nullptr);
    const ValueId state = states.emplace_back(b.state(is_plain && is_given ? n.constant(port) : zeros));
    if (is_plain) {
      inputs[port] = state;
      continue;
    }
    const ValueId under_way =
        b.schedule(Tensor::zeros(DType::kBool, {x.delay / x.steps + 1}), Tensor::scalar(true), 1);
    inputs[port] = b.add("where", {under_way, state, is_given ? inputs[port] : b.constant(b.zero(x))});
  }
  const std::vector<ValueId> outputs = b.add_multi(n.op().name, inputs, n.attrs(), output_count);
  for (size_t i = 0; i < states.size(); ++i) b.set_next(states[i], outputs[i + 1]);
  return {x.with(outputs[0])};
}

}  // namespace

Streams stream_recurrent(const StreamedNode& n) {
  constexpr int kLengths = 4;
  constexpr int kInitialHidden = 5;
  constexpr int kInitialCell = 6;
  if (n.padded_stream().axis != 0) {  // It runs along something else, with time as its batch.
    return stream_stepwise(n, [](int input, int axis) {
      const bool has_batch = input == 0 || input == kInitialHidden || input == kInitialCell;
      return (has_batch && axis == 1) || input == kLengths ? 2 : kNoAxis;
    });
  }
  const std::string_view direction = n.attrs().get_string("direction");
  if (direction != "forward")
    refuse("its direction is ", quote(direction), ", so it starts from the end of the signal");
  std::vector<ValueId> inputs(n.input_count(), kNoValue);
  const Stream x = n.builder().aligned(n.padded_stream(), n.padded_stream().steps);
  for (int input = 0; input < n.input_count(); ++input) {
    if (input != kLengths) inputs[input] = input == 0 ? x.value : n.fixed(input);
  }
  if (n.has_input(kLengths) &&
      (n.known(kLengths) == nullptr || to_ints(*n.known(kLengths)) != Ints(n.shape()[1], n.shape()[0])))
    refuse("its 'lengths' may end a sequence before the signal ends");
  return carry_state(n, x, inputs, kInitialHidden, /*waits=*/true);
}

Streams stream_iir(const StreamedNode& n) {
  ChunkBuilder& b = n.builder();
  const int initial = static_cast<int>(n.op().inputs.size()) - 1;
  const int filtered = normalize_axis(n.attrs().get_int("axis"), n.shape().size());
  if (n.padded_stream().axis != filtered) {
    return stream_stepwise(n, [&](int input, int axis) {
      if (input == initial) axis -= n.shape(input).size() - n.shape().size();
      return (input == 0 || input == initial) && axis >= 0 && axis != filtered ? axis : kNoAxis;
    });
  }
  // A filter at rest stays so through silence, and need not wait for the start of a chunk.
  const bool waits = n.has_input(initial);
  const Stream x = waits ? b.aligned(n.padded_stream(), n.padded_stream().steps)
                         : b.masked(n.stream(), b.zero(n.padded_stream()));
  return carry_state(n, x, n.inputs_with(x.value), initial, waits);
}

Streams stream_scan(const StreamedNode& n) {
  if (n.follow_axis(0, n.padded_stream().axis).elementwise) return stream_by_traits(n);
  if (n.attrs().get_bool("reverse")) refuse("it starts from the end of the signal");
  ChunkBuilder& b = n.builder();
  const Tensor neutral =
      from_floats(b.dtype(n.padded_stream().value), {}, {n.op().name == "cumProd" ? 1.0 : 0.0});
  const Stream x = b.masked(n.stream(), neutral);
  const ValueId total = b.state(b.filled_steps(x, 1, neutral));
  const ValueId totals = n.apply(b.add("concat", {total, x.value}, {{"axis", x.axis}}), {{"axis", x.axis}});
  b.set_next(total, b.steps_of(totals, x.axis, x.steps, 1));
  return {x.with(b.steps_of(totals, x.axis, n.attrs().get_bool("exclusive") ? 0 : 1, x.steps))};
}

}  // namespace weft::streaming
