#pragma once

#include <string>
#include <vector>

#include "graph/import/expr.h"
#include "tests/support/graphs.h"

namespace weft::testing {

/// For tests that write a graph as expressions, and ask what the passes make of it.
class Expressions : public ::testing::Test {
 protected:
  /// An input with these elements. Its named axes are symbolic.
  Expr input(const Tensor& value, std::vector<std::string> names = {}) {
    Dims dims = to_dims(value.shape());
    for (size_t axis = 0; axis < names.size(); ++axis) {
      if (!names[axis].empty()) dims[static_cast<int>(axis)] = Dim::unknown();
    }
    inputs_.push_back(value);
    return {builder_, builder_.input({.name = str("x", inputs_.size()), .dim_names = std::move(names)},
                                     ValueType(value.dtype(), dims))};
  }
  Expr input(const Shape& shape, std::vector<std::string> names = {}) {
    return input(random_.floats(shape, -3, 3), std::move(names));
  }
  Expr weights(const Shape& shape) { return {builder_, builder_.constant(random_.floats(shape))}; }
  Expr ints(const Ints& values) { return {builder_, builder_.ints(values)}; }
  Expr node(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {}) {
    return {builder_, builder_.add(op, inputs, attrs)};
  }

  Graph graph_of(const std::vector<Expr>& outputs) const {
    Graph graph = graph_;
    for (const Expr output : outputs) graph.outputs.push_back({str("y", graph.outputs.size()), output});
    return graph;
  }

  /// The kernels_of the optimised graph, once its results are checked against the plain one's.
  std::string fused(const std::vector<Expr>& outputs) {
    const Graph graph = graph_of(outputs);
    EXPECT_TRUE(passes_keep_meaning(graph, inputs_, 2e-5));
    return kernels_of(optimized(graph));
  }

  Random random_{7};
  Graph graph_;
  GraphBuilder builder_{graph_};
  std::vector<Tensor> inputs_;
};

}  // namespace weft::testing
