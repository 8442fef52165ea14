#include <sys/wait.h>

#include <cmath>
#include <cstdlib>

#include "graph/io/npy.h"
#include "tests/support/onnx_writer.h"
#include "tests/tools/cli/cli.h"
#include "tools/arrays/wav.h"

namespace weft::testing {

::testing::AssertionResult Cli::weft(std::string_view arguments, int status,
                                     const std::vector<std::string_view>& fragments) {
  const std::string command =
      str("cd '", folder_.path(), "' && { '", WEFT_PROGRAM, "' ", arguments, "; } >.out 2>.err");
  const int result = std::system(command.c_str());  // NOLINT(cert-env33-c, concurrency-mt-unsafe)
  out_ = folder_.read(".out");
  err_ = folder_.read(".err");
  std::string wrong = WEXITSTATUS(result) == status ? "" : str("exited with ", WEXITSTATUS(result));
  for (const std::string_view fragment : fragments) {
    if ((out_ + err_).find(fragment) == std::string::npos) wrong += str(" lacks <", fragment, '>');
  }
  return wrong.empty() ? ::testing::AssertionSuccess()
                       : ::testing::AssertionFailure() << wrong << '\n'
                                                       << out_ << err_;
}

void Cli::write_graph(std::string_view name, std::string_view inputs, std::string_view nodes,
                      std::string_view constants) const {
  folder_.write(name, str(R"({"inputs": [)", inputs, R"(], "constants": [)", constants, R"(], "nodes": [)",
                          nodes, R"(], "outputs": ["y"]})"));
}

void Cli::save(std::string_view name, const Tensor& tensor) const { write_npy(folder_ / name, tensor); }

void Cli::save_all(std::string_view name, const std::vector<NamedTensor>& arrays) const {
  write_npz(folder_ / name, arrays);
}

Tensor Cli::load(std::string_view name) const { return read_npy(read_file(folder_ / name)); }

namespace {

class CliRun : public Cli {
 protected:
  CliRun() {
    write_graph("neg.json", kVectorX, kNegateX);
    write_graph(
        "sub.json",
        R"({"name": "in/a:0", "dtype": "float32", "shape": ["n"]}, {"name": "b=c", "dtype": "float32", "shape": ["n"]})",
        R"({"op": "abs", "inputs": ["in/a:0"], "outputs": ["size"]}, {"op": "sub", "inputs": ["size", "b=c"], "outputs": ["y"]})");
    save("x.npy", f32({2}, {1.5, -2}));
  }
};

TEST_F(CliRun, PrintsOutputsAndNothingElse) {
  EXPECT_TRUE(weft("run neg.json -i x.npy"));
  EXPECT_EQ(out_, "y  float32[2]  [-1.5, 2]\n");
  EXPECT_EQ(err_, "");
  save("x.npy", iota({100}));
  EXPECT_TRUE(weft("run -i x.npy neg.json -O0 --threads 1", 0, {"[-0, -1, -2, -3, -4, -5, ..., -98, -99]"}));
}

TEST_F(CliRun, TakesInputsInEveryWay) {
  save("lr=1.npy", f32({2}, {1, 1}));
  save_all("both.npz", {{"b=c", f32({2}, {1, 1})}, {"in/a:0", f32({2}, {1.5, -2})}});
  folder_.write("x.pb", tensor_proto("", f32({2}, {1.5, -2})).bytes());
  for (const char* inputs :
       {"-i in/a:0=x.npy -i b=c=lr=1.npy", "-i both.npz", "-i in/a:0=x.pb -i b=c=both.npz"}) {
    EXPECT_TRUE(weft(str("run sub.json -o out.npz ", inputs)));
    EXPECT_TRUE(identical(read_npz(read_file(folder_ / "out.npz")).at(0).tensor, f32({2}, {0.5, 1})));
  }
  EXPECT_TRUE(weft("run neg.json -i lr=1.npy", 0, {"[-1, -1]"}));
  EXPECT_TRUE(weft("run sub.json -i both.npz --fetch size -o size.npy"));
  EXPECT_TRUE(identical(load("size.npy"), f32({2}, {1.5, 2})));
  EXPECT_TRUE(weft("run neg.json --shape x=7", 0, {"float32[7]"}));
}

TEST_F(CliRun, NamesAnInputThatIsWrong) {
  save("wide.npy", f64({2}, {1, 2}));
  save("matrix.npy", iota({2, 2}));
  save("three.npy", iota({3}));
  EXPECT_TRUE(weft("run neg.json", 1, {"'x' is missing", "float32[n]"}));
  EXPECT_TRUE(weft("run neg.json -i z=x.npy", 1, {"no input 'z'", "'x'"}));
  EXPECT_TRUE(weft("run neg.json -i absent.npy", 1, {"absent.npy", "No such file"}));
  EXPECT_TRUE(weft("run neg.json -i neg.json", 1, {"neg.json", "expected a .npy"}));
  EXPECT_TRUE(weft("run neg.json -i matrix.npy", 1, {"float32[2, 2]", "expected float32[n]"}));
  EXPECT_TRUE(weft("run sub.json -i in/a:0=x.npy -i b=c=three.npy", 1, {"n = 2"}));
  EXPECT_TRUE(weft("run neg.json -i wide.npy", 1, {"float64[2]", "--cast"}));
  EXPECT_EQ(out_, "");
}

TEST_F(CliRun, CastsOnlyWhatKeepsItsMeaning) {
  write_graph("int.json", R"({"name": "x", "dtype": "int32"})", kNegateX);
  save("wide.npy", f64({2}, {1, 2}));
  save("huge.npy", i64({1}, {int64_t{1} << 40}));
  EXPECT_TRUE(weft("run neg.json -i wide.npy --cast", 0, {"float32[2]  [-1, -2]"}));
  EXPECT_TRUE(weft("run int.json -i huge.npy --cast", 1, {"int32 cannot hold"}));
  save("vast.npy", f64({1}, {1e300}));
  save("complex.npy", Tensor::zeros(DType::kComplex64, {1}));
  EXPECT_TRUE(weft("run neg.json -i vast.npy --cast", 1, {"too large for float32"}));
  EXPECT_TRUE(weft("run neg.json -i complex.npy --cast", 1, {"no imaginary part"}));
}

TEST_F(CliRun, TellsWrongUsageFromFailure) {
  for (const char* arguments :
       {"", "run", "run neg.json --threads many", "run neg.json --threads -1", "run neg.json --device tpu",
        "run neg.json --shape x=2xx", "run neg.json -o out.txt", "run sub.json -i x.npy",
        "run neg.json -i x.npy -i x=x.npy", "run neg.json --timeout nan", "convert neg.json out.onnx",
        "convert neg.json out.json --pack", "convert neg.json out.weft --weights int3",
        "convert neg.json out.weft -i x.npy", "check"}) {
    EXPECT_TRUE(weft(arguments, 2)) << arguments;
    EXPECT_EQ(out_, "");
  }
  EXPECT_TRUE(weft("rnu neg.json", 2, {"did you mean 'run'"}));
  EXPECT_TRUE(weft("run neg.json --thread 2", 2, {"did you mean '--threads'", "weft run --help"}));
  EXPECT_TRUE(weft("run --help", 0, {"--fetch NAME", "Examples"}));
  EXPECT_TRUE(weft("--version", 0, {"weft 0."}));
  EXPECT_TRUE(weft("run neg.json -i x.npy >&-", 1, {"standard output"}));
}

TEST_F(CliRun, FiltersSoundAtItsOwnRate) {
  write_wav(folder_ / "in.wav", {f32({1, 3}, {0.5, -0.25, 0}), 22050});
  EXPECT_TRUE(weft("run neg.json -i in.wav -o out.wav"));
  const Sound sound = read_wav(read_file(folder_ / "out.wav"));
  EXPECT_EQ(sound.sample_rate, 22050);
  EXPECT_TRUE(close(sound.samples, f32({1, 3}, {-0.5, 0.25, 0})));

  write_wav(folder_ / "stereo.wav", {iota({2, 3}), 22050});
  write_graph("batch.json", R"({"name": "x", "dtype": "float32", "shape": [1, null, null]})", kNegateX);
  EXPECT_TRUE(weft("run batch.json -i stereo.wav", 0, {"float32[1, 2, 3]  [-0, -1, -2, -3"}));
  EXPECT_TRUE(weft("run neg.json -i stereo.wav", 1, {"2 channels"}));
  folder_.write("rate.json", str(R"({"metadata": {"sample_rate": "16000"}, "outputs": ["x"], "inputs": [)",
                                 kVectorX, "]}"));
  EXPECT_TRUE(weft("run rate.json -i in.wav", 1, {"22050 Hz", "16000 Hz"}));
}

TEST_F(CliRun, RepeatsRandomOpsFromASeed) {
  write_graph("random.json", "", R"({"op": "randomNormal", "outputs": ["y"], "attrs": {"shape": [4]}})");
  EXPECT_TRUE(weft("run random.json --seed 7"));
  const std::string first = out_;
  EXPECT_TRUE(weft("run random.json --seed 7", 0, {first}));
  EXPECT_TRUE(weft("run random.json --seed 8"));
  EXPECT_NE(out_, first);
}

TEST_F(CliRun, LoadsPluginsWhenAsked) {
  write_graph("clip.json", kVectorX, R"({"op": "example.SoftClip", "inputs": ["x"], "outputs": ["y"]})");
  const std::string flag = str(" --plugin '", WEFT_SOFT_CLIP_PLUGIN, '\'');
  EXPECT_TRUE(weft("run clip.json -i x.npy", 1, {"example.SoftClip"}));
  EXPECT_TRUE(weft(str("convert", flag, flag, " clip.json clip.weft")));
  EXPECT_TRUE(weft("run clip.weft -i x.npy" + flag, 0, {"float32[2]"}));
  EXPECT_TRUE(weft("ops example.SoftClip" + flag, 0, {"limit"}));
  EXPECT_TRUE(weft("ops --plugin absent.so", 1, {"plug-in 'absent.so'"}));
}

TEST_F(CliRun, StopsAtItsLimits) {
  write_graph("endless.json", kVectorX,
              R"({"op": "loop", "inputs": [null, null, "x"], "outputs": ["y"], "attrs": {"carried": 1},
    "subgraphs": [{"inputs": [{"name": "i", "dtype": "int64", "shape": []}, {"name": "go", "dtype": "bool", "shape": []},
                              {"name": "v", "dtype": "float32"}], "outputs": ["go", "v"]}]})");
  EXPECT_TRUE(weft("run endless.json -i x.npy --timeout 0.05", 1, {"0.05"}));
  EXPECT_TRUE(weft("run neg.json --shape x=1000000 --max-memory 1MiB", 1, {"1048576"}));
  EXPECT_TRUE(weft("run sub.json --max-nodes 1", 1, {"more than 1 nodes"}));
}

TEST_F(CliRun, FindsTheFirstNodeThatIsNotFinite) {
  write_graph(
      "log.json", kVectorX,
      R"({"op": "add", "inputs": ["x", "mask"], "outputs": ["masked"]}, {"op": "exp", "inputs": ["masked"], "outputs": ["e"]},
                 {"op": "log", "inputs": ["x"], "outputs": ["l"], "name": "culprit"}, {"op": "add", "inputs": ["l", "e"], "outputs": ["y"]})",
      R"({"name": "mask", "dtype": "float32", "value": [0, "-Infinity"]})");
  EXPECT_TRUE(weft("run log.json -i x.npy --check-finite", 1, {"'culprit'", "nan at [1]"}));
  EXPECT_TRUE(weft("run log.json -i x.npy --check-finite --fetch e", 0));
  EXPECT_TRUE(weft("run log.json -i x.npy --check-finite --fetch masked", 1, {"-inf at [1]", "constant"}));
  save("nan.npy", f32({2}, {NAN, 1}));
  EXPECT_TRUE(weft("run log.json -i nan.npy --check-finite", 1, {"input 'x' has nan at [0]"}));
  ASSERT_TRUE(weft("convert log.json log.weft --pack"));
  EXPECT_TRUE(weft("run log.weft -i x.npy --check-finite", 1, {"node 'culprit' (log) is the first"}));
}

TEST_F(CliRun, ConvertsBothWaysAndOntoItself) {
  OnnxGraph graph;
  graph.input("x", iota({1, 64}))
      .initializer("w", iota({64, 64}))
      .node("MatMul", {"x", "w"}, {"y"})
      .output("y");
  folder_.write("m.onnx", graph.model().bytes());
  save("x.npy", from_floats(DType::kFloat32, {1, 64}, Floats(64, 1)));
  for (const char* files :
       {"m.onnx m.weft", "m.weft m.weft --pack", "m.weft m.json", "m.json m.json", "m.json m.weft --pack"}) {
    ASSERT_TRUE(weft(str("convert ", files)));
    EXPECT_TRUE(weft(str("run -i x.npy ", std::string_view(files).substr(7, 6)), 0, {"[129024, 129088,"}))
        << files;
    EXPECT_EQ(err_, "");
  }
  EXPECT_TRUE(weft("inspect m.weft --verify", 0, {"packed for this build", "verified"}));
  std::string damaged = folder_.read("m.weft");
  damaged[5000] ^= 1;
  folder_.write("m.weft", damaged);
  EXPECT_TRUE(weft("inspect m.weft --verify", 1, {"checksum of its weights"}));
}

TEST_F(CliRun, KeepsOldFilesOnAFullDisk) {
  save("x.npy", iota({10000}));
  write_graph("big.json", "", kNegateX, R"({"name": "x", "file": "x.npy"})");
  for (const std::string_view name : {"old.npz", "old.npy", "old.wav", "old.weft", "old.json"}) {
    folder_.write(name, "old");
    const bool converts = name == "old.weft" || name == "old.json";
    const std::string limited = str("--version; ulimit -f 8; '", WEFT_PROGRAM, "' ");
    EXPECT_TRUE(
        weft(str(limited, converts ? "convert big.json " : "run big.json -o ", name), 1, {"cannot write"}));
    EXPECT_EQ(folder_.read(name), "old");
  }
}

TEST_F(Cli, CompressesWeightsAndSaysWhatThatCosts) {
  Random random(1);
  save("w.npy", random.floats({256, 64}));
  save("x.npy", random.floats({256}));
  write_graph("layer.json", kVectorX, R"({"op": "matmul", "inputs": ["x", "w"], "outputs": ["y"]})",
              R"({"name": "w", "file": "w.npy"})");
  ASSERT_TRUE(weft("run layer.json -i x.npy -o exact.npy"));
  for (const auto& [format, size, tolerance] : {std::tuple{"float16", "32.0 KiB after", 1e-3},
                                                {"int8", "16.2 KiB after", 0.01},
                                                {"int4", "10.0 KiB after", 0.15}}) {
    for (const std::string_view file : {"small.weft", "small.weft --pack", "small.json"}) {
      EXPECT_TRUE(weft(str("convert layer.json ", file, " -i x.npy --weights ", format), 0,
                       {"64.0 KiB before", size, "relative error 0.0"}));
      ASSERT_TRUE(weft(str("run ", file.substr(0, file.find(' ')), " -i x.npy -o y.npy")));
      EXPECT_TRUE(close(load("y.npy"), load("exact.npy"), tolerance));
      EXPECT_FALSE(close(load("y.npy"), load("exact.npy"), tolerance / 100));
    }
  }
  EXPECT_TRUE(weft("convert small.weft again.weft --weights int8", 0, {"no float32 weights"}));
}

}  // namespace
}  // namespace weft::testing
