#include "tests/graph/import/samediff/writer.h"

namespace weft::testing {
namespace {

constexpr DType kBool = DType::kBool;
constexpr DType kInt = DType::kInt32;

Tensor real(double value) { return f32({}, {value}); }
Tensor truth(bool value) { return bools({}, {value ? 1.0 : 0.0}); }

// A loop variable as TensorFlow wires it: the condition reads NAME, the body reads NAME/switch:1 and makes
// `next`, and the last value is NAME/exit.
void add_loop_variable(FlatFile& file, const std::string& frame, const std::string& name,
                       const std::string& initial, const std::string& next, DType dtype = DType::kFloat32) {
  file.add(name + "/enter", "enter", {initial}, dtype).frame = frame;
  file.add(name, "merge", {name + "/enter", name + "/next"}, dtype);
  file.add(name + "/switch", "switch", {name, frame + "/cond"}, dtype);
  file.add(name + "/next", "next_iteration", {next}, dtype);
  file.add(name + "/exit", "exit", {name + "/switch"}, dtype);
}

// for (FRAME/i = 0; FRAME/i < limit; ++FRAME/i)
void add_counter(FlatFile& file, const std::string& frame, const std::string& limit) {
  file.constant(frame + "/zero", i32({}, {0}));
  file.constant(frame + "/one", i32({}, {1}));
  file.add(frame + "/limit", "enter", {limit}, kInt).frame = frame;
  add_loop_variable(file, frame, frame + "/i", frame + "/zero", frame + "/more", kInt);
  file.add(frame + "/less", "less", {frame + "/i", frame + "/limit"}, kBool);
  file.add(frame + "/cond", "loop_cond", {frame + "/less"}, kBool);
  file.add(frame + "/more", "add", {frame + "/i/switch:1", frame + "/one"}, kInt);
}

TEST(Conditionals, RunOnlyTheChosenBranchAndShareIt) {
  FlatFile file;
  file.placeholder("p", kBool);
  file.placeholder("index", kInt);
  file.constant("table", f32({2}, {10, 20}));
  file.add("s", "switch", {"index", "p"}, kInt);
  file.add("found", "gather", {"table", "s:1"});
  file.add("twice", "add", {"found", "found"});
  file.add("plain", {"s"}, {.op = "cast", .ints = {5}});
  file.add("a", "merge", {"plain", "found"});
  file.add("b", "merge", {"twice", "plain"});
  file.add("y", "add", {"a", "b"});
  EXPECT_EQ(count_ops(file.load(), "if"), 1);
  EXPECT_TRUE(close(file.run("y", {truth(true), i32({}, {1})}), real(60)));
  EXPECT_TRUE(close(file.run("y", {truth(false), i32({}, {7})}), real(14)));
  EXPECT_ERROR(file.load({"found"}), "'found'", "one branch");
}

TEST(Conditionals, NestAndFollowEachOtherOnOnePredicate) {
  FlatFile file;
  file.placeholder("p", kBool);
  file.placeholder("q", kBool);
  file.placeholder("x", DType::kFloat32);
  file.add("outer", "switch", {"x", "p"});
  file.add("q/inside", "switch", {"q", "p"}, kBool);
  file.add("inner", "switch", {"outer:1", "q/inside:1"});
  file.add("square", "multiply", {"inner:1", "inner:1"});
  file.add("inner/merge", "merge", {"inner", "square"});
  file.add("negative", {"outer"}, {.family = Family::kTransformSame, .number = 3});
  file.add("first", "merge", {"negative", "inner/merge"});
  file.add("again", "switch", {"first", "p"});
  file.add("double", "add", {"again:1", "again:1"});
  file.add("y", "merge", {"again", "double"});
  EXPECT_TRUE(close(file.run("y", {truth(true), truth(true), real(3)}), real(18)));
  EXPECT_TRUE(close(file.run("y", {truth(true), truth(false), real(3)}), real(6)));
  EXPECT_TRUE(close(file.run("y", {truth(false), truth(true), real(3)}), real(-3)));
}

FlatFile choice_of_constants(bool with_dependencies) {
  FlatFile file;
  file.placeholder("p", kBool);
  file.add("s", "switch", {"p", "p"}, kBool);
  file.add("if_true", "identity", {"s:1"}, kBool);
  file.constant("a", f32({2}, {1, 2})).dependencies = with_dependencies ? Names{"if_true"} : Names{};
  file.constant("b", real(3)).dependencies = with_dependencies ? Names{"s"} : Names{};
  file.add("y", "merge", {"a", "b"});
  return file;
}

TEST(Conditionals, ChooseConstantsByControlDependencies) {
  EXPECT_TRUE(close(choice_of_constants(true).run("y", {truth(true)}), f32({2}, {1, 2})));
  EXPECT_TRUE(close(choice_of_constants(true).run("y", {truth(false)}), real(3)));
  EXPECT_ERROR(choice_of_constants(false).load(), "node 'y' (merge)", "ambiguous", "make the file again");
}

TEST(Conditionals, CarryAssertionsToWhatWaitsForThem) {
  FlatFile file;
  file.placeholder("p", kBool);
  file.placeholder("x", DType::kFloat32);
  FlatVariable& message = file.constant("message", real(0));
  message.type = 50;
  message.bytes = std::string(8, '\0') + '\3' + std::string(7, '\0') + "bad";
  file.add("s", "switch", {"p", "p"}, kBool);
  file.add("check", "Assert", {"s", "message"}, kBool);
  file.add("nothing", "noop", {}, kBool).dependencies = {"s:1"};
  file.add("failed", "identity", {"s"}, kBool).dependencies = {"check"};
  file.add("passed", "identity", {"s:1"}, kBool).dependencies = {"nothing"};
  file.add("checked", "merge", {"failed", "passed"}, kBool);
  file.add("y", "add", {"x", "x"}).dependencies = {"checked"};
  EXPECT_EQ(file.load().outputs.size(), 1);
  EXPECT_TRUE(close(file.run("y", {truth(true), real(2)}), real(4)));
  for (const bool optimize : {false, true})
    EXPECT_ERROR(run_graph(file.load(), {truth(false), real(2)}, optimize), "assertion failed: bad");
}

TEST(Loops, RunAsOftenAsTheirInputsSayAndMayChangeShape) {
  FlatFile file;
  file.placeholder("n", kInt);
  file.constant("start", f32({1}, {5}));
  add_counter(file, "loop", "n");
  add_loop_variable(file, "loop", "v", "start", "longer");
  file.add("longer", {"v/switch:1", "loop/i/switch:1"}, FlatNode{.op = "concat", .ints = {0}});
  EXPECT_TRUE(close(file.run("v/exit", {i32({}, {0})}), f32({1}, {5})));
  EXPECT_TRUE(close(file.run("v/exit", {i32({}, {3})}), f32({4}, {5, 0, 1, 2})));
  EXPECT_EQ(count_ops(file.load({"v/exit", "loop/i/exit"}), "loop"), 1);
  EXPECT_ERROR(file.load({"longer"}), "inside a loop");
}

// total = 0; for i < n: for j < i: if j < 2: total += step
TEST(Loops, NestAndHoldConditionals) {
  FlatFile file;
  file.placeholder("n", kInt);
  file.placeholder("step", DType::kFloat32);
  file.constant("zero", real(0));
  file.constant("two", i32({}, {2}));
  add_counter(file, "outer", "n");
  add_loop_variable(file, "outer", "total", "zero", "sum/exit");
  add_counter(file, "inner", "outer/i/switch:1");
  add_loop_variable(file, "inner", "sum", "total/switch:1", "either");
  file.add("step/outer", "enter", {"step"}).frame = "outer";
  file.add("step/inner", "enter", {"step/outer"}).frame = "inner";
  file.add("early", "less", {"inner/i/switch:1", "two"}, kBool);
  file.add("s", "switch", {"sum/switch:1", "early"});
  file.add("grown", "add", {"s:1", "step/inner"});
  file.add("either", "merge", {"s", "grown"});
  EXPECT_TRUE(close(file.run("total/exit", {i32({}, {1}), real(10)}), real(0)));
  EXPECT_TRUE(close(file.run("total/exit", {i32({}, {5}), real(10)}), real(70)));
}

TEST(Loops, LieInBranches) {
  FlatFile file;
  file.placeholder("p", kBool);
  file.placeholder("n", kInt);
  file.add("s", "switch", {"n", "p"}, kInt);
  add_counter(file, "loop", "s:1");
  file.add("twice", "add", {"s", "s"}, kInt);
  file.add("y", "merge", {"twice", "loop/i/exit"}, kInt);
  EXPECT_TRUE(close(file.run("y", {truth(true), i32({}, {4})}), i32({}, {4})));
  EXPECT_TRUE(close(file.run("y", {truth(false), i32({}, {4})}), i32({}, {8})));
}

void add_array(FlatFile& file, const std::string& name) {
  file.add(name, {"n"}, {.op = "tensorarrayv3", .types = {kBool, DType::kFloat32}});
}

// The shape of TensorFlow's map_fn and dynamic_rnn.
TEST(TensorArrays, CarryRowsThroughALoop) {
  FlatFile file;
  file.placeholder("n", kInt);
  file.placeholder("x", DType::kFloat64, Ints{-1, 2});
  add_array(file, "in");
  add_array(file, "out");
  file.add("all", "range", {"n"}, kInt);
  file.add("filled", "tensorarrayscatterv3", {"in", "all", "x", "in:1"});
  add_counter(file, "loop", "n");
  add_loop_variable(file, "loop", "flow", "out:1", "written");
  for (const std::string name : {"in", "filled", "out"})
    file.add(name + "/enter", "enter", {name}).frame = "loop";
  file.add("row", "tensorarrayreadv3", {"in/enter", "loop/i/switch:1", "filled/enter"}, DType::kFloat64);
  file.add("square", "multiply", {"row", "row"}, DType::kFloat64);
  file.add("written", "write_list", {"out/enter", "loop/i/switch:1", "square", "flow/switch:1"});
  file.add("size", "tensorarraysizev3", {"out", "flow/exit"}, DType::kInt64);
  file.add("each", "range", {"size"}, kInt);
  file.add("y", "tensorarraygatherv3", {"out", "each", "flow/exit"}, DType::kFloat64);
  EXPECT_TRUE(
      close(file.run("y", {i32({}, {3}), iota({3, 2}, DType::kFloat64)}), f64({3, 2}, {0, 1, 4, 9, 16, 25})));
  EXPECT_ERROR(file.load({"flow/exit"}), "tensor array");
}

TEST(TensorArrays, GrowButDoNotInventElements) {
  FlatFile file;
  file.placeholder("index", kInt);
  file.constant("n", i32({}, {3}));
  file.constant("x", iota({3, 1}));
  file.constant("lengths", i64({2}, {1, 2}));
  add_array(file, "list");
  file.add("split", "tensorarraysplitv3", {"list", "x", "lengths", "list:1"});
  file.add("written", "tensorarraywritev3", {"list", "n", "x", "split"});
  file.add("y", "tensorarrayreadv3", {"list", "index", "written"});
  EXPECT_TRUE(close(file.run("y", {i32({}, {1})}), f32({2, 1}, {1, 2})));
  EXPECT_TRUE(close(file.run("y", {i32({}, {3})}), iota({3, 1})));
  EXPECT_ERROR(file.run("y", {i32({}, {2})}), "position 2 was never written");
  EXPECT_ERROR(file.run("y", {i32({}, {4})}), "position 4 is outside");
}

TEST(Dataflow, RefusesWhatDoesNotNest) {
  FlatFile file;
  file.constant("x", real(1));
  file.add("a", "add", {"x", "b"});
  file.add("b", "add", {"x", "a"});
  file.add("out", "exit", {"x"});
  EXPECT_ERROR(file.load({"a"}), "cycle");
  EXPECT_ERROR(file.load({"out"}), "node 'out' (exit)", "loop");
}

}  // namespace
}  // namespace weft::testing
