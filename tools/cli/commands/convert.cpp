#include <cmath>

#include "graph/io/numbers.h"
#include "graph/load.h"
#include "graph/passes/pipeline.h"
#include "graph/passes/weights/compress_weights.h"
#include "graph/streaming/streaming.h"
#include "ops/core/copy.h"
#include "ops/core/tensor/type_lists.h"
#include "os/paths.h"
#include "runtime/device/thread_pool.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/input_flags.h"
#include "tools/cli/reports/difference.h"

namespace weft::cli {
namespace {

int64_t constant_bytes(Graph graph) {
  int64_t bytes = 0;
  for_each_graph(graph, [&](Graph& part) {
    for (const Value& value : part.values) bytes += value.constant.byte_size();
  });
  return bytes;
}

/// The length of the difference, over that of `expected`.
double relative_error(const Tensor& actual, const Tensor& expected) {
  const Floats got = to_floats(actual);
  const Floats wanted = to_floats(expected);
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (got[i] != wanted[i]) errors += std::pow(got[i] - wanted[i], 2);
    if (std::isfinite(wanted[i])) squares += std::pow(wanted[i], 2);
  }
  return errors == 0 ? 0 : std::sqrt(errors / squares);
}

std::string describe_error(const Tensor& actual, const Tensor& expected) {
  const Difference difference = find_difference(actual, expected, {0, 0});
  if (expected.kind() != ValueKind::kTensor || !kFloatTypes.contains(expected.dtype()) ||
      actual.shape() != expected.shape())
    return difference.matters() ? difference.complaint : "equal";
  return str("relative error ", rounded(relative_error(actual, expected), 3), ", largest error ",
             rounded(difference.largest_error, 3), " among values of up to ",
             rounded(difference.largest_value, 3));
}

class Convert final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("IN", input_path_, "A .weft, .json, .onnx or .fb file");
    flags.argument("OUT", output_path_, "A .weft or .json file; it may be IN itself");
    flags.flag("--pack", pack_, "Add weights laid out for this CPU's kernels, so that loading takes no work");
    flags.text("--weights FORMAT", weights_,
               "Compress float32 weights: float16, int8 or int4. With inputs, print each output's error");
    flags.repeated("--stream NAME=AXIS", streamed_,
                   "Have the model take this input in chunks, with time along that axis; repeatable");
    flags.integer("--chunk N", chunk_, 1, StreamOptions::kLongestChunk, "The steps in a chunk");
    model_flags_.declare_fetch(flags);
    input_flags_.declare(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft convert model.onnx model.weft --pack\n"
        "  weft convert model.onnx small.weft --weights int4 -i sample.npz\n"
        "  weft convert whole.onnx live.weft --stream x=2 --chunk 128\n"
        "  weft convert model.weft editable.json");
  }

  int run() override {
    const std::string extension = extension_of(output_path_);
    if (extension != ".weft" && extension != ".json") {
      throw UsageError(str("OUT: expected a name that ends in .weft or .json, got ", quote(output_path_)));
    }
    const ModelOptions options = model_flags_.model_options();
    if (pack_ && extension != ".weft") throw UsageError("--pack needs a .weft file to write to");
    if (pack_ && (!options.optimize || options.device != "cpu")) {
      throw UsageError(
          "--pack stores the graph as optimised for the CPU, so it takes neither -O0 nor --device");
    }
    if (!weights_.empty() && weights_ != "float16" && weights_ != "int8" && weights_ != "int4")
      throw UsageError(str("--weights: expected float16, int8 or int4, got ", quote(weights_)));
    if (weights_.empty() && streamed_.empty() && input_flags_.gives_any())
      throw UsageError(
          "inputs serve to measure the error of --weights, or as shapes for --stream; neither is given");
    const StreamOptions stream = stream_options();
    const Progress progress(str("converting ", printable(input_path_)));
    Graph graph = model_flags_.read(input_path_);
    if (!weights_.empty()) graph = compressed(graph, options);
    if (!streamed_.empty()) graph = streaming(graph, stream, options);
    const std::shared_ptr<const Model> packed = pack_ ? model_flags_.prepare(graph, options) : nullptr;
    save_graph(graph, output_path_, packed ? &packed->graph() : nullptr);
    return kSuccess;
  }

 private:
  StreamOptions stream_options() const {
    if (streamed_.empty() != (chunk_ == 0))
      throw UsageError("--stream and --chunk go together, as in --stream x=2 --chunk 128");
    StreamOptions options{.chunk = chunk_};
    for (const std::string& flag : streamed_) {
      const size_t sign = flag.rfind('=');
      const std::optional<int64_t> axis =
          sign != std::string::npos ? parse_number<int64_t>(flag.substr(sign + 1)) : std::nullopt;
      if (!axis) throw UsageError(str("--stream: expected NAME=AXIS, as in x=2, got ", quote(flag)));
      options.inputs.push_back({flag.substr(0, sign), *axis});
    }
    return options;
  }

  Graph streaming(const Graph& whole, StreamOptions stream, const ModelOptions& options) const {
    if (input_flags_.gives_any())
      stream.examples = input_flags_.given(*model_flags_.prepare(whole, options), model_flags_).tensors;
    const Allocator::Scope scope(model_flags_.allocator());
    return with_context([&] { return printable(input_path_); },
                        [&] { return make_streaming(whole, stream); });
  }

  Graph compressed(const Graph& original, const ModelOptions& options) const {
    Graph graph = original;
    ThreadPool pool(options.threads);
    compress_weights(graph, parse_dtype(weights_), pool);
    const int64_t before = constant_bytes(original);
    const int64_t after = constant_bytes(graph);
    if (after >= before) warn("the model has no float32 weights to compress");
    print_line("Weights: ", format_bytes(before), " before, ", format_bytes(after), " after");
    if (input_flags_.gives_any()) print_errors(original, graph, options);
    return graph;
  }

  void print_errors(const Graph& original, const Graph& graph, const ModelOptions& options) const {
    const std::shared_ptr<const Model> reference = model_flags_.prepare(original, options);
    const Inputs inputs = input_flags_.given(*reference, model_flags_);
    const std::vector<Tensor> expected = inputs.outputs_of(reference);
    const std::vector<Tensor> actual = inputs.outputs_of(model_flags_.prepare(graph, options));
    Table table("ll");
    for (size_t i = 0; i < expected.size(); ++i)
      table.add({graph.outputs[i].name, describe_error(actual[i], expected[i])});
    table.print("  ");
  }

  std::string input_path_;
  std::string output_path_;
  bool pack_ = false;
  std::string weights_;
  std::vector<std::string> streamed_;
  int64_t chunk_ = 0;
  InputFlags input_flags_;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_convert() { return std::make_unique<Convert>(); }

}  // namespace weft::cli
