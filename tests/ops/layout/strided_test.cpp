// The strided iterator, against plain indexing.
#include "ops/core/loops/strided.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

/// Where the element with this row-major index in `shape` lies in a tensor that broadcasts to that shape.
int64_t offset_of(const Tensor& tensor, const Shape& shape, int64_t index) {
  int64_t offset = 0;
  for (int back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (back <= tensor.rank() && tensor.dim(-back) != 1) offset += index % size * tensor.stride(-back);
    index /= size;
  }
  return offset;
}

/// Small axes, and some that are longer than a tile.
Shape random_shape(Random& random) {
  Shape shape;
  int64_t budget = 12000;
  for (int64_t rank = random.integer(0, 5); shape.size() < rank;) {
    const int64_t longest = std::array{3, 9, 200, 6000}[random.integer(0, 3)];
    const int64_t size = random.integer(1, std::min(longest, budget));
    shape.insert(static_cast<int>(random.integer(0, shape.size())), size);
    budget /= size;
  }
  return shape;
}

Shape broadcastable_to(Shape shape, Random& random) {
  for (int64_t& size : shape) size = random.integer(0, 3) == 0 ? 1 : size;
  return random.integer(0, 3) == 0 ? shape.slice(shape.size() / 2, shape.size()) : shape;
}

/// Random bytes in a random layout. It must not be made by a copy, which is under test.
Tensor random_operand(DType dtype, const Shape& shape, Random& random) {
  const bool plain = random.integer(0, 2) == 0;
  Shape order;
  for (int axis = 0; axis < shape.size(); ++axis)
    order.insert(plain ? 0 : static_cast<int>(random.integer(0, axis)), axis);
  const auto rarely = [&] { return !plain && random.integer(0, 5) == 0; };
  Strides strides = shape;
  int64_t extent = rarely() ? 2 : 1;
  int64_t offset = 0;
  for (const int64_t axis : order) {
    strides[axis] = rarely() ? -extent : extent;
    offset += strides[axis] < 0 ? (shape[axis] - 1) * extent : 0;
    extent *= shape[axis] + (rarely() ? 1 : 0);
  }
  const Tensor memory = Tensor::allocate(dtype, {round_up(extent, 8)});
  for (uint64_t& word : std::span(memory.data<uint64_t>(), memory.byte_size() / 8)) word = random.bits();
  return memory.view(shape, strides, offset);
}

TEST(StridedLayout, SortsFlipsAndMergesAxes) {
  // Column-major, with the first axis reversed in both operands. The second has a gap before the last axis.
  const StridedLayout layout =
      simplify_layout({2, 1, 3, 4}, std::array{Strides{-1, 7, 2, 6}, Strides{-2, 9, 4, 20}});
  ASSERT_EQ(layout.rank, 2);
  EXPECT_EQ(layout.axes[0].size, 4);
  EXPECT_EQ(layout.axes[1].size, 6);
  EXPECT_EQ(layout.locate(0)[1], -2);
  EXPECT_EQ(layout.locate(7)[0], -1 + 6 + 1);
  EXPECT_EQ(layout.locate(7)[1], -2 + 20 + 2);
  EXPECT_EQ(simplify_layout({}, std::array{Strides{}}).size(), 1);
  EXPECT_EQ(simplify_layout({3, 0}, std::array{Strides{0, 1}}).size(), 0);
}

TEST(Strided, RunsMatchPlainIndexingOnFourOperands) {
  Random random(1);
  for (int round = 0; round < 400; ++round) {
    const Shape shape = random_shape(random);
    const Tensor y = random_operand(DType::kUInt32, shape, random);
    const std::array x{random_operand(DType::kUInt32, broadcastable_to(shape, random), random),
                       random_operand(DType::kUInt8, broadcastable_to(shape, random), random),
                       random_operand(DType::kUInt64, broadcastable_to(shape, random), random)};
    for_each_run(y, x, *several_threads(), [](const weft::Run& run) {
      for (int64_t i = 0; i < run.count; ++i) {
        run.output<uint32_t>()[i] =
            run.input<uint32_t>(0)[i] + run.input<uint8_t>(1)[i] + run.input<uint64_t>(2)[i];
      }
    });
    for (int64_t i = 0; i < y.size(); ++i) {
      const uint32_t expected = x[0].data<uint32_t>()[offset_of(x[0], shape, i)] +
                                x[1].data<uint8_t>()[offset_of(x[1], shape, i)] +
                                x[2].data<uint64_t>()[offset_of(x[2], shape, i)];
      ASSERT_EQ(y.data<uint32_t>()[offset_of(y, shape, i)], expected)
          << "round " << round << ", element " << i;
    }
  }
}

TEST(Strided, CopiesEveryElementSizeBetweenAnyLayouts) {
  Random random(2);
  for (int round = 0; round < 500; ++round) {
    const DType dtype = std::array{DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kComplex64,
                                   DType::kComplex128}[round % 5];
    const Shape shape = random_shape(random);
    const Tensor from = random_operand(dtype, broadcastable_to(shape, random), random).broadcast_to(shape);
    const Tensor to = random_operand(dtype, shape, random);
    copy_elements(from, to, *several_threads());
    const int64_t bytes = element_size(dtype);
    for (int64_t i = 0; i < to.size(); ++i) {
      ASSERT_EQ(std::memcmp(to.bytes() + offset_of(to, shape, i) * bytes,
                            from.bytes() + offset_of(from, shape, i) * bytes, bytes),
                0)
          << "round " << round << ", element " << i;
    }
  }
}

TEST(Flatten, JoinsItsInputsInEitherOrder) {
  const std::vector<Tensor> inputs = {iota({2, 3}), f32({}, {9}), iota({0, 4}),
                                      iota({2, 2}).permuted({1, 0})};
  EXPECT_TRUE(identical(evaluate("flatten", inputs), f32({11}, {0, 1, 2, 3, 4, 5, 9, 0, 2, 1, 3})));
  EXPECT_TRUE(
      identical(evaluate("flatten", inputs, {{"order", "f"}}), f32({11}, {0, 3, 1, 4, 2, 5, 9, 0, 1, 2, 3})));
}

TEST(Flatten, IsRightPastTwoBillionElements) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (std::getenv("WEFT_SLOW_TESTS") == nullptr) GTEST_SKIP() << "needs 2 GiB; set WEFT_SLOW_TESTS";
  constexpr int64_t kRows = 40001;
  constexpr int64_t kColumns = 53707;
  static_assert(kRows * kColumns > int64_t{1} << 31);
  // Overlapping rows keep the input small: element (i, j) is line[7i + j].
  const Tensor line = Random(3).tensor(DType::kUInt8, {7 * kRows + kColumns}, 0, 255);
  const Tensor flat =
      evaluate("flatten", {line.view({kRows, kColumns}, {7, 1}), line}, {{"order", "f"}}, several_threads());
  const auto* got = flat.data<uint8_t>();
  for (int64_t i = kRows * kColumns - 1; i >= 0; i -= 1009) {
    ASSERT_EQ(got[i], line.data<uint8_t>()[i % kRows * 7 + i / kRows]) << "element " << i;
  }
  EXPECT_TRUE(identical(flat.view({line.size()}, {1}, kRows * kColumns), line));
}

TEST(Concat, JoinsAlongAnyAxis) {
  EXPECT_TRUE(identical(evaluate("concat", {iota({2, 2}), iota({2, 0}), f32({2, 1}, {8, 9})}, {{"axis", -1}}),
                        f32({2, 3}, {0, 1, 8, 2, 3, 9})));
  EXPECT_ERROR(evaluate("concat", {iota({2, 2}), iota({2, 3})}), "input 1", "[2, 3]", "[2, 2]", "axis 0");
  EXPECT_ERROR(evaluate("concat", {iota({2, 2}), iota({2})}), "input 1");
}

}  // namespace
}  // namespace weft::testing
