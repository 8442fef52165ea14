#include "ops/control/subgraph_types.h"

#include <algorithm>

namespace weft {

ValueType either(const ValueType& a, const ValueType& b, std::string_view what) {
  require(a.dtype == b.dtype && a.kind == b.kind, what, " is both ", a, " and ", b, "; expected one type");
  ValueType type(a.dtype);
  type.kind = a.kind;
  type.optional = a.optional || b.optional;
  type.ranked = a.ranked && b.ranked && a.rank() == b.rank();
  for (int axis = 0; type.ranked && axis < a.rank(); ++axis) {
    type.dims.push_back(a.dims[axis] == b.dims[axis] ? a.dims[axis] : Dim::unknown());
  }
  return type;
}

void check_arguments(const ShapeContext& c, int first_input, const Signature& subgraph, int first_parameter) {
  const int count = std::max(c.input_count() - first_input, 0);
  require(std::ssize(subgraph.inputs) == first_parameter + count, "a subgraph has ", subgraph.inputs.size(),
          " inputs; expected ", first_parameter + count);
  for (int i = 0; i < count; ++i) {
    const ValueType& argument = c.input(first_input + i);
    const ValueType& parameter = subgraph.inputs[first_parameter + i];
    require(argument.dtype == parameter.dtype && argument.kind == parameter.kind, "input ", first_input + i,
            " is ", argument, ", but the subgraph takes ", parameter);
  }
}

void check_single(const ValueType& type, DType dtype, std::string_view what) {
  require(type.plain() && type.dtype == dtype && !(type.ranked && differs(product(type.dims), 1)), what,
          " is ", type, "; expected one ", dtype);
}

}  // namespace weft
