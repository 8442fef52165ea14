#include "graph/passes/pipeline.h"

#include <chrono>

#include "graph/passes/conv/passes.h"
#include "graph/passes/fusions/fusion.h"
#include "graph/passes/generic/passes.h"
#include "graph/passes/pointwise/passes.h"
#include "graph/passes/quantized/passes.h"
#include "graph/passes/transformer/passes.h"
#include "graph/passes/weights/pack_recurrent_weights.h"
#include "graph/rebuild.h"
#include "os/fork.h"

namespace weft {
namespace fusions {
#define WEFT_LISTED_FUSION(name) WEFT_FUSION(name);
#include "fusions.inc"
#undef WEFT_LISTED_FUSION
}  // namespace fusions

namespace {

void drop_unused_nodes(Graph& graph, const PassOptions& /*options*/) { graph = rebuild(std::move(graph)); }

template <Rules (*kRules)()>
void apply_fusion(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, made_once([] { return kRules(); }));
}

#define WEFT_PASS(function) \
  Pass { #function, function }
#define WEFT_LISTED_FUSION(name) Pass{"fuse_" #name, apply_fusion<fusions::name##_rules>},

// clang-format off
constexpr Pass kFusions[] = {
#include "fusions.inc"
};

void see_through_round_trips(Graph& graph, const PassOptions& options) {
  const bool dropped = drop_inner_round_trips(graph, [&](Graph& trial) {
    simplify_views(trial, options);
    for (const Pass& fusion : kFusions) fusion.run(trial, options);
  });
  if (dropped) simplify_views(graph, options);
}

constexpr Pass kPortablePasses[] = {
    WEFT_PASS(drop_unused_nodes),
    WEFT_PASS(fold_constants),
    WEFT_PASS(inline_known_branches),
    WEFT_PASS(share_shapes),
    WEFT_PASS(simplify_views),
    WEFT_PASS(merge_duplicates),
    WEFT_PASS(see_through_round_trips),
#include "fusions.inc"
    WEFT_PASS(fold_into_conv),
    WEFT_PASS(fold_constants),
};

constexpr Pass kRequiredPasses[] = {
    WEFT_PASS(widen_halves),
};

constexpr Pass kDevicePasses[] = {
    WEFT_PASS(widen_halves),
    WEFT_PASS(fold_constants),  // The casts that widen half-precision constants.
    WEFT_PASS(keep_bytes),
    WEFT_PASS(tabulate_bytes),
    WEFT_PASS(pack_integer_gemms),
    WEFT_PASS(widen_depthwise_integers),
    WEFT_PASS(transform_fourier_filters),
    WEFT_PASS(expand_power_spectra),
    WEFT_PASS(use_channels_last),
    WEFT_PASS(merge_duplicates),  // The packing of shared weights.
    WEFT_PASS(pack_linear),
    WEFT_PASS(keep_gpu_weights_narrow),
    WEFT_PASS(pack_recurrent_weights),
    WEFT_PASS(widen_unpacked_weights),
    WEFT_PASS(nest_concats),
    WEFT_PASS(fuse_gates),
    WEFT_PASS(fuse_integer_sums),
    WEFT_PASS(simplify_views),
    WEFT_PASS(split_gpu_biases),
    WEFT_PASS(fuse_epilogues),
    WEFT_PASS(fuse_depthwise_blocks),
    WEFT_PASS(fuse_prologues),
    WEFT_PASS(fuse_pointwise),
};
// clang-format on

#undef WEFT_LISTED_FUSION
#undef WEFT_PASS

void run_and_record(const Pass& pass, Graph& graph, const PassOptions& options, PassRecord& record) {
  record.name = pass.name;
  record.nodes_before += std::ssize(graph.nodes);
  for (const Node& node : graph.nodes) --record.changes[node.op->name];
  const auto start = std::chrono::steady_clock::now();
  pass.run(graph, options);
  record.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  record.nodes_after += std::ssize(graph.nodes);
  for (const Node& node : graph.nodes) ++record.changes[node.op->name];
  std::erase_if(record.changes, [](const auto& change) { return change.second == 0; });
}

void run_passes(std::span<const Pass> passes, Graph& graph, const PassOptions& options) {
  const size_t first = options.log != nullptr ? options.log->size() : 0;
  if (options.log != nullptr) options.log->resize(first + passes.size());
  for_each_graph(graph, [&](Graph& part) {
    for (size_t i = 0; i < passes.size(); ++i)
      options.log != nullptr ? run_and_record(passes[i], part, options, (*options.log)[first + i])
                             : passes[i].run(part, options);
  });
}

}  // namespace

// The recursion is as deep as subgraphs nest, which readers bound by Limits::nesting.
void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> change) {
  change(graph);
  for (Node& node : graph.nodes) {
    for (std::shared_ptr<const Graph>& subgraph : node.subgraphs) {
      auto changed = std::make_shared<Graph>(*subgraph);
      subgraph.reset();  // So that each weight is freed as soon as it is replaced.
      with_context([&] { return describe(node); }, [&] { for_each_graph(*changed, change); });
      subgraph = std::move(changed);
    }
  }
}

void simplify(Graph& graph, const PassOptions& options) { run_passes(kPortablePasses, graph, options); }

void specialize(Graph& graph, const PassOptions& options, bool optimize) {
  run_passes(optimize ? std::span<const Pass>(kDevicePasses) : kRequiredPasses, graph, options);
  separate_outputs(graph);
}

}  // namespace weft
