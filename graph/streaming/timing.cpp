#include "graph/streaming/timing.h"

#include "base/error.h"
#include "graph/io/numbers.h"

namespace weft {
namespace {

std::optional<int64_t> number_at(const Graph& graph, std::string_view key, int64_t least) {
  for (const auto& [name, text] : graph.metadata) {
    if (name != key) continue;
    const std::optional<int64_t> number = parse_number<int64_t>(text);
    if (number && *number >= least) return number;
    fail(ErrorCode::kInvalidModel, "the metadata ", quote(key), " is ", quote(text),
         "; expected a whole number of at least ", least);
  }
  return std::nullopt;
}

std::optional<int> axis_at(const Graph& graph, std::string_view key, ValueId value) {
  const std::optional<int64_t> axis = number_at(graph, key, 0);
  if (!axis) return std::nullopt;
  const ValueType& type = graph.values[value].type;
  if (!type.plain() || !type.static_shape() || *axis >= type.rank() || type.dims[*axis] == 0) {
    fail(ErrorCode::kInvalidModel, "the metadata ", quote(key), " is ", *axis, ", and the value is ", type,
         "; expected an axis of a tensor of fixed shape");
  }
  return static_cast<int>(*axis);
}

}  // namespace

std::optional<int> time_axis(const Graph& graph, const GraphInput& input) {
  return axis_at(graph, str(kInputAxisKey, input.name), input.value);
}

std::optional<OutputTiming> output_timing(const Graph& graph, const GraphOutput& output) {
  const std::optional<int> axis = axis_at(graph, str(kOutputAxisKey, output.name), output.value);
  if (!axis) return std::nullopt;
  return OutputTiming{*axis, number_at(graph, str(kDelayKey, output.name), 0).value_or(0)};
}

int64_t least_chunk(const Graph& graph) { return number_at(graph, kLeastChunkKey, 1).value_or(1); }

}  // namespace weft
