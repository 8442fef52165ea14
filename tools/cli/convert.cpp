#include "graph/io/paths.h"
#include "graph/load.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/model_flags.h"

namespace weft::cli {
namespace {

class Convert final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("IN", input_path_, "A .weft, .json, .onnx or .fb file");
    flags.argument("OUT", output_path_, "A .weft or .json file; it may be IN itself");
    flags.flag("--pack", pack_, "Add weights laid out for this CPU's kernels, so that loading takes no work");
    model_flags_.declare_fetch(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft convert model.onnx model.weft --pack\n"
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
    const Progress progress(str("converting ", printable(input_path_)));
    const Graph graph = model_flags_.read(input_path_);
    const std::shared_ptr<const Model> packed = pack_ ? model_flags_.prepare(graph, options) : nullptr;
    save_graph(graph, output_path_, packed ? &packed->graph() : nullptr);
    return kSuccess;
  }

 private:
  std::string input_path_;
  std::string output_path_;
  bool pack_ = false;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_convert() { return std::make_unique<Convert>(); }

}  // namespace weft::cli
