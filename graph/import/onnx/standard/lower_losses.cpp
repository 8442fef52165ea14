#include "graph/import/onnx/lowering.h"

namespace weft::onnx {
namespace {

// The classes run along axis 1. Inputs 1 and 2 are the labels and the classes' weights.
Expr negative_log_likelihood(const Lowering& n, Expr log_probabilities) {
  const Expr given = n.input(1).cast(DType::kInt64);
  const Expr ignored = n.has("ignore_index")
                           ? given.with("equal", n.constant(Tensor::scalar(n.get_int("ignore_index"))))
                           : Expr();
  // A selection, not a product: an ignored label may be out of range, and its loss infinite.
  const auto unless_ignored = [&](Expr x) { return ignored.present() ? where(ignored, x.scalar(0), x) : x; };

  const Expr labels = unless_ignored(given);
  const Expr picked = log_probabilities.with("gatherElements", labels.unsqueeze(1), {{"axis", 1}}).squeeze(1);
  const Expr weights = n.has_input(2) ? n.input(2).with("gather", labels)
                                      : picked.scalar(1).broadcast_to(labels.sizes().fed());
  const Expr losses = unless_ignored(-picked * weights);

  const std::string_view reduction = n.get_string("reduction", "mean");
  if (reduction == "none") return losses;
  if (reduction == "sum") return losses.apply("reduceSum");
  require(reduction == "mean", "reduction is ", quote(reduction), "; expected 'none', 'sum' or 'mean'");
  // The two sums can overflow a half type where their quotient does not.
  const auto sum = [](Expr x) { return x.widened().apply("reduceSum"); };
  return (sum(losses) / sum(unless_ignored(weights))).cast(losses.dtype());
}

void softmax_cross_entropy(Lowering& n) {
  const Expr log_probabilities = n.input().apply("logSoftmax", {{"axis", 1}});
  n.set_outputs({negative_log_likelihood(n, log_probabilities), log_probabilities});
}

}  // namespace

void register_losses(LoweringTable& table) {
  table.add("NegativeLogLikelihoodLoss", [](Lowering& n) { return negative_log_likelihood(n, n.input()); });
  table.add("SoftmaxCrossEntropyLoss", softmax_cross_entropy);
}

}  // namespace weft::onnx
