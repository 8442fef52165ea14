#include "graph/passes/spectra.h"

#include <numeric>

#include "graph/passes/arithmetic.h"
#include "ops/core/type_lists.h"

namespace weft {
namespace {

// The attributes that make a slice or a transpose of pairs act on the complex tensor, if it leaves pairs
// whole.
std::optional<Attributes> on_complex_axes(const Node& node, int rank) {
  const char* name = node.is("slice") ? "axes" : "perm";
  Ints axes;
  if (node.attrs.has(name)) {
    for (const int64_t axis : node.attrs.get_ints(name)) axes.push_back(normalize_axis(axis, rank));
  } else if (node.is("slice")) {
    axes.resize(node.attrs.get_ints("starts").size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  if (node.is("transpose")) {
    if (axes.empty() || axes.back() != rank - 1) return std::nullopt;
    axes.pop_back();
  }
  for (const int64_t axis : axes) {
    if (axis == rank - 1) return std::nullopt;
  }
  return Attributes(node.attrs).set(name, axes);
}

// The `op` of a complex tensor that `node` squares.
const Node* squared(const Rewriter& r, const Node* node, std::string_view op) {
  const std::optional<WithNumber> power = as_power(r, node);
  if (!power || power->number != 2) return nullptr;
  const Node* source = r.producer(power->value, op);
  return source != nullptr && kComplexTypes.contains(r.dtype(source->input(0))) ? source : nullptr;
}

bool sums_last_axis(const Rewriter& r, const Node& node) {
  if (!node.is("reduceSum") || !node.attrs.has("axes") || node.attrs.get_ints("axes").size() != 1)
    return false;
  const int64_t axis = node.attrs.get_ints("axes")[0];
  return axis == -1 || axis == r.rank(node.input(0)) - 1;
}

}  // namespace

void keep_spectra_complex(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (node.is("asComplex")) {
      if (const Node* pairs = r.producer(node.input(0), "asReal")) r.replace(node.output(), pairs->input(0));
    } else if (node.is("slice") || node.is("transpose")) {
      const Node* pairs = r.fusable_producer(node.input(0), "asReal");
      if (const auto attrs = pairs != nullptr ? on_complex_axes(node, r.rank(node.input(0))) : std::nullopt) {
        r.replace(node.output(), r.add("asReal", {r.add(node.op->name, {pairs->input(0)}, *attrs)}));
      }
    }
  });
}

void fuse_power_spectra(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (!node.on_cpu()) return;
    const bool of_pairs = sums_last_axis(r, node);
    const Node* source =
        of_pairs ? squared(r, r.fusable_producer(node.input(0)), "asReal") : squared(r, &node, "abs");
    if (source == nullptr) return;
    const ValueId power = r.add("squaredMagnitude", {source->input(0)});
    const bool keeps_axis = of_pairs && node.attrs.get_bool("keepDims");
    r.replace(node.output(), keeps_axis ? r.add("unsqueeze", {power}, {{"axes", Ints{-1}}}) : power);
  });
}

}  // namespace weft
