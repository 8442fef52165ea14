#include "graph/import/onnx/idioms.h"

#include <cmath>
#include <numbers>

#include "graph/pattern.h"
#include "graph/rebuild.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

using namespace pattern;

bool is_pi(const Rewriter& r, ValueId value) {
  const double tolerance = kHalfTypes.contains(r.dtype(value)) ? 1e-3 : 1e-7;
  const std::optional<double> found = r.number_of(value);
  return found && std::abs(*found - std::numbers::pi) <= tolerance * std::numbers::pi;
}

/// PyTorch writes atan2(y, x) as where(x < 0, where(y > 0, a + π, a - π), a), with a = atan(y / x).
Rule restore_atan2() {
  const Pattern x = any();
  const Pattern y = any();
  const Pattern angle = op("atan", y / x);
  const Pattern above = op("greater", y, number(0)) | op("greaterEqual", y, number(0));
  const Pattern behind = op("where", above, angle + any().where(is_pi), angle - any().where(is_pi));
  return {op("where", op("less", x, number(0)), behind, angle), [=](Rewriter& r, const Match& m) {
            return r.type(m.value()).dims.size() == r.type(m[angle]).dims.size()
                       ? r.add("atan2", {m[y], m[x]})
                       : kNoValue;
          }};
}

}  // namespace

Graph finish_import(Graph graph) {
  graph = rebuild(std::move(graph));  // Lowerings leave behind the constants that became attributes.
  rewrite(graph, Rules{restore_atan2()});
  return graph;
}

}  // namespace weft::onnx
