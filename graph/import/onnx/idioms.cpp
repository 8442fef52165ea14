#include "graph/import/onnx/idioms.h"

#include <cmath>
#include <numbers>

#include "graph/rebuild.h"
#include "graph/rewriter.h"
#include "ops/core/type_lists.h"

namespace weft::onnx {
namespace {

/// Whether `value` is `number` as nearly as its dtype, or a float32, can say. Exporters cast their constants.
bool is_number(const Rewriter& r, ValueId value, double number) {
  const double tolerance = kHalfTypes.contains(r.dtype(value)) ? 1e-3 : 1e-7;
  while (const Node* node = r.producer(value)) {
    if (!node->is("identity") && !(node->is("cast") && kFloatTypes.contains(r.dtype(value)))) return false;
    value = node->input(0);
  }
  const std::optional<double> found = r.number_of(value);
  return found && std::abs(*found - number) <= tolerance * number;
}

bool is_result_of(const Rewriter& r, ValueId value, std::string_view op, ValueId operand, double number) {
  const Node* node = r.producer(value, op);
  return node != nullptr && node->input(0) == operand && is_number(r, node->input(1), number);
}

/// PyTorch writes atan2(y, x) as where(x < 0, where(y > 0, a + π, a - π), a), with a = atan(y / x).
void restore_atan2(Rewriter& r, const Node& node) {
  const Node* angle = node.is("where") ? r.producer(node.input(2), "atan") : nullptr;
  const Node* slope = angle != nullptr ? r.producer(angle->input(0), "div") : nullptr;
  const Node* behind = slope != nullptr ? r.producer(node.input(1), "where") : nullptr;
  if (behind == nullptr) return;
  const ValueId y = slope->input(0);
  const ValueId x = slope->input(1);
  const bool matches = is_result_of(r, node.input(0), "less", x, 0) &&
                       (is_result_of(r, behind->input(0), "greater", y, 0) ||
                        is_result_of(r, behind->input(0), "greaterEqual", y, 0)) &&
                       is_result_of(r, behind->input(1), "add", angle->output(), std::numbers::pi) &&
                       is_result_of(r, behind->input(2), "sub", angle->output(), std::numbers::pi);
  const ValueType& result = r.type(node.output());
  if (matches && result.dims.size() == r.type(slope->output()).dims.size())
    r.replace(node.output(), r.add("atan2", {y, x}));
}

}  // namespace

Graph finish_import(Graph graph) {
  graph = rebuild(std::move(graph));  // Lowerings leave behind the constants that became attributes.
  rewrite(graph, &restore_atan2);
  return graph;
}

}  // namespace weft::onnx
