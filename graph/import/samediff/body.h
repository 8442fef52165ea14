#pragma once

#include <map>
#include <memory>
#include <vector>

#include "graph/import/expr.h"

namespace weft::samediff {

/// A graph under construction. If it is a subgraph, it gains an input for each outer value that it uses.
class Body {
 public:
  explicit Body(Body* outer = nullptr) : outer_(outer), builder_(graph_) {}

  GraphBuilder& builder() { return builder_; }
  Expr add_input(const ValueType& type);
  /// The same value in this graph, from this or any enclosing one.
  Expr bring(Expr value);
  /// The values of the next graph out that this one has taken as inputs.
  std::vector<ValueId> captured() const;

  /// Its inputs are those added by add_input, then `arguments`, which must include all that is captured().
  std::shared_ptr<const Graph> finish_subgraph(const std::vector<ValueId>& arguments,
                                               const std::vector<Expr>& results);
  Graph finish() && { return std::move(graph_); }

 private:
  Body* outer_;
  Graph graph_;
  GraphBuilder builder_;
  std::vector<ValueId> parameters_;
  std::map<ValueId, ValueId> inner_by_outer_;
};

}  // namespace weft::samediff
