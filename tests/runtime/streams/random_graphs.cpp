#include "tests/runtime/streams/random_graphs.h"

#include "graph/builder.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

// Every result stays within about [-1, 1], so that long chains neither blow up nor hide a wrong operand.
ValueId add_random_node(GraphBuilder& b, ValueId x, ValueId y, Random& random,
                        const RandomGraphOptions& options) {
  const int64_t side = options.side;
  switch (random.integer(0, options.stages ? 12 : 11)) {
    case 0: return b.add("neg", {x});
    case 1: return b.add("cos", {x});
    case 2: return b.add("sin", {b.add("add", {x, y})});
    case 3: return b.add("sin", {b.add("sub", {x, b.constant(random.floats({side}))})});
    case 4: return b.add("max", {x, y});
    case 5: return b.add("sin", {b.add("matmul", {x, y})});
    case 6: return b.add("transpose", {x});
    case 7:
      return b.add("slice", {x}, {{"starts", Ints{-1}}, {"ends", Ints{-side - 1}}, {"steps", Ints{-1}}});
    case 8: {
      const ValueId joined =
          b.add("reshape", {b.add("concat", {x, y}, {{"axis", 1}})}, {{"shape", Ints{2 * side, side}}});
      return b.add_multi("split", {joined}, {{"axis", 0}}, 2)[random.integer(0, 1)];
    }
    case 9: return b.add("softmax", {x}, {{"axis", random.integer(0, 1)}});
    case 10:
      return b.add("reshape", {b.add("flatten", {x}, {{"order", "f"}})},
                   {{"shape", Fed{b.add("shapeOf", {y})}}});
    case 11: return b.add("min", {x, b.add("transpose", {b.constant(random.floats({side, side}))})});
    default: {
      const ValueId all = b.constant(from_floats(DType::kBool, {side}, Floats(side, 1)));
      return b.add("reshape", {b.add("compress", {x, all}, {{"axis", 0}})}, {{"shape", Ints{side, side}}});
    }
  }
}

}  // namespace

Graph random_graph(Random& random, const RandomGraphOptions& options) {
  Graph graph;
  GraphBuilder b(graph);
  std::vector<ValueId> values;
  for (int64_t i = random.integer(1, 3); i > 0; --i)
    values.push_back(b.input(str('x', i), ValueType(DType::kFloat32, {options.side, options.side})));
  const int64_t reach = random.integer(2, 10);  // The further back operands come from, the wider the graph.
  const auto pick = [&] {
    return values[random.integer(std::max<int64_t>(std::ssize(values) - reach, 0), std::ssize(values) - 1)];
  };
  for (int64_t i = random.integer(3, 24); i > 0; --i) {
    b.set_origin(str('n', i), random.real(0, 1) < options.gpu_share ? "cuda" : "cpu");
    const ValueId x = pick();
    const ValueId y = pick();
    values.push_back(add_random_node(b, x, y, random, options));
  }
  b.output("last", values.back());
  for (int64_t i = random.integer(0, 3); i > 0; --i) b.output(str('y', i), pick());
  return graph;
}

std::vector<Tensor> random_inputs(const Graph& graph, Random& random) {
  std::vector<Tensor> inputs;
  inputs.reserve(graph.inputs.size());
  for (const GraphInput& input : graph.inputs)
    inputs.push_back(random.floats(to_shape(graph.values[input.value].type.dims)));
  return inputs;
}

std::vector<Tensor> run_serially(Graph graph, const std::vector<Tensor>& inputs) {
  for (Node& node : graph.nodes) node.device.clear();
  return run_graph(graph, inputs, /*optimize=*/false);
}

}  // namespace weft::testing
