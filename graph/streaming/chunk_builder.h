// Builds the graph that runs for each chunk. Its state is delay lines.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"

namespace weft::streaming {

/// A value that follows time. With the chunks of all runs joined, position p has step p - delay of the
/// whole-signal value. What lies before step 0 is arbitrary.
struct Stream {
  ValueId value = kNoValue;
  int axis = 0;
  int64_t steps = 0;  ///< In each chunk.
  int64_t delay = 0;
  /// Padding makes the delay negative. These are then the steps that no chunk has: a window takes them as the
  /// first contents of its history, and so they cost no time.
  Tensor head;

  Stream with(ValueId other) const { return {other, axis, steps, delay, head}; }
};

/// Thrown when the chunk does not fit a stride. This one would.
struct ChunkMisfit {
  int64_t chunk;
};

class ChunkBuilder final : public GraphBuilder {
 public:
  ChunkBuilder(Graph& graph, int64_t chunk) : GraphBuilder(graph), chunk_(chunk) {}

  /// Makes sure that each chunk of the stream holds whole groups of so many steps.
  void require_groups(const Stream& x, int64_t group);
  int64_t least_chunk() const { return least_chunk_; }

  /// `first` gives the shape too. Each needs a call of set_next.
  ValueId state(const Tensor& first);
  void set_next(ValueId state, ValueId next) { next_[state] = next; }
  /// After the caller's inputs and outputs.
  void finish_state();

  /// The last `history` steps of earlier chunks, and then this chunk. Before position 0 lie the head and,
  /// before that, `fill`.
  ValueId with_history(const Stream& x, int64_t history, const Tensor& fill);
  /// `delay` is at least the stream's own, and not negative.
  Stream delayed_to(const Stream& x, int64_t delay);
  /// The same, by as little as makes the delay a multiple of `group`.
  Stream aligned(const Stream& x, int64_t group);
  /// With `fill` before step 0.
  Stream masked(const Stream& x, const Tensor& fill);
  /// The signal with `prefix` in front.
  Stream prefixed(const Stream& x, const Tensor& prefix);
  /// In place of x, a value on which the window, without its padding, gives one chunk of results.
  Stream under_window(const Stream& x, const SlidingWindow& window, const Tensor& fill);

  /// A vector of `steps` that goes through `start` over the first runs, and then stays at `later`.
  ValueId schedule(const Tensor& start, const Tensor& later, int64_t steps);
  /// A vector, shaped to broadcast along the stream's axis.
  ValueId along_time(ValueId vector, const Stream& x);
  ValueId steps_of(ValueId value, int axis, int64_t first, int64_t count);
  Tensor zero(const Stream& x) const { return Tensor::zeros(dtype(x.value), {}); }
  /// So many steps that would fit the stream, each `fill` throughout.
  Tensor filled_steps(const Stream& x, int64_t count, const Tensor& fill) const;

 private:
  /// Branches that read one value share its mask and its history.
  ValueId shared(std::string key, const Tensor& contents, FunctionRef<ValueId()> make);
  ValueId after_delay_line(ValueId chunk, int axis, const Tensor& first);
  /// x, with `before` in place of its steps before 0.
  ValueId from_start(const Stream& x, ValueId before);

  int64_t chunk_;
  int64_t least_chunk_ = 1;
  std::unordered_map<ValueId, ValueId> next_;
  std::unordered_map<std::string, ValueId> shared_;
};

}  // namespace weft::streaming
