#include <algorithm>

#include "graph/format/container.h"
#include "graph/format/weft_file.h"
#include "graph/load.h"
#include "os/atomic_file.h"
#include "os/paths.h"
#include "runtime/profiler.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/input_flags.h"
#include "tools/cli/reports/diagram.h"
#include "tools/cli/reports/pass_listing.h"
#include "tools/cli/reports/plan_listing.h"
#include "tools/cli/reports/summary.h"

namespace weft::cli {
namespace {

std::string_view packing_of(const Bytes& file) {
  if (!is_weft(file) || read_header(file).packed_graph.size == 0) return "";
  return read_header(file).packing_key == packing_key() ? "this build and CPU" : "another build or CPU";
}

void emit(const std::string& path, const std::string& text) {
  path.empty() || path == "-" ? print_text(text) : write_file(path, text);
}

class Inspect final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("MODEL", path_, "A .weft, .json, .onnx or .fb file");
    flags.flag("--json", json_, "Print the summary as JSON");
    flags.flag("--verify", verify_, "Check the weights of a .weft file against their checksum");
    flags.flag("--plan", plan_, "List the steps of a run, with their devices, streams and memory");
    flags.flag("--passes", passes_, "List what each graph pass did, and how long it took");
    flags.optional_text("--dot [FILE]", dot_path_, "Draw the graph for Graphviz");
    flags.optional_text("--html [FILE]", html_path_, "Draw the graph as one self-contained page");
    flags.text("--profile TRACE", trace_path_, "Colour a drawing by time, from `weft profile --trace`");
    model_flags_.declare_fetch(flags);
    input_flags_.declare(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft inspect model.onnx --shape batch=8\n"
        "  weft inspect model.onnx --html graph.html     # as it runs; add -O0 for the graph as written\n"
        "  weft inspect model.weft --verify");
  }

  int run() override {
    if (!trace_path_.empty() && !dot_path_ && !html_path_)
      throw UsageError("--profile goes with --dot or --html");
    if (json_ && plan_) throw UsageError("--plan is a listing for people, and does not go with --json");
    std::optional<Progress> progress(str("loading ", printable(path_)));
    const Bytes file = model_flags_.open(path_);
    Graph graph = model_flags_.read(file, path_);
    const bool verified = verify_ && verify(file);
    const Census stored(graph);
    std::vector<PassRecord> passes;
    ModelOptions options = model_flags_.model_options();
    if (passes_) options.pass_log = &passes;
    const std::unique_ptr<Context> context =
        model_flags_.make_context(model_flags_.prepare(std::move(graph), options));
    const Cost cost = estimate(*context);
    progress.reset();

    if (dot_path_ || html_path_) {
      draw(context->model(), cost);
      return kSuccess;
    }
    const Summary summary{format_name(file), packing_of(file), verified, stored, context->model(), cost};
    if (json_) {
      JsonObject json = summary.json();
      print_line((passes_ ? json.add("passes", passes_json(passes)) : json).column());
      return kSuccess;
    }
    summary.print(path_);
    if (passes_) print_passes(passes);
    if (!plan_) return kSuccess;
    print_plans(context->model(), cost.plans);
    if (context->model().gpu() != nullptr || model_flags_.model_options().device != "cpu")
      print_cpu_nodes(context->model());
    return kSuccess;
  }

 private:
  bool verify(const Bytes& file) const {
    if (!is_weft(file)) {
      warn("only a .weft file has checksums to verify");
      return false;
    }
    with_context([&] { return printable(path_); }, [&] { verify_weft(file); });
    return true;
  }

  Cost estimate(Context& context) const {
    const Model& model = context.model();
    input_flags_.given(model, model_flags_).bind(context);  // What the user gave has to be right.
    Cost cost;
    try {
      const Inputs inputs = input_flags_.given_or_random(model, model_flags_);
      inputs.bind(context);
      cost.plans = context.plans();
      cost.remark = str("Planned for the inputs: ", describe_inputs(model, inputs), ". --shape sets sizes.");
    } catch (const Error& error) {
      cost.remark =
          str("No plan for the arena and the work: ", printable(error.what()), ". --shape sets sizes.");
      return cost;
    }
    cost.planned = true;
    cost.complete = cost.plans.size() == model.program().stages.size();
    for (const Plan* plan : cost.plans) {
      cost.arena_bytes = {std::max(cost.arena_bytes.host, plan->arena_bytes),
                          std::max(cost.arena_bytes.device, plan->device_arena_bytes)};
      for (const Step& step : plan->steps) cost.flops += step.flops;
    }
    return cost;
  }

  void draw(const Model& model, const Cost& cost) const {
    const std::vector<double> seconds =
        trace_path_.empty() ? std::vector<double>() : read_trace(trace_path_, model.graph());
    const Diagram diagram = make_diagram(file_name_of(path_), cost.remark, model, cost.plans, seconds);
    if (dot_path_) emit(*dot_path_, to_dot(diagram));
    if (html_path_) emit(*html_path_, to_html(diagram));
  }

  std::string path_;
  bool json_ = false;
  bool verify_ = false;
  bool plan_ = false;
  bool passes_ = false;
  std::optional<std::string> dot_path_;
  std::optional<std::string> html_path_;
  std::string trace_path_;
  InputFlags input_flags_;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_inspect() { return std::make_unique<Inspect>(); }

}  // namespace weft::cli
