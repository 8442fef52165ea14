#include "graph/pattern.h"

#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

using namespace pattern;

class Patterns : public ::testing::Test {
 protected:
  /// The names of what `parts` stand for, in each way that the value matches.
  std::string ways(const Pattern& pattern, ValueId value, const std::vector<Pattern>& parts) {
    std::string text;
    rewrite(graph_, [&](Rewriter& r, const Node& node) {
      if (node.output() != value) return;
      match(r, pattern, value, [&](const Match& m) {
        for (const Pattern& part : parts) text += m.has(part) ? r.graph().values[m[part]].name : "-";
        text += ';';
        return false;
      });
    });
    return text;
  }

  Graph graph_;
  GraphBuilder b_{graph_};
  ValueId a_ = b_.input("a", {DType::kFloat32, {3}});
  ValueId c_ = b_.input("c", {DType::kFloat32, {3}});
  Pattern x_ = any();
  Pattern y_ = any();
};

TEST_F(Patterns, RefuseWhatTheRegistryLacks) {
  EXPECT_ERROR(op("sigmiod", x_), "unknown op 'sigmiod'", "'sigmoid'");
  EXPECT_ERROR(op("neg", x_, y_), "gives neg 2 inputs");
  EXPECT_ERROR(op("pad").with("mod", "edge"), "'mod'");
  EXPECT_ERROR(sole(op("pad")).with("mode", "edges"), "\"edges\"", "'edge'");
}

TEST_F(Patterns, SwapOnlyTheInputsOfCommutativeOps) {
  EXPECT_EQ(ways(x_ * y_, b_.add("mul", {a_, c_}), {x_, y_}), "ac;ca;");
  EXPECT_EQ(ways(x_ - y_, b_.add("sub", {a_, c_}), {x_, y_}), "ac;");
  EXPECT_EQ(ways(x_ + y_, b_.add("sub", {a_, c_}), {x_, y_}), "");
}

TEST_F(Patterns, UndoAnEarlyChoiceToAgreeOnARepeatedPart) {
  const ValueId sum = b_.add("add", {a_, c_});
  EXPECT_EQ(ways((x_ + y_) / x_, b_.add("div", {sum, c_}), {x_, y_}), "ca;");
  EXPECT_EQ(ways((x_ + y_) / x_, b_.add("div", {sum, sum}), {x_, y_}), "");
}

TEST_F(Patterns, BindOnlyTheAlternativeThatIsTaken) {
  const ValueId value = b_.add("clip", {a_, kNoValue, c_});
  EXPECT_EQ(ways(op("clip", x_, any()) | op("clip", y_), value, {x_, y_}), "-a;");
}

TEST_F(Patterns, TestAttributesNumbersAndUses) {
  const ValueId leaky = b_.add("leakyRelu", {a_}, {{"alpha", 2}});
  const ValueId doubled = b_.add("mul", {b_.scalar(DType::kFloat32, 2), leaky});
  EXPECT_EQ(ways(sole(op("leakyRelu", x_).with("alpha", 2)) * number(2), doubled, {x_}), "a;");
  EXPECT_EQ(ways(op("leakyRelu").with("alpha", 3) * number(), doubled, {}), "");
  EXPECT_EQ(ways(any() * number(3), doubled, {}), "");
  b_.output("y", leaky);
  EXPECT_EQ(ways(sole(op("leakyRelu")) * number(), doubled, {}), "");
}

TEST_F(Patterns, GiveANodeToTheFirstRuleThatWillHaveIt) {
  b_.output("y", b_.add("neg", {b_.add("neg", {b_.add("abs", {a_})})}));
  const Pattern twice = op("neg", op("neg", x_));
  EXPECT_TRUE(rewrite(graph_, {{twice, [](Rewriter&, const Match&) { return kNoValue; }},
                               {twice, [&](Rewriter&, const Match& m) { return m[x_]; }},
                               {twice, [&](Rewriter& r, const Match& m) { return r.add("exp", {m[x_]}); }}}));
  EXPECT_EQ(kernels_of(graph_), "abs");
}

}  // namespace
}  // namespace weft::testing
