#include "ops/core/loops/block_copy.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include "ops/core/loops/vectorized.h"

namespace weft {
namespace {

constexpr int64_t kLongRow = 16;

/// Sixteen bytes, which SSE2 and NEON both have, or with AVX2 a pair of those.
template <class T, int kHalves = 1>
struct Register {
  using Vector [[gnu::vector_size(16 * kHalves)]] = T;
  static constexpr int kLanes = 16 / sizeof(T);  ///< Of each half.
};

template <class T>
std::byte* at(const Block& block, int64_t row, int64_t column) {
  return block.data +
         (row * block.row_stride + column * block.column_stride) * static_cast<int64_t>(sizeof(T));
}

/// Interleaves the lanes of `a` and `b` within each half, starting at lane kFirst.
template <size_t kFirst, size_t kLanes, class Vector, size_t... kLane>
[[gnu::always_inline]] inline void interleave(const Vector& a, const Vector& b, Vector& mixed,
                                              std::index_sequence<kLane...> /*lanes*/) {
  mixed = __builtin_shufflevector(
      a, b, (kLane / kLanes * kLanes + kFirst + kLane % kLanes / 2 + kLane % 2 * sizeof...(kLane))...);
}

template <class Half, class Vector, size_t... kLane>
[[gnu::always_inline]] inline void join(const Half& low, const Half& high, Vector& both,
                                        std::index_sequence<kLane...> /*lanes*/) {
  both = __builtin_shufflevector(low, high, kLane...);
}

/// Transposes a square in each half of some registers: log2(n) perfect shuffles do it.
template <class T, int kHalves>
[[gnu::always_inline]] inline void transpose_squares(const std::byte* from, int64_t from_step, std::byte* to,
                                                     int64_t to_step) {
  using Vector = typename Register<T, kHalves>::Vector;
  constexpr int kLanes = Register<T>::kLanes;
  constexpr auto kAll = std::make_index_sequence<size_t{kHalves} * kLanes>();
  Vector lines[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    using Half = typename Register<T>::Vector;
    join(load_unaligned<Half>(from + i * from_step, 0),
         load_unaligned<Half>(from + (i + (kHalves - 1) * kLanes) * from_step, 0), lines[i], kAll);
  }
#pragma GCC unroll 4
  for (int done = 1; done < kLanes; done *= 2) {
    Vector mixed[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; i += 2) {
      interleave<0, kLanes>(lines[i / 2], lines[(i + kLanes) / 2], mixed[i], kAll);
      interleave<kLanes / 2, kLanes>(lines[i / 2], lines[(i + kLanes) / 2], mixed[i + 1], kAll);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) lines[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) std::memcpy(to + i * to_step, &lines[i], sizeof(Vector));
}

/// From contiguous columns to contiguous rows, down strips that are two cache lines of the target wide. The
/// last square of each direction overlaps its neighbour.
template <class T, int kHalves>
void transpose_strips(Block from, Block to, int64_t rows, int64_t columns) {
  constexpr int64_t kLanes = Register<T>::kLanes;
  constexpr int64_t kWidth = kHalves * kLanes;
  constexpr int64_t kBytes = sizeof(T);
  const int64_t strip = rows <= 2 * kLanes ? columns : 128 / kBytes;
  for (int64_t first = 0; first < columns; first += strip) {
    const int64_t end = std::min(first + strip, columns);
    for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
      const int64_t row = std::min(next_row, rows - kLanes);
      const std::byte* source = at<T>(from, row, 0);
      std::byte* target = at<T>(to, row, 0);
      for (int64_t next_column = first; next_column < end; next_column += kWidth) {
        const int64_t column = std::min(next_column, columns - kWidth);
        transpose_squares<T, kHalves>(source + column * from.column_stride * kBytes,
                                      from.column_stride * kBytes, target + column * kBytes,
                                      to.row_stride * kBytes);
      }
    }
  }
}

template <class T>
void transpose(Block from, Block to, int64_t rows, int64_t columns) {
#if defined(__x86_64__)
  if (columns >= 2 * Register<T>::kLanes && simd::active_target() != simd::Target::kBaseline)
    return with_avx2([=] { transpose_strips<T, 2>(from, to, rows, columns); });
#endif
  transpose_strips<T, 1>(from, to, rows, columns);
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

/// Calls `body` with a size of 2, 3, 4 or 8 as a constant, for which the compiler finds shuffles.
template <class Body>
bool with_small_size(int64_t size, const Body& body) {
  switch (size) {
    case 2: body(std::integral_constant<int64_t, 2>()); return true;
    case 3: body(std::integral_constant<int64_t, 3>()); return true;
    case 4: body(std::integral_constant<int64_t, 4>()); return true;
    case 8: body(std::integral_constant<int64_t, 8>()); return true;
    default: return false;
  }
}

/// Rows whose elements are a few apart become contiguous, as a pixel's channels become planes.
template <class T>
bool deinterleave(Block from, Block to, int64_t rows, int64_t columns) {
  if (to.column_stride != 1 || columns < kLongRow) return false;
  return with_small_size(from.column_stride, [=](auto step) {
    vectorized([=] {
      for (int64_t row = 0; row < rows; ++row) {
        const std::byte* source = at<T>(from, row, 0);
        std::byte* target = at<T>(to, row, 0);
        WEFT_LANES for (int64_t i = 0; i < columns; ++i)
            store_unaligned(load_unaligned<T>(source, i * step), target, i);
      }
    });
  });
}

template <class T, int64_t... kColumn>
void interleave_each(Block from, std::byte* to, int64_t rows,
                     std::integer_sequence<int64_t, kColumn...> /*columns*/) {
  vectorized([=] {
    WEFT_LANES for (int64_t i = 0; i < rows; ++i) {
      (store_unaligned(load_unaligned<T>(from.data, i + kColumn * from.column_stride), to,
                       i * int64_t{sizeof...(kColumn)} + kColumn),
       ...);
    }
  });
}

/// The reverse, for a few contiguous columns, which may be one and the same.
template <class T>
bool interleave_columns(Block from, Block to, int64_t rows, int64_t columns) {
  return from.row_stride == 1 && to.column_stride == 1 && to.row_stride == columns && rows >= kLongRow &&
         with_small_size(columns, [=](auto count) {
           interleave_each<T>(from, to.data, rows, std::make_integer_sequence<int64_t, count>());
         });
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
  if (columns == 1 || (to.row_stride == 1 && to.column_stride != 1)) {
    from = transposed(from);
    to = transposed(to);
    std::swap(rows, columns);
  }
  const bool has_squares =
      from.row_stride == 1 && std::min(rows, columns) >= std::max(4, Register<T>::kLanes);
  if (!has_squares &&
      (deinterleave<T>(from, to, rows, columns) || interleave_columns<T>(from, to, rows, columns)))
    return;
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
  if (from.column_stride == 1 && to.column_stride == 1 && (columns >= 8 || columns * element_bytes >= 32)) {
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
