// Moving runs of bytes, whatever dtype they hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/core/kernel_context.h"
#include "ops/core/tensor/axis_split.h"

namespace weft {

/// About how many bytes a thread should move at a time.
constexpr int64_t kBytesPerTask = int64_t{1} << 16;

/// As memcpy, with checkpoints.
void copy_bytes(const std::byte* from, std::byte* to, int64_t bytes);

/// Block i of `to` becomes block positions[i] of `from`.
void take_blocks(const std::byte* from, std::span<const int64_t> positions, int64_t block_bytes,
                 std::byte* to);
/// Block positions[i] of `to` becomes block i of `from`, in that order; or its first, if that `repeats`.
void put_blocks(const std::byte* from, std::span<const int64_t> positions, int64_t block_bytes, std::byte* to,
                bool repeats = false);

/// Writes the slices of `x` at these positions on `axis` to `to`, on all threads.
void take_along(KernelContext& c, const Tensor& x, int axis, std::span<const int64_t> positions,
                std::byte* to);

/// Repeats the first block of `data` until there are `count` of them.
void repeat_block(std::byte* data, int64_t block_bytes, int64_t count);
/// Writes `count` copies of an element, or zeros if it is null.
void fill_elements(std::byte* to, int64_t count, const std::byte* element, int64_t element_bytes);

}  // namespace weft
