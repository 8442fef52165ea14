// What a lowering sees. A lowering restates one ONNX node, of any opset, in Weft's own ops.
//
// Each file lower_NAME.cpp defines `void register_NAME(LoweringTable&)`, which the build finds.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/import/expr.h"

namespace weft::onnx {

struct AttributeProto;
struct GraphProto;
struct NodeProto;
class Scope;

/// One node of the file, and the graph to which it is being added. Errors need not name the node.
class Lowering {
 public:
  Lowering(Scope& scope, const NodeProto& node, std::vector<ValueId> inputs, std::string_view native_op);

  std::string_view op_type() const;
  /// The version of the default domain that the model imports.
  int64_t opset() const;
  /// The name of the program that wrote the file.
  std::string_view producer() const;
  /// The name that was registered with this lowering, for one that serves several ops.
  std::string_view native_op() const { return native_op_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const { return index < input_count() && inputs_[index] != kNoValue; }
  /// Whether the file gives it, even if it lies beyond a gap.
  bool names_input(int index) const;
  /// Fails if the input is absent.
  Expr input(int index = 0) const;
  Expr optional_input(int index) const;
  /// Absent ones are kNoValue.
  const std::vector<ValueId>& inputs() const { return inputs_; }

  /// The outputs that the node lists, whether it names them or not.
  int output_count() const { return static_cast<int>(outputs_.size()); }
  /// Whether the node names this output. Each such output must be set.
  bool wants(int index) const;
  /// Does nothing for an output that the node does not list.
  void set_output(int index, ValueId value);
  void set_outputs(const std::vector<ValueId>& values);
  const std::vector<ValueId>& outputs() const { return outputs_; }

  // The node's attributes. Without a fallback, a missing one is an error; so is one of another type.
  bool has(std::string_view name) const;
  int64_t get_int(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool get_bool(std::string_view name, bool fallback = false) const { return get_int(name, fallback) != 0; }
  double get_float(std::string_view name, std::optional<double> fallback = {}) const;
  std::string_view get_string(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  Ints get_ints(std::string_view name, std::optional<Ints> fallback = {}) const;
  Floats get_floats(std::string_view name, std::optional<Floats> fallback = {}) const;
  /// Empty if the attribute is missing.
  std::vector<std::string_view> get_strings(std::string_view name) const;
  /// The same as a vector.
  Tensor get_string_tensor(std::string_view name) const;
  /// An int that is one of ONNX's TensorProto.DataType.
  DType get_dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  Tensor get_tensor(std::string_view name) const;

  /// Sets `attrs[name]` to the node's attribute `onnx_name` (by default, `name` too), if it has that.
  void copy(Attributes& attrs, std::string_view name, std::string_view onnx_name = {}) const;
  /// Feeds `attrs[name]` from input `index`. Without that input, copies `old_attribute`, which is where older
  /// opsets kept it. Returns whether there was either.
  bool feed(Attributes& attrs, std::string_view name, int index, std::string_view old_attribute = {}) const;

  GraphBuilder& builder() const;
  Expr expr(ValueId value) const { return {builder(), value}; }
  Expr add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {}) const;
  /// Adds a node whose outputs are this node's, in order: `count` of them, or as many as this node lists.
  void emit(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {},
            std::optional<int> count = {});
  Expr constant(const Tensor& tensor) const { return expr(builder().constant(tensor)); }
  Expr scalar(DType dtype, double value) const { return expr(builder().scalar(dtype, value)); }
  /// An int64 vector.
  Expr ints(const Ints& values) const { return expr(builder().ints(values)); }

  /// Adds the nodes of the graph attribute `name`, with `arguments` as its inputs, and returns its outputs.
  std::vector<ValueId> inline_graph(std::string_view name, const std::vector<ValueId>& arguments = {}) const;

  // For lowerings that look into the file's own structures (scope.h, proto.h).
  Scope& scope() const { return scope_; }
  const NodeProto& node() const { return node_; }
  /// Fails if it is missing.
  const AttributeProto& attribute(std::string_view name) const;
  const GraphProto& get_graph(std::string_view name) const;

 private:
  Scope& scope_;
  const NodeProto& node_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  std::string_view native_op_;
};

/// The lowerings, by "OpType" or, outside the default domain, "domain.OpType".
class LoweringTable {
 public:
  /// As "do_rotary=1", or "input 8".
  using Modes = std::vector<std::string>;

  struct Entry {
    Expr (*single)(Lowering&) = nullptr;
    void (*multiple)(Lowering&) = nullptr;
    std::string_view native_op;
    Modes (*unsupported_modes)(const Lowering&) = nullptr;
  };

  static const LoweringTable& instance();

  /// A lowering returns the only output, or sets each one.
  void add(std::string_view op_type, Expr (*lower)(Lowering&), std::string_view native_op = {});
  void add(std::string_view op_type, void (*lower)(Lowering&), std::string_view native_op = {});
  /// For an op that is `native_op` under another name: the same inputs and outputs, and no attributes.
  void rename(std::string_view op_type, std::string_view native_op);
  /// Names what an op's lowering cannot do. The function may not look at the inputs' types, because it is
  /// also asked of nodes beyond an op that is missing, so that one error lists all.
  void limit(std::string_view op_type, Modes (*unsupported)(const Lowering&));

  const Entry* find(std::string_view op_type) const;
  /// Sorted.
  std::vector<std::string_view> op_types() const;

 private:
  void insert(std::string_view op_type, const Entry& entry);

  std::map<std::string_view, Entry> entries_;
};

}  // namespace weft::onnx
