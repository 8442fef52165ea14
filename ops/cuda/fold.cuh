// The one reduction kernel. The order in which it combines elements depends on their layout alone.
#pragma once

#include "ops/cuda/launch.cuh"
#include "ops/reduce/reduction_layout.h"

namespace weft::cuda {

/// How a block's threads are spread over outputs, and over the elements of each.
struct FoldShape {
  FoldShape(int64_t output_count, int64_t element_count, bool elements_are_neighbours)
      : outputs(output_count), length(element_count), lanes_adjacent(elements_are_neighbours) {
    constexpr int64_t kFewestPerThread = 4;
    constexpr int64_t kBlocksToFillTheGpu = 1024;
    // Unless lanes read neighbours, the threads of a warp should, and so take an output each.
    const int64_t most_lanes =
        lanes_adjacent ? kBlockThreads : kBlockThreads / std::min<int64_t>(outputs, kWarpThreads);
    while (2 * lanes <= most_lanes && lanes * kFewestPerThread < length) lanes *= 2;
    parts = std::max<int64_t>(
        1, std::min(kBlocksToFillTheGpu / tiles(), length / (8 * kFewestPerThread * lanes)));
  }

  int64_t tiles() const { return ceil_div(outputs, kBlockThreads / lanes); }

  int64_t outputs;
  int64_t length;
  bool lanes_adjacent;
  int lanes = 1;      ///< The threads of a block that work on one output.
  int64_t parts = 1;  ///< The blocks that do. If there are several, a second launch combines their states.
};

/// A Folder has a State, `identity()`, `combine(a, b)`, `read(offsets, position)` and `write(offset, state)`.
template <class Folder>
struct Fold {
  using State = typename Folder::State;
  struct Shared {
    State states[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t task) const {
    const int across = kBlockThreads / shape.lanes;
    const int lane_step = shape.lanes_adjacent ? 1 : across;
    const int64_t part = task % shape.parts;
    const auto lane_of = [&](int thread) { return thread / lane_step % shape.lanes; };
    const auto output_of = [&](int thread) {
      return task / shape.parts * across + (shape.lanes_adjacent ? thread / shape.lanes : thread % across);
    };
    block.each([&](int thread) {
      const int64_t output = output_of(thread);
      shared.states[thread] = output < shape.outputs ? fold_lane(output, part * shape.lanes + lane_of(thread))
                                                     : folder.identity();
    });
    WEFT_NOT_UNROLLED
    for (int half = shape.lanes / 2; half > 0; half /= 2) {
      block.each([&](int thread) {
        State* state = shared.states + thread;
        if (lane_of(thread) < half) *state = folder.combine(*state, state[half * lane_step]);
      });
    }
    block.each([&](int thread) {
      const int64_t output = output_of(thread);
      if (lane_of(thread) != 0 || output >= shape.outputs) return;
      if (shape.parts > 1) {
        partial[output * shape.parts + part] = shared.states[thread];
      } else {
        folder.write(layout.kept.locate(output)[1], shared.states[thread]);
      }
    });
  }

  WEFT_HOST_DEVICE State fold_lane(int64_t output, int64_t first) const {
    const PerOperand start = layout.kept.locate(output);
    State state = folder.identity();
    WEFT_NOT_UNROLLED
    for (int64_t position = first; position < shape.length; position += shape.parts * shape.lanes) {
      PerOperand at = layout.reduced.locate(position);
      for (int operand = 0; operand < kMaxOperands; ++operand) at[operand] += start[operand];
      state = folder.combine(
          state, reads_partial ? partial[output * shape.length + position] : folder.read(at, position));
    }
    return state;
  }

  ReductionLayout layout;
  FoldShape shape;
  Folder folder;
  State* partial = nullptr;
  bool reads_partial = false;
};

template <class Folder>
void fold(KernelContext& c, const ReductionLayout& layout, const Folder& folder) {
  const auto closest = [](const StridedLayout& walk) {
    int64_t least = INT64_MAX;
    for (const StridedAxis& axis : std::span(walk.axes, walk.rank)) {
      if (axis.size > 1 && axis.strides[0] != 0) least = std::min(least, axis.strides[0]);
    }
    return least;
  };
  Fold<Folder> body{
      layout,
      {layout.kept.size(), layout.reduced.size(), closest(layout.reduced) <= closest(layout.kept)},
      folder};
  const FoldShape first = body.shape;
  if (first.parts > 1) body.partial = c.scratch<typename Folder::State>(first.outputs * first.parts);
  launch_blocks(queue_of(c), first.tiles() * first.parts, kBlockThreads, body);
  if (first.parts == 1) return;
  body.shape = FoldShape(first.outputs, first.parts, true);
  body.shape.parts = 1;
  body.reads_partial = true;
  launch_blocks(queue_of(c), body.shape.tiles(), kBlockThreads, body);
}

}  // namespace weft::cuda
