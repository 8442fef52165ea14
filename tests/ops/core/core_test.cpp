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
  EXPECT_TRUE(exact_quotient(batch * length * 384, batch * 32) == length * 12);
  EXPECT_TRUE(batch + length == length + batch);
  EXPECT_TRUE(batch * 3 - batch == batch * 2);
  EXPECT_FALSE(batch * 3 / 2 * 2 == batch * 3);
  EXPECT_FALSE(Dim::unknown() == Dim::unknown());
  EXPECT_FALSE(differs(batch, length));
  EXPECT_EQ((Dim(-7) / 2).value(), -4);
  EXPECT_THROW(batch.value(), NotYetKnown);
  EXPECT_ERROR(Dim(INT64_MAX) + 1, "64 bits");
}

TEST(Dim, BroadcastsWithoutGuessing) {
  const Dim a = Dim::named("a");
  const Dims result = broadcast({a, 1, a, a}, {a, 5, Dim::named("b")});
  EXPECT_TRUE(result.slice(0, 3) == (Dims{a, a, 5}));
  EXPECT_FALSE(result[3].symbolic()) << "either of two names may stand for 1";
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
