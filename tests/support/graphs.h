// Running and inspecting graphs in tests.
#pragma once

#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "tests/support/tensors.h"

namespace weft::testing {

/// The outputs for these inputs, both in the graph's order.
std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs, bool optimize = true,
                              int threads = 1);

/// The graph after all passes for the CPU.
Graph optimized(const Graph& graph);

int count_ops(const Graph& graph, std::string_view op);

/// The ops that compute, in order, as "linear+(relu) pointwise(mul add)": a residual is a +, and programs
/// follow.
std::string kernels_of(const Graph& graph);

/// What the optimised graph's plan moves in steps that only join or copy.
int64_t copied_bytes(const Graph& graph, const std::vector<Tensor>& inputs);

/// Whether the optimised graph, on three threads, gives what the plain one does.
::testing::AssertionResult passes_keep_meaning(const Graph& graph, const std::vector<Tensor>& inputs,
                                               double tolerance = 1e-5, double terms = 0);

}  // namespace weft::testing
