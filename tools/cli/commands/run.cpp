#include <algorithm>

#include "graph/io/npy.h"
#include "ops/core/copy.h"
#include "os/paths.h"
#include "tools/arrays/npz.h"
#include "tools/arrays/wav.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/chunks.h"
#include "tools/cli/inputs/input_flags.h"
#include "tools/cli/reports/elements.h"
#include "tools/cli/reports/finite_check.h"

namespace weft::cli {
namespace {

constexpr int kDefaultSampleRate = 16000;

// As [channels, frames]. Axes of one element do not count, and of two others the shorter is the channels.
Tensor as_channels(const Tensor& output) {
  Shape shape;
  for (const int64_t size : output.shape()) {
    if (size != 1) shape.push_back(size);
  }
  require(output.kind() == ValueKind::kTensor && shape.size() <= 2,
          "a .wav file holds [frames] or [channels, frames], not ", output);
  while (shape.size() < 2) shape.insert(0, 1);
  const Tensor matrix = densified(output).reshaped(shape);
  return shape[0] > shape[1] && shape[1] > 0 ? matrix.permuted({1, 0}) : matrix;
}

class Run final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("MODEL", path_, "A .weft, .json, .onnx or .fb file");
    flags.text("-o,--output FILE", output_path_,
               "Save all outputs in a .npz file, or the only one as .npy or .wav");
    model_flags_.declare_fetch(flags);
    flags.flag("--check-finite", check_finite_, "Fail at the first node that makes a NaN or an infinity");
    flags.integer("--sample-rate HZ", sample_rate_, 1, INT32_MAX,
                  "Of a .wav output (default: that of the input)");
    input_flags_.declare(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft run model.onnx -i image.npy -o out.npz\n"
        "  weft run model.weft -i ids=ids.npy -i mask=mask.npy --fetch pooled\n"
        "  weft run filter.json -i noisy.wav -o clean.wav");
  }

  int run() override {
    const std::string extension = extension_of(output_path_);
    if (!output_path_.empty() && extension != ".npz" && extension != ".npy" && extension != ".wav") {
      throw UsageError(str("-o: expected a name that ends in .npz, .npy or .wav, got ", quote(output_path_)));
    }
    if (check_finite_) model_flags_.keep_pointwise_nodes();
    const std::unique_ptr<Context> context = model_flags_.make_context(model_flags_.load(path_));
    const Model& model = context->model();
    if (!output_path_.empty() && extension != ".npz" && model.graph().caller_outputs().size() != 1) {
      throw UsageError(str("-o: a ", extension, " file holds one output, and the model has ",
                           model.graph().caller_outputs().size(),
                           "; save them as .npz, or pick one with --fetch"));
    }
    const Inputs inputs = input_flags_.given(model, model_flags_);
    const std::vector<Tensor> results = run_over_signal(*context, inputs, [&](const Inputs& bound) {
      check_finite_ ? run_checked(*context, bound) : run_once(*context);
    });

    std::vector<NamedTensor> outputs;
    Table table("lll");
    for (const GraphOutput& output : model.graph().caller_outputs()) {
      const Tensor& tensor = results[outputs.size()];
      outputs.push_back({output.name, tensor});
      table.add({output.name, str(tensor), preview(tensor)});
    }
    if (!output_path_.empty()) save(outputs, extension, inputs.sample_rate);
    table.print();
    return kSuccess;
  }

 private:
  static void run_checked(Context& context, const Inputs& inputs) {
    FiniteCheck::check_inputs(context.model(), inputs.tensors);
    FiniteCheck check;
    context.set_observer(&check);
    run_once(context);
    context.set_observer(nullptr);
    check.check_outputs(context);
  }

  void save(const std::vector<NamedTensor>& outputs, std::string_view extension, int input_rate) const {
    if (extension == ".npy") {
      write_npy(output_path_, outputs[0].tensor);
    } else if (extension == ".wav") {
      const int rate = sample_rate_ > 0 ? static_cast<int>(sample_rate_) : input_rate;
      if (rate <= 0)
        warn("the sample rate is taken to be ", kDefaultSampleRate, " Hz; --sample-rate sets it");
      write_wav(output_path_, {as_channels(outputs[0].tensor), rate > 0 ? rate : kDefaultSampleRate});
    } else {
      for (const auto& [name, tensor] : outputs) {
        if (npz_key(name) != name) warn("output ", quote(name), " is saved as ", quote(npz_key(name)));
      }
      const Progress progress(str("writing ", printable(output_path_)));
      write_npz(output_path_, outputs);
    }
  }

  std::string path_;
  std::string output_path_;
  bool check_finite_ = false;
  int64_t sample_rate_ = 0;
  InputFlags input_flags_;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<Run>(); }

}  // namespace weft::cli
