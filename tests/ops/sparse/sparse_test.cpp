#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/complex.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

Tensor indices_of(DType dtype, int64_t count, int64_t rank, const Ints& coordinates) {
  if (dtype == DType::kInt64) return i64({count, rank}, coordinates);
  return i32({count, rank}, Floats(coordinates.begin(), coordinates.end()));
}

// The values are the entries' positions, so they show that the sort is stable.
void check_sort(DType dtype, int64_t count, int64_t rank, const Ints& coordinates) {
  SCOPED_TRACE(str(dtype, ' ', count, 'x', rank));
  const auto row = [&](int64_t entry) { return coordinates.data() + entry * rank; };
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::lexicographical_compare(row(a), row(a + 1), row(b), row(b + 1));
  });
  Ints expected;
  for (const int64_t entry : order) expected.insert(expected.end(), row(entry), row(entry + 1));

  for (Workers* workers : {static_cast<Workers*>(nullptr), several_threads()}) {
    const auto sorted = evaluate_all(
        "sortCooIndices", {indices_of(dtype, count, rank, coordinates), iota({count}, DType::kInt64)}, {}, 2,
        workers);
    EXPECT_TRUE(identical(sorted[0], indices_of(dtype, count, rank, expected)));
    EXPECT_TRUE(identical(sorted[1], i64({count}, order)));
  }
}

// Signed numbers of this many bits.
Ints random_coordinates(Random& random, int64_t count, int64_t bits) {
  Ints coordinates(count);
  for (int64_t& coordinate : coordinates) coordinate = static_cast<int64_t>(random.bits()) >> (64 - bits);
  return coordinates;
}

TEST(SortCooIndices, ValuesFollowAHundredShuffledEntriesOfACube) {
  Ints ordered;
  Ints shuffled(300);
  Floats values(100);
  for (int64_t entry = 0; entry < 100; ++entry) {
    const int64_t offset = entry * 1237;
    ordered.insert(ordered.end(), {offset / 2500, offset / 50 % 50, offset % 50});
    std::copy_n(ordered.end() - 3, 3, shuffled.begin() + entry * 37 % 100 * 3);
    values[entry * 37 % 100] = static_cast<double>(entry);
  }
  for (const DType dtype :
       {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kComplex128}) {
    const auto sorted =
        evaluate_all("sortCooIndices", {i64({100, 3}, shuffled), from_floats(dtype, {100}, values)}, {}, 2);
    EXPECT_TRUE(identical(sorted[0], i64({100, 3}, ordered)));
    EXPECT_TRUE(identical(sorted[1], iota({100}, dtype)));
  }
}

TEST(SortCooIndices, MatchesAStableSortForAnyRankAndRange) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    const bool wide = round % 2 == 0;
    const int64_t count = random.integer(0, round % 3 == 0 ? 300 : 40);
    const int64_t rank = round % 10 == 0 ? 70 : random.integer(0, 5);
    const int64_t bits = round % 4 < 2 ? random.integer(1, 3) : random.integer(1, wide ? 64 : 32);
    check_sort(wide ? DType::kInt64 : DType::kInt32, count, rank,
               random_coordinates(random, count * rank, bits));
  }
  check_sort(DType::kInt64, 4, 2, {INT64_MAX, 0, INT64_MIN, INT64_MAX, INT64_MIN, INT64_MIN, 0, 0});
  check_sort(DType::kInt64, 3, 2,
             {7, (int64_t{1} << 62) - 1, 7, 0, 7, 5});  // The key fills the item exactly.
}

TEST(SortCooIndices, SplitsLargeInputsEvenWhenTheyCluster) {
  Random random(2);
  constexpr int64_t kCount = 40000;
  Ints coordinates = random_coordinates(random, 2 * kCount, 9);
  check_sort(DType::kInt32, kCount, 2, coordinates);
  coordinates[0] = int64_t{1} << 20;
  check_sort(DType::kInt64, kCount, 2, coordinates);
  coordinates[3] = INT64_MIN;
  check_sort(DType::kInt64, kCount, 2, coordinates);
}

// [[0, 5, 0], [0, 0, 0], [2, 0, 4]], out of order and with the 4 in two parts.
std::vector<Tensor> example() { return {i32({4, 2}, {2, 2, 0, 1, 2, 0, 2, 2}), f32({4}, {1, 5, 2, 3})}; }
Tensor dense_example() { return f32({3, 3}, {0, 5, 0, 0, 0, 0, 2, 0, 4}); }

TEST(Sparse, SumsDuplicates) {
  const auto summed = evaluate_all("sumCooDuplicates", example(), {}, 2);
  EXPECT_TRUE(identical(summed[0], i32({3, 2}, {0, 1, 2, 0, 2, 2})));
  EXPECT_TRUE(identical(summed[1], f32({3}, {5, 2, 4})));
  EXPECT_TRUE(identical(evaluate_all("sumCooDuplicates", {i32({2, 0}, {}), bools({2}, {1, 1})}, {}, 2)[1],
                        bools({1}, {1})));
  EXPECT_EQ(evaluate("sumCooDuplicates", {i32({0, 3}, {}), iota({0})}).shape(), (Shape{0, 3}));
}

TEST(Sparse, ConvertsBetweenForms) {
  const Attributes shape{{"shape", Ints{3, 3}}};
  const auto csr = evaluate_all("cooToCsr", example(), shape, 3);
  EXPECT_TRUE(identical(csr[0], i32({4}, {0, 1, 1, 4})));
  EXPECT_TRUE(identical(csr[1], i32({4}, {1, 0, 2, 2})));
  EXPECT_TRUE(identical(csr[2], f32({4}, {5, 2, 1, 3})));
  EXPECT_TRUE(identical(evaluate("csrToCoo", {csr[0], csr[1]}), i32({4, 2}, {0, 1, 2, 0, 2, 2, 2, 2})));
  EXPECT_TRUE(identical(evaluate("csrToDense", csr, shape), dense_example()));
  EXPECT_TRUE(identical(evaluate("cooToDense", example(), shape), dense_example()));

  const auto compressed = evaluate_all("denseToCsr", {dense_example()}, {}, 3);
  EXPECT_TRUE(identical(compressed[0], i64({4}, {0, 1, 1, 3})));
  EXPECT_TRUE(identical(compressed[1], i64({3}, {1, 0, 2})));
  EXPECT_TRUE(identical(compressed[2], f32({3}, {5, 2, 4})));
  EXPECT_TRUE(identical(evaluate("denseToCoo", {f32({3}, {-0.0, NAN, 0})}), i64({1, 1}, {1})));
  EXPECT_TRUE(identical(evaluate("cooToCsr", {i32({0, 2}, {}), iota({0})}, shape), i32({4}, {0, 0, 0, 0})));
}

TEST(Sparse, DenseTensorsSurviveTheRoundTrip) {
  Random random(3);
  for (const DType dtype : {DType::kBool, DType::kInt8, DType::kUInt64, DType::kComplex64}) {
    for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{7}, Shape{3, 1, 5}}) {
      const Tensor x = random.tensor(dtype, shape);
      const auto coo = evaluate_all("denseToCoo", {scrambled(x, random)}, {{"dtype", DType::kInt32}}, 2);
      EXPECT_TRUE(identical(evaluate("cooToDense", coo, {{"shape", shape}}), x));
    }
  }
}

void check_gemm(Random& random, DType dtype, int64_t rows, const Shape& x_shape) {
  const int64_t count = 5 * rows;
  Ints pairs;
  for (int64_t i = 0; i < count; ++i)
    pairs.insert(pairs.end(), {random.integer(0, rows - 1), random.integer(0, x_shape[0] - 1)});
  const Tensor values = random.tensor(dtype, {count});
  const Tensor x = random.tensor(dtype, x_shape);
  const int64_t width = x.size() / x_shape[0];
  const Complexes entries = to_complexes(values);
  const Complexes dense = to_complexes(x);
  Complexes expected(rows * width);
  for (int64_t i = 0; i < count * width; ++i) {
    expected[pairs[i / width * 2] * width + i % width] +=
        entries[i / width] * dense[pairs[i / width * 2 + 1] * width + i % width];
  }
  const DType index_dtype = rows % 2 == 0 ? DType::kInt32 : DType::kInt64;
  auto inputs = evaluate_all("cooToCsr", {indices_of(index_dtype, count, 2, pairs), values},
                             {{"shape", Ints{rows, x_shape[0]}}}, 3);
  inputs.push_back(scrambled(x, random));
  Shape shape = x_shape;
  shape[0] = rows;
  EXPECT_TRUE(close(evaluate("csrMatmul", inputs, {}, several_threads()),
                    from_complexes(dtype, shape, expected), tolerance_of(dtype)));
}

TEST(CsrMatmul, MatchesTheSumOverEntries) {
  Random random(4);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kComplex64}) {
    for (const int64_t rows : {0, 1, 14, 601}) {
      for (const Shape& x : {Shape{9}, Shape{9, 0}, Shape{5, 3}, Shape{6, 23}})
        check_gemm(random, dtype, rows, x);
    }
  }
}

TEST(Sparse, NamesTheEntryThatIsOutOfRange) {
  EXPECT_ERROR(evaluate("cooToDense", example(), {{"shape", Ints{3, 2}}}), "entry 0", "index 2 on axis 1",
               "< 2");
  EXPECT_ERROR(evaluate("cooToCsr", {i32({2, 2}, {0, 0, -1, 0}), iota({2})}, {{"shape", Ints{3, 2}}}),
               "entry 1", "index -1");
  EXPECT_ERROR(evaluate("cooToCsr", example(), {{"shape", Ints{-1, 2}}}), "negative");
  EXPECT_ERROR(evaluate("cooToDense", example(), {{"shape", Ints{9}}}), "number of indices", "2", "1");
  EXPECT_ERROR(evaluate("cooToDense", example(), {{"shape", Ints{3, 0}}}), "entry 0", "[3, 0]");
  EXPECT_ERROR(evaluate("sortCooIndices", {example()[0], iota({3})}), "number of values", "3", "4");
  const auto product = [](const Floats& offsets, const Floats& columns) {
    return evaluate("csrMatmul", {i32({3}, offsets), i32({2}, columns), iota({2}), iota({4})});
  };
  EXPECT_ERROR(product({0, 1, 2}, {0, 4}), "entry 1", "index 4", "< 4");
  EXPECT_ERROR(product({0, 1, 3}, {0, 0}), "0 to 3", "0 to 2");
  EXPECT_ERROR(product({0, 9, 2}, {0, 0}), "entry 2 is 2 after 9");
}

}  // namespace
}  // namespace weft::testing
