#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

/// A matrix in memory. Its strides count elements.
struct Block {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// Copies a matrix of elements of 1, 2, 4, 8 or 16 bytes. Transposes in registers where the layouts call for
/// it.
void copy_block(const Block& from, const Block& to, int64_t rows, int64_t columns, int64_t element_bytes);

}  // namespace weft
