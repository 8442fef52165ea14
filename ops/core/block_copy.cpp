#include "ops/core/block_copy.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weft {
namespace {

/// Sixteen bytes, which SSE2 and NEON both have. Copies wait for memory, so wider vectors would gain little.
template <class T>
struct Register {
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr int kLanes = 16 / sizeof(T);
};

template <class T>
std::byte* at(const Block& block, int64_t row, int64_t column) {
  return block.data +
         (row * block.row_stride + column * block.column_stride) * static_cast<int64_t>(sizeof(T));
}

/// Interleaves the lanes of `a` and `b`, starting at lane kFirst of each.
template <size_t kFirst, class Vector, size_t... kLane>
Vector interleave(Vector a, Vector b, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * sizeof...(kLane))...);
}

/// Transposes a square with a register for each line: log2(n) perfect shuffles do it.
template <class T>
[[gnu::always_inline]] inline void transpose_square(const std::byte* from, int64_t from_step, std::byte* to,
                                                    int64_t to_step) {
  using Vector = typename Register<T>::Vector;
  constexpr int kLanes = Register<T>::kLanes;
  Vector lines[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) std::memcpy(&lines[i], from + i * from_step, sizeof(Vector));
#pragma GCC unroll 4
  for (int done = 1; done < kLanes; done *= 2) {
    Vector mixed[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; i += 2) {
      const Vector upper = lines[i / 2];
      const Vector lower = lines[(i + kLanes) / 2];
      mixed[i] = interleave<0>(upper, lower, std::make_index_sequence<kLanes>());
      mixed[i + 1] = interleave<kLanes / 2>(upper, lower, std::make_index_sequence<kLanes>());
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) lines[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) std::memcpy(to + i * to_step, &lines[i], sizeof(Vector));
}

/// From contiguous columns to contiguous rows. The last square of each direction overlaps its neighbour.
template <class T>
void transpose(Block from, Block to, int64_t rows, int64_t columns) {
  constexpr int64_t kLanes = Register<T>::kLanes;
  constexpr int64_t kBytes = sizeof(T);
  for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
    const int64_t row = std::min(next_row, rows - kLanes);
    const std::byte* source = at<T>(from, row, 0);
    std::byte* target = at<T>(to, row, 0);
    for (int64_t next_column = 0; next_column < columns; next_column += kLanes) {
      const int64_t column = std::min(next_column, columns - kLanes);
      transpose_square<T>(source + column * from.column_stride * kBytes, from.column_stride * kBytes,
                          target + column * kBytes, to.row_stride * kBytes);
    }
  }
}

/// Fills rows, each with one element, a register at a time.
template <class T>
void repeat(Block from, Block to, int64_t rows, int64_t columns) {
  constexpr int64_t kLanes = Register<T>::kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    T element;
    std::memcpy(&element, at<T>(from, row, 0), sizeof(T));
    const auto repeated = typename Register<T>::Vector{} + element;
    std::byte* target = at<T>(to, row, 0);
    for (int64_t column = 0; column < columns; column += kLanes) {
      std::memcpy(target + std::min(column, columns - kLanes) * sizeof(T), &repeated, sizeof(repeated));
    }
  }
}

template <size_t kFirst, size_t kTimes, class Vector, size_t... kLane>
Vector stretch(Vector x, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(x, x, ((kFirst + kLane) / kTimes)...);
}

/// Writes each of some contiguous elements once for each kCopy, as a mask is spread over a pixel's channels.
/// Returns how many it did, which is whole registers.
template <class T, size_t... kCopy>
int64_t repeat_each(const std::byte* from, std::byte* to, int64_t count,
                    std::index_sequence<kCopy...> /*copies*/) {
  using Vector = typename Register<T>::Vector;
  constexpr int kLanes = Register<T>::kLanes;
  for (int64_t left = count / kLanes; left > 0;
       --left, from += sizeof(Vector), to += sizeof...(kCopy) * sizeof(Vector)) {
    Vector x;
    std::memcpy(&x, from, sizeof x);
    const auto write = [&](size_t copy, Vector part) {
      std::memcpy(to + copy * sizeof part, &part, sizeof part);
    };
    (write(kCopy, stretch<kCopy * kLanes, sizeof...(kCopy)>(x, std::make_index_sequence<kLanes>())), ...);
  }
  return count / kLanes * kLanes;
}

Block transposed(const Block& block) { return {block.data, block.column_stride, block.row_stride}; }

template <class T>
void copy_each(Block from, Block to, int64_t rows, int64_t columns) {
  if (columns < std::min<int64_t>(rows, 8)) {  // Keep the long loop inside.
    from = transposed(from);
    to = transposed(to);
    std::swap(rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(at<T>(to, row, column), at<T>(from, row, column), sizeof(T));
    }
  }
}

template <class T>
void copy_typed(Block from, Block to, int64_t rows, int64_t columns) {
  if constexpr (sizeof(T) == 4) {
    if (from.column_stride == 0 && from.row_stride == 1 && to.column_stride == 1 &&
        to.row_stride == columns && (columns == 2 || columns == 3)) {
      const int64_t done = columns == 2
                               ? repeat_each<T>(from.data, to.data, rows, std::make_index_sequence<2>())
                               : repeat_each<T>(from.data, to.data, rows, std::make_index_sequence<3>());
      from.data = at<T>(from, done, 0);
      to.data = at<T>(to, done, 0);
      rows -= done;
    }
  }
  const bool whole_registers = to.column_stride == 1 && columns >= Register<T>::kLanes;
  if (whole_registers && from.column_stride == 0) {
    repeat<T>(from, to, rows, columns);
  } else if (whole_registers && from.row_stride == 1 && rows >= Register<T>::kLanes) {
    transpose<T>(from, to, rows, columns);
  } else {
    copy_each<T>(from, to, rows, columns);
  }
}

}  // namespace

void copy_block(const Block& from, const Block& to, int64_t rows, int64_t columns, int64_t element_bytes) {
  if (from.column_stride == 1 && to.column_stride == 1 && columns >= 8) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(to.data + row * to.row_stride * element_bytes,
                  from.data + row * from.row_stride * element_bytes, columns * element_bytes);
    }
    return;
  }
  switch (element_bytes) {
    case 1: copy_typed<uint8_t>(from, to, rows, columns); break;
    case 2: copy_typed<uint16_t>(from, to, rows, columns); break;
    case 4: copy_typed<uint32_t>(from, to, rows, columns); break;
    case 8: copy_typed<uint64_t>(from, to, rows, columns); break;
    default: copy_each<Register<uint64_t>::Vector>(from, to, rows, columns); break;
  }
}

}  // namespace weft
