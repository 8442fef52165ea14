// ONNX's subgraphs see the values around them. Weft's are closed, and take those values as inputs.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "graph/import/onnx/lowering.h"

namespace weft::onnx {

/// A subgraph under construction.
class Closure {
 public:
  /// Of the node `n`, and directly within `outer` if that is given.
  explicit Closure(const Lowering& n, Closure* outer = nullptr);

  GraphBuilder& builder() { return builder_; }
  /// Adds an input. All of these come before the first capture.
  Expr parameter(const ValueType& type);
  /// A value of an enclosing graph, as this one sees it: through an input, or as a constant of its own, which
  /// can then be folded and packed.
  Expr capture(Expr value);
  /// The values of the enclosing graph for which inputs were added, in order.
  const std::vector<Expr>& captured() const { return captured_; }

  /// Adds the nodes of the graph attribute `name`, and returns its outputs.
  std::vector<Expr> call(std::string_view name, const std::vector<Expr>& arguments = {});
  std::shared_ptr<const Graph> finish(const std::vector<Expr>& outputs);

 private:
  const Lowering& n_;
  Closure* outer_;
  Graph graph_;
  GraphBuilder builder_;
  std::vector<Expr> captured_;
  std::unordered_map<ValueId, Expr> inner_values_;
};

/// One pass through a loop's body.
struct Iteration {
  Closure& body;
  Expr index;
  /// The body may replace the condition and the carried values, and adds to the stacked ones.
  Expr condition;
  std::vector<Expr> carried;
  std::vector<Expr> stacked;
};

struct LoopStart {
  Expr trips;      ///< May be absent.
  Expr condition;  ///< May be absent.
  std::vector<Expr> carried;
};

/// Adds a loop to the graph of `n`, or to `outer`, and returns the last carried values and then the stacked
/// ones. `build` is called again, on vaguer types, for as long as the body changes a carried value's type.
std::vector<Expr> add_loop(const Lowering& n, const LoopStart& start, FunctionRef<void(Iteration&)> build,
                           Closure* outer = nullptr);

}  // namespace weft::onnx
