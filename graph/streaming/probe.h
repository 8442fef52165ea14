#pragma once

#include <vector>

#include "graph/builder.h"

namespace weft::streaming {

/// A graph as it is for inputs of given shapes, with all shape arithmetic done. What differs between the
/// probes for two lengths of signal depends on the length. Values and nodes are asked for by their original
/// ids.
class Probe {
 public:
  Probe(const Graph& whole, const std::vector<Shape>& input_shapes);

  const ValueType& type(ValueId value) const { return builder_.type(values_[value]); }
  /// Throws NotYetKnown if it depends on the data.
  Shape shape(ValueId value) const { return to_shape(type(value).shape()); }
  /// Null unless it follows from constants and shapes, and was small enough to compute.
  const Tensor* constant(ValueId value) const { return builder_.constant_of(values_[value]); }
  const Attributes& attrs(NodeId node) const { return graph_.nodes[node].attrs; }
  AxisFlow follow_axis(NodeId node, int input, int axis) const;

 private:
  std::vector<Tensor> known_outputs(const Node& node) const;

  Graph graph_;
  GraphBuilder builder_{graph_};
  std::vector<ValueId> values_;
};

}  // namespace weft::streaming
