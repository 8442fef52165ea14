// Reading the arithmetic that exporters write, whichever way round its operands are.
#pragma once

#include <optional>

#include "graph/rewriter.h"

namespace weft {

/// A value and a constant number that one node combines.
struct WithNumber {
  ValueId value;
  double number;
};

/// `node`, which may be null, as value * number. The number's shape adds no axes to the value's.
std::optional<WithNumber> as_scaling(const Rewriter& r, const Node* node);
/// The same, as value + number.
std::optional<WithNumber> as_offset(const Rewriter& r, const Node* node);
/// The same, as value to the power of number.
std::optional<WithNumber> as_power(const Rewriter& r, const Node* node);

/// The axis of its input that each axis of a `transpose` comes from.
Shape permutation(const Rewriter& r, const Node& transpose);

/// Whether `part` certainly broadcasts to `whole` and leaves it as it is.
bool broadcasts_into(const Dims& part, const Dims& whole);

}  // namespace weft
