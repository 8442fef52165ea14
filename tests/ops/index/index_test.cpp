#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/builder.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

// Builds a tensor from a function of each element's indices.
template <class Element>
Tensor tabulate(DType dtype, const Shape& shape, const Element& element) {
  Floats values;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    Shape index = shape;
    for (int axis = 0; axis < shape.size(); ++axis)
      index[axis] = i / dense_strides(shape)[axis] % shape[axis];
    values.push_back(element(index));
  }
  return from_floats(dtype, shape, values);
}

// The element of iota(shape) at these indices.
double iota_at(const Shape& shape, const Shape& index) {
  return static_cast<double>(
      std::inner_product(index.begin(), index.end(), dense_strides(shape).begin(), int64_t{0}));
}

TEST(Gather, TakesSlicesOfEveryElementSize) {
  for (const DType dtype :
       {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64, DType::kComplex128}) {
    const Tensor x = iota({2, 3}, dtype);
    EXPECT_TRUE(identical(evaluate("gather", {x, i32({2, 2}, {2, 0, -1, -2})}, {{"axis", 1}}),
                          from_floats(dtype, {2, 2, 2}, {2, 0, 2, 1, 5, 3, 5, 4})));
    EXPECT_TRUE(identical(evaluate("gather", {x, i64({}, {-1})}), from_floats(dtype, {3}, {3, 4, 5})));
  }
  EXPECT_TRUE(identical(evaluate("gather", {iota({2, 3}), i64({0}, {})}), iota({0, 3})));
}

TEST(Gather, SplitsLargeWorkBetweenThreads) {
  const Shape shape = {7, 50, 33};
  const Tensor indices = Random(1).tensor(DType::kInt64, {301}, 0, 49);
  const Tensor expected = tabulate(DType::kFloat32, {7, 301, 33}, [&](const Shape& i) {
    return iota_at(shape, {i[0], indices.data<int64_t>()[i[1]], i[2]});
  });
  EXPECT_TRUE(
      identical(evaluate("gather", {iota(shape), indices}, {{"axis", 1}}, several_threads()), expected));
}

TEST(Gather, NamesTheEntryThatIsOutOfRange) {
  EXPECT_ERROR(evaluate("gather", {iota({3}), i64({2, 2}, {0, 1, 3, 0})}), "indices[1, 0] is 3", "-3 to 2");
  EXPECT_ERROR(evaluate("gather", {iota({3}), i64({}, {INT64_MIN})}), "'indices' is -9223372036854775808");
  EXPECT_ERROR(evaluate("gather", {iota({0}), i64({1}, {0})}), "empty");
  EXPECT_ERROR(evaluate("gatherNd", {iota({3, 2}), i64({1, 2}, {2, 2})}), "indices[0, 1] is 2", "axis 1");
  EXPECT_ERROR(evaluate("gatherElements", {iota({2, 2}), i64({1, 3}, {0, 0, 0})}), "longer on axis 1");
}

TEST(Gather, TakesElementsAndTuples) {
  EXPECT_TRUE(identical(evaluate("gatherElements", {iota({3, 3}), i64({2, 2}, {1, 2, -1, 0})}),
                        f32({2, 2}, {3, 7, 6, 1})));
  EXPECT_TRUE(identical(evaluate("gatherElements", {iota({3, 3}), i64({2, 1}, {1, 2})}, {{"axis", 1}}),
                        f32({2, 1}, {1, 5})));
  EXPECT_TRUE(identical(evaluate("gatherNd", {iota({2, 2, 2}), i64({2, 2}, {0, 1, 1, 0})}),
                        f32({2, 2}, {2, 3, 4, 5})));
  EXPECT_TRUE(identical(evaluate("gatherNd", {iota({2, 2, 2}), i64({2, 1}, {1, 0})}, {{"batchDims", 1}}),
                        f32({2, 2}, {2, 3, 4, 5})));
}

TEST(Scatter, AppliesRepeatedIndicesInOrder) {
  const auto scattered = [](const char* reduction, const Floats& updates) {
    return evaluate("scatterElements", {f32({3}, {1, 2, 3}), i64({2}, {1, -2}), f32({2}, updates)},
                    {{"reduction", reduction}});
  };
  EXPECT_TRUE(identical(scattered("none", {5, 4}), f32({3}, {1, 4, 3})));
  EXPECT_TRUE(identical(scattered("add", {5, 4}), f32({3}, {1, 11, 3})));
  EXPECT_TRUE(identical(scattered("mul", {5, 4}), f32({3}, {1, 40, 3})));
  EXPECT_TRUE(identical(scattered("min", {-5, 4}), f32({3}, {1, -5, 3})));
  EXPECT_TRUE(close(scattered("max", {NAN, 4}), f32({3}, {1, NAN, 3})));
}

TEST(Scatter, WritesSlices) {
  const std::vector<Tensor> inputs = {iota({3, 2}), i64({2, 1}, {2, 0}), f32({2, 2}, {10, 20, 30, 40})};
  EXPECT_TRUE(identical(evaluate("scatterNd", inputs), f32({3, 2}, {30, 40, 2, 3, 10, 20})));
  EXPECT_TRUE(
      identical(evaluate("scatterNd", inputs, {{"reduction", "add"}}), f32({3, 2}, {30, 41, 2, 3, 14, 25})));
  EXPECT_TRUE(identical(evaluate("scatterNd", {iota({3}), i64({0, 1}, {}), iota({0})}), iota({3})));
  EXPECT_ERROR(evaluate("scatterNd", {inputs[0], inputs[1], iota({2, 3})}), "updates", "[2, 2]");
}

TEST(Pad, MatchesNumPyBeyondOnePeriod) {
  const auto padded = [](const char* mode) {
    return evaluate("pad", {iota({3})}, {{"pads", Ints{5, 4}}, {"mode", mode}});
  };
  EXPECT_TRUE(identical(padded("reflect"), f32({12}, {1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2})));
  EXPECT_TRUE(identical(padded("symmetric"), f32({12}, {1, 2, 2, 1, 0, 0, 1, 2, 2, 1, 0, 0})));
  EXPECT_TRUE(identical(padded("edge"), f32({12}, {0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2})));
  EXPECT_TRUE(identical(padded("wrap"), f32({12}, {1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0})));
}

TEST(Pad, CropsAndFillsAnyAxes) {
  Random random(2);
  for (int round = 0; round < 200; ++round) {
    Shape shape;
    Shape padded;
    Ints pads(6);
    for (int axis = 0; axis < 3; ++axis) {
      shape.push_back(random.integer(0, 4));
      pads[axis] = random.integer(0, 1) * random.integer(-5, 3);
      pads[axis + 3] = std::max(random.integer(0, 1) * random.integer(-5, 3), -shape[axis] - pads[axis]);
      padded.push_back(shape[axis] + pads[axis] + pads[axis + 3]);
    }
    const Tensor expected = tabulate(DType::kFloat32, padded, [&](Shape index) {
      for (int axis = 0; axis < 3; ++axis) {
        index[axis] -= pads[axis];
        if (index[axis] < 0 || index[axis] >= shape[axis]) return -7.0;
      }
      return iota_at(shape, index);
    });
    ASSERT_TRUE(identical(evaluate("pad", {iota(shape), f32({}, {-7})}, {{"pads", pads}}), expected))
        << str(shape, pads);
  }
}

TEST(Pad, RefusesWhatCannotBePadded) {
  EXPECT_ERROR(evaluate("pad", {iota({2, 2})}, {{"pads", Ints{1, 1}}}), "2 entries", "expected 4");
  EXPECT_ERROR(evaluate("pad", {iota({2})}, {{"pads", Ints{-2, 1}}, {"mode", "edge"}}), "no elements");
  EXPECT_ERROR(evaluate("pad", {iota({2})}, {{"pads", Ints{INT64_MAX, 1}}}), "64 bits");
}

TEST(Tile, RepeatsEveryAxis) {
  const Shape shape = {2, 1, 3};
  for (const Shape& repeats : {Shape{1, 1, 1}, {3, 1, 1}, {1, 2, 1}, {1, 1, 5}, {2, 3, 2}, {2, 0, 2}}) {
    const Tensor expected = tabulate(DType::kFloat32, {2 * repeats[0], repeats[1], 3 * repeats[2]},
                                     [&](const Shape& i) { return iota_at(shape, {i[0] % 2, 0, i[2] % 3}); });
    EXPECT_TRUE(identical(evaluate("tile", {iota(shape)}, {{"repeats", repeats}}), expected));
  }
  EXPECT_ERROR(evaluate("tile", {iota({0})}, {{"repeats", -1}}), "repeats[0] is -1");
}

TEST(Range, CountsExactly) {
  EXPECT_TRUE(
      identical(evaluate("range", {}, {{"start", 10}, {"stop", 3}, {"step", -3}}), i64({3}, {10, 7, 4})));
  EXPECT_TRUE(identical(evaluate("range", {}, {{"stop", -2}}), i64({0}, {})));
  EXPECT_TRUE(
      identical(evaluate("range", {}, {{"start", INT64_MIN}, {"stop", INT64_MAX}, {"step", INT64_MAX}}),
                i64({3}, {INT64_MIN, -1, INT64_MAX - 1})));
  EXPECT_TRUE(
      close(evaluate("range", {}, {{"stop", double{0.3F}}, {"step", double{0.1F}}, {"dtype", "float32"}}),
            f32({3}, {0, 0.1, 0.2})));
  EXPECT_ERROR(evaluate("range", {}, {{"stop", 1}, {"step", 0}}), "'step' is 0");
  EXPECT_ERROR(evaluate("range", {}, {{"stop", double{NAN}}, {"dtype", "float32"}}), "no usable length");
}

TEST(Range, KeepsASymbolicLength) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", {DType::kFloat32, {Dim::unknown()}});
  const ValueId steps = b.add("range", {}, {{"stop", Fed{b.add("sizeOf", {x})}}});
  EXPECT_EQ(b.shape(steps), b.shape(x));
  EXPECT_EQ(b.shape(b.add("tile", {steps}, {{"repeats", 2}}))[0], b.shape(x)[0] * 2);
}

TEST(OneHot, MarksOnlyIndicesInRange) {
  const std::vector<Tensor> inputs = {i64({3}, {1, -2, 2}), f32({2}, {-1, 5})};
  EXPECT_TRUE(identical(evaluate("oneHot", inputs, {{"depth", 2}}), f32({3, 2}, {-1, 5, 5, -1, -1, -1})));
  EXPECT_TRUE(identical(evaluate("oneHot", inputs, {{"depth", 2}, {"axis", 0}}),
                        f32({2, 3}, {-1, 5, -1, 5, -1, -1})));
}

TEST(Triangle, KeepsOneSideOfADiagonal) {
  const Tensor x = f32({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(identical(evaluate("triangle", {x}, {{"diagonal", 1}}), f32({2, 3}, {0, 2, 3, 0, 0, 6})));
  EXPECT_TRUE(identical(evaluate("triangle", {x}, {{"upper", false}}), f32({2, 3}, {1, 0, 0, 4, 5, 0})));
  EXPECT_TRUE(identical(evaluate("triangle", {x}, {{"upper", false}, {"diagonal", INT64_MAX}}), x));
}

TEST(TopK, OrdersTiesByIndexAndNanHighest) {
  const Tensor x = f32({6}, {0.0, -3, NAN, -0.0, INFINITY, -3});
  EXPECT_TRUE(identical(evaluate_all("topK", {x}, {{"k", 4}}, 2)[1], i64({4}, {2, 4, 0, 3})));
  EXPECT_TRUE(
      identical(evaluate_all("topK", {x}, {{"k", 4}, {"largest", false}}, 2)[1], i64({4}, {1, 5, 0, 3})));
  EXPECT_ERROR(evaluate("topK", {x}, {{"k", 7}}), "'k' is 7", "0 to 6");
}

TEST(TopK, MatchesAStableSortOnAMiddleAxis) {
  const Tensor x = Random(3).tensor(DType::kInt32, {2, 3000, 3}, -500, 500);
  for (const int64_t k : {5, 3000}) {
    const auto top = evaluate_all("topK", {x}, {{"k", k}, {"axis", 1}}, 2, several_threads());
    const int32_t* line = x.data<int32_t>() + 9000 + 2;
    Ints order(3000);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return line[a * 3] > line[b * 3]; });
    for (int64_t i = 0; i < k; ++i) {
      ASSERT_EQ(top[0].data<int32_t>()[(k + i) * 3 + 2], line[order[i] * 3]);
      ASSERT_EQ(top[1].data<int64_t>()[(k + i) * 3 + 2], order[i]);
    }
  }
}

TEST(Masks, SelectWhatIsTrue) {
  EXPECT_TRUE(identical(evaluate("nonZero", {bools({2, 2}, {0, 1, 1, 1})}), i64({2, 3}, {0, 1, 1, 1, 0, 1})));
  EXPECT_TRUE(identical(evaluate("nonZero", {bools({2}, {0, 0})}), i64({1, 0}, {})));
  EXPECT_TRUE(identical(evaluate("compress", {iota({2, 3}), bools({2}, {0, 1})}, {{"axis", 1}}),
                        f32({2, 1}, {1, 4})));
  EXPECT_TRUE(identical(evaluate("compress", {iota({2, 3}), bools({4}, {1, 0, 0, 1})}), f32({2}, {0, 3})));
  EXPECT_ERROR(evaluate("compress", {iota({1}), bools({2}, {0, 1})}), "mask[1]");
}

TEST(Unique, ReportsFirstsInverseAndCounts) {
  const auto found = evaluate_all("unique", {f32({6}, {2, 1, 1, 3, -4, 3})}, {{"sorted", false}}, 4);
  EXPECT_TRUE(identical(found[0], f32({4}, {2, 1, 3, -4})));
  EXPECT_TRUE(identical(found[1], i64({4}, {0, 1, 3, 4})));
  EXPECT_TRUE(identical(found[2], i64({6}, {0, 1, 1, 2, 3, 2})));
  EXPECT_TRUE(identical(found[3], i64({4}, {1, 2, 2, 1})));
  EXPECT_TRUE(identical(evaluate("unique", {i32({2, 3}, {1, 1, 1, 5, -2, 5})}, {{"axis", 1}}),
                        i32({2, 2}, {1, 1, -2, 5})));
  EXPECT_TRUE(identical(evaluate("unique", {iota({0})}), iota({0})));
}

TEST(ReverseSequence, ReversesEachPrefix) {
  EXPECT_TRUE(identical(evaluate("reverseSequence", {iota({3, 2}), i64({2}, {3, 2})}),
                        f32({3, 2}, {4, 3, 2, 1, 0, 5})));
  EXPECT_TRUE(identical(evaluate("reverseSequence", {iota({2, 3}), i64({2}, {0, 2})}, {{"timeAxis", 1}}),
                        f32({2, 3}, {0, 1, 2, 4, 3, 5})));
  EXPECT_ERROR(evaluate("reverseSequence", {iota({3, 2}), i64({2}, {3, 4})}), "lengths[1] is 4");
}

}  // namespace
}  // namespace weft::testing
