// Ops whose results each depend on a stretch of the signal. They run on a chunk and its history.
#include <cmath>

#include "graph/streaming/rules.h"
#include "ops/conv/layout.h"
#include "ops/conv/window.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/signal/resample.h"

namespace weft::streaming {
namespace {

/// The window of a convolution or a pool, with the padding of each axis spelled out.
class SpatialAxes {
 public:
  SpatialAxes(const StreamedNode& n, bool transposed)
      : attrs_(n.attrs()), first_(layout_of(attrs_) == kChannelsFirst ? 2 : 1), rank_(n.shape().size() - 2) {
    const Shape kernel =
        attrs_.has("kernel") ? Shape(attrs_.get_ints("kernel")) : n.shape(1).slice(2, rank_ + 2);
    const Shape input = n.shape().slice(first_, first_ + rank_);
    const Shape output = n.output_shape().slice(first_, first_ + rank_);
    const Window window = transposed ? make_transposed_window(attrs_, input, kernel, output)
                                     : make_window(attrs_, input, kernel, output);
    for (int i = 0; i < rank_; ++i) {
      WindowAxis axis = window.axes[kMaxSpatialRank - rank_ + i];
      if (transposed) {
        axis.pad_after = (input[i] - 1) * axis.stride + axis.extent() - axis.pad_before - output[i];
      } else if (attrs_.get_string("autoPad") == "none") {
        axis = given_axis(attrs_, i, rank_, kernel[i]);
      }
      axes_.push_back(axis);
    }
  }

  bool has(int axis) const { return axis >= first_ && axis < first_ + rank_; }
  WindowAxis& operator[](int axis) { return axes_[axis - first_]; }

  /// A transposed window that cuts less than nothing from its end has `outputPadding`.
  Attributes attrs() const {
    Ints pads(size_t{2} * rank_);
    Ints extra(rank_);
    for (int i = 0; i < rank_; ++i) {
      pads[i] = axes_[i].pad_before;
      pads[rank_ + i] = std::max<int64_t>(axes_[i].pad_after, 0);
      extra[i] = pads[rank_ + i] - axes_[i].pad_after;
    }
    Attributes result = attrs_;
    result.erase("outputShape");
    result.erase("outputPadding");
    if (extra != Ints(rank_)) result.set("outputPadding", extra);
    return std::move(result.set("autoPad", "none").set("pads", pads));
  }

 private:
  const Attributes& attrs_;
  int first_;
  int rank_;
  std::vector<WindowAxis> axes_;
};

/// The share of each window's taps that lie in the signal, or 1 where none does.
ValueId share_inside(ChunkBuilder& b, const Stream& x, const Stream& y, const SlidingWindow& window) {
  Floats shares(y.delay, 1);
  for (int64_t missing = window.pad_before; missing > 0; missing -= window.stride) {
    const int64_t inside = window.size - ceil_div(missing, window.dilation);
    shares.push_back(inside > 0 ? static_cast<double>(inside) / static_cast<double>(window.size) : 1);
  }
  const DType dtype = b.dtype(x.value);
  return b.along_time(
      b.schedule(from_floats(dtype, {std::ssize(shares)}, shares), from_floats(dtype, {}, {1}), y.steps), y);
}

/// `istft` divides by what the windows cover. With `history` silent frames in front, it takes the first
/// samples to be covered by those too. This is the factor that makes up for it, at each of those samples.
Floats gains_at_start(const StreamedNode& n, DType dtype, int64_t history) {
  const int64_t bins = n.shape().back();
  const int64_t samples = history * n.attrs().get_int("hop");
  const auto signal_after = [&](int64_t silent) {
    Floats spectrum((silent + history) * bins);
    for (int64_t frame = silent; frame < silent + history; ++frame) spectrum[frame * bins] = 1;
    const Tensor frames = from_floats(dtype, {silent + history, bins}, spectrum);
    return to_floats(evaluate("istft", {frames, n.has_input(1) ? n.constant(1) : Tensor()}, n.attrs()));
  };
  const Floats whole = signal_after(0);
  const Floats streamed = signal_after(history);
  Floats gains(samples);
  for (int64_t i = 0; i < samples; ++i)
    gains[i] = streamed[samples + i] != 0 ? whole[i] / streamed[samples + i] : 0;
  return gains;
}

}  // namespace

Streams stream_conv_or_pool(const StreamedNode& n) {
  ChunkBuilder& b = n.builder();
  const Stream& x = n.padded_stream();
  SpatialAxes axes(n, false);
  if (!axes.has(x.axis)) {
    Streams outputs = stream_by_traits(n);
    outputs.resize(1);  // The indices of maxPool count through all of the signal.
    return outputs;
  }
  WindowAxis& time = axes[x.axis];
  const SlidingWindow window{time.kernel, time.stride, time.dilation, std::exchange(time.pad_before, 0),
                             std::exchange(time.pad_after, 0)};
  const bool takes_largest = n.attrs().has("order") && window.pad_before > 0;
  if (takes_largest && !kFloatTypes.contains(b.dtype(x.value)))
    refuse("Weft cannot stream its padding for integers");
  Stream y =
      b.under_window(x, window, takes_largest ? from_floats(b.dtype(x.value), {}, {-INFINITY}) : b.zero(x));
  y.value = n.apply(y.value, axes.attrs());
  if (window.pad_before > 0 && n.attrs().has("divisor") && n.attrs().get_string("divisor") == "inside")
    y.value = b.add("div", {y.value, share_inside(b, x, y, window)});
  return {y};
}

Streams stream_conv_transpose(const StreamedNode& n) {
  ChunkBuilder& b = n.builder();
  SpatialAxes axes(n, true);
  if (!axes.has(n.padded_stream().axis)) return stream_by_traits(n);
  const Stream x = n.stream();
  WindowAxis& time = axes[x.axis];
  if (time.pad_before < 0) refuse("its 'outputShape' puts steps before the start of the signal");
  const int64_t history = (time.extent() - 1) / time.stride;
  const int64_t delay = checked_add(checked_mul(x.delay, time.stride), time.pad_before);
  time.pad_before = history * time.stride;
  time.pad_after = time.extent() - time.stride;
  const ValueId steps = history > 0 ? b.with_history(b.masked(x, b.zero(x)), history, b.zero(x)) : x.value;
  return {{n.apply(steps, axes.attrs()), x.axis, checked_mul(x.steps, time.stride), delay}};
}

Streams stream_istft(const StreamedNode& n) {
  if (n.padded_stream().axis != n.shape().size() - 2) return stream_by_traits(n);
  ChunkBuilder& b = n.builder();
  const Stream x = n.stream();
  const int64_t hop = n.attrs().get_int("hop");
  const int64_t length = n.output_shape().back() - (n.shape()[x.axis] - 1) * hop;
  if (length < hop) refuse("its frames leave gaps: they are ", length, " long and ", hop, " apart");
  const int64_t history = (length - 1) / hop;
  const ValueId samples = n.apply(b.with_history(b.masked(x, b.zero(x)), history, b.zero(x)), n.attrs());
  Stream y{b.steps_of(samples, x.axis, history * hop, x.steps * hop), x.axis, x.steps * hop,
           checked_mul(x.delay, hop)};
  if (history == 0) return {y};
  Floats gains = gains_at_start(n, b.dtype(x.value), history);
  gains.insert(gains.begin(), y.delay, 0);
  const DType dtype = b.dtype(y.value);
  const ValueId gain =
      b.schedule(from_floats(dtype, {std::ssize(gains)}, gains), from_floats(dtype, {}, {1}), y.steps);
  return {y.with(b.add("mul", {y.value, gain}))};
}

Streams stream_fft_convolve(const StreamedNode& n) {
  const int rank = n.output_shape().size();
  const Stream& x = n.padded_stream();
  if (x.axis != n.shape().size() - 1) {
    return stream_stepwise(n, [&](int input, int axis) {
      return axis < n.shape(input).size() - 1 ? axis + rank - n.shape(input).size() : kNoAxis;
    });
  }
  const int64_t taps = n.shape(1).back();
  const std::string_view mode = n.attrs().get_string("mode");
  const int64_t before = mode == "full" ? taps - 1 : mode == "same" ? taps / 2 : 0;
  const Stream y = n.builder().under_window(x, {taps, 1, 1, before, 0}, n.builder().zero(x));
  return {{n.apply(y.value, {{"mode", "valid"}}), rank - 1, y.steps, y.delay}};
}

Streams stream_resample(const StreamedNode& n) {
  if (n.follow_axis(0, n.padded_stream().axis).elementwise) return stream_by_traits(n);
  ChunkBuilder& b = n.builder();
  const Stream x = n.stream();
  const RateChange rates(n.attrs());
  if (rates.up == rates.down) return {x};
  b.require_groups(x, rates.down);
  const int64_t taps = n.has_input(1) ? n.shape(1)[0] : rates.default_taps();
  const int64_t centre = (taps - 1) / 2;
  // The first result whose taps all lie in the history or later, and the history that has the last end in the
  // chunk.
  const int64_t first = ceil_div(std::max<int64_t>(taps - centre - rates.up, 0), rates.down);
  const int64_t needed = ceil_div(std::max<int64_t>((first - 1) * rates.down + centre + 1, 0), rates.up);
  const int64_t history = round_up(needed + x.delay, rates.down) - x.delay;
  const ValueId results = n.apply(b.with_history(b.masked(x, b.zero(x)), history, b.zero(x)), n.attrs());
  const int64_t steps = checked_mul(x.steps / rates.down, rates.up);
  return {{b.steps_of(results, x.axis, first, steps), x.axis, steps,
           checked_mul((history + x.delay) / rates.down, rates.up) - first}};
}

}  // namespace weft::streaming
