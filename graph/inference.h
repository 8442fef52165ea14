// Type and shape inference for one node, which also follows the elements of short integer tensors: so that a
// reshape to [shape(x)[0], -1, 12, 32] is known to keep x's batch size.
#pragma once

#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace weft {

/// The types of the outputs of `node`, whose attributes are complete and whose operands are in `graph`.
std::vector<ValueType> infer_node(const Graph& graph, const Node& node, int output_count);

/// The floating-point operations of a node, or 0 if its sizes are not fixed.
double count_flops(const Graph& graph, const Node& node);

/// What the node does with an axis of one of its inputs.
AxisFlow follow_axis(const Graph& graph, const Node& node, int input, int axis);

/// The type of a constant, with its elements if they are worth following.
ValueType constant_type(const Tensor& tensor);

/// Whether `value` has the dtype, the kind, the rank and each numbered size of `type`.
bool conforms(const Tensor& value, const ValueType& type);

/// The value itself if inference knows every element, else an undefined tensor.
Tensor known_elements(const ValueType& type);

/// The attribute `name` of `op`, as fed from `tensor`.
Attribute fed_attribute(const OpDef& op, std::string_view name, const Tensor& tensor);

/// The node's attributes, with each fed one read from `tensor_of` its value.
Attributes with_fed_values(const Node& node, FunctionRef<const Tensor&(ValueId)> tensor_of);

}  // namespace weft
