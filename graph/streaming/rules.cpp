#include "graph/streaming/rules.h"

#include <algorithm>
#include <array>

#include "ops/core/registry.h"

namespace weft::streaming {
namespace {

Streams stream_matmul(const StreamedNode& n) {
  const int rank = n.output_shape().size();
  const bool is_gemm = n.attrs().has("transA");
  return stream_stepwise(n, [&](int input, int axis) {
    const int from_end = n.shape(input).size() - axis;
    if (input == 2) return rank - from_end;  // What gemm adds.
    const bool other_is_vector = n.shape(1 - input).size() == 1;
    if (from_end > 2) return rank - from_end + (other_is_vector ? 1 : 0);
    const bool transposed = is_gemm && n.attrs().get_string(input == 0 ? "transA" : "transB") != "N";
    const bool is_summed = n.shape(input).size() == 1 || ((from_end == 1) == (input == 0)) != transposed;
    return is_summed ? kNoAxis : input == 0 && !other_is_vector ? rank - 2 : rank - 1;
  });
}

Streams stream_gather(const StreamedNode& n) {
  const int taken = normalize_axis(n.attrs().get_int("axis"), n.shape().size());
  return stream_stepwise(n, [&](int input, int axis) {
    if (input == 1) return taken + axis;
    return axis == taken ? kNoAxis : axis < taken ? axis : axis + n.shape(1).size() - 1;
  });
}

// With one scale, its `axis` means nothing.
Streams stream_quantization(const StreamedNode& n) {
  if (element_count(n.shape(1)) != 1) return stream_by_traits(n);
  return stream_stepwise(n, [](int input, int axis) { return input == 0 ? axis : kNoAxis; });
}

// Along the batch and the heads, it is like any other op.
Streams stream_attention(const StreamedNode& n) {
  return stream_stepwise(n, [&](int input, int axis) {
    const int from_end = n.shape(input).size() - axis;
    if (n.is_stream(input) && n.padded_stream(input).axis == axis && from_end <= 2)
      refuse("its attention spans the whole signal");
    return from_end > 2 ? n.output_shape().size() - from_end : kNoAxis;
  });
}

struct Rule {
  std::string_view op;
  Streams (*apply)(const StreamedNode&);
};

constexpr auto kRules = std::to_array<Rule>({
    {"matmul", stream_matmul},
    {"gemm", stream_matmul},
    {"gather", stream_gather},
    {"attention", stream_attention},
    {"quantize", stream_quantization},
    {"dequantize", stream_quantization},
    {"reshape", stream_reshape},
    {"squeeze", stream_reshape},
    {"unsqueeze", stream_reshape},
    {"collapse", stream_reshape},
    {"identity", stream_reshape},
    {"copy", stream_reshape},
    {"broadcastTo", stream_broadcast},
    {"slice", stream_slice},
    {"pad", stream_pad},
    {"concat", stream_concat},
    {"resize", stream_resize},
    {"conv", stream_conv_or_pool},
    {"maxPool", stream_conv_or_pool},
    {"averagePool", stream_conv_or_pool},
    {"convTranspose", stream_conv_transpose},
    {"istft", stream_istft},
    {"fftConvolve", stream_fft_convolve},
    {"resamplePoly", stream_resample},
    {"rnn", stream_recurrent},
    {"gru", stream_recurrent},
    {"lstm", stream_recurrent},
    {"sosfilt", stream_iir},
    {"lfilter", stream_iir},
    {"cumSum", stream_scan},
    {"cumProd", stream_scan},
});

/// Where streams meet: the output's axis of time, with the latest of their delays.
Stream meeting_of(const StreamedNode& n, FunctionRef<int(int input, int axis)> output_axis) {
  Stream result;
  for (int input = 0; input < n.input_count(); ++input) {
    if (!n.is_stream(input)) continue;
    const Stream& x = n.padded_stream(input);
    const int axis = output_axis(input, x.axis);
    if (axis == kNoAxis) {
      refuse("time lies along axis ", x.axis, " of its input ", quote(n.op().input_port(input).name),
             ", and it may read all of that axis for one result");
    }
    if (result.steps > 0 && axis != result.axis)
      refuse("it pairs each step of one signal with every step of another");
    if (result.steps > 0 && x.steps != result.steps)
      refuse("its inputs have different rates: ", result.steps, " and ", x.steps, " steps in a chunk");
    result = {kNoValue, axis, x.steps, std::max(result.delay, x.delay)};
  }
  return result;
}

}  // namespace

Streams stream_stepwise(const StreamedNode& n, FunctionRef<int(int input, int axis)> output_axis) {
  const Stream meeting = meeting_of(n, output_axis);
  if (n.attrs() != n.longer_attrs()) refuse("its attributes depend on the length of the signal");
  const auto chunk_of = [&](int input) {
    if (n.is_stream(input)) return n.builder().delayed_to(n.padded_stream(input), meeting.delay).value;
    for (int axis = 0; n.has_input(input) && axis < n.shape(input).size(); ++axis) {
      if (n.shape(input)[axis] != 1 && output_axis(input, axis) == meeting.axis)
        return n.steady(input, axis, meeting.steps);
    }
    return n.fixed(input);
  };
  std::vector<ValueId> inputs(n.input_count());
  for (int input = 0; input < n.input_count(); ++input) inputs[input] = chunk_of(input);
  Streams outputs;
  for (const ValueId output : n.builder().add_multi(n.op().name, inputs, n.attrs(), n.output_count())) {
    if (n.builder().rank(output) != n.output_shape().size()) break;
    outputs.push_back(meeting.with(output));
  }
  return outputs;
}

Streams stream_by_traits(const StreamedNode& n) {
  if (n.is_stream(0)) {
    const Stream& x = n.padded_stream();
    if (const std::optional<SlidingWindow> window = n.follow_axis(0, x.axis).window) {
      const Stream y = n.builder().under_window(x, *window, n.builder().zero(x));
      if (window->pad_before > 0 || window->pad_after > 0)
        refuse("Weft cannot stream the padding of this op");
      return {y.with(n.apply(y.value, n.attrs()))};
    }
  }
  return stream_stepwise(n, [&](int input, int axis) {
    const AxisFlow flow = n.follow_axis(input, axis);
    return flow.elementwise ? flow.output_axis : kNoAxis;
  });
}

Streams stream_node(const StreamedNode& n) {
  const auto* rule =
      std::ranges::find_if(kRules, [&](const Rule& other) { return &get_op(other.op) == &n.op(); });
  return rule != kRules.end() ? rule->apply(n) : stream_by_traits(n);
}

}  // namespace weft::streaming
