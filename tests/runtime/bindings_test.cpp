// Bound memory that overlaps, and state that nothing gives a size.
#include <set>

#include "runtime/context.h"
#include "runtime/overlap.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

/// A view that keeps nothing alive, as a C program has.
Tensor borrowed(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.strides(), tensor.bytes()};
}

/// Two outputs that no kernel could write over its input: x reversed, and x times itself.
std::shared_ptr<const Model> mixing_model() {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", {DType::kFloat32, {2, 2}});
  b.output("reversed", b.add("gather", {x, b.ints({1, 0})}));
  b.output("square", b.add("matmul", {x, x}));
  return Model::create(graph);
}

const Floats kStart = {1, 2, 3, 4};
const Floats kReversed = {3, 4, 1, 2};
const Floats kSquare = {7, 10, 15, 22};

TEST(Bindings, AnOutputCanBeTheNextInput) {
  Context context(mixing_model());
  context.set_input("x", f32({2, 2}, kStart));
  std::set<const std::byte*> addresses;
  for (int run = 0; run < 6; ++run) {
    context.run();
    EXPECT_EQ(to_floats(context.output("reversed")), run % 2 == 0 ? kReversed : kStart);
    EXPECT_EQ(to_floats(context.output("square")), (run % 2 == 0 ? kSquare : Floats{13, 20, 5, 8}));
    addresses.insert(context.output("reversed").bytes());
    context.set_input("x", borrowed(context.output("reversed")));
  }
  EXPECT_EQ(addresses.size(), 2U) << "two buffers should take turns";
  // It lasts for as long as it is bound.
  for (int run = 0; run < 3; ++run) {
    if (run == 2) context.trim();
    context.run();
    EXPECT_EQ(to_floats(context.output("square")), kSquare);
  }
}

TEST(Bindings, AnOutputCanLieOnAnInputOrOnAnEarlierOutput) {
  Context context(mixing_model());
  const Tensor memory = f32({2, 2}, kStart);
  context.set_input("x", borrowed(memory));
  context.bind_output(0, borrowed(memory));
  context.run();
  EXPECT_EQ(to_floats(memory), kReversed);
  EXPECT_EQ(to_floats(context.output("square")), kSquare);

  context.bind_output(0, borrowed(context.output("square")));
  context.set_input("x", f32({2, 2}, kStart));
  context.run();
  EXPECT_EQ(to_floats(context.output("reversed")), kReversed);
  EXPECT_EQ(to_floats(context.output("square")), kSquare);
}

TEST(Bindings, OutputsMayInterleaveButNotOverlap) {
  Context context(mixing_model());
  context.set_input("x", f32({2, 2}, kStart));
  const Tensor memory = iota({8});
  context.bind_output(0, memory.view({2, 2}, {4, 2}));
  context.bind_output(1, memory.view({2, 2}, {4, 2}, 1));
  context.run();
  EXPECT_EQ(to_floats(memory), (Floats{3, 7, 4, 10, 1, 15, 2, 22}));
  context.bind_output(1, memory.view({2, 2}, {2, 1}, 3));
  for (int run = 0; run < 2; ++run) EXPECT_ERROR(context.run(), "'reversed' and 'square'", "overlaps");
  context.bind_output(0, {});
  context.bind_output(1, memory.view({2, 2}, {1, 1}));
  EXPECT_ERROR(context.run(), "'square'", "strides [1, 1]");
}

TEST(Bindings, OverlapIsFoundExactly) {
  Random random(11);
  const Tensor memory = iota({400});
  const auto any_view = [&] {
    return memory.view({random.integer(1, 4), random.integer(1, 4)},
                       {random.integer(-9, 9), random.integer(-4, 4)}, random.integer(190, 210));
  };
  for (int round = 0; round < 3000; ++round) {
    const Tensor a = any_view();
    const Tensor b = any_view();
    const Floats in_a = to_floats(a);  // Each element is its own place.
    const Floats in_b = to_floats(b);
    std::set places(in_a.begin(), in_a.end());
    ASSERT_EQ(overlaps_itself(a), places.size() < in_a.size()) << str(a, a.strides());
    if (overlaps_itself(a) || overlaps_itself(b)) continue;
    places.insert(in_b.begin(), in_b.end());
    ASSERT_EQ(overlap(a, b), places.size() < in_a.size() + in_b.size())
        << str(a, a.strides(), b, b.strides());
  }
}

/// next = op(state, x), where nothing names the first axis of either.
std::unique_ptr<Context> linked_context(std::string_view op) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueType rows{DType::kFloat32, {Dim::unknown(), 2}};
  const ValueId x = b.input("x", rows);
  b.output("next", b.add(op, {b.input("state", rows), x}));
  auto context = std::make_unique<Context>(Model::create(graph));
  context->link_state(0, 1);
  return context;
}

TEST(Bindings, StateWhoseBatchIsUnknownMustBeBound) {
  const auto total = linked_context("add");
  for (const int64_t batch : {1, 3}) {
    total->set_input("x", iota({batch, 2}));
    EXPECT_ERROR(total->run(), "input 'state'", "axis 0", "float32[0, 2]", "bind its first value");
  }
  total->set_input("state", iota({3, 2}));
  total->run();
  EXPECT_EQ(to_floats(total->output(0)), (Floats{0, 2, 4, 6, 8, 10}));

  const auto cache = linked_context("concat");
  cache->set_input("x", iota({1, 2}));
  cache->run();
  EXPECT_TRUE(identical(cache->output(0), iota({1, 2})));
}

}  // namespace
}  // namespace weft::testing
