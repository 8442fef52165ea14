// Restating one SameDiff op in Weft's own.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/import/expr.h"
#include "graph/import/samediff/flat_graph.h"

namespace weft::samediff {

class Call;

struct Definition {
  enum class Reads : uint8_t { kAll, kNothing, kFirst, kAllButFirst };

  // One of the two is set.
  Expr (*single)(const Call&) = nullptr;
  std::vector<Expr> (*multiple)(const Call&) = nullptr;
  /// For a lowering that serves several ops.
  std::string_view native_op;
  /// The inputs whose values matter. The others are handles of tensor arrays, or messages.
  Reads reads = Reads::kAll;
  /// Whether its results are the handle or the flow of a tensor array.
  bool makes_list = false;
};

/// One op of the file with its inputs, and the graph to which it is being added. Errors need not name the op.
class Call {
 public:
  Call(const FlatGraph& graph, const Op& op, GraphBuilder& builder, std::vector<Expr> inputs)
      : graph_(graph), op_(op), builder_(builder), inputs_(std::move(inputs)) {}

  /// One value for each of the op's results, of its declared dtype.
  std::vector<Expr> lower() const;

  const FlatGraph& graph() const { return graph_; }
  const Op& op() const { return op_; }
  std::string_view native_op() const { return op_.definition->native_op; }

  const std::vector<Expr>& inputs() const { return inputs_; }
  bool has_input(size_t index) const { return index < inputs_.size(); }
  /// Fails if it is missing.
  Expr input(size_t index = 0) const;
  /// An input in the dtype of the result.
  Expr operand(size_t index = 0) const { return input(index).cast(result_dtype()); }
  /// An input that holds sizes, axes or indices, as int64.
  Expr index_input(size_t index) const { return input(index).cast(DType::kInt64); }
  /// The declared dtype of the first result.
  DType result_dtype() const;
  int result_count() const { return static_cast<int>(op_.outputs.size()); }

  // The arguments I, T and B. Without a fallback, a missing one is an error.
  int64_t integer(size_t index, std::optional<int64_t> fallback = {}) const;
  Ints integers(size_t first, size_t count) const;
  double real(size_t index, double fallback) const {
    return index < op_.reals.size() ? op_.reals[index] : fallback;
  }
  bool flag(size_t index, bool fallback = false) const {
    return index < op_.flags.size() ? op_.flags[index] != 0 : fallback;
  }
  /// I[index] if there is one, else the input `input_index`, as an attribute.
  Attribute integer_or_input(size_t index, size_t input_index) const;

  Expr add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {}) const;
  std::vector<Expr> add_multi(std::string_view op, const std::vector<ValueId>& inputs,
                              const Attributes& attrs, int count) const;
  Expr constant(const Tensor& tensor) const { return {builder_, builder_.constant(tensor)}; }
  /// Converted as by `cast`, so the dtype need not be able to hold the number.
  Expr scalar(DType dtype, double value) const;
  Expr ints(const Ints& values) const { return {builder_, builder_.ints(values)}; }

 private:
  const FlatGraph& graph_;
  const Op& op_;
  GraphBuilder& builder_;
  std::vector<Expr> inputs_;
};

class LoweringTable {
 public:
  static const LoweringTable& instance();

  /// A custom op, under its canonical name.
  Definition& add(std::string_view name, Expr (*lower)(const Call&), std::string_view native_op = {});
  Definition& add(std::string_view name, std::vector<Expr> (*lower)(const Call&));
  void alias(std::string_view name, std::string_view canonical_name);
  /// A legacy op.
  void add(Family family, int64_t number, Expr (*lower)(const Call&), std::string_view native_op = {});

  /// Null if the op is not supported, or is not one that computes.
  const Definition* find(const Op& op) const;

 private:
  std::map<std::pair<Family, int64_t>, Definition> definitions_;
  std::map<std::string_view, int64_t> numbers_by_name_;
};

void register_elementwise(LoweringTable& table);
void register_reductions(LoweringTable& table);
void register_shapes(LoweringTable& table);
void register_sources(LoweringTable& table);
void register_layers(LoweringTable& table);
void register_lists(LoweringTable& table);

/// The number of a custom op: a hash of its canonical name.
int64_t op_number(std::string_view name);

/// Whether the value of an op's input matters to it, and not just that it is live.
bool reads_input(const Op& op, size_t index);

/// The stored value of a variable, in its declared dtype.
Tensor value_of(const Variable& variable);
/// A tensor in the variable's dtype, if the file gives one.
Expr as_declared(Expr value, const Variable& variable);

/// 0, 1, ... for each axis of `x`, whose rank need not be known.
Expr axes_of(Expr x);
/// Reshapes `parameter`, which spans these axes of `x`, so that it broadcasts against `x`.
Expr along_axes(Expr parameter, Expr x, const Ints& axes);

}  // namespace weft::samediff
