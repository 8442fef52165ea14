#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

TEST(PackRecurrentWeights, KeepsTheMeaningOfEachCell) {
  Random random(1);
  for (const auto& [op, gates] : {std::pair{"rnn", 1}, {"gru", 3}, {"lstm", 4}}) {
    constexpr int64_t kHidden = 21;
    Graph graph;
    GraphBuilder b(graph);
    const ValueId x = b.input("x", {DType::kFloat32, {Dim::unknown(), Dim::unknown(), 5}});
    const ValueId w = b.constant(random.floats({2, gates * kHidden, 5}));
    const ValueId r = b.constant(random.floats({2, gates * kHidden, kHidden}));
    const auto outputs = b.add_multi(op, {x, w, r}, {{"direction", "bidirectional"}}, 2);
    b.output("y", outputs[0]);
    b.output("hidden", outputs[1]);
    EXPECT_EQ(count_ops(optimized(graph), "packedRecurrent"), 1);
    EXPECT_TRUE(passes_keep_meaning(graph, {random.floats({4, 3, 5})}, 0));
  }
}

}  // namespace
}  // namespace weft::testing
