#include <cmath>

#include "ops/core/op.h"
#include "ops/core/registry.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

TEST(Tensor, SizesAreChecked) {
  EXPECT_EQ(Tensor::zeros(DType::kFloat32, {}).size(), 1);
  EXPECT_EQ(Tensor::zeros(DType::kFloat32, {3, 0}).size(), 0);
  EXPECT_EQ(Tensor::zeros(DType::kInt4, {5}).byte_size(), 3);
  EXPECT_ERROR(Tensor::allocate(DType::kInt8, {2, -1}), "negative");
  EXPECT_ERROR(Tensor::allocate(DType::kInt8, {int64_t{1} << 40, 0, int64_t{1} << 40}), "64 bits");
  EXPECT_ERROR(Tensor::allocate(DType::kFloat64, {int64_t{1} << 61}), "64 bits");
  EXPECT_ERROR(Tensor::allocate(DType::kInt8, {int64_t{1} << 60}), "cannot allocate");
  EXPECT_ERROR(Shape::filled(13, 1), "the limit is 12");
}

// Against the definition: every half decodes by the formula, and each midpoint rounds to the even neighbour.
TEST(Float16, EveryValueRoundsAsIeeeSays) {
  const auto exact = [](int bits) {
    return bits < 1024 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, bits / 1024 - 25);
  };
  for (int bits = 0; bits < 0x7c00; ++bits) {
    ASSERT_EQ(static_cast<float>(bits_as<Float16>(static_cast<uint16_t>(bits))), exact(bits));
    const auto midpoint = static_cast<float>((exact(bits) + exact(bits + 1)) / 2);
    ASSERT_EQ(Float16(std::nextafter(midpoint, 0.0F)).bits, bits);
    ASSERT_EQ(Float16(-midpoint).bits, 0x8000 + bits + bits % 2);
    ASSERT_EQ(Float16(std::nextafter(midpoint, 1e9F)).bits, bits + 1);
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16(NAN))));
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(bits_as<float>(0x7f800001U)))));
  EXPECT_EQ(BFloat16(bits_as<float>(0x3f818000U)).bits, 0x3f82);
  EXPECT_EQ(BFloat16(bits_as<float>(0x3f808000U)).bits, 0x3f80);
}

TEST(Dim, FollowsProductsOfNamedSizes) {
  const Dim batch = Dim::named("batch");
  const Dim length = Dim::named("length");
  EXPECT_TRUE(batch * length * 384 == length * 12 * batch * 32);
  EXPECT_TRUE(batch * length * 384 / (batch * 32) == length * 12);
  EXPECT_TRUE(batch + length == length + batch);
  EXPECT_TRUE(batch * 3 - batch == batch * 2);
  EXPECT_FALSE(batch * 3 / 2 * 2 == batch * 3);
  EXPECT_FALSE(Dim::unknown() == Dim::unknown());
  EXPECT_FALSE(differs(batch, length));
  EXPECT_EQ((Dim(-7) / 2).value(), -4);
  EXPECT_THROW(batch.value(), NotYetKnown);
  EXPECT_ERROR(Dim(INT64_MAX) + 1, "64 bits");
}

TEST(Dim, SimplifiesAndPrints) {
  const Dim n = Dim::named("n");
  const Dim past = Dim::named("past");
  EXPECT_TRUE(n + 1 - 1 == n);
  EXPECT_TRUE((n - 1) / 2 + 1 == (n + 1) / 2);
  EXPECT_TRUE((past + n) * n * 6 / ((past + n) * 2) == n * 3);
  EXPECT_TRUE(larger_dim(n * 2, n) == n * 2);
  EXPECT_FALSE(larger_dim(n - 5, 0) == n - 5);
  EXPECT_TRUE(unless_zero(n, n * past) == n);
  EXPECT_FALSE(unless_zero(n, past) == n);
  EXPECT_EQ(formula_of(larger_dim(n * 2 - 5, 0)), "max(2*n - 5, 0)");
  EXPECT_EQ(formula_of((n + 1) / 2), "(n + 1)/2");
  EXPECT_EQ(formula_of(n + Dim::numbered(1, 2)), "");
  const Dim loose = broadcast({Dim::named("n", 1)}, {unless_zero(Dim::named("n", 2), 7)})[0];
  EXPECT_FALSE(loose == n);
  EXPECT_TRUE(as_declared(loose + 1) == n + 1);
}

TEST(Dim, EvaluatesAsTheSameArithmeticOnNumbers) {
  Random random(5);
  for (int round = 0; round < 2000; ++round) {
    const std::array symbols{Dim::named("a"), Dim::named("b")};
    const std::array sizes{random.integer(0, 4), random.integer(0, 9)};
    std::vector<std::pair<Dim, int64_t>> pool{{symbols[0], sizes[0]}, {symbols[1], sizes[1]}};
    for (const int64_t number : {random.integer(-4, 4), random.integer(1, 6)})
      pool.emplace_back(number, number);
    for (int step = 0; step < 4; ++step) {
      const auto [x, i] = pool[random.integer(0, std::ssize(pool) - 1)];
      const auto [y, j] = pool[random.integer(0, std::ssize(pool) - 1)];
      const int64_t operation = random.integer(0, j == 0 ? 3 : 4);
      const auto& [dim, expected] = pool.emplace_back(
          operation == 0   ? std::pair(x + y, i + j)
          : operation == 1 ? std::pair(x - y, i - j)
          : operation == 2 ? std::pair(x * y, i * j)
          : operation == 3 ? std::pair(larger_dim(x, y), std::max(i, j))
                           : std::pair(x / y, static_cast<int64_t>(std::floor(1.0 * i / j))));
      ASSERT_EQ(evaluate(dim, [&](Dim symbol) { return sizes[symbol == symbols[0] ? 0 : 1]; }), expected)
          << formula_of(dim) << " at " << sizes[0] << ", " << sizes[1];
      ASSERT_LE(dim.sign(), Dim(expected).sign()) << formula_of(dim);
    }
  }
}

TEST(Dim, BroadcastsAsNumbersDoWhereAZeroStandsForAnotherSize) {
  const std::array symbols{Dim::named("a"), Dim::named("b")};
  EXPECT_TRUE(broadcast({unless_zero(symbols[0], 7)}, {symbols[0]})[0] == symbols[0]);
  Random random(6);
  for (int round = 0; round < 2000; ++round) {
    const std::array sizes{random.integer(0, 2), random.integer(0, 2)};
    std::vector<std::pair<Dim, int64_t>> pool{{symbols[0], sizes[0]}, {symbols[1], sizes[1]}, {1, 1}, {2, 2}};
    for (int step = 0; step < 8; ++step) {
      const auto [x, i] = pool[random.integer(0, std::ssize(pool) - 1)];
      const auto [y, j] = pool[random.integer(0, std::ssize(pool) - 1)];
      const bool broadcasts = (i == j || i == 1 || j == 1) && random.integer(0, 2) > 0;
      const auto& [dim, expected] =
          pool.emplace_back(broadcasts ? std::pair(broadcast({x}, {y})[0], i == 1 ? j : i)
                                       : std::pair(unless_zero(x, y), i == 0 ? j : i));
      ASSERT_EQ(evaluate(dim, [&](Dim symbol) { return sizes[symbol == symbols[0] ? 0 : 1]; }), expected);
    }
  }
}

TEST(Dim, BroadcastsWithoutGuessing) {
  const Dim a = Dim::named("a");
  const Dims result = broadcast({a, 1, a, a}, {a, 5, Dim::named("b")});
  EXPECT_TRUE(result.slice(0, 3) == (Dims{a, a, 5}));
  EXPECT_FALSE(result[3] == a || result[3] == Dim::named("b")) << "either of two names may stand for 1";
  EXPECT_TRUE(broadcast({result[3]}, {a})[0] == result[3]);
  EXPECT_ERROR(broadcast({2, 3}, {4}), "[2, 3] and [4]");
}

TEST(Text, NamesStayText) {
  EXPECT_EQ(printable("né\x1b[2J\xc2\x9b\xff"), "né\\x1b[2J\\xc2\\x9b\\xff");
  EXPECT_LT(quote(std::string(100000, 'a')).size(), 300U);
}

TEST(Validation, NamesTheCulprit) {
  const Tensor x = iota({2});
  EXPECT_ERROR(evaluate("trnaspose", {x}), "unknown op 'trnaspose'", "did you mean 'transpose'");
  EXPECT_ERROR(evaluate("transpose", {x}, {{"prem", 0}}), "unknown attribute 'prem'", "did you mean 'perm'");
  EXPECT_ERROR(evaluate("transpose", {x}, {{"perm", "all"}}), "attribute 'perm'", "list of ints", "\"all\"");
  EXPECT_ERROR(evaluate("flatten", {x}, {{"order", "k"}}), "'c', 'f'", "got 'k'");
  EXPECT_ERROR(evaluate("reshape", {x}), "'shape'", "missing");
  EXPECT_ERROR(evaluate("add", {x}), "expected 2 inputs", "got 1");
  EXPECT_ERROR(evaluate("add", {x, iota({2}, DType::kInt32)}), "is int32; expected float32");
  EXPECT_ERROR(evaluate("exp", {iota({2}, DType::kBool)}), "is bool; expected one of");
}

TEST(Scratch, StopsAllocatingOnceItHasGrown) {
  const auto allocator = std::make_shared<Allocator>();
  Scratch scratch(allocator);
  const auto use = [&] {
    EXPECT_NE(scratch.take(100), scratch.take(5000));
    scratch.reset();
  };
  use();
  allocator->fail_after(0);
  use();
  scratch.trim();
  EXPECT_EQ(allocator->bytes_in_use(), 0);
}

}  // namespace
}  // namespace weft::testing
