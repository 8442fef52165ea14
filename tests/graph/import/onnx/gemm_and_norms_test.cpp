// What ONNX's own cases leave out: awkward equations, old opsets, integers and bad attributes.
#include <map>
#include <utility>

#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

/// Runs one node, whose inputs have symbolic sizes unless `fixed`.
Tensor run_node(std::string_view op, const std::vector<Tensor>& inputs,
                const std::vector<OnnxAttribute>& attributes = {}, int64_t opset = 23, bool fixed = true) {
  const OnnxGraph::Names all{"a", "b", "c", "d"};
  const OnnxGraph::Names names(all.begin(), all.begin() + std::ssize(inputs));
  OnnxGraph graph;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i];
    graph.input(names[i],
                fixed ? ValueType::of(x) : ValueType(x.dtype(), Dims::filled(x.rank(), Dim::unknown())));
  }
  return run_graph(graph.node(op, names, {"y"}, attributes).output("y").read(opset), inputs)[0];
}

Tensor einsum(const std::string& equation, const std::vector<Tensor>& inputs, bool fixed = true) {
  return run_node("Einsum", inputs, {{"equation", Attribute(equation)}}, 23, fixed);
}

/// The sum over every value of every label.
Tensor plain_einsum(const std::vector<std::string>& terms, const std::vector<Tensor>& inputs,
                    const std::string& result, const std::map<char, int64_t>& sizes) {
  Shape shape;
  for (const char label : result) shape.push_back(sizes.at(label));
  Tensor y = Tensor::zeros(DType::kInt64, shape);
  int64_t combinations = 1;
  for (const auto& [label, size] : sizes) combinations *= size;
  for (int64_t combination = 0; combination < combinations; ++combination) {
    std::map<char, int64_t> at;
    int64_t rest = combination;
    for (const auto& [label, size] : sizes) at[label] = std::exchange(rest, rest / size) % size;
    const auto element = [&](const Tensor& tensor, const std::string& labels) -> int64_t& {
      int64_t offset = 0;
      for (int axis = 0; axis < tensor.rank(); ++axis) offset += at[labels[axis]] * tensor.stride(axis);
      return tensor.data<int64_t>()[offset];
    };
    int64_t product = 1;
    for (size_t i = 0; i < terms.size(); ++i) product *= element(inputs[i], terms[i]);
    element(y, result) += product;
  }
  return y;
}

TEST(Einsum, MatchesTheDefinitionOnRandomEquations) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::map<char, int64_t> sizes;
    std::vector<std::string> terms(random.integer(1, 3));
    std::vector<Tensor> inputs;
    std::string equation;
    for (std::string& term : terms) {
      Shape shape;
      for (int64_t rank = random.integer(0, 4); rank > 0; --rank) {
        term += static_cast<char>(random.integer('a', 'd'));
        shape.push_back(
            sizes.try_emplace(term.back(), random.integer(trial % 10 < 2 ? 0 : 1, 4)).first->second);
      }
      inputs.push_back(random.tensor(DType::kInt64, shape, -5, 5));
      equation += (inputs.size() > 1 ? "," : "") + term;
    }
    std::string result;
    for (const auto& [label, size] : sizes) {
      if (random.integer(0, 1) == 1) result.insert(random.integer(0, std::ssize(result)), 1, label);
    }
    equation += "->" + result;
    EXPECT_TRUE(
        identical(einsum(equation, inputs, trial % 2 == 0), plain_einsum(terms, inputs, result, sizes)))
        << equation;
  }
}

TEST(Einsum, InfersTheResultAndBroadcasts) {
  const Tensor x = iota({2, 3});
  EXPECT_TRUE(identical(einsum("ba", {x}), f32({3, 2}, {0, 3, 1, 4, 2, 5})));
  EXPECT_TRUE(identical(einsum("...i, ...i", {iota({2, 1, 3}), x}), f32({2, 2}, {5, 14, 14, 50})));
  EXPECT_TRUE(identical(einsum("ij,j->i", {x, f32({1}, {2})}), f32({2}, {6, 24})));
}

TEST(Einsum, NamesWhatIsWrongWithAnEquation) {
  const Tensor x = iota({2, 3});
  EXPECT_ERROR(einsum("ij,jk", {x}), "2 terms for 1 inputs");
  EXPECT_ERROR(einsum("ijk", {x}), "'ijk' does not fit");
  EXPECT_ERROR(einsum("i?", {x}), "'i?' should be letters");
  EXPECT_ERROR(einsum("ij->k", {x}), "label 'k'");
  EXPECT_ERROR(einsum("ii", {x}), "cannot reshape 6 elements");
}

TEST(Gemm, KeepsIntegersExact) {
  constexpr int64_t kLarge = (int64_t{1} << 55) + 1;
  const std::vector<Tensor> inputs{i64({1, 1}, {kLarge}), i64({2, 1}, {1, 3}), i64({}, {1})};
  EXPECT_TRUE(identical(run_node("Gemm", inputs, {{"transB", 1}, {"alpha", 2.0}}),
                        i64({1, 2}, {2 * kLarge + 1, 6 * kLarge + 1})));
}

TEST(Softmax, SpansTheLaterAxesBeforeOpset13) {
  const Tensor zeros = Tensor::zeros(DType::kFloat32, {1, 2, 2});
  EXPECT_TRUE(close(run_node("Softmax", {zeros}, {}, 11), f32({1, 2, 2}, {0.25, 0.25, 0.25, 0.25})));
  EXPECT_TRUE(close(run_node("Softmax", {zeros}, {{"axis", 1}}, 13), f32({1, 2, 2}, {0.5, 0.5, 0.5, 0.5})));
  EXPECT_TRUE(identical(run_node("Hardmax", {zeros}, {}, 11), f32({1, 2, 2}, {1, 0, 0, 0})));
  EXPECT_TRUE(identical(run_node("Hardmax", {zeros}, {{"axis", 1}}, 13), f32({1, 2, 2}, {1, 1, 0, 0})));
}

TEST(GroupNormalization, ScalesGroupsBeforeOpset21AndChannelsSince) {
  const Tensor x = f32({1, 4, 1}, {0, 2, 10, 30});
  const std::vector<OnnxAttribute> attributes{{"num_groups", 2}, {"epsilon", 0.0}};
  EXPECT_TRUE(close(run_node("GroupNormalization", {x, f32({2}, {1, 2}), f32({2}, {0, 5})}, attributes, 18),
                    f32({1, 4, 1}, {-1, 1, 3, 7})));
  EXPECT_TRUE(close(run_node("GroupNormalization", {x, iota({4}), iota({4})}, attributes, 21),
                    f32({1, 4, 1}, {0, 2, 0, 6})));
  EXPECT_ERROR(run_node("GroupNormalization", {x, iota({4}), iota({4})}, {{"num_groups", 3}}),
               "num_groups is 3", "4 channels");
}

TEST(Attention, GivesZerosToAQueryThatSeesNoKey) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor ones = from_floats(dtype, {1, 1, 2, 1}, {1, 1});
    const std::vector<Tensor> inputs{ones, ones, from_floats(dtype, {1, 1, 2, 1}, {2, 4}),
                                     bools({2, 2}, {0, 1, 1, 1})};
    EXPECT_TRUE(
        close(run_node("Attention", inputs, {{"is_causal", 1}}), from_floats(dtype, {1, 1, 2, 1}, {0, 3})));
  }
}

}  // namespace
}  // namespace weft::testing
