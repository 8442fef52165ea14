#include "graph/passes/pipeline.h"

#include "graph/passes/branches.h"
#include "graph/passes/convolutional.h"
#include "graph/passes/fuse_gpu_sums.h"
#include "graph/passes/generic.h"
#include "graph/passes/quantized.h"
#include "graph/passes/recurrent.h"
#include "graph/passes/spectra.h"
#include "graph/passes/transformer.h"
#include "graph/rebuild.h"

namespace weft {
namespace {

// clang-format off
constexpr Pass kPortablePasses[] = {
    fold_constants,
    inline_known_branches,
    share_shapes,
    simplify_views,
    merge_duplicates,
    keep_spectra_complex,
    fuse_gelu,
    fuse_norms,
    fuse_attention,
    fuse_swish,
    fold_into_conv,
    fold_constants,
};

constexpr Pass kCpuPasses[] = {
    widen_depthwise_integers,
    fold_constants,  // The casts that widen half-precision weights.
    fuse_power_spectra,
    use_channels_last,
    merge_duplicates,  // The packing of shared weights.
    fold_constants,
    fuse_convolutions,
    interleave_heads,
    pack_linear,
    pack_integer_products,
    simplify_views,
    pack_recurrent_weights,
};
// clang-format on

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

void simplify(Graph& graph, const PassOptions& options) {
  for_each_graph(graph, [&](Graph& part) {
    part = rebuild(std::move(part));
    for (const Pass pass : kPortablePasses) pass(part, options);
  });
}

void specialize_for_gpu(Graph& graph, const PassOptions& options) {
  for_each_graph(graph, [&](Graph& part) { fuse_gpu_sums(part, options); });
}

void specialize_for_cpu(Graph& graph, const PassOptions& options, bool optimize) {
  for_each_graph(graph, [&](Graph& part) {
    widen_halves(part, options);
    if (!optimize) return;
    for (const Pass pass : kCpuPasses) pass(part, options);
  });
  separate_outputs(graph);
}

}  // namespace weft
