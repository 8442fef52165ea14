// What the metadata of a streaming graph says. It may come from a file, so reading it checks it.
#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace weft {

// These three are followed by the name of an input or an output.
constexpr std::string_view kInputAxisKey = "stream.input_axis.";
constexpr std::string_view kOutputAxisKey = "stream.axis.";
constexpr std::string_view kDelayKey = "stream.delay.";
constexpr std::string_view kLeastChunkKey = "stream.least_chunk";

struct OutputTiming {
  int axis;
  int64_t delay;  ///< The steps that come before the first of the whole-signal output.
};

/// An input or an output that has one has a fixed shape, which is not empty.
std::optional<int> time_axis(const Graph& graph, const GraphInput& input);
std::optional<OutputTiming> output_timing(const Graph& graph, const GraphOutput& output);
/// Every chunk that fits the strides is a multiple of this. Within a chunk, each such stretch of the outputs
/// depends on no later stretch of the inputs.
int64_t least_chunk(const Graph& graph);

}  // namespace weft
