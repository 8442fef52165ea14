#include "ops/index/blocks.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace weft {
namespace {

// Passes the sizes of single elements as constants, so that copying one is an instruction and not a call.
template <class Body>
void with_block_size(int64_t bytes, const Body& body) {
  switch (bytes) {
    case 0: break;
    case 1: body(std::integral_constant<int64_t, 1>()); break;
    case 2: body(std::integral_constant<int64_t, 2>()); break;
    case 4: body(std::integral_constant<int64_t, 4>()); break;
    case 8: body(std::integral_constant<int64_t, 8>()); break;
    case 12: body(std::integral_constant<int64_t, 12>()); break;
    case 16: body(std::integral_constant<int64_t, 16>()); break;
    default: body(bytes);
  }
}

}  // namespace

void copy_bytes(const std::byte* from, std::byte* to, int64_t bytes) {
  constexpr int64_t kLine = 64;
  for (const auto [begin, end] : Stretches(ceil_div(bytes, kLine)))
    std::memcpy(to + begin * kLine, from + begin * kLine, std::min(end * kLine, bytes) - begin * kLine);
}

void take_blocks(const std::byte* from, std::span<const int64_t> positions, int64_t block_bytes,
                 std::byte* to) {
  with_block_size(block_bytes, [=](auto bytes) {
    for (int64_t i = 0; i < std::ssize(positions); ++i)
      std::memcpy(to + i * bytes, from + positions[i] * bytes, bytes);
  });
}

void put_blocks(const std::byte* from, std::span<const int64_t> positions, int64_t block_bytes, std::byte* to,
                bool repeats) {
  const int64_t step = repeats ? 0 : block_bytes;
  with_block_size(block_bytes, [=](auto bytes) {
    for (const auto [begin, end] : Stretches(std::ssize(positions), block_bytes / 16)) {
      for (int64_t i = begin; i < end; ++i) std::memcpy(to + positions[i] * bytes, from + i * step, bytes);
    }
  });
}

void take_along(KernelContext& c, const Tensor& x, int axis, std::span<const int64_t> positions,
                std::byte* to) {
  const AxisSplit split(x.shape(), axis);
  const int64_t bytes = split.inner * element_size(x.dtype());
  const int64_t count = std::ssize(positions);
  if (bytes == 0) return;
  c.parallel_ranges(split.outer * count, kBytesPerTask / bytes, [&](int64_t begin, int64_t end, int) {
    int64_t first = begin % count;
    for (int64_t outer = begin / count; begin < end; ++outer, first = 0) {
      const int64_t length = std::min(count - first, end - begin);
      take_blocks(x.bytes() + outer * split.length * bytes, positions.subspan(first, length), bytes,
                  to + begin * bytes);
      begin += length;
    }
  });
}

void repeat_block(std::byte* data, int64_t block_bytes, int64_t count) {
  const int64_t total = block_bytes * count;
  for (int64_t done = block_bytes; done < total; done *= 2)
    copy_bytes(data, data + done, std::min(done, total - done));
}

void fill_elements(std::byte* to, int64_t count, const std::byte* element, int64_t element_bytes) {
  for (const Stretches::Range piece : Stretches(count)) {
    if (element == nullptr) {
      std::memset(to + piece.begin * element_bytes, 0, (piece.end - piece.begin) * element_bytes);
      continue;
    }
    with_block_size(element_bytes, [=](auto bytes) {
      for (int64_t i = piece.begin; i < piece.end; ++i) std::memcpy(to + i * bytes, element, bytes);
    });
  }
}

}  // namespace weft
