// To Weft, a map is a row of a matrix, with a column for each of the keys that the model knows.
#pragma once

#include "stand_in/value.h"

namespace weft::ort {

/// From a map, or a sequence of them. Other keys are left out.
Value to_matrix(const Value& maps, const weft_value_info& input);
/// A sequence of maps, whose keys are in order.
Value to_maps(const Value& matrix, const weft_tensor& keys);

}  // namespace weft::ort
