// Ops that move steps about, or add and drop some.
#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "graph/streaming/rules.h"
#include "ops/core/copy.h"
#include "ops/core/tensor/narrowed.h"

namespace weft::streaming {
namespace {

Ints ints_at(const Attributes& attrs, std::string_view name) {
  const std::span<const int64_t> list = attrs.get_ints(name);
  return {list.begin(), list.end()};
}

/// The position of the axis of time among those that the node names, or their count.
size_t place_of_time(const StreamedNode& n) {
  const Ints axes =
      ints_at(with_axes_moved(n.op(), n.attrs(), n.shape().size(), [](int axis) { return axis; }), "axes");
  return std::ranges::find(axes, n.padded_stream().axis) - axes.begin();
}

/// The attributes with these items of their lists set. They must not otherwise depend on the length.
Attributes with_items(const StreamedNode& n,
                      std::initializer_list<std::tuple<std::string_view, size_t, int64_t>> items) {
  std::array both{n.attrs(), n.longer_attrs()};
  for (Attributes& attrs : both) {
    for (const auto& [name, place, value] : items) {
      if (!attrs.has(name)) continue;
      Ints list = ints_at(attrs, name);
      list[place] = value;
      attrs.set(name, list);
    }
  }
  if (both[0] != both[1]) refuse("its attributes depend on the length of the signal");
  return both[0];
}

/// An item of a list, which must be the same for any length.
int64_t steady_item(const StreamedNode& n, std::string_view name, size_t place) {
  const int64_t item = n.attrs().get_ints(name)[place];
  if (item != n.longer_attrs().get_ints(name)[place])
    refuse("its ", quote(name), " depend on the length of the signal");
  return item;
}

/// The signal without its first steps.
Stream cropped(Stream x, int64_t count) {
  x.delay = checked_add(x.delay, count);
  x.head = x.delay < 0 ? narrowed(x.head, x.axis, count, -x.delay) : Tensor();
  return x;
}

}  // namespace

// Time goes to the axis that has as many elements before it. What follows that axis may join it, or split
// off.
Streams stream_reshape(const StreamedNode& n) {
  ChunkBuilder& b = n.builder();
  Stream x = n.padded_stream();
  const Shape from = n.shape();
  Shape to = n.output_shape();
  const int64_t outer = element_count(from.slice(0, x.axis));
  int axis = 0;
  while (axis < to.size() && element_count(to.slice(0, axis + 1)) <= outer) ++axis;
  if (axis == to.size() || element_count(to.slice(0, axis)) != outer)
    refuse("it takes ", from, " to ", to, ", which mixes time, along axis ", x.axis,
           ", with an earlier axis");
  const int64_t old_step = element_count(from.slice(x.axis + 1, from.size()));
  const int64_t new_step = element_count(to.slice(axis + 1, to.size()));
  if (old_step == 0 || new_step == 0) refuse("its result is empty");
  if (n.longer_output_shape().slice(axis + 1, to.size()) != to.slice(axis + 1, to.size()))
    refuse("it cuts the signal into a fixed number of parts");
  const int64_t group = new_step / std::gcd(old_step, new_step);
  b.require_groups(x, group);
  if (x.delay % group != 0) x = b.aligned(x, group);
  Stream y{kNoValue, axis, x.steps * old_step / new_step, checked_mul(x.delay, old_step) / new_step};
  to[axis] = y.steps;
  y.value = b.add("reshape", {x.value}, {{"shape", to}});
  to[axis] = -y.delay;
  if (y.delay < 0) y.head = densified(x.head).reshaped(to);
  return {y};
}

Streams stream_broadcast(const StreamedNode& n) {
  Stream x = n.stream();
  Shape to = n.output_shape();
  x.axis += to.size() - n.shape().size();
  to[x.axis] = x.steps;
  return {x.with(n.apply(x.value, {{"shape", to}}))};
}

// Where it ends matters only to the last steps, which come after the delay.
Streams stream_slice(const StreamedNode& n) {
  const size_t place = place_of_time(n);
  if (place == n.attrs().get_ints("starts").size()) return stream_by_traits(n);
  const int64_t start = steady_item(n, "starts", place);
  const int64_t stride = n.attrs().has("steps") ? steady_item(n, "steps", place) : 1;
  if (start < 0 || stride < 0) refuse("it counts from the end of the signal");
  if (start >= n.shape()[n.padded_stream().axis]) refuse("it starts after the end of the signal");
  ChunkBuilder& b = n.builder();
  const Stream y =
      b.under_window(cropped(n.padded_stream(), start), {1, stride, 1, 0, 0}, b.zero(n.padded_stream()));
  return {y.with(n.apply(y.value, with_items(n, {{"starts", place, 0}, {"ends", place, INT64_MAX}})))};
}

// Each position takes an earlier one. How much earlier changes over the first runs.
Stream padded_from_itself(ChunkBuilder& b, const Stream& x, int64_t count, std::string_view mode) {
  const auto source = [&](int64_t step) {
    return mode == "edge" ? 0 : count - step - (mode == "symmetric" ? 1 : 0);
  };
  const int64_t wait = source(0);
  const int64_t history = wait + count;
  const Tensor lags = Tensor::zeros(DType::kInt64, {x.delay + history});
  for (int64_t step = 0; step < count; ++step)
    lags.data<int64_t>()[x.delay + wait + step] = wait + step - source(step);
  Ints own(x.steps);
  std::iota(own.begin(), own.end(), history);
  const ValueId places = b.add("sub", {b.ints(own), b.schedule(lags, Tensor::scalar(history), x.steps)});
  return {b.add("gather", {b.with_history(x, history, b.zero(x)), places}, {{"axis", x.axis}}), x.axis,
          x.steps, x.delay + wait};
}

Streams stream_pad(const StreamedNode& n) {
  const size_t place = place_of_time(n);
  const size_t axes = n.attrs().get_ints("pads").size() / 2;
  if (place == axes) return stream_by_traits(n);
  ChunkBuilder& b = n.builder();
  const int64_t before = steady_item(n, "pads", place);
  const Attributes others = with_items(n, {{"pads", place, 0}, {"pads", axes + place, 0}});
  Stream x = n.padded_stream();
  if (std::ranges::count(others.get_ints("pads"), 0) < std::ssize(others.get_ints("pads"))) {
    x = n.stream();
    x.value = n.apply(x.value, others);
  }
  if (before <= 0) return {cropped(x, -before)};
  const std::string_view mode = n.attrs().get_string("mode");
  if (mode == "wrap") refuse("it pads the start of the signal with its end");
  if (mode != "constant") return {padded_from_itself(b, b.aligned(x, 1), before, mode)};
  return {b.prefixed(x, b.filled_steps(x, before, n.has_input(1) ? n.constant(1) : b.zero(x)))};
}

Streams stream_concat(const StreamedNode& n) {
  int signal = 0;
  while (!n.is_stream(signal)) ++signal;
  Stream y = n.padded_stream(signal);
  if (normalize_axis(n.attrs().get_int("axis"), n.output_shape().size()) != y.axis)
    return stream_by_traits(n);
  for (int input = signal + 1; input < n.input_count(); ++input) {
    if (n.is_stream(input)) refuse("it puts one signal after the end of another");
  }
  while (signal-- > 0) y = n.builder().prefixed(y, n.constant(signal));
  return {y};
}

Streams stream_resize(const StreamedNode& n) {
  const size_t place = place_of_time(n);
  const Attributes& attrs = n.attrs();
  const size_t axes = attrs.has("axes") ? attrs.get_ints("axes").size() : n.shape().size();
  if (place == axes) return stream_by_traits(n);
  ChunkBuilder& b = n.builder();
  Stream x = n.stream();
  const int64_t factor = n.output_shape()[x.axis] / n.shape()[x.axis];
  const bool is_whole = attrs.has("scales") ? attrs.get_floats("scales")[place] == static_cast<double>(factor)
                                            : factor * n.shape()[x.axis] == n.output_shape()[x.axis];
  if (!is_whole || attrs.get_string("aspect") != "stretch")
    refuse("it does not stretch time by a whole factor");
  const std::string_view coordinates = attrs.get_string("coordinates");
  if (coordinates.starts_with("alignCorners") || coordinates == "tfCropAndResize")
    refuse("with the coordinates ", quote(coordinates), ", its weights depend on the length of the signal");
  if (attrs.get_bool("excludeOutside") || attrs.get_bool("antialias"))
    refuse("Weft cannot stream 'excludeOutside' and 'antialias'");
  const std::string_view mode = attrs.get_string("mode");
  const std::string_view rounding = attrs.get_string("rounding");
  const bool repeats = mode == "nearest" && (coordinates == "asymmetric" || coordinates == "tfHalfPixel"
                                                 ? rounding == "floor"
                                                 : rounding.starts_with("half"));
  // How many steps it may read on either side. Beyond the start, it reads the first.
  const int64_t reach = repeats ? 0 : mode == "cubic" ? 2 : 1;
  if (reach > 0)
    x = b.under_window(padded_from_itself(b, x, reach, "edge"), {2 * reach + 1, 1, 1, 0, 0}, b.zero(x));
  const ValueId wide =
      n.apply(x.value, with_items(n, {{"sizes", place, checked_mul(x.steps + 2 * reach, factor)}}));
  return {{b.steps_of(wide, x.axis, reach * factor, x.steps * factor), x.axis, x.steps * factor,
           checked_mul(x.delay, factor)}};
}

}  // namespace weft::streaming
