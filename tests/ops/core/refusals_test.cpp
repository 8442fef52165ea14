// Checks that another check would otherwise hide, behind a message that names the wrong cause.
#include <cmath>

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

TEST(Refusals, NameTheirOwnCause) {
  EXPECT_ERROR(iota({2, 3}).broadcast_to({2, 4}), "[2, 3] does not broadcast to [2, 4]");
  const Tensor two_heads = iota({1, 2, 2, 4});
  EXPECT_ERROR(evaluate("linearAttention", {iota({1, 2, 3, 4}), two_heads, two_heads}), "v has 2 heads",
               "q's 3");
  EXPECT_ERROR(evaluate("sequenceLength", {iota({2})}), "the input is float32[2]");
  EXPECT_ERROR(evaluate("treeEnsemble",
                        {iota({1, 1}), i32({1, 2}, {0, 0}), f32({1}, {NAN}), i32({1}, {0}), iota({1, 1}),
                         i32({1, 2}, {0, 0})},
                        {{"columns", -1}}),
               "columns is -1");
}

TEST(FromFloats, StopsAtTheEndsOfAnIntegersRange) {
  EXPECT_EQ(to_ints(from_floats(DType::kInt8, {4}, {-1e4, 1e4, NAN, -7})), (Ints{-128, 127, 0, -7}));
  EXPECT_EQ(to_ints(from_floats(DType::kInt64, {2}, {0x1p63, -HUGE_VAL})), (Ints{INT64_MAX, INT64_MIN}));
  EXPECT_EQ(to_ints(from_floats(DType::kUInt32, {1}, {-1})), Ints{0});
}

}  // namespace
}  // namespace weft::testing
