#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"
#include "graph/import/onnx/file/proto.h"
#include "graph/import/onnx/file/tensors.h"
#include "graph/import/onnx/functions.h"
#include "graph/import/onnx/gaps.h"
#include "graph/read_options.h"

namespace weft::onnx {

/// What all the scopes of one model share.
struct Import {
  const ReadOptions& options;
  const Opsets& opsets;
  std::string_view producer;
  TensorReader tensors;
  Functions functions;
  Gaps gaps;
  /// The functions that have been searched for gaps.
  std::set<const FunctionProto*> surveyed;
  int64_t nodes_lowered = 0;
};

/// Stands for a value that lies beyond a gap.
constexpr ValueId kBeyondGap = -2;

/// The names of one ONNX graph or function body, while its nodes are lowered into a builder.
class Scope {
 public:
  /// Of the main graph.
  Scope(Import& import, const GraphProto& graph, GraphBuilder& builder);
  /// Of a subgraph of one of `outer`'s nodes. The caller binds its inputs and outer names.
  Scope(const Scope& outer, const GraphProto& graph, GraphBuilder& builder);

  void bind(std::string_view name, ValueId value) { values_[name] = value; }
  /// Binds the first inputs of a subgraph. Any others must have initializers.
  void bind_inputs(const std::vector<ValueId>& arguments);
  /// Fails if the name is not defined.
  ValueId value(std::string_view name);
  /// Adds the nodes that the values `wanted` need, and returns those values.
  std::vector<ValueId> compute(const Names& wanted);
  /// Computes the outputs of a subgraph or function. A gap within it is a gap at the node that holds it.
  std::vector<ValueId> compute_outputs();

  /// The node's attribute, or the call's attribute to which it refers; null if there is none.
  const AttributeProto* find_attribute(const NodeProto& node, std::string_view name) const;
  /// Zero if the model does not import the domain.
  int64_t opset(std::string_view domain = {}) const;
  std::string_view producer() const { return import_.producer; }
  GraphBuilder& builder() const { return builder_; }
  TensorReader& tensors() const { return import_.tensors; }

 private:
  using Arguments = std::unordered_map<std::string_view, const AttributeProto*>;

  void import_node(const NodeProto& node);
  std::vector<ValueId> lower_or_note_gap(const NodeProto& node, const std::vector<ValueId>& inputs);
  std::vector<ValueId> lower(const NodeProto& node, const std::vector<ValueId>& inputs);
  std::vector<ValueId> call(const FunctionProto& function, const NodeProto& node,
                            const std::vector<ValueId>& inputs);
  void define(std::string_view name, ValueId value);
  ValueId read_initializer(const Initializer& initializer);
  [[noreturn]] void fail_for_undefined(std::string_view name) const;

  std::vector<std::string> unsupported_modes(const NodeProto& node);
  void survey(const NodeProto& node, const std::vector<ValueId>& inputs, int64_t depth);
  void note_gap(const NodeProto& node, const std::vector<ValueId>& inputs, std::string_view reason,
                std::string_view mode = {});

  Import& import_;
  const GraphProto& graph_;
  GraphBuilder& builder_;
  const Opsets* opsets_;
  const Arguments* arguments_ = nullptr;
  /// What goes before the names of an expanded function's nodes and values.
  std::string prefix_;
  std::string holder_;  ///< The name of the node whose subgraph or function this is.
  std::string current_node_;
  int64_t depth_ = 0;
  std::unordered_map<std::string_view, ValueId> values_;
  std::unordered_map<std::string_view, const Initializer*> initializers_;
};

}  // namespace weft::onnx
