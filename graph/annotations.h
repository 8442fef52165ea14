#pragma once

#include <map>
#include <string>
#include <vector>

#include "ops/core/tensor/tensor.h"

namespace weft {

/// What a file says of itself, and of its inputs and outputs by their names. No pass reads it.
struct Annotations {
  struct StatedShape {
    Shape sizes;                     ///< -1 where there is no number.
    std::vector<std::string> names;  ///< One for each axis, which may be "".
  };

  /// The keys are those of weft_model_provenance.
  std::map<std::string, std::string, std::less<>> provenance;
  std::map<std::string, StatedShape, std::less<>> stated_shapes;
  /// Of a matrix whose rows stand for maps: the key of each column, as int64 or strings.
  std::map<std::string, Tensor, std::less<>> map_keys;
};

}  // namespace weft
