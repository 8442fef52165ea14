// What the ops with subgraphs share.
#pragma once

#include <string_view>

#include "ops/core/op.h"

namespace weft {

/// The type of a value that may be either. Fails, naming `what`, if their dtypes or kinds differ.
ValueType either(const ValueType& a, const ValueType& b, std::string_view what);

/// Checks that the node's inputs from `first_input` on suit the subgraph's from `first_parameter` on.
void check_arguments(const ShapeContext& c, int first_input, const Signature& subgraph, int first_parameter);

/// Checks that a value is one element of this dtype, as far as its shape is known.
void check_single(const ValueType& type, DType dtype, std::string_view what);

/// The element of a tensor that must have just one.
template <class T>
T single(const Tensor& tensor, std::string_view what) {
  require(tensor.size() == 1, what, " is ", tensor, "; expected one element");
  return *tensor.data<T>();
}

}  // namespace weft
