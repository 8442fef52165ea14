#include <cmath>

#include "graph/import/samediff/lowering.h"
#include "tests/graph/import/samediff/writer.h"

namespace weft::testing {
namespace {

// The declared dtype of the result is the expected one's.
::testing::AssertionResult gives(FlatNode node, const std::vector<Tensor>& inputs, const Tensor& expected) {
  node.types = {expected.dtype()};
  return close(run_op(node, inputs), expected) << " in " << node.op;
}

Tensor ints(const Floats& values) { return i32({std::ssize(values)}, values); }
Tensor number(double value) { return i32({}, {value}); }

TEST(CustomOps, AreFoundByNameOrByHash) {
  EXPECT_EQ(samediff::op_number("add"), -5176033361941572836);
  EXPECT_TRUE(gives({.op = "MatMulAlias", .number = -273014250715117663}, {iota({1, 2}), iota({2, 1})},
                    f32({1, 1}, {1})));
}

TEST(CustomOps, BroadcastPairs) {
  const std::vector<Tensor> inputs = {f32({3}, {-3, 2, 5}), f32({}, {2})};
  const std::vector<std::pair<std::string, Floats>> arithmetic = {
      {"add", {-1, 4, 7}},         {"subtract", {-5, 0, 3}},
      {"multiply", {-6, 4, 10}},   {"divide", {-1.5, 1, 2.5}},
      {"realdiv", {-1.5, 1, 2.5}}, {"floordiv", {-2, 1, 2}},
      {"maximum", {2, 2, 5}},      {"minimum", {-3, 2, 2}},
      {"Pow", {9, 4, 25}},         {"squaredsubtract", {25, 0, 9}},
      {"assign", {2, 2, 2}}};
  for (const auto& [op, expected] : arithmetic) EXPECT_TRUE(gives({op}, inputs, f32({3}, expected)));
  const std::vector<std::pair<std::string, Floats>> comparisons = {
      {"less", {1, 0, 0}},    {"less_equal", {1, 1, 0}},    {"equals", {0, 1, 0}},
      {"greater", {0, 0, 1}}, {"greater_equal", {0, 1, 1}}, {"not_equals", {1, 0, 1}}};
  for (const auto& [op, expected] : comparisons) EXPECT_TRUE(gives({op}, inputs, bools({3}, expected)));
}

TEST(CustomOps, MixDtypesWithoutLosingDigits) {
  FlatFile file;
  file.placeholder("x", DType::kInt64);
  file.constant("one", f64({}, {1}));
  file.add("y", "add", {"x", "one"}, DType::kInt64);
  EXPECT_TRUE(identical(file.run("y", {i64({}, {INT64_MAX - 2})}), i64({}, {INT64_MAX - 1})));
  EXPECT_TRUE(gives({"multiply"}, {ints({4}), f32({}, {1.5})}, ints({6})));
  EXPECT_TRUE(gives({"less"}, {ints({1, 2}), f32({}, {1.5})}, bools({2}, {1, 0})));
  EXPECT_TRUE(gives({"cast", {9}}, {f32({1}, {2.7})}, ints({2})));
}

TEST(CustomOps, APlaceholdersStoredValueMayContradictItsRank) {
  FlatFile file;
  FlatVariable& x = file.constant("x", f32({1, 1}, {3}));
  x.kind = 3;
  x.shape = Ints{};
  file.add("y", "add", {"x", "x"});
  EXPECT_TRUE(identical(file.run("y", {f32({}, {4})}), f32({}, {8})));
  EXPECT_TRUE(identical(file.run("y"), f32({1, 1}, {6})));
}

TEST(CustomOps, Activate) {
  const Tensor x = f32({2, 1}, {-1, 1});
  EXPECT_TRUE(gives({"relu", {}, {0.5}}, {x}, f32({2, 1}, {0.5, 1})));
  EXPECT_TRUE(gives({"tanh"}, {x}, f32({2, 1}, {-0.761594, 0.761594})));
  EXPECT_TRUE(gives({"sigmoid"}, {x}, f32({2, 1}, {0.268941, 0.731059})));
  EXPECT_TRUE(gives({"softmax"}, {x}, f32({2, 1}, {1, 1})));
  EXPECT_TRUE(gives({"log_softmax", {0}}, {x}, f32({2, 1}, {-2.126928, -0.126928})));
}

TEST(CustomOps, MultiplyMatrices) {
  const Tensor a = f32({2, 2}, {1, 2, 3, 4});
  const Tensor b = f32({2, 2}, {0, 1, 5, 0});
  const Tensor bias = f32({2}, {100, 200});
  EXPECT_TRUE(gives({"mmul", {1, 0}}, {a, b}, f32({2, 2}, {15, 1, 20, 2})));
  EXPECT_TRUE(gives({"matmul", {0, 1, 1}, {2, 0}}, {a, b}, f32({2, 2}, {4, 8, 10, 30})));
  EXPECT_TRUE(gives({"matmul", {1, 0}}, {iota({2, 2, 1}), iota({2, 2, 1})}, f32({2, 1, 1}, {1, 13})));
  EXPECT_TRUE(gives({"xw_plus_b"}, {a, b, bias}, f32({2, 2}, {110, 201, 120, 203})));
  EXPECT_TRUE(gives({"xw_plus_b", {1}}, {a, b, bias}, f32({2, 2}, {102, 205, 104, 215})));
  EXPECT_TRUE(gives({"biasadd"}, {iota({1, 2, 2}), bias}, f32({1, 2, 2}, {100, 201, 102, 203})));
  EXPECT_TRUE(gives({"biasadd", {}, {}, {1}}, {iota({1, 2, 2}), bias}, f32({1, 2, 2}, {100, 101, 202, 203})));
}

TEST(CustomOps, Reshape) {
  const Tensor x = iota({2, 3});
  const Tensor transposed = f32({3, 2}, {0, 3, 1, 4, 2, 5});
  EXPECT_TRUE(gives({"reshape", {-99, 3, -1}}, {x}, iota({3, 2})));
  EXPECT_TRUE(gives({"reshape", {-102, 3, 2}}, {x}, f32({3, 2}, {0, 4, 3, 2, 1, 5})));
  EXPECT_TRUE(gives({"reshape", {-102}}, {x, ints({6})}, transposed.reshaped({6})));
  EXPECT_TRUE(gives({"reshape"}, {iota({1}), ints({})}, iota({})));
  EXPECT_TRUE(gives({"transpose"}, {x}, transposed));
  EXPECT_TRUE(gives({"permute", {0, 1}}, {x}, x));
  EXPECT_TRUE(gives({"permute", {0, 1}}, {x, ints({1, 0})}, transposed));
  EXPECT_TRUE(gives({"expand_dims"}, {x, number(-1)}, iota({2, 3, 1})));
  EXPECT_TRUE(gives({"expand_dims", {0}}, {x, number(-1)}, iota({1, 2, 3})));
  EXPECT_TRUE(gives({"squeeze"}, {iota({1, 2, 1})}, iota({2})));
  EXPECT_TRUE(gives({"squeeze", {0}}, {iota({1, 2, 1})}, iota({2, 1})));
  EXPECT_TRUE(gives({"squeeze"}, {iota({1, 2, 1}), ints({2})}, iota({1, 2})));
  FlatFile no_axes;
  no_axes.constant("x", iota({1, 2, 1}));
  no_axes.constant("axes", ints({}));
  no_axes.add("y", "squeeze", {"x", "axes"});
  EXPECT_TRUE(identical(no_axes.run("y"), iota({2})));
  EXPECT_TRUE(gives({"shape_of", {9}}, {x}, ints({2, 3})));
  EXPECT_TRUE(gives({"identity"}, {x}, x));
}

TEST(CustomOps, JoinAndSplit) {
  const Tensor x = iota({2, 2});
  EXPECT_TRUE(gives({"concat", {-1}}, {x, iota({2, 1})}, f32({2, 3}, {0, 1, 0, 2, 3, 1})));
  EXPECT_TRUE(gives({"concat", {}, {}, {1}}, {x, iota({1, 2}), number(0)}, f32({3, 2}, {0, 1, 2, 3, 0, 1})));
  EXPECT_TRUE(gives({"stack"}, {number(4), number(5)}, ints({4, 5})));
  EXPECT_TRUE(gives({"stack", {-1}}, {x}, iota({2, 2, 1})));
  const std::vector two(2, DType::kFloat32);
  const auto second = [&](const char* op, const Ints& arguments, const std::vector<Tensor>& inputs) {
    return run_op_all({.op = op, .ints = arguments, .types = two}, inputs)[1];
  };
  EXPECT_TRUE(close(second("unstack", {1}, {x}), f32({2}, {1, 3})));
  EXPECT_TRUE(close(second("split", {2}, {x}), f32({1, 2}, {2, 3})));
  EXPECT_TRUE(close(second("split", {2}, {number(1), x}), f32({2, 1}, {1, 3})));
  EXPECT_TRUE(close(second("split", {2}, {x, number(-1)}), f32({2, 1}, {1, 3})));
  EXPECT_TRUE(close(second("split", {2, 0}, {number(1), x}), f32({1, 2}, {2, 3})));
  EXPECT_TRUE(close(second("identity_n", {}, {iota({3}), x}), x));
  EXPECT_TRUE(gives({"split", {1}}, {ints({7}), number(0)}, ints({7})));
  EXPECT_TRUE(close(second("split", {2}, {number(0), ints({4, 5})}), f32({1}, {5})));
  EXPECT_ERROR(second("split", {2}, {iota({3})}), "node 'y' (split)");
}

TEST(CustomOps, RepeatAndPad) {
  const Tensor x = f32({1, 2}, {1, 2});
  const Tensor pads = i32({2, 2}, {0, 0, 1, 0});
  EXPECT_TRUE(gives({"tile", {1, 2}}, {x}, f32({1, 4}, {1, 2, 1, 2})));
  EXPECT_TRUE(gives({"tile"}, {x, ints({2, 1})}, f32({2, 2}, {1, 2, 1, 2})));
  EXPECT_TRUE(gives({"pad", {0}, {7}}, {x, pads}, f32({1, 3}, {7, 1, 2})));
  EXPECT_TRUE(gives({"pad", {0}, {7}}, {x, pads, f32({}, {8})}, f32({1, 3}, {8, 1, 2})));
  EXPECT_TRUE(gives({"pad", {1}}, {x, pads}, f32({1, 3}, {2, 1, 2})));
  EXPECT_TRUE(gives({"pad", {2}}, {x, pads}, f32({1, 3}, {1, 1, 2})));
}

TEST(CustomOps, Slice) {
  const Tensor x = iota({2, 3, 4});
  EXPECT_TRUE(gives({"slice", {1, 1, 0, 1, -1, 1}}, {x}, f32({1, 2, 1}, {16, 20})));
  EXPECT_TRUE(gives({"slice"}, {iota({4}), ints({1}), ints({2})}, f32({2}, {1, 2})));
  // x[-1, ::-2, 1:3]
  EXPECT_TRUE(gives({"stridedslice", {2, 0, 2, 0, 1}},
                    {x, ints({-1, 0, 1}), ints({0, 0, 3}), ints({1, -2, 1})}, f32({2, 2}, {21, 22, 13, 14})));
  // x[1:, ..., None, 2]
  EXPECT_TRUE(gives({"strided_slice", {0, 2, 1, 4, 8, 1, 0, 0, 2, 0, 0, 0, 3, 1, 1, 1, 1}}, {x},
                    f32({1, 3, 1}, {14, 18, 22})));
  // x[None, 1]
  EXPECT_TRUE(
      gives({"strided_slice", {0, 0, 0, 1, 2, 0, 1, 0, 2, 1, 1}}, {iota({2, 2})}, f32({1, 2}, {2, 3})));
}

TEST(CustomOps, GatherAndScatter) {
  const Tensor x = iota({2, 3});
  EXPECT_TRUE(gives({"gather"}, {x, number(1)}, f32({3}, {3, 4, 5})));
  EXPECT_TRUE(gives({"gather", {0}}, {x, ints({2}), number(1)}, f32({2, 1}, {2, 5})));
  EXPECT_TRUE(gives({"gather", {1, 2}}, {x}, f32({2}, {2, 5})));
  EXPECT_TRUE(gives({"gather", {1, 2, 0}}, {x}, f32({2, 2}, {2, 0, 5, 3})));
  EXPECT_TRUE(
      gives({"scatter_nd_update"}, {iota({3}), i32({2, 1}, {1, 1}), f32({2}, {8, 9})}, f32({3}, {0, 9, 2})));
}

TEST(CustomOps, MakeTensors) {
  EXPECT_TRUE(gives({"fill", {}, {3}}, {ints({1, 2})}, f32({1, 2}, {3, 3})));
  EXPECT_TRUE(gives({"fill"}, {ints({2}), number(4)}, ints({4, 4})));
  EXPECT_TRUE(gives({"range"}, {number(1), i64({}, {6}), f32({}, {2})}, ints({1, 3, 5})));
  EXPECT_TRUE(gives({"range", {3}}, {}, ints({0, 1, 2})));
  EXPECT_TRUE(gives({"range", {}, {1, 2, 0.5}}, {}, f32({2}, {1, 1.5})));
  EXPECT_TRUE(gives({"lin_space"}, {f32({}, {4}), f32({}, {9}), number(1)}, f32({1}, {4})));
  EXPECT_TRUE(gives({"onehot", {-1, 2}, {5, 1}}, {ints({1, -1})}, f32({2, 2}, {1, 5, 1, 1})));
  EXPECT_TRUE(
      gives({"onehot", {0}}, {ints({1}), number(3), f32({}, {7}), f32({}, {2})}, f32({3, 1}, {2, 7, 2})));
}

TEST(CustomOps, Reduce) {
  const Tensor x = f32({2, 2}, {1, 4, 3, 2});
  EXPECT_TRUE(gives({"reduce_sum"}, {x}, f32({}, {10})));
  EXPECT_TRUE(gives({"reduce_mean", {0}, {1}}, {x}, f32({1, 2}, {2, 3})));
  EXPECT_TRUE(gives({"reduce_max", {0}}, {x, ints({1})}, f32({2}, {4, 3})));
  EXPECT_TRUE(gives({"reduce_min", {1}, {}, {1}}, {x}, f32({2, 1}, {1, 2})));
  EXPECT_TRUE(gives({"reduce_prod", {0, 1}}, {x}, f32({}, {24})));
  EXPECT_TRUE(gives({"argmax"}, {x, number(1)}, i64({2}, {1, 0})));
  EXPECT_TRUE(gives({"argmin", {0}}, {x}, i64({2}, {0, 1})));
}

TEST(CustomOps, Normalise) {
  const Tensor x = f32({1, 2, 2}, {1, 3, 5, 9});
  const Tensor mean = f32({2}, {1, 5});
  const Tensor variance = f32({2}, {3, 15});
  const Tensor gain = f32({2}, {2, 8});
  EXPECT_TRUE(gives({"batchnorm", {0, 0}, {1}}, {x, mean, variance}, f32({1, 2, 2}, {0, -0.5, 2, 1})));
  EXPECT_TRUE(
      gives({"batchnorm", {1, 1, 1}, {1}}, {x, mean, variance, gain, mean}, f32({1, 2, 2}, {1, 3, 5, 13})));
  EXPECT_TRUE(gives({"batchnorm", {0, 1, 1, 2}, {1}}, {x, x, x, iota({1, 2, 2})}, iota({1, 2, 2})));
  EXPECT_TRUE(gives({"layer_norm", {2}}, {x, gain}, f32({1, 2, 2}, {-2, 2, -8, 8})));
  EXPECT_TRUE(gives({"layer_norm", {2}, {}, {0}}, {f32({1, 2, 2}, {1, 3, 4, 4}), gain, mean},
                    f32({1, 2, 2}, {-1, 13, 1, 5})));
}

TEST(CustomOps, WeighTheLogLoss) {
  const std::vector<Tensor> inputs = {f32({2, 2}, {0.5, 0.25, 0.5, 0.5}), f32({2, 1}, {3, 0}),
                                      f32({2, 2}, {0, 1, 1, 1})};
  const double bit = std::log(2);
  EXPECT_TRUE(gives({"log_loss", {0}}, inputs, f32({2, 2}, {3 * bit, 6 * bit, 0, 0})));
  EXPECT_TRUE(gives({"log_loss", {1}}, inputs, f32({}, {9 * bit})));
  EXPECT_TRUE(gives({"log_loss", {2}}, inputs, f32({}, {1.5 * bit})));
  EXPECT_TRUE(gives({"log_loss", {3}}, inputs, f32({}, {4.5 * bit})));
}

}  // namespace
}  // namespace weft::testing
