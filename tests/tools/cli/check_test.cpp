#include <cmath>

#include "tests/support/onnx_writer.h"
#include "tests/tools/cli/cli.h"

namespace weft::testing {
namespace {

class CliCheck : public Cli {
 protected:
  // Checks a model that gives `actual`.
  ::testing::AssertionResult check(const Tensor& actual, const Tensor& expected, int status,
                                   const std::vector<std::string_view>& fragments = {},
                                   std::string_view flags = "") {
    write_graph("cases/a/model.json", str(R"({"name": "y", "dtype": ")", actual.dtype(), "\"}"), "");
    save_all("cases/a/inputs.npz", {{"y", actual}});
    save_all("cases/a/expected.npz", {{"y", expected}});
    return weft(str("check cases ", flags), status, fragments);
  }
};

TEST_F(CliCheck, FailsOnAWrongValueShapeOrDtype) {
  EXPECT_TRUE(check(iota({2, 2}), iota({2, 2}), 0, {"pass    cases/a\n", "1 of 1 case passed"}));
  EXPECT_TRUE(check(iota({2, 2}), f32({2, 2}, {0, 1, 2.5, 3}), 1,
                    {"WRONG", "1 of 4", "at [1, 0], is 2, expected 2.5"}));
  EXPECT_TRUE(check(iota({2, 2}), iota({4}), 1, {"WRONG", "float32[2, 2], expected float32[4]"}));
  EXPECT_TRUE(check(iota({2}), iota({2}, DType::kFloat64), 1, {"WRONG", "expected float64[2]"}));
  EXPECT_TRUE(
      check(i64({}, {(int64_t{1} << 60) + 1}), i64({}, {int64_t{1} << 60}), 1, {"WRONG"}, "--rtol 1"));
  EXPECT_TRUE(
      check(Tensor::scalar(Complex64(1, 1)), Tensor::scalar(Complex64(1, -1)), 1, {"1+1j, expected 1-1j"}));
  const Tensor longer = iota({10000});
  longer.data<float>()[9999] = 0;
  EXPECT_TRUE(check(longer, iota({10000}), 1, {"at [9999]"}));
}

TEST_F(CliCheck, MatchesNanAndInfinityOnlyWithThemselves) {
  const Tensor special = f32({3}, {NAN, HUGE_VAL, 1});
  EXPECT_TRUE(check(special, special, 0));
  EXPECT_TRUE(check(f32({3}, {NAN, HUGE_VAL, NAN}), special, 1, {"is nan, expected 1"}));
  EXPECT_TRUE(check(f32({3}, {0, HUGE_VAL, 1}), special, 1, {"expected nan"}));
  EXPECT_TRUE(check(f32({3}, {NAN, 3e38, 1}), special, 1, {"expected inf"}));
  EXPECT_TRUE(check(f32({3}, {NAN, -HUGE_VAL, 1}), special, 1));
  EXPECT_TRUE(check(f32({3}, {NAN, HUGE_VAL, 1.002}), special, 1));
}

TEST_F(CliCheck, HasTheStatedTolerances) {
  EXPECT_TRUE(check(f32({2}, {100.1, 0.0009}), f32({2}, {100, 0}), 0));
  EXPECT_TRUE(check(f32({2}, {100.11, 0}), f32({2}, {100, 0}), 1));
  EXPECT_TRUE(check(f32({2}, {100, 0.0011}), f32({2}, {100, 0}), 1));
  EXPECT_TRUE(check(f32({2}, {1e6, 0.011}), f32({2}, {1e6, 0}), 1));
  EXPECT_TRUE(check(f32({1}, {9e-6}), f32({1}, {0}), 0));
  const auto half = [](double value) { return from_floats(DType::kFloat16, {}, {value}); };
  EXPECT_TRUE(check(half(1.01), half(1), 0));
  EXPECT_TRUE(check(half(1.012), half(1), 1));
  EXPECT_TRUE(check(f32({}, {1.2}), f32({}, {1}), 0, {}, "--rtol 0.25"));
  EXPECT_TRUE(check(f32({}, {1.2}), f32({}, {1}), 0, {}, "--atol 0.25"));
  EXPECT_TRUE(check(f32({}, {1.0001}), f32({}, {1}), 1, {}, "--rtol 0 --atol 0"));
}

TEST_F(CliCheck, FailsOnFindingNothingToCheck) {
  write_graph("empty/model.json", kVectorX, kNegateX);
  EXPECT_TRUE(weft("check empty", 1, {"no case in empty"}));
  EXPECT_TRUE(weft("check absent", 1, {"'absent'", "No such file"}));
  save_all("empty/inputs.npz", {{"x", iota({2})}});
  EXPECT_TRUE(weft("check empty", 1, {"REFUSED", "expected.npz"}));
  save_all("empty/expected.npz", {});
  EXPECT_TRUE(weft("check empty", 1, {"REFUSED", "no array"}));
}

TEST_F(CliCheck, GoesOnAfterARefusalAndFetchesIntermediates) {
  write_graph("all/a/model.json", kVectorX, R"({"op": "mystery", "inputs": ["x"], "outputs": ["y"]})");
  write_graph(
      "all/b/deep/model.json", kVectorX,
      R"({"op": "neg", "inputs": ["x"], "outputs": ["t"]}, {"op": "mystery", "inputs": ["t"], "outputs": ["y"]})");
  save_all("all/a/expected.npz", {{"y", iota({2})}});
  save_all("all/b/deep/inputs.npz", {{"x", f32({1}, {3})}});
  save_all("all/b/deep/expected.npz", {{"t", f32({1}, {-3})}});
  EXPECT_TRUE(
      weft("check all -O0", 1,
           {"REFUSED all/a:", "'mystery'", "pass    all/b/deep", "1 of 2 cases passed, 0 wrong, 1 refused"}));
}

TEST_F(CliCheck, ReadsOnnxDataSetsWithSequences) {
  OnnxGraph graph;
  graph.input("x", iota({2})).node("SequenceConstruct", {"x", "x"}, {"y"}).output("y");
  folder_.write("onnx/model.onnx", graph.model().bytes());
  const auto add_set = [&](int number, const std::vector<Tensor>& items) {
    Message sequence;
    sequence.add(2, 1);  // Its elements are tensors.
    for (const Tensor& item : items) sequence.add(3, tensor_proto("", item));
    folder_.write(str("onnx/test_data_set_", number, "/input_0.pb"), tensor_proto("x", iota({2})).bytes());
    folder_.write(str("onnx/test_data_set_", number, "/output_0.pb"), sequence.bytes());
  };
  add_set(0, {iota({2}), iota({2})});
  EXPECT_TRUE(weft("check onnx"));
  add_set(1, {iota({2}), f32({2}, {0, 7})});
  EXPECT_TRUE(weft("check onnx", 1, {"WRONG", "test_data_set_1", "item 1"}));
  add_set(1, {iota({2})});
  EXPECT_TRUE(weft("check onnx", 1, {"WRONG", "expected a sequence of 1"}));
  folder_.write("onnx/test_data_set_0/output_1.pb", "");
  EXPECT_TRUE(weft("check onnx", 1, {"REFUSED", "has 2 output files, and the model 1 output"}));
}

}  // namespace
}  // namespace weft::testing
