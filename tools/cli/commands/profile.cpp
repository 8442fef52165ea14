#include <algorithm>

#include "graph/format/json_text.h"
#include "ops/core/loops/dispatch.h"
#include "os/atomic_file.h"
#include "runtime/profiler.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/input_flags.h"
#include "tools/cli/reports/peaks.h"

namespace weft::cli {
namespace {

constexpr double kProfiledSeconds = 1;
constexpr int kFewestProfiledRuns = 3;
constexpr int kMostRuns = 500;
constexpr double kGiga = 1e9;

using Profiles = std::vector<KernelProfile>;

double giga_per_second(double amount, double seconds) { return seconds > 0 ? amount / seconds / kGiga : 0; }

void add_to(KernelProfile& sum, const KernelProfile& part) {
  sum.calls += part.calls;
  sum.flops += part.flops;
  sum.bytes += part.bytes;
  sum.seconds += part.seconds;
  sum.device = sum.device.empty() || sum.device == part.device ? part.device : "mixed";
}

Profiles slowest_first(Profiles profiles) {
  std::stable_sort(profiles.begin(), profiles.end(),
                   [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  return profiles;
}

Profiles by_kernel(const Profiles& profiles) {
  Profiles sums;
  for (const KernelProfile& profile : profiles) {
    auto sum =
        std::find_if(sums.begin(), sums.end(), [&](const auto& other) { return other.op == profile.op; });
    add_to(sum != sums.end() ? *sum : sums.emplace_back(KernelProfile{.op = profile.op}), profile);
  }
  return slowest_first(std::move(sums));
}

struct Report {
  Profiles nodes;
  KernelProfile total;
  Peaks peaks{};
  int threads = 0;
  int runs = 0;

  // The peaks are the CPU's.
  std::vector<std::string> cells(const KernelProfile& profile,
                                 std::initializer_list<std::string> rest) const {
    const auto percent = [](double part, double whole) {
      return fixed(whole > 0 ? 100 * part / whole : 0, 1) + '%';
    };
    const auto of_peak = [&](double rate, double peak) {
      return profile.device == "cpu" ? percent(rate * kGiga, peak) : "";
    };
    const double flops = giga_per_second(profile.flops, profile.seconds);
    const double bytes = giga_per_second(profile.bytes, profile.seconds);
    std::vector<std::string> row = {fixed(profile.seconds * 1e3, 3),
                                    percent(profile.seconds, total.seconds),
                                    fixed(flops, 1),
                                    of_peak(flops, peaks.flops_per_second),
                                    fixed(bytes, 1),
                                    of_peak(bytes, peaks.bytes_per_second),
                                    str(profile.calls)};
    row.insert(row.end(), rest);
    return row;
  }

  void print(size_t top) const {
    print_line("Peaks on ", counted(threads, "thread"), " with ", simd::active_target_name(), ": ",
               fixed(peaks.flops_per_second / kGiga, 1), " GFLOP/s, ",
               fixed(peaks.bytes_per_second / kGiga, 1), " GB/s from memory. Times are medians of ", runs,
               " runs.\n");
    Table table("rrrrrrrlll");
    table.add({"ms", "share", "GFLOP/s", "of peak", "GB/s", "of peak", "calls", "kernel", "node", "shapes"});
    const Profiles shown = top > 0 ? slowest_first(nodes) : nodes;
    const size_t count = top > 0 ? std::min(top, shown.size()) : shown.size();
    for (const KernelProfile& node : std::span(shown).first(count)) {
      const std::string place = node.device == "cpu" ? "" : str(" on ", node.device);
      table.add(cells(node, {node.op->name + place, node.node->name, node.shapes}));
    }
    if (count < shown.size())
      table.add({"", "", "", "", "", "", "", str(shown.size() - count, " more (--top 0)")});
    table.add({});
    for (const KernelProfile& kernel : by_kernel(nodes)) table.add(cells(kernel, {kernel.op->name, "(all)"}));
    table.add(cells(total, {"total"}));
    table.print();
  }

  std::string json() const {
    std::vector<std::string> rows;
    for (const KernelProfile& node : nodes) {
      std::vector<std::string> fused;
      for (const std::string& name : node.node->fused_from) fused.push_back(json_string(name));
      rows.push_back(JsonObject()
                         .text("name", node.node->name)
                         .text("kernel", node.op->name)
                         .text("shapes", node.shapes)
                         .text("device", node.device)
                         .integer("stream", node.stream)
                         .integer("calls", node.calls)
                         .integer("loops", node.parallel.loops)
                         .integer("tasks", node.parallel.tasks)
                         .number("ms", node.seconds * 1e3)
                         .number("flops", node.flops)
                         .number("bytes", node.bytes)
                         .add("fused", json_row(fused))
                         .row());
    }
    return JsonObject()
        .integer("threads", threads)
        .integer("runs", runs)
        .number("peak_gflops", peaks.flops_per_second / kGiga)
        .number("peak_gbps", peaks.bytes_per_second / kGiga)
        .number("total_ms", total.seconds * 1e3)
        .number("flops", total.flops)
        .add("nodes", json_column(rows))
        .column();
  }
};

class Profile final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.argument("MODEL", path_, "A .weft, .json, .onnx or .fb file");
    flags.text("--trace FILE", trace_path_, "Write a trace for ui.perfetto.dev or chrome://tracing");
    flags.integer("--top N", top_, 0, INT32_MAX,
                  "Show the N slowest nodes (30); 0 shows all, in running order");
    flags.number("--duration SECONDS", duration_, "How long to keep running (1)");
    flags.flag("--json", json_, "Print every node's figures as JSON");
    model_flags_.declare_fetch(flags);
    input_flags_.declare(flags);
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft profile model.onnx --threads 1\n"
        "  weft profile model.onnx --trace trace.json\n"
        "  weft inspect model.onnx --profile trace.json --html page.html");
  }

  int run() override {
    const std::unique_ptr<Context> context = model_flags_.make_context(model_flags_.load(path_));
    const Model& model = context->model();
    const Inputs inputs = input_flags_.given_or_random(model, model_flags_);
    inputs.bind(*context);
    run_once(*context);  // Plans, and warms the caches.

    Profiler profiler(model.graph());
    const Report report = measure(*context, profiler);
    if (!trace_path_.empty()) write_file(trace_path_, profiler.trace());
    if (json_) {
      print_line(report.json());
    } else {
      print_line("Inputs: ", describe_inputs(model, inputs));
      report.print(top_);
    }
    return kSuccess;
  }

 private:
  Report measure(Context& context, Profiler& profiler) const {
    const Progress progress("profiling");
    Report report;
    const double end = now() + duration_.value_or(kProfiledSeconds);
    for (; report.runs < kFewestProfiledRuns || (report.runs < kMostRuns && now() < end); ++report.runs) {
      profiler.run(context);
    }
    report.nodes = profiler.results();
    for (const KernelProfile& node : report.nodes) add_to(report.total, node);
    Workers& workers = context.model().workers();
    report.threads = workers.threads();
    report.peaks = measure_peaks(workers);
    return report;
  }

  std::string path_;
  std::string trace_path_;
  int64_t top_ = 30;
  std::optional<double> duration_;
  bool json_ = false;
  InputFlags input_flags_;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_profile() { return std::make_unique<Profile>(); }

}  // namespace weft::cli
