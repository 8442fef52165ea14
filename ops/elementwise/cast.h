#pragma once

#include "ops/core/attribute.h"
#include "ops/elementwise/narrow_types.h"

namespace weft {

/// What the attributes of a `cast` ask for.
inline Narrowing narrowing_of(const Attributes& attrs) {
  const std::string_view mode = attrs.get_string("roundMode");
  return {attrs.get_bool("saturate"), mode == "up"     ? RoundMode::kUp
                                      : mode == "down" ? RoundMode::kDown
                                                       : RoundMode::kNearest};
}

}  // namespace weft
