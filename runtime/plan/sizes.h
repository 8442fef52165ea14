// Planning by evaluating the sizes that inference found at load. A shape function also checks its node, so
// it still runs on one of each set of nodes that it could not tell apart.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace weft {

/// A node whose inputs had fixed shapes, and so was checked in full when the graph was loaded.
constexpr NodeId kCheckedAtLoad = -2;

/// For each of the nodes [first, end): the earliest of them that has the same op, attributes and input types,
/// which may be itself; or kCheckedAtLoad.
void find_checkers(const Graph& graph, NodeId first, NodeId end, const std::vector<bool>& skipped,
                   std::vector<NodeId>& checkers);

/// What the symbols and expressions of a graph come to in one plan.
class Sizes {
 public:
  /// Notes the real shape of a value. If that contradicts its type, nothing is evaluated from then on.
  void learn(const ValueType& type, const Shape& shape);

  void forget() { values_.clear(); }

  /// These two give nothing if a size depends on a symbol that has not been learnt.
  std::optional<Shape> shape_of(const ValueType& type);
  /// Of a value whose elements inference followed.
  Tensor elements_of(const ValueType& type);

 private:
  std::optional<int64_t> value_of(Dim dim);

  std::unordered_map<const Polynomial*, int64_t> values_;
  bool contradicted_ = false;
};

}  // namespace weft
