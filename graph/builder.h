#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace weft {

using Subgraphs = std::vector<std::shared_ptr<const Graph>>;

/// Appends to a graph. Each node is checked, and its outputs' types inferred, as it is added, so a graph is
/// valid at every moment and an error names the node that caused it.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph& graph) : graph_(graph) {}
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;
  virtual ~GraphBuilder() = default;

  /// Sizes of `type` that are not numbers are free, except as `input.dim_names` ties them together.
  ValueId input(GraphInput input, const ValueType& type);
  ValueId input(std::string_view name, const ValueType& type);
  void output(std::string_view name, ValueId value);

  ValueId constant(const Tensor& tensor, std::string_view name = {});
  /// A rank-0 constant.
  ValueId scalar(DType dtype, double value);
  /// An int64 vector constant.
  ValueId ints(const Ints& values);

  /// Adds a node with its required outputs, and returns the first.
  ValueId add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {});
  std::vector<ValueId> add_multi(std::string_view op, const std::vector<ValueId>& inputs,
                                 const Attributes& attrs, int output_count, Subgraphs subgraphs = {});
  /// Adds `node`, making its outputs.
  const Node& add_node(Node node, int output_count);
  /// `value`, through a cast if its dtype is another.
  ValueId cast(ValueId value, DType dtype);

  /// The name and device of the nodes that follow: those of the foreign or unfused node that they stand for.
  void set_origin(std::string_view name, std::string_view device = {});
  void set_name(ValueId value, std::string_view name) { graph_.values[value].name = name; }

  const Graph& graph() const { return graph_; }
  const ValueType& type(ValueId value) const { return graph_.values[value].type; }
  DType dtype(ValueId value) const { return type(value).dtype; }
  /// These two throw NotYetKnown unless type(value).ranked.
  const Dims& shape(ValueId value) const { return type(value).shape(); }
  int rank(ValueId value) const { return type(value).rank(); }
  /// Null unless the value is present and a constant.
  const Tensor* constant_of(ValueId value) const;
  /// The number in a real constant of one element, whatever its rank.
  std::optional<double> number_of(ValueId value) const;
  /// The node that makes `value`, if there is one.
  const Node* producer(ValueId value) const;

 protected:
  Graph& mutable_graph() { return graph_; }
  virtual void on_node_added(NodeId /*node*/) {}

 private:
  ValueId add_value(ValueType type, std::string_view name, NodeId producer);
  void settle_fed_attributes(Node& node) const;

  Graph& graph_;
  std::string origin_name_;
  std::string origin_device_;
};

}  // namespace weft
