#include <algorithm>

#include "graph/inference.h"
#include "graph/passes/generic/passes.h"
#include "graph/passes/weights/weights.h"
#include "graph/rewriter.h"
#include "ops/core/evaluate.h"
#include "ops/core/validate.h"

namespace weft {
namespace {

// A round can reveal shapes, and through them more constants. What is left after the last one simply runs.
constexpr int kMostRounds = 8;
// A node that makes much from little, such as a broadcast, is cheaper to run than to keep.
constexpr int64_t kMostGrowth = 8;
constexpr int64_t kSmallBytes = 1 << 20;

double flops_of(const Rewriter& r, const Node& node, const Attributes& attrs, std::span<ValueType> outputs) {
  std::vector<const ValueType*> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) inputs.push_back(input == kNoValue ? nullptr : &r.type(input));
  return count_flops(ShapeContext(*node.op, attrs, inputs, outputs));
}

class Folder {
 public:
  Folder(const PassOptions& options, bool keeps_weights)
      : services_(options.workers), budget_(options.budget), keeps_weights_(keeps_weights) {}

  void visit(Rewriter& r, const Node& node) {
    if (const Tensor known = known_elements(r.type(node.output()));
        known.defined() && node.outputs.size() == 1) {
      r.replace(node.output(), r.constant(known));
      return;
    }
    bool foldable = !node.op->stateful && node.subgraphs.empty();
    for_each_operand(node, [&](ValueId value) { foldable = foldable && r.constant_of(value) != nullptr; });
    for (const ValueId output : node.outputs) foldable = foldable && r.type(output).plain();
    if (!foldable || (keeps_weights_ && widens_weights(r, node))) return;
    try {
      fold(r, node);
    } catch (const Error& error) {
      // The node may lie in a branch that is never taken. If it does run, it fails again, with its name.
      if (error.code() == ErrorCode::kOutOfMemory) throw;
    }
  }

 private:
  void fold(Rewriter& r, const Node& node) {
    const Attributes attrs =
        with_fed_values(node, [&](ValueId value) -> const Tensor& { return *r.constant_of(value); });
    std::vector<Tensor> inputs;
    int64_t bytes_in = 0;
    int64_t bytes_freed = 0;
    for (const ValueId input : node.inputs) {
      const Tensor& tensor = inputs.emplace_back(input == kNoValue ? Tensor() : *r.constant_of(input));
      bytes_in += tensor.byte_size();
      if (tensor.defined() && r.use_count(input) == 1) bytes_freed += tensor.byte_size();
    }
    int64_t bytes_out = 0;
    std::vector<ValueType> types = infer_from_tensors(*node.op, attrs, inputs, node.outputs.size());
    for (const ValueType& type : types) {
      const int64_t bytes =
          node.op->dynamic ? bytes_in : byte_size(type.dtype, product(type.shape()).value());
      bytes_out = checked_add(bytes_out, bytes);
    }
    if (bytes_out > std::max(kSmallBytes, kMostGrowth * bytes_in) || bytes_out - bytes_freed > budget_.bytes)
      return;

    const double flops = flops_of(r, node, attrs, types);
    if (flops > budget_.flops) return;
    budget_.flops -= flops;

    std::vector<Tensor> outputs(node.outputs.size());
    NodeState state;
    evaluate(*node.op, attrs, inputs, outputs, services_, state);
    bytes_out = 0;  // That of a dynamic op was a guess.
    for (const Tensor& output : outputs) bytes_out += output.byte_size();
    if (bytes_out - bytes_freed > budget_.bytes) return;
    for (size_t i = 0; i < outputs.size(); ++i) {
      // Densifying through the op uses all threads.
      const Tensor dense =
          outputs[i].dense() ? outputs[i] : evaluate("copy", {outputs[i]}, {}, &services_.workers());
      r.replace(node.outputs[i], r.constant(dense));
    }
    for (const Tensor& input : inputs) input.release_pages();
    budget_.bytes -= bytes_out - bytes_freed;
  }

  HostServices services_;
  FoldingBudget& budget_;
  bool keeps_weights_;
};

void fold_in_rounds(Graph& graph, const PassOptions& options, bool keeps_weights) {
  Folder folder(options, keeps_weights);
  for (int round = 0; round < kMostRounds; ++round) {
    if (!rewrite(graph, [&](Rewriter& r, const Node& node) { folder.visit(r, node); })) break;
  }
}

}  // namespace

void fold_constants(Graph& graph, const PassOptions& options) { fold_in_rounds(graph, options, true); }

void widen_unpacked_weights(Graph& graph, const PassOptions& options) {
  fold_in_rounds(graph, options, false);
}

}  // namespace weft
