#include <algorithm>
#include <cmath>

#include "graph/format/json_text.h"
#include "graph/io/bytes.h"
#include "ops/core/loops/dispatch.h"
#include "os/memory.h"
#include "runtime/profiler.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/input_flags.h"

namespace weft::cli {
namespace {

constexpr double kDefaultSeconds = 2;
constexpr size_t kFewestRuns = 3;
constexpr size_t kMostSamples = 1 << 16;

// An evenly thinned record of run times, so that millions of short runs do not show up as memory.
class Samples {
 public:
  void add(double seconds) {
    if (count_++ % stride_ != 0) return;
    kept_.push_back(seconds);
    if (kept_.size() < kMostSamples) return;
    for (size_t i = 0; i < kMostSamples / 2; ++i) kept_[i] = kept_[2 * i];
    kept_.resize(kMostSamples / 2);
    stride_ *= 2;
  }

  size_t count() const { return count_; }

  double quantile(double share) {
    std::sort(kept_.begin(), kept_.end());
    const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(kept_.size())));
    return kept_[std::max<size_t>(rank, 1) - 1];
  }

 private:
  std::vector<double> kept_;
  size_t count_ = 0;
  size_t stride_ = 1;
};

double time_run(Context& context) {
  const double start = now();
  context.run();
  return now() - start;
}

class Bench final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("MODEL", path_, "A .weft, .json, .onnx or .fb file");
    flags.number("--duration SECONDS", duration_, "How long to keep running (2)");
    flags.flag("--json", json_, "Print the figures as JSON");
    model_flags_.declare_fetch(flags);
    input_flags_.declare(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft bench model.onnx --threads 1\n"
        "  weft bench model.weft --shape input_ids=8x128 --duration 10 --json\n"
        "Inputs that are not given are random, and their free sizes are 1.");
  }

  int run() override {
    const double start = now();
    const std::unique_ptr<Context> context = model_flags_.make_context(model_flags_.load(path_));
    const double load = now() - start;
    const Model& model = context->model();
    const Inputs inputs = input_flags_.given_or_random(model, model_flags_);
    inputs.bind(*context);

    double first = 0;
    Samples samples;
    {
      const Progress progress("timing");
      first = time_run(*context);
      const double end = now() + duration_.value_or(kDefaultSeconds);
      while (samples.count() < kFewestRuns || now() < end) samples.add(time_run(*context));
    }

    pass_on_warnings(*context);
    const int threads = model.workers().threads();
    if (json_) {
      print_line(JsonObject()
                     .number("load_ms", load * 1e3)
                     .number("first_run_ms", first * 1e3)
                     .number("median_ms", samples.quantile(0.5) * 1e3)
                     .number("p99_ms", samples.quantile(0.99) * 1e3)
                     .number("min_ms", samples.quantile(0) * 1e3)
                     .integer("runs", static_cast<int64_t>(samples.count()))
                     .integer("peak_rss_bytes", peak_resident_bytes())
                     .integer("cuda_graph_replays", context->cuda_graph_counts().replays)
                     .integer("threads", threads)
                     .text("simd", simd::active_target_name())
                     .column());
      return kSuccess;
    }
    Table table("ll");
    table.add({"inputs", describe_inputs(model, inputs)});
    table.add({"load", format_seconds(load)});
    table.add({"first run", format_seconds(first)});
    table.add({"median", format_seconds(samples.quantile(0.5))});
    table.add({"p99", format_seconds(samples.quantile(0.99))});
    table.add({"fastest", format_seconds(samples.quantile(0))});
    table.add({"runs", str(samples.count(), ", on ", counted(threads, "thread"), " with ",
                           simd::active_target_name())});
    if (model.gpu() != nullptr) table.add({"CUDA Graph replays", str(context->cuda_graph_counts().replays)});
    table.add({"peak memory", format_bytes(peak_resident_bytes())});
    table.print();
    return kSuccess;
  }

 private:
  std::string path_;
  std::optional<double> duration_;
  bool json_ = false;
  InputFlags input_flags_;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_bench() { return std::make_unique<Bench>(); }

}  // namespace weft::cli
