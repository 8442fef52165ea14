#include "graph/streaming/chunk_builder.h"

#include <algorithm>
#include <numeric>

#include "ops/conv/layout.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/narrowed.h"

namespace weft::streaming {
namespace {

std::string_view bytes_of(const Tensor& dense) {
  return {dense.data<const char>(), static_cast<size_t>(dense.byte_size())};
}

Tensor joined_steps(const Tensor& earlier, const Tensor& later, int axis) {
  return later.defined() ? evaluate("concat", {earlier, later}, {{"axis", axis}}) : earlier;
}

}  // namespace

void ChunkBuilder::require_groups(const Stream& x, int64_t group) {
  if (x.steps % group != 0) throw ChunkMisfit{checked_mul(chunk_, group / std::gcd(group, x.steps))};
  least_chunk_ = std::lcm(least_chunk_, chunk_ / std::gcd(chunk_, x.steps / group));
}

ValueId ChunkBuilder::state(const Tensor& first) {
  GraphInput declared{.name = str("stream.state.", next_.size()), .default_value = densified(first)};
  if (bytes_of(declared.default_value).find_first_not_of('\0') == std::string_view::npos)
    declared.default_value = {};
  const ValueId value = input(std::move(declared), ValueType(first.dtype(), to_dims(first.shape())));
  next_[value] = kNoValue;
  return value;
}

void ChunkBuilder::finish_state() {
  for (const GraphInput& declared : std::span(graph().inputs).last(next_.size()))
    output(declared.name, next_[declared.value]);
  declare_state(mutable_graph(), next_.size());
}

ValueId ChunkBuilder::shared(std::string key, const Tensor& contents, FunctionRef<ValueId()> make) {
  const Tensor dense = densified(contents);
  key += bytes_of(dense);
  if (const auto found = shared_.find(key); found != shared_.end()) return found->second;
  const ValueId value = make();
  return shared_[std::move(key)] = value;
}

ValueId ChunkBuilder::after_delay_line(ValueId chunk, int axis, const Tensor& first) {
  if (first.dim(axis) == 0) return chunk;
  const auto add_line = [&](ValueId steps, int time, const Tensor& contents) {
    const ValueId history = state(contents);
    const ValueId both = add("concat", {history, steps}, {{"axis", time}});
    set_next(history, steps_of(both, time, shape(steps)[time].value(), contents.dim(time)));
    return both;
  };
  return shared(str("history ", chunk, ' ', axis, ' '), first, [&] {
    if (axis < 2 || first.size() == first.dim(axis)) return add_line(chunk, axis, first);
    // Convolutions want their channels last. If that makes time outermost, the line also slides without
    // copies.
    const Shape last = layout_order(first.rank(), kChannelsLast);
    const ValueId both =
        add_line(add("transpose", {chunk}, {{"perm", last}}), axis - 1, first.permuted(last));
    return add("transpose", {both}, {{"perm", layout_order(first.rank(), kChannelsFirst)}});
  });
}

ValueId ChunkBuilder::with_history(const Stream& x, int64_t history, const Tensor& fill) {
  const Tensor earlier = filled_steps(x, history + std::min<int64_t>(x.delay, 0), fill);
  return after_delay_line(x.value, x.axis, joined_steps(earlier, x.head, x.axis));
}

Stream ChunkBuilder::delayed_to(const Stream& x, int64_t delay) {
  return {steps_of(with_history(x, delay - x.delay, zero(x)), x.axis, 0, x.steps), x.axis, x.steps, delay};
}

Stream ChunkBuilder::aligned(const Stream& x, int64_t group) {
  return delayed_to(x, round_up(std::max<int64_t>(x.delay, 0), group));
}

ValueId ChunkBuilder::from_start(const Stream& x, ValueId before) {
  const ValueId started = schedule(Tensor::zeros(DType::kBool, {x.delay}), Tensor::scalar(true), x.steps);
  return add("where", {along_time(started, x), x.value, before});
}

Stream ChunkBuilder::masked(const Stream& x, const Tensor& fill) {
  if (x.delay <= 0) return x;
  return x.with(
      shared(str("mask ", x.value, ' ', x.delay, ' '), fill, [&] { return from_start(x, constant(fill)); }));
}

Stream ChunkBuilder::prefixed(const Stream& x, const Tensor& prefix) {
  const int64_t length = prefix.dim(x.axis);
  // So many steps of it take the place of those before step 0.
  const int64_t covered = std::clamp<int64_t>(x.delay, 0, length);
  Stream y = x;
  if (covered > 0 && std::ranges::count(prefix.strides(), 0) == prefix.rank()) {
    y = masked(x, clone(prefix.view({}, {})));
  } else if (covered > 0) {
    const Tensor start = joined_steps(filled_steps(x, x.delay - covered, zero(x)),
                                      narrowed(prefix, x.axis, length - covered, covered), x.axis);
    const ValueId line = after_delay_line(constant(filled_steps(x, x.steps, zero(x))), x.axis, start);
    y.value = from_start(x, steps_of(line, x.axis, 0, x.steps));
  }
  y.delay = x.delay - length;
  if (covered < length) y.head = joined_steps(narrowed(prefix, x.axis, 0, length - covered), x.head, x.axis);
  return y;
}

Stream ChunkBuilder::under_window(const Stream& x, const SlidingWindow& window, const Tensor& fill) {
  require_groups(x, window.stride);
  const int64_t extent = checked_add(checked_mul(window.size - 1, window.dilation), 1);
  // From the start of the history to that of the first window. It must be whole strides.
  const int64_t lead = x.delay - window.pad_before;
  const int64_t reach =
      round_up(std::max({checked_add(lead, extent - window.stride), lead, int64_t{0}}), window.stride);
  const ValueId samples = with_history(window.pad_before > 0 ? masked(x, fill) : x, reach - lead, fill);
  return {steps_of(samples, x.axis, 0, x.steps - window.stride + extent), x.axis, x.steps / window.stride,
          reach / window.stride};
}

ValueId ChunkBuilder::schedule(const Tensor& start, const Tensor& later, int64_t steps) {
  const ValueId steady = shared(str("steady ", later.dtype(), ' ', steps, ' '), later,
                                [&] { return constant(later.broadcast_to({steps})); });
  return steps_of(after_delay_line(steady, 0, start), 0, 0, steps);
}

ValueId ChunkBuilder::along_time(ValueId vector, const Stream& x) {
  Shape column = Shape::filled(rank(x.value) - x.axis, 1);
  column[0] = x.steps;
  return add("reshape", {vector}, {{"shape", column}});
}

ValueId ChunkBuilder::steps_of(ValueId value, int axis, int64_t first, int64_t count) {
  if (shape(value)[axis] == count) return value;
  return add("slice", {value},
             {{"starts", Ints{first}}, {"ends", Ints{first + count}}, {"axes", Ints{axis}}});
}

Tensor ChunkBuilder::filled_steps(const Stream& x, int64_t count, const Tensor& fill) const {
  Shape sizes = to_shape(shape(x.value));
  sizes[x.axis] = count;
  return fill.view(sizes, Strides::filled(sizes.size(), 0));
}

}  // namespace weft::streaming
