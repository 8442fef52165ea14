// Small models for the tests of the public API, which use nothing but the installed headers.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>
#include <weft/weft.hpp>

namespace capi_test {

/// y = 2 * x + 1, for x of shape [rows, 3].
inline weft::Graph affine_graph() {
  const float two = 2;
  weft::Graph graph;
  graph.add_input("x", WEFT_FLOAT32, {-1, 3}, {"rows"});
  graph.add_constant("two", &two, {});
  graph.add_node("mul", {"x", "two"}, {"doubled"});
  graph.add_node("addScalar", {"doubled"}, {"y"}, R"({"alpha": 1})");
  graph.add_output("y");
  return graph;
}

inline std::vector<float> ramp(int64_t count, float scale = 1) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = scale * static_cast<float>(i * 37 % 101 - 50);
  return values;
}

/// A convolution, a pool and a classifier, large enough to use every thread. x is [batch, 8, 32, 32].
inline weft::Graph network_graph() {
  weft::Graph graph;
  graph.add_input("x", WEFT_FLOAT32, {-1, 8, 32, 32});
  graph.add_constant("filters", ramp(32 * 8 * 9, 1e-3F).data(), {32, 8, 3, 3});
  graph.add_constant("weights", ramp(32 * 16 * 16 * 10, 1e-3F).data(), {32 * 16 * 16, 10});
  graph.add_node("conv", {"x", "filters"}, {"features"}, R"({"pads": [1, 1, 1, 1]})");
  graph.add_node("relu", {"features"}, {"active"});
  graph.add_node("maxPool", {"active"}, {"pooled"}, R"({"kernel": [2, 2], "strides": [2, 2]})");
  graph.add_node("collapse", {"pooled"}, {"flat"});
  graph.add_node("matmul", {"flat", "weights"}, {"scores"});
  graph.add_node("softmax", {"scores"}, {"y"});
  graph.add_output("y");
  return graph;
}

inline std::vector<float> values_of(const weft::Output& output) {
  return {output.as<float>(), output.as<float>() + output.size()};
}

inline weft::LoadOptions with_threads(int threads) {
  weft::LoadOptions options;
  options.threads = threads;
  return options;
}

inline testing::AssertionResult failed(weft_status status, weft_status expected,
                                       const std::string& fragment) {
  const std::string message = weft_last_error();
  if (status == expected && message.find(fragment) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ", message \"" << message << '"';
}

}  // namespace capi_test
