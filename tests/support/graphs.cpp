#include "tests/support/graphs.h"

#include <algorithm>

#include "runtime/context.h"

namespace weft::testing {

std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs, bool optimize,
                              int threads) {
  Context context(Model::create(graph, {.threads = threads, .optimize = optimize}));
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
  context.run();
  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (size_t i = 0; i < graph.outputs.size(); ++i) outputs.push_back(context.output(i));
  return outputs;
}

Graph optimized(const Graph& graph) { return prepare_graph(graph, {.threads = 1}); }

int count_ops(const Graph& graph, std::string_view op) {
  return static_cast<int>(
      std::count_if(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) { return node.is(op); }));
}

::testing::AssertionResult passes_keep_meaning(const Graph& graph, const std::vector<Tensor>& inputs,
                                               double tolerance) {
  const std::vector<Tensor> expected = run_graph(graph, inputs, false);
  const std::vector<Tensor> actual = run_graph(graph, inputs, true, 3);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (auto result = close(actual[i], expected[i], tolerance); !result)
      return result << " in output " << graph.outputs[i].name;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace weft::testing
