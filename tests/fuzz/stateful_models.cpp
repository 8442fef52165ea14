#include "tests/fuzz/stateful_models.h"

#include <array>

#include "graph/load.h"
#include "graph/streaming/streaming.h"
#include "runtime/packed_cache.h"

namespace weft::testing {
namespace {

constexpr auto kStatefulModels = std::to_array<StatefulModel>({
    {"running_sum", R"({
      "inputs": [{"name": "x", "dtype": "float32", "shape": [8]}],
      "state": [{"name": "total", "dtype": "float32", "shape": [8], "next": "running_sum"}],
      "nodes": [{"op": "add", "inputs": ["total", "x"], "outputs": ["running_sum"]}],
      "outputs": ["running_sum"]})"},
    {"cache_mean", R"({
      "inputs": [{"name": "x", "dtype": "float32", "shape": [2, 3]}],
      "state": [{"name": "past", "dtype": "float32", "shape": [2, "length"], "next": "present", "capacity": 64}],
      "nodes": [{"op": "concat", "inputs": ["past", "x"], "outputs": ["present"], "attrs": {"axis": 1}},
                {"op": "reduceMean", "inputs": ["present"], "outputs": ["cache_mean"]}],
      "outputs": ["cache_mean"]})"},
    {"list_noise", R"({
      "inputs": [{"name": "x", "dtype": "int8", "shape": [2]}],
      "state": [{"name": "list", "dtype": "int8", "sequence": true, "next": "longer",
                 "first": {"dtype": "int8", "items": []}}],
      "nodes": [{"op": "sequenceInsert", "inputs": ["list", "x"], "outputs": ["longer"]},
                {"op": "randomUniform", "inputs": [], "outputs": ["list_noise"], "attrs": {"shape": [3]}}],
      "outputs": ["list_noise"]})"},
    {"hidden_layer", R"({
      "inputs": [{"name": "x", "dtype": "float32", "shape": [1, 8]}],
      "state": [{"name": "h", "dtype": "float32", "shape": [1, 8], "next": "hidden_layer"}],
      "constants": [{"name": "row", "dtype": "float32", "value": [1, -2, 3, -4, 0.5, 0.25, 0, 1]}],
      "nodes": [{"op": "broadcastTo", "inputs": ["row"], "outputs": ["w"], "attrs": {"shape": [8, 8]}},
                {"op": "add", "inputs": ["h", "x"], "outputs": ["both"]},
                {"op": "matmul", "inputs": ["both", "w"], "outputs": ["sums"]},
                {"op": "tanh", "inputs": ["sums"], "outputs": ["hidden_layer"]}],
      "outputs": ["hidden_layer"]})"},
});

}  // namespace

Graph StatefulModel::graph() const { return load_graph(Bytes(json.data(), std::ssize(json)), "", {}); }

std::span<const StatefulModel> stateful_models() { return kStatefulModels; }

Graph streamed(const Graph& whole, size_t variant) {
  constexpr std::array<int64_t, 3> kChunks = {4, 12, 48};
  require(!whole.inputs.empty(), "the graph has no input");
  const Dims& dims = whole.values[whole.inputs[0].value].type.dims;
  int64_t axis = -1;
  for (int i = 0; i < dims.size(); ++i) axis = dims[i].known() ? axis : i;
  return make_streaming(
      whole, {.inputs = {{whole.inputs[0].name, axis}}, .chunk = kChunks[variant % kChunks.size()]});
}

Graph CacheOfOne::load(std::vector<std::string>* warnings) const {
  const Bytes file(model_.json.data(), std::ssize(model_.json));
  return read_through_cache({.folder = folder_.path()},
                            {file, "", {.warnings = warnings}, {.threads = 1}, ""},
                            [&](const ReadOptions& options) { return load_graph(file, "", options); });
}

}  // namespace weft::testing
