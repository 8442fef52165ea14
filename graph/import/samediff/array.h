#pragma once

#include <cstdint>
#include <string_view>

#include "ops/core/attribute.h"
#include "ops/core/tensor/tensor.h"

namespace weft::samediff {

/// An array as the file has it. It is checked only when decoded, so one that is not needed does no harm.
struct Array {
  Ints shape_info;
  std::string_view bytes;
  int64_t type = 0;
  bool big_endian = false;
};

/// The dtype that has this number in the format, or kUndefined if Weft has none.
DType find_dtype(int64_t type);
/// Fails if Weft has none.
DType dtype_of(int64_t type);

/// A dense copy in the host's byte order. An empty array's own type is unreliable, hence `type_if_empty`.
Tensor decode_array(const Array& array, int64_t type_if_empty);

/// The text of an array of one string, or "" if it is something else.
std::string_view decode_string(const Array& array);

}  // namespace weft::samediff
