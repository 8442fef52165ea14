#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/elementwise/narrow_types.h"

namespace weft {

/// Converts arrays from one dtype to another, as `convert` in ops/elementwise/convert.h does each element.
/// Elements narrower than a byte are unpacked.
class Converter {
 public:
  Converter(DType from, DType to, Narrowing narrowing = {});

  /// With a `step` of 0 the source is one element, repeated. The arrays may be the same memory.
  void operator()(const void* from, int64_t step, void* to, int64_t count) const;

  using Stage = void (*)(const void* from, void* to, int64_t count, Narrowing narrowing);

 private:
  Stage widen_ = nullptr;  // To the carrier type. Null where one stage is enough.
  Stage finish_ = nullptr;
  int64_t from_bytes_;
  int64_t to_bytes_;
  Narrowing narrowing_;
};

}  // namespace weft
