#include "runtime/profiler.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "graph/format/json_text.h"
#include "graph/format/json_value.h"
#include "graph/io/bytes.h"
#include "graph/limits.h"

namespace weft {
namespace {

constexpr size_t kMostTracedCalls = 1'000'000;
constexpr size_t kMostShapesShown = 3;
constexpr double kMicroseconds = 1e6;

double microseconds(double seconds) { return std::round(seconds * 1e9) / 1e3; }

// "2x3, 3 -> 2x3"
std::string shapes_text(const NodeRun& run) {
  const auto list = [](std::span<const Tensor> tensors) {
    std::vector<std::string> parts;
    for (const Tensor& tensor : tensors) {
      if (!tensor.defined()) continue;
      std::vector<std::string> sizes;
      for (const int64_t size : tensor.shape()) sizes.push_back(str(size));
      parts.push_back(tensor.kind() != ValueKind::kTensor ? "[...]"
                      : sizes.empty()                     ? "()"
                                                          : joined(sizes, "x"));
    }
    if (parts.size() > kMostShapesShown) {
      parts.resize(kMostShapesShown);
      parts.emplace_back("...");
    }
    return joined(parts);
  };
  return str(list(run.inputs), " -> ", list(run.outputs));
}

// A kernel reads no more elements than it has operations or outputs: a gather reads little of its table.
double bytes_moved(const NodeRun& run) {
  double bytes = 0;
  double written = 0;
  for (const Tensor& output : run.outputs) {
    bytes += static_cast<double>(output.byte_size());
    written += static_cast<double>(output.size());
  }
  for (const Tensor& input : run.inputs) {
    double distinct = input.size() > 0 ? 1 : 0;
    for (int axis = 0; axis < input.rank(); ++axis)
      distinct *= input.stride(axis) != 0 ? static_cast<double>(input.dim(axis)) : 1;
    bytes += std::min(distinct, std::max(run.flops, written)) * element_bits(input.dtype()) / 8;
  }
  return bytes;
}

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Profiler::Profiler(const Graph& graph) {
  for (const Node& node : graph.nodes) positions_.emplace(&node, static_cast<NodeId>(positions_.size()));
}

void Profiler::run(Context& context) {
  ++runs_;
  finished_.clear();
  for (Record& record : records_) {
    record.seconds.push_back(0);
    record.profile.calls = 0;
    record.profile.flops = record.profile.bytes = 0;
  }
  open_.clear();
  context.set_observer(this);
  const std::unique_ptr<Context, void (*)(Context*)> watched(&context,
                                                             [](Context* c) { c->set_observer(nullptr); });
  const double start = now();
  context.run();
  const double seconds = now() - start;
  if (runs_ > 1 && seconds >= quickest_seconds_) return;
  quickest_seconds_ = seconds;
  quickest_.swap(finished_);
}

size_t Profiler::record_for(const NodeRun& run) {
  const auto [entry, added] = index_.try_emplace({&run.node, &run.op}, records_.size());
  if (added) {
    const auto position = positions_.find(&run.node);
    records_.push_back({{.node = &run.node,
                         .op = &run.op,
                         .position = position != positions_.end() ? position->second : kNoNode,
                         .shapes = shapes_text(run),
                         .device = std::string(run.device),
                         .stream = run.stream},
                        std::vector<double>(runs_)});
  }
  return entry->second;
}

void Profiler::before(const NodeRun& /*run*/) { open_.emplace_back().start = now(); }

void Profiler::after(const NodeRun& run) {
  Call call = open_.back();
  call.seconds = now() - call.start;
  call.record = record_for(run);
  open_.pop_back();
  Record& record = records_[call.record];
  record.seconds.back() += call.seconds - call.nested_seconds;
  record.profile.calls += 1;
  record.profile.parallel = std::exchange(counts_, {});
  record.profile.flops += run.flops;
  if (run.node.subgraphs.empty()) record.profile.bytes += bytes_moved(run);
  if (finished_.size() < kMostTracedCalls || open_.empty()) finished_.push_back(call);
  if (!open_.empty()) open_.back().nested_seconds += now() - call.start;
}

std::vector<KernelProfile> Profiler::results() const {
  std::vector<KernelProfile> profiles;
  for (const Record& record : records_) {
    std::vector<double> seconds = record.seconds;
    std::sort(seconds.begin(), seconds.end());
    profiles.push_back(record.profile);
    profiles.back().seconds = seconds[(seconds.size() - 1) / 2];
  }
  return profiles;
}

std::string Profiler::trace() const {
  std::vector<Call> calls = quickest_;
  std::stable_sort(calls.begin(), calls.end(),
                   [](const Call& a, const Call& b) { return a.start < b.start; });
  std::map<std::string, int64_t> lanes;
  std::vector<std::string> events;
  for (const Call& call : calls) {
    const KernelProfile& kernel = records_[call.record].profile;
    const auto [lane, added] =
        lanes.try_emplace(str(kernel.device, " stream ", kernel.stream), lanes.size() + 1);
    const auto event = [&, id = lane->second](std::string_view name, std::string_view phase) {
      return JsonObject().text("name", name).text("ph", phase).integer("pid", 1).integer("tid", id);
    };
    if (added)
      events.push_back(
          event("thread_name", "M").add("args", JsonObject().text("name", lane->first).row()).row());
    JsonObject details;
    details.text("kernel", kernel.op->name).text("shapes", kernel.shapes);
    if (kernel.position != kNoNode) details.integer("node", kernel.position);
    if (!kernel.node->fused_from.empty()) details.text("fused", joined(kernel.node->fused_from));
    events.push_back(event(kernel.node->name, "X")
                         .text("cat", kernel.op->name)
                         .number("ts", microseconds(call.start - calls[0].start))
                         .number("dur", microseconds(call.seconds))
                         .add("args", details.row())
                         .row());
  }
  return JsonObject().text("displayTimeUnit", "ms").add("traceEvents", json_column(events)).column() + '\n';
}

std::vector<double> read_trace(const std::string& path, const Graph& graph) {
  const Bytes bytes = read_file(path);
  std::vector<double> seconds(graph.nodes.size());
  const auto read = [&] {
    const JsonValue root = parse_json(bytes.text(), Limits().nesting);
    require(root.find("traceEvents") != nullptr, "expected a trace from `weft profile --trace`");
    for (const JsonValue& event : root.list_at("traceEvents")) {
      const JsonValue* node = event.at("args").find("node");
      if (node == nullptr) continue;
      const auto position = static_cast<size_t>(node->as_int());
      const std::string& name = event.at("name").as_string();
      require(position < seconds.size() && json_string(graph.nodes[position].name) == json_string(name),
              "its node ", quote(name),
              " is not where this graph has it; profile with the same model, -O and --device");
      seconds[position] += std::max(0.0, event.at("dur").as_float()) / kMicroseconds;
    }
  };
  with_context([&] { return printable(path); }, read);
  return seconds;
}

}  // namespace weft
