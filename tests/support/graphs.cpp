#include "tests/support/graphs.h"

#include <algorithm>

#include "ops/core/pointwise_program.h"
#include "ops/core/registry.h"
#include "runtime/context.h"
#include "runtime/plan/plan.h"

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
  return static_cast<int>(std::count_if(graph.nodes.begin(), graph.nodes.end(),
                                        [&](const Node& node) { return node.op == &get_op(op); }));
}

std::string kernels_of(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes) {
    if (node.op->view != nullptr || graph.values[node.output()].type.elements) continue;
    text += str(text.empty() ? "" : " ", node.op->name);
    if (node.op->takes_epilogue && node.input(node.op->residual_input()) != kNoValue) text += '+';
    for (const NamedAttribute& attribute : node.attrs) {
      if (attribute.value.type() == AttrType::kProgram && !attribute.value.as_program().steps().empty())
        text += str('(', attribute.value.as_program(), ')');
    }
  }
  return text;
}

int64_t copied_bytes(const Graph& graph, const std::vector<Tensor>& inputs) {
  Context context(Model::create(graph, {.threads = 1}));
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
  const Plan& plan = *context.plans().at(0);
  int64_t bytes = 0;
  for (const Step& step : plan.steps) {
    for (int i = step.first_tensor; step.op->joins && i < step.first_tensor + step.input_count; ++i) {
      const BufferId from = plan.locations[i].buffer;
      const BufferId to = plan.locations[step.first_tensor + step.input_count].buffer;
      if (from == kNoBuffer || plan.home_of(from) != plan.home_of(to)) bytes += plan.tensors[i].byte_size();
    }
  }
  return bytes;
}

::testing::AssertionResult passes_keep_meaning(const Graph& graph, const std::vector<Tensor>& inputs,
                                               double tolerance, double terms) {
  const std::vector<Tensor> expected = run_graph(graph, inputs, false);
  const std::vector<Tensor> actual = run_graph(graph, inputs, true, 3);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (auto result = close(actual[i], expected[i], tolerance, terms); !result)
      return result << " in output " << graph.outputs[i].name;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace weft::testing
