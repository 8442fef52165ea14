#include <clocale>
#include <cmath>

#include "graph/format/json_graph.h"
#include "graph/format/json_text.h"
#include "graph/io/npy.h"
#include "graph/load.h"
#include "tests/support/graphs.h"
#include "tests/support/scratch_folder.h"

namespace weft::testing {
namespace {

Graph read(std::string_view text, const ReadOptions& options = {}) {
  return load_graph(Bytes::copy_of(text), "", options);
}

// The nodes start on line 2.
Graph with_nodes(std::string_view nodes, const ReadOptions& options = {}) {
  return read(
      str(R"({"inputs": [{"name": "signal", "dtype": "float32", "shape": [2]}], "outputs": ["y"], "nodes": [)",
          '\n', nodes, "]}"),
      options);
}

Tensor constant(std::string_view members) {
  return read(str(R"({"constants": [{"name": "c", )", members, R"(}], "outputs": ["c"]})"))
      .values[0]
      .constant;
}

std::string widened(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const auto high = static_cast<char>(unit / 256);
    const auto low = static_cast<char>(unit % 256);
    bytes += big_endian ? str(high, low) : str(low, high);
  }
  return bytes;
}

TEST(Json, ReadsFilesAsEditorsSaveThem) {
  const std::string plain =
      R"({"constants": [{"name": "é🎵", "dtype": "float32", "value": 0.5}], "outputs": ["é🎵"]})";
  const std::u16string wide =
      uR"({"constants": [{"name": "é🎵", "dtype": "float32", "value": 0.5}], "outputs": ["é🎵"]})";
  for (const std::string& text :
       {"\xef\xbb\xbf" + plain, "\r\n\t" + plain + "\r\n", "// NaN \"\r\n/* { */" + plain + "// end",
        widened(u"\ufeff" + wide, false), widened(u"\ufeff" + wide, true), widened(wide, false),
        widened(wide, true)}) {
    const Graph graph = read(text);
    EXPECT_EQ(graph.outputs[0].name, "é🎵");
    EXPECT_TRUE(identical(graph.values[0].constant, Tensor::scalar(0.5F)));
  }
}

TEST(Json, IgnoresTheLocale) {
  locale_t german = newlocale(LC_ALL_MASK, "de_DE.UTF-8", nullptr);
  if (german == nullptr) GTEST_SKIP() << "this system has no locale with a decimal comma";
  locale_t before = uselocale(german);
  EXPECT_TRUE(identical(constant(R"("dtype": "float64", "value": 1.25)"), Tensor::scalar(1.25)));
  EXPECT_EQ(json_number(1.25), "1.25");
  uselocale(before);
  freelocale(german);
}

TEST(Json, NamesTheLineOfBadSyntax) {
  EXPECT_ERROR(read("{\n\"outputs\": [\"y\",]}"), "line 2, column 17", "a comma too many");
  EXPECT_ERROR(read("{\n\n\"outputs\": ["), "line 3", "truncated");
  EXPECT_ERROR(read("{\"outputs\": [\"\xe9\"]}"), "save the file as UTF-8");
  EXPECT_ERROR(read("{'outputs': []}"), "column 2", "double quotes");
  EXPECT_ERROR(read(R"({"outputs": ["a" "b"]})"), "a comma or a bracket missing");
  EXPECT_ERROR(constant(R"("file": "weights\w.npy")"), "write a path with '/'");
  EXPECT_ERROR(read("{\n\"outputs\": 1e999}"), "line 2", "overflow");
  EXPECT_ERROR(read(R"({"outputs": [], "outputs": []})"), "'outputs' comes twice");
  EXPECT_ERROR(read("{\"outputs\": " + std::string(1'000'000, '[')), "more than 64 deep");
}

TEST(Json, SuggestsWhatWasMeant) {
  EXPECT_ERROR(read(R"({"ouputs": []})"), "unknown key 'ouputs'", "did you mean 'outputs'");
  EXPECT_ERROR(read(R"({"nodes": []})"), "no 'outputs'");
  EXPECT_ERROR(with_nodes(R"({"op": "sigmod", "inputs": ["signal"], "outputs": ["y"]})"), "line 2",
               "did you mean 'sigmoid'");
  EXPECT_ERROR(with_nodes(R"({"op": "neg", "input": ["signal"], "outputs": ["y"]})"),
               "did you mean 'inputs'");
  EXPECT_ERROR(with_nodes(R"({"op": "neg", "inputs": ["singal"], "outputs": ["y"], "name": "n"})"),
               "node 'n'", "did you mean 'signal'");
  EXPECT_ERROR(with_nodes(R"({"op": "scal", "inputs": ["signal"], "outputs": ["y"], "attrs": {"alfa": 2}})"),
               "line 2", "did you mean 'alpha'");
  EXPECT_ERROR(with_nodes(R"({"op": "neg", "inputs": "signal", "outputs": ["y"]})"), "'inputs'",
               "expected a list");
  EXPECT_ERROR(with_nodes(R"({"op": "neg", "inputs": ["signal"], "outputs": ["y"], "device": "gpu"})"),
               "'gpu'", "'cuda'");
  EXPECT_ERROR(with_nodes(R"({"op": "neg", "inputs": ["signal"], "outputs": ["signal"]})"),
               "already defined on line 1");
  EXPECT_ERROR(with_nodes(R"({"op": "linear", "inputs": ["signal"], "outputs": ["y"]})"),
               "unknown op 'linear'");
  EXPECT_ERROR(read(R"({"inputs": [{"name": "x", "dtype": "float32", "shape": ["3"]}], "outputs": []})"),
               "without quotes");
}

TEST(Json, NamesACycle) {
  EXPECT_ERROR(with_nodes(R"({"op": "neg", "inputs": ["a"], "outputs": ["y"]},
                             {"op": "add", "inputs": ["signal", "b"], "outputs": ["a"], "name": "sum"},
                             {"op": "reshape", "inputs": ["signal"], "outputs": ["b"], "attrs": {"shape": {"from": "a"}}})"),
               "line 3", "cycle: 'a' (node 'sum') needs 'b' needs 'a'");
}

TEST(Json, TakesALongChainInReverseOrder) {
  constexpr int kLength = 100'000;
  std::string nodes = R"({"op": "neg", "inputs": ["0"], "outputs": ["y"]})";
  for (int i = 0; i < kLength; ++i) {
    nodes += str(R"(, {"op": "neg", "inputs": [")", i + 1 < kLength ? str(i + 1) : "signal",
                 R"("], "outputs": [")", i, "\"]}");
  }
  EXPECT_EQ(with_nodes(nodes).nodes.back().name, "y");
}

TEST(Json, SkipsAnUnknownOpThatIsNotFetched) {
  const Graph graph = with_nodes(R"({"op": "mystery", "inputs": ["a"], "outputs": ["y"]},
                                    {"op": "neg", "inputs": ["signal"], "outputs": ["a"]})",
                                 {.fetch = {"a"}});
  EXPECT_TRUE(identical(run_graph(graph, {f32({2}, {1, -2})})[0], f32({2}, {-1, 2})));
}

TEST(Json, ReadsConstantsOfEveryForm) {
  EXPECT_TRUE(identical(constant(R"("dtype": "int32", "value": [[0, 1, 2], [3, 4, 5.0]])"),
                        iota({2, 3}, DType::kInt32)));
  EXPECT_TRUE(
      identical(constant(R"("dtype": "float32", "shape": [2, 2], "value": [0, 1, 2, 3])"), iota({2, 2})));
  EXPECT_TRUE(identical(constant(R"("dtype": "bool", "value": [true, 0])"), bools({2}, {1, 0})));
  EXPECT_TRUE(
      identical(constant(R"("dtype": "uint64", "value": 18446744073709551615)"), Tensor::scalar(UINT64_MAX)));
  EXPECT_TRUE(
      identical(constant(R"("dtype": "int64", "value": 9007199254740993)"), i64({}, {9007199254740993})));
  EXPECT_TRUE(
      identical(constant(R"("dtype": "complex64", "value": [1, 2])"), Tensor::scalar(Complex64(1, 2))));
  EXPECT_TRUE(identical(constant(R"("dtype": "float32", "value": [NaN, "NaN", -Infinity, "Infinity"])"),
                        f32({4}, {NAN, NAN, -HUGE_VAL, HUGE_VAL})));
}

TEST(Json, RoundsOnceAndKeepsTheSignOfZero) {
  EXPECT_TRUE(identical(constant(R"("dtype": "float32", "value": [-0, 0])"), f32({2}, {-0.0, 0})));
  EXPECT_TRUE(identical(constant(R"("dtype": "int64", "value": -0)"), i64({}, {0})));
  // A tie, then numbers that are nearer to a tie than float32 can tell.
  EXPECT_EQ(to_floats(constant(R"("dtype": "float16", "value": [2049, 2049.00001, -2050.99999, 65519.999])")),
            (Floats{2048, 2050, -2050, 65504}));
  EXPECT_EQ(to_floats(constant(R"("dtype": "bfloat16", "value": 257.000001)")), Floats{258});
}

TEST(Json, TakesAQuestionMarkAsAnySizeAndNullAsAbsent) {
  const Graph graph = read(R"({"metadata": {"author": null}, "outputs": ["x"],
                               "inputs": [{"name": "x", "dtype": "float32", "shape": ["?", "?"]}]})");
  EXPECT_TRUE(graph.metadata.empty());
  EXPECT_TRUE(identical(run_graph(graph, {iota({2, 3})})[0], iota({2, 3})));
}

TEST(Json, RefusesWhatContradictsItself) {
  EXPECT_ERROR(read(R"({"outputs": ["x"], "inputs": [
                          {"name": "x", "dtype": "float32", "default": {"dtype": "int8", "value": 1}}]})"),
               "line 2: input 'x'", "its default is int8[]");
  EXPECT_ERROR(read(R"({"inputs": [{"name": "a", "dtype": "bool"}, {"name": "b", "dtype": "bool"}],
                        "outputs": ["a", {"name": "a", "from": "b"}]})"),
               "two different outputs", "'a'");
  EXPECT_ERROR(constant(R"("dtype": "int8", "shape": [3], "items": [])"), "'shape' goes only with");
}

TEST(Json, NeverChangesAConstantSilently) {
  EXPECT_ERROR(constant(R"("dtype": "float32", "value": [[1, 2], [null, 4]])"), "element 2", "got null");
  EXPECT_ERROR(constant(R"("dtype": "uint8", "value": 256)"), "constant 'c'", "256 does not fit in uint8");
  EXPECT_ERROR(constant(R"("dtype": "uint64", "value": -1)"), "does not fit");
  EXPECT_ERROR(constant(R"("dtype": "bool", "value": 2)"), "does not fit");
  EXPECT_ERROR(constant(R"("dtype": "float16", "value": 1e5)"), "does not fit in float16");
  EXPECT_ERROR(constant(R"("dtype": "int32", "value": 1.5)"), "integer, got 1.5");
  EXPECT_ERROR(constant(R"("dtype": "float32", "value": ["1,5"])"), "'1,5'");
  EXPECT_ERROR(constant(R"("dtype": "float32", "value": [[1, 2], [3]])"), "a list of 2", "a list of 1");
  EXPECT_ERROR(constant(R"("dtype": "float32", "value": [1, [2]])"), "expected a number");
  EXPECT_ERROR(constant(R"("dtype": "float32", "shape": [2, 1], "value": [[1, 2]])"), "[2, 1]", "[1, 2]");
  EXPECT_ERROR(constant(R"("dtype": "complex64", "value": [1, 2, 3])"), "[real, imaginary]");
  EXPECT_ERROR(constant(R"("value": 1)"), "'dtype' is missing");
}

TEST(Json, ReadsConstantsFromItsOwnFolderOnly) {
  const ScratchFolder folder;
  write_npy(folder / "model/w.npy", iota({3}));
  write_npy(folder / "outside.npy", iota({3}));
  const auto load = [&](std::string_view members) {
    return load_graph(folder.write(
        "model/g.json", str(R"({"constants": [{"name": "c", )", members, R"(}], "outputs": ["c"]})")));
  };
  EXPECT_TRUE(identical(load(R"("file": "w.npy")").values[0].constant, iota({3})));
  EXPECT_ERROR(load(R"("file": "w.npy", "dtype": "float64")"), "float64", "holds float32[3]");
  EXPECT_ERROR(load(R"("file": "../outside.npy")"), "leaves the model's folder");
  EXPECT_ERROR(load(str(R"("file": ")", folder / "outside.npy", '"')), "leaves the model's folder");
  EXPECT_ERROR(constant(R"("file": "w.npy")"), "from memory");
}

TEST(Json, WritesANodeOnALineAndLeavesOutDefaults) {
  const ScratchFolder folder;
  save_graph(
      with_nodes(R"({"op": "flatten", "inputs": ["signal"], "outputs": ["y"], "attrs": {"order": "c"}})"),
      folder / "g.json");
  EXPECT_EQ(folder.read("g.json"), R"({
  "inputs": [
    {"name": "signal", "dtype": "float32", "shape": [2]}
  ],
  "nodes": [
    {"op": "flatten", "inputs": ["signal"], "outputs": ["y"]}
  ],
  "outputs": ["y"]
}
)");
}

TEST(Json, EscapesAnyBytes) {
  EXPECT_EQ(json_string("a\"\\\n\x7f\xc2\x9bé"), R"("a\"\\\u000a\u007f\u009bé")");
  EXPECT_EQ(json_string("\xff"), R"("\\xff")");
}

TEST(Json, ParsesAttributesOnTheirOwn) {
  EXPECT_EQ(parse_json_attributes(R"({"a": 1, "b": [0.5, 1], "c": "N", "d": true, "e": null})"),
            (Attributes{{"a", 1}, {"b", Floats{0.5, 1}}, {"c", "N"}, {"d", true}}));
}

}  // namespace
}  // namespace weft::testing
