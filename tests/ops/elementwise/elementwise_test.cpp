// Expected values are NumPy's, or the ONNX specification's where the two differ.
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kPi = std::numbers::pi;

Tensor list(DType dtype, const Floats& values) { return from_floats(dtype, {std::ssize(values)}, values); }
Tensor reals(const Floats& values) { return list(DType::kFloat64, values); }
Tensor longs(const Ints& values) { return Tensor::vector(values); }
Tensor complexes(const std::vector<Complex128>& values) { return Tensor::vector(values); }
Tensor cast(const Tensor& x, DType dtype) { return evaluate("cast", {x}, {{"dtype", dtype}}); }

TEST(Elementwise, GivesNumPysValues) {
  struct Case {
    const char* op;
    Floats expected;
    Attributes attrs;
  };
  const Case cases[] = {{"neg", {1.5, -0.5}},
                        {"abs", {1.5, 0.5}},
                        {"sign", {-1, 1}},
                        {"square", {2.25, 0.25}},
                        {"reciprocal", {-0.6666666667, 2}},
                        {"sqrt", {kNan, 0.7071067812}},
                        {"rsqrt", {kNan, 1.414213562}},
                        {"exp", {0.2231301601, 1.648721271}},
                        {"expm1", {-0.7768698399, 0.6487212707}},
                        {"log", {kNan, -0.6931471806}},
                        {"log1p", {kNan, 0.4054651081}},
                        {"sin", {-0.9974949866, 0.4794255386}},
                        {"cos", {0.07073720167, 0.8775825619}},
                        {"tan", {-14.10141995, 0.5463024898}},
                        {"asin", {kNan, 0.5235987756}},
                        {"acos", {kNan, 1.047197551}},
                        {"atan", {-0.9827937232, 0.463647609}},
                        {"sinh", {-2.129279455, 0.5210953055}},
                        {"cosh", {2.352409615, 1.127625965}},
                        {"tanh", {-0.9051482536, 0.4621171573}},
                        {"asinh", {-1.194763217, 0.4812118251}},
                        {"acosh", {kNan, kNan}},
                        {"atanh", {kNan, 0.5493061443}},
                        {"floor", {-2, 0}},
                        {"ceil", {-1, 1}},
                        {"round", {-2, 0}},
                        {"erf", {-0.9661051465, 0.5204998778}},
                        {"erfc", {1.966105146, 0.4795001222}},
                        {"sigmoid", {0.1824255238, 0.6224593312}},
                        {"silu", {-0.2736382857, 0.3112296656}},
                        {"softplus", {0.201413278, 0.9740769842}},
                        {"softsign", {-0.6, 0.3333333333}},
                        {"mish", {-0.2980997422, 0.3752452113}},
                        {"hardSwish", {-0.375, 0.2916666667}},
                        {"gelu", {-0.1002108019, 0.3457312306}},
                        {"leakyRelu", {-0.015, 0.5}},
                        {"elu", {-0.7768698399, 0.5}},
                        {"hardSigmoid", {0.2, 0.6}},
                        {"scal", {-4.5, 1.5}, {{"alpha", 3}}},
                        {"addScalar", {-1.25, 0.75}, {{"alpha", 0.25}}},
                        {"powx", {kNan, 0.3535533906}, {{"alpha", 1.5}}}};
  for (const Case& c : cases)
    EXPECT_TRUE(close(evaluate(c.op, {reals({-1.5, 0.5})}, c.attrs), reals(c.expected), 1e-9)) << c.op;
  EXPECT_TRUE(close(evaluate("atan2", {reals({1, -0.0}), reals({-1, -1})}), reals({0.75 * kPi, -kPi})));
  EXPECT_TRUE(identical(evaluate("axpy", {reals({1, 2}), reals({10})}, {{"alpha", 3}}), reals({13, 16})));
  EXPECT_TRUE(identical(evaluate("sgnbit", {reals({-0.0, 0, -2})}), bools({3}, {1, 0, 1})));
}

/// Checks float32, which has vector code, against float64, which has none.
void expect_precisions_agree(const std::string& op, const std::vector<Tensor>& inputs,
                             const Attributes& attrs) {
  std::vector<Tensor> wide;
  for (const Tensor& input : inputs) wide.push_back(cast(input, DType::kFloat64));
  const Floats actual = to_floats(evaluate(op, inputs, attrs));
  const Floats expected = to_floats(cast(evaluate(op, wide, attrs), DType::kFloat32));
  for (size_t i = 0; i < actual.size(); ++i) {
    const bool same = actual[i] == expected[i] ? std::signbit(actual[i]) == std::signbit(expected[i])
                                               : std::isnan(actual[i]) && std::isnan(expected[i]);
    const bool near = actual[i] != expected[i] &&
                      std::abs(actual[i] - expected[i]) <= 1e-6 * (1 + std::abs(actual[i])) &&
                      std::isfinite(actual[i]);
    ASSERT_TRUE(same || near) << op << ", element " << i << ": " << actual[i] << " for " << expected[i];
  }
}

TEST(Elementwise, VectorCodeAgreesWithPlainCode) {
  const Tensor x = list(DType::kFloat32, {0,   -0.0, 1,     -1,     0.5,  -0.5,  2.5,  -3.5,  0.1,  -0.3, 7.7,
                                          -20, 60,   1e-40, -1e-40, 1e10, -1e10, kInf, -kInf, kNan, 3});
  for (const OpDef* op : all_ops()) {
    if (op->family != "elementwise" || !op->widens_halves || op->inputs.size() > 2) continue;
    if (!op->types[kT].contains(DType::kFloat32) || op->name == "complex") continue;
    const Attributes attrs = op->find_attr("alpha") != nullptr ? Attributes{{"alpha", 3}} : Attributes{};
    if (op->inputs.size() == 1) {
      expect_precisions_agree(op->name, {x}, attrs);
    } else {
      expect_precisions_agree(op->name, {x.reshaped({x.size(), 1}), x}, attrs);
    }
  }
  expect_precisions_agree("gelu", {x}, {{"approximate", "tanh"}});
  expect_precisions_agree("clip", {x, f32({}, {-0.4}), f32({}, {2})}, {});
  expect_precisions_agree("clip", {x, f32({}, {2}), f32({}, {1})}, {});
  expect_precisions_agree("clip", {x, f32({}, {kNan})}, {});
  for (const double power : {-1, 1, 2, 3}) expect_precisions_agree("pow", {x, f32({}, {power})}, {});
}

TEST(Elementwise, MinAndMaxPassOnNaNs) {
  EXPECT_TRUE(close(evaluate("max", {reals({kNan, 1, 1}), reals({1, kNan, 2})}), reals({kNan, kNan, 2})));
  EXPECT_TRUE(close(evaluate("min", {reals({kNan, 1, 1}), reals({1, kNan, 2})}), reals({kNan, kNan, 1})));
  EXPECT_TRUE(close(evaluate("relu", {reals({kNan, -1})}), reals({kNan, 0})));
}

TEST(Elementwise, DividesIntegersExactly) {
  constexpr int64_t kLarge = (int64_t{1} << 62) + 1;
  const Tensor a = longs({7, -7, 7, -7, INT64_MIN, kLarge});
  const Tensor b = longs({2, 2, -2, -2, -1, 1});
  EXPECT_TRUE(identical(evaluate("div", {a, b}), longs({3, -3, -3, 3, INT64_MIN, kLarge})));
  EXPECT_TRUE(identical(evaluate("floorDiv", {a, b}), longs({3, -4, -4, 3, INT64_MIN, kLarge})));
  EXPECT_TRUE(identical(evaluate("mod", {a, b}), longs({1, 1, -1, -1, 0, 0})));
  EXPECT_TRUE(identical(evaluate("fmod", {a, b}), longs({1, -1, 1, -1, 0, 0})));
  EXPECT_TRUE(identical(evaluate("div", {list(DType::kUInt8, {254}), list(DType::kUInt8, {255})}),
                        list(DType::kUInt8, {0})));
  for (const char* op : {"div", "floorDiv", "mod", "fmod"})
    EXPECT_ERROR(evaluate(op, {a, longs({0})}), "division by zero", "'b'");
}

TEST(Elementwise, DividesFloatsAsPythonDoes) {
  const Tensor a = reals({1, -5.5, 6, -1, 1});
  const Tensor b = reals({0.1, 2, -3, kInf, 0});
  EXPECT_TRUE(close(evaluate("floorDiv", {a, b}), reals({9, -3, -2, -1, kInf})));
  EXPECT_TRUE(close(evaluate("mod", {a, b}), reals({0.1, 0.5, 0, kInf, kNan})));
}

TEST(Elementwise, IntegersWrapRound) {
  const Tensor ends = longs({INT64_MAX, INT64_MIN});
  EXPECT_TRUE(identical(evaluate("add", {ends, longs({1})}), longs({INT64_MIN, INT64_MIN + 1})));
  EXPECT_TRUE(identical(evaluate("abs", {ends}), ends));
  EXPECT_TRUE(identical(evaluate("square", {list(DType::kUInt16, {65535})}), list(DType::kUInt16, {1})));
  EXPECT_TRUE(
      identical(evaluate("addScalar", {longs({0})}, {{"alpha", INT64_MAX - 1}}), longs({INT64_MAX - 1})));
  EXPECT_TRUE(identical(evaluate("pow", {longs({3, 2, -1, 5, 0}), longs({39, 64, -3, -1, 0})}),
                        longs({4052555153018976267, 0, -1, 0, 1})));
  EXPECT_ERROR(evaluate("pow", {longs({0}), longs({-1})}), "negative power");
  const Tensor distances = list(DType::kInt8, {1, 7, 8, -1});
  EXPECT_TRUE(identical(evaluate("shiftLeft", {list(DType::kInt8, {-3}), distances}),
                        list(DType::kInt8, {-6, -128, 0, 0})));
  EXPECT_TRUE(identical(evaluate("shiftRight", {list(DType::kInt8, {-6}), distances}),
                        list(DType::kInt8, {-3, -1, -1, -1})));
}

TEST(Elementwise, TakesComplexNumbers) {
  const Tensor z = complexes({{3, 4}, {-4, -0.0}});
  EXPECT_TRUE(close(evaluate("abs", {z}), reals({5, 4})));
  EXPECT_TRUE(close(evaluate("angle", {z}), reals({0.927295218, -kPi})));
  EXPECT_TRUE(identical(evaluate("complex", {evaluate("real", {z}), evaluate("imag", {z})}), z));
  EXPECT_TRUE(close(evaluate("mul", {z, evaluate("conj", {z})}), complexes({25, 16})));
  EXPECT_TRUE(close(evaluate("sign", {z}), complexes({{0.6, 0.8}, -1})));
  EXPECT_TRUE(close(evaluate("sqrt", {z}), complexes({{2, 1}, {0, -2}})));
  EXPECT_TRUE(close(evaluate("exp", {z}), complexes({{-13.12878308, -15.20078446}, 0.01831563889})));
  EXPECT_TRUE(close(evaluate("powx", {z}, {{"alpha", -2}}), complexes({{-0.0112, -0.0384}, 0.0625})));
  EXPECT_TRUE(close(evaluate("powx", {z}, {{"alpha", 1.5}}), complexes({{2, 11}, {0, 8}})));
  EXPECT_TRUE(close(evaluate("scal", {z}, {{"alpha", Floats{0, 1}}}), complexes({{-4, 3}, {0, -4}})));
}

TEST(Elementwise, ExplainsWhatItRefuses) {
  EXPECT_ERROR(evaluate("add", {iota({2, 3}), iota({4})}), "[2, 3]", "[4]");
  EXPECT_ERROR(evaluate("add", {iota({2}), longs({1})}), "int64", "float32");
  EXPECT_ERROR(evaluate("scal", {longs({1})}, {{"alpha", 0.5}}), "'alpha'", "whole number");
  EXPECT_ERROR(evaluate("scal", {iota({1})}, {{"alpha", Floats{0, 1}}}), "'alpha'", "real number");
  EXPECT_ERROR(evaluate("bitcast", {iota({1})}, {{"dtype", DType::kInt16}}), "32 bits", "int16");
}

TEST(Where, BroadcastsAllThree) {
  for (const DType dtype : {DType::kInt8, DType::kFloat32, DType::kFloat64}) {
    EXPECT_TRUE(identical(evaluate("where", {bools({2, 1}, {1, 0}), list(dtype, {1, 2}), list(dtype, {9})}),
                          from_floats(dtype, {2, 2}, {1, 2, 9, 9})));
  }
}

Floats through(DType dtype, const Tensor& x, Attributes attrs = {}) {
  return to_floats(cast(evaluate("cast", {x}, attrs.set("dtype", dtype)), DType::kFloat64));
}

TEST(Cast, IsDefinedForEveryFloat) {
  const Tensor x = reals({-2.9, 2.9, 300, 1e30, -kInf, kNan});
  EXPECT_TRUE(identical(cast(x, DType::kInt64), longs({-2, 2, 300, INT64_MAX, INT64_MIN, 0})));
  EXPECT_EQ(through(DType::kUInt32, x), (Floats{0, 2, 300, UINT32_MAX, 0, 0}));
  EXPECT_EQ(through(DType::kUInt8, x), (Floats{254, 2, 44, 255, 0, 0}));
  EXPECT_EQ(through(DType::kInt4, x), (Floats{-2, 2, -4, -1, 0, 0}));
  EXPECT_EQ(through(DType::kBool, reals({-0.0, 1e-320, kNan})), (Floats{0, 1, 1}));
  EXPECT_EQ(through(DType::kInt32, f32({1}, {0x1p31})), Floats{INT32_MAX});
}

// Each input is just past a tie that it would land on if it were first rounded to a wider float.
TEST(Cast, RoundsOnce) {
  EXPECT_EQ(through(DType::kFloat16, reals({1 + 0x1p-11 + 0x1p-40, 1 + 0x3p-11 - 0x1p-40})),
            (Floats{1 + 0x1p-10, 1 + 0x1p-10}));
  EXPECT_EQ(through(DType::kFloat8E4M3FN, reals({1 + 0x1p-4 + 0x1p-40})), Floats{1.125});
  constexpr int64_t kOne = 1;
  constexpr int64_t kPastTie = (kOne << 60) + (kOne << 52) + 1;
  EXPECT_EQ(through(DType::kBFloat16, longs({kPastTie, -kPastTie})), (Floats{0x1.02p60, -0x1.02p60}));
  EXPECT_EQ(through(DType::kFloat32, longs({(kOne << 60) + (kOne << 36) + 1})), Floats{0x1.000002p60});
}

TEST(Cast, RoundsToTheNearestFloat8) {
  Floats codes(128);
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<double>(i);
  const std::pair<DType, Floats> formats[] = {{DType::kFloat8E4M3FN, {0x1p-9, 448}},
                                              {DType::kFloat8E4M3FNUZ, {0x1p-10, 240}},
                                              {DType::kFloat8E5M2, {0x1p-16, 57344}},
                                              {DType::kFloat8E5M2FNUZ, {0x1p-17, 57344}}};
  for (const auto& [dtype, ends] : formats) {
    Floats values = through(dtype, evaluate("bitcast", {list(DType::kUInt8, codes)}, {{"dtype", dtype}}));
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    EXPECT_EQ((Floats{values[1], values.back()}), ends);
    for (size_t i = 0; i + 1 < values.size(); ++i) {
      const double tie = (values[i] + values[i + 1]) / 2;
      EXPECT_EQ(through(dtype, reals({tie * 0.999, tie, -tie * 1.001})),
                (Floats{values[i], values[i + i % 2], -values[i + 1]}));
    }
    EXPECT_EQ(through(dtype, reals({1e9, -kInf})), (Floats{ends[1], -ends[1]}));
    EXPECT_FALSE(std::isfinite(through(dtype, reals({1e9}), {{"saturate", false}})[0]));
    EXPECT_TRUE(std::isnan(through(dtype, reals({kNan}))[0]));
  }
}

TEST(Cast, KnowsTheNarrowestFormats) {
  EXPECT_EQ(through(DType::kFloat4E2M1, reals({0.25, 0.75, -2.5, 5, 100})), (Floats{0, 1, -2, 4, 6}));
  const Tensor x = reals({0, 1.1, 1.5, 4, kInf});
  EXPECT_EQ(through(DType::kFloat8E8M0, x), (Floats{0x1p-127, 2, 2, 4, 0x1p127}));
  EXPECT_EQ(through(DType::kFloat8E8M0, x, {{"roundMode", "down"}}), (Floats{0x1p-127, 1, 1, 4, 0x1p127}));
  EXPECT_EQ(through(DType::kFloat8E8M0, x, {{"roundMode", "nearest"}}), (Floats{0x1p-127, 1, 2, 4, 0x1p127}));
  EXPECT_EQ(*cast(longs({1, -2, 7}), DType::kInt2).data<uint8_t>(), 0b00'11'10'01);
}

TEST(Cast, VectorCodeAgreesWithPlainCode) {
  Random random(1);
  const Tensor bits = random.tensor(DType::kUInt32, {5001}, 0, UINT32_MAX);
  const Tensor x = evaluate("bitcast", {bits}, {{"dtype", DType::kFloat32}});
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kBool, DType::kInt8, DType::kUInt8,
                            DType::kInt16, DType::kInt32}) {
    const Tensor narrow = cast(x, dtype);
    EXPECT_TRUE(close(narrow, cast(cast(x, DType::kFloat64), dtype), 0));
    EXPECT_TRUE(
        close(cast(narrow, DType::kFloat32), cast(cast(narrow, DType::kFloat64), DType::kFloat32), 0));
  }
  EXPECT_TRUE(
      identical(cast(longs({3}).broadcast_to({2, 20}), DType::kFloat32), f32({2, 20}, Floats(40, 3))));
}

}  // namespace
}  // namespace weft::testing
