#include "ops/core/loops/strided.h"

#include <algorithm>
#include <cstring>

#include "ops/core/loops/block_copy.h"
#include "ops/core/loops/prefetch.h"
#include "ops/core/loops/tiling.h"

namespace weft {
namespace {

constexpr int64_t kTileBytes = 16384;
constexpr int64_t kRowsAhead = 2;
constexpr int64_t kLargestCachedBytes = 4 << 20;

using NarrowTiling = Tiling<kMaxOperands>;
using Tile = NarrowTiling::Tile;

/// Asks for all of one operand's tile at once, if its rows or its columns are contiguous. Met one by one,
/// short lines that lie far apart would each wait for memory.
[[gnu::always_inline]] inline void fetch_block(const Tile& tile, int operand, int64_t element_bytes) {
  const Block& block = tile.blocks[operand];
  const bool by_rows = block.column_stride == 1;
  if (!by_rows && block.row_stride != 1) return;
  const int64_t distance = (by_rows ? block.row_stride : block.column_stride) * element_bytes;
  for (int64_t line = 0; line < (by_rows ? tile.rows : tile.columns); ++line)
    prefetch<Cache::kL2>(block.data + line * distance, (by_rows ? tile.columns : tile.rows) * element_bytes);
}

/// Turns tiles into runs, through buffers on the stack of one thread.
class Stager {
 public:
  Stager(const NarrowTiling& tiling, int operand_count) : tiling_(tiling), operand_count_(operand_count) {}

  void run(const Tile& tile, FunctionRef<void(const Run&)> loop) {
    const bool joined = tile.columns < NarrowTiling::kShortRow && tile.rows > 1;
    std::array<Block, kMaxOperands> ready = tile.blocks;
    for (int k = 0; k < operand_count_; ++k) {
      if (!is_usable(tile, k, joined)) ready[k] = stage(tile, k);
    }
    Run run{joined ? tile.rows * tile.columns : tile.columns};
    for (int64_t row = 0; row < (joined ? 1 : tile.rows); ++row) {
      for (int k = 0; k < operand_count_; ++k) {
        run.data[k] = ready[k].data + row * ready[k].row_stride * tiling_.element_bytes(k);
        run.steps[k] = ready[k].column_stride;
        if (tiling_.crosses() && ready[k].data == tile.blocks[k].data && run.steps[k] == 1 &&
            row + kRowsAhead < tile.rows) {
          const int64_t bytes = tiling_.element_bytes(k);
          prefetch(ready[k].data + (row + kRowsAhead) * ready[k].row_stride * bytes, tile.columns * bytes);
        }
      }
      loop(run);
    }
    if (ready[0].data != tile.blocks[0].data) {
      copy_block(ready[0], tile.blocks[0], tile.rows, tile.columns, tiling_.element_bytes(0));
    }
  }

 private:
  struct Buffer {
    alignas(64) std::array<std::byte, kTileBytes> bytes;
    // What it holds. A broadcast input gives the same block to tile after tile.
    const std::byte* source = nullptr;
    int64_t rows = 0;
    int64_t columns = 0;
  };

  static bool is_usable(const Tile& tile, int operand, bool joined) {
    const Block& block = tile.blocks[operand];
    return (block.column_stride == 0 || block.column_stride == 1) &&
           (!joined || block.row_stride == block.column_stride * tile.columns);
  }

  Block stage(const Tile& tile, int operand) {
    Buffer& buffer = buffers_[operand];
    const Block& block = tile.blocks[operand];
    const Block staged{buffer.bytes.data(), tile.columns, 1};
    if (operand == 0) return staged;
    if (buffer.source != block.data || buffer.rows < tile.rows || buffer.columns != tile.columns) {
      copy_block(block, staged, tile.rows, tile.columns, tiling_.element_bytes(operand));
      buffer.source = block.data;
      buffer.rows = tile.rows;
      buffer.columns = tile.columns;
    }
    return staged;
  }

  const NarrowTiling& tiling_;
  int operand_count_;
  std::array<Buffer, kMaxOperands> buffers_;
};

/// The usual case, in which every operand is already one run.
void for_each_dense_run(std::span<const Tensor* const> operands, Workers& workers,
                        FunctionRef<void(const Run&)> loop) {
  workers.parallel_ranges(
      operands[0]->size(), NarrowTiling::kTaskElements, [&](int64_t first, int64_t last, int /*worker*/) {
        Run run{last - first};
        for (int k = 0; k < std::ssize(operands); ++k) {
          const Tensor& operand = *operands[k];
          run.steps[k] = operand.size() == operands[0]->size() ? 1 : 0;
          run.data[k] =
              operand.bytes() + (first == 0 ? 0 : first * run.steps[k] * element_size(operand.dtype()));
        }
        loop(run);
      });
}

}  // namespace

void for_each_run(const Tensor& output, std::span<const Tensor> inputs, Workers& workers,
                  FunctionRef<void(const Run&)> loop) {
  require(inputs.size() < kMaxOperands, ErrorCode::kInternal, "cannot walk ", inputs.size(),
          " inputs at once");
  if (output.size() == 0) return;
  std::array<const Tensor*, kMaxOperands> pointers{&output};
  bool dense = output.dense();
  for (size_t i = 0; i < inputs.size(); ++i) {
    pointers[i + 1] = &inputs[i];
    dense = dense && (inputs[i].size() <= 1 || (inputs[i].dense() && inputs[i].size() == output.size()));
  }
  const std::span operands(pointers.data(), inputs.size() + 1);
  if (dense) {
    for_each_dense_run(operands, workers, loop);
    return;
  }
  const NarrowTiling tiling(operands, kTileBytes);
  tiling.share(workers, [&](int64_t first, int64_t last) {
    Stager stager(tiling, static_cast<int>(operands.size()));
    for (int64_t index = first; index < last; ++index) stager.run(tiling.tile(index), loop);
  });
}

void copy_elements(const Tensor& from, const Tensor& to, Workers& workers) {
  if (to.size() == 0) return;
  if (from.dense() && to.dense()) {
    // Alone, long calls let the C library bypass the cache for a large copy.
    const int64_t grain = workers.threads() == 1 ? 32 << 20 : 16 * NarrowTiling::kTaskElements;
    workers.parallel_ranges(to.byte_size(), grain, [&](int64_t first, int64_t last, int /*worker*/) {
      std::memcpy(to.bytes() + first, from.bytes() + first, last - first);
    });
    return;
  }
  const NarrowTiling tiling(std::array{&to, &from}, kTileBytes);
  const bool outgrows_cache = to.byte_size() > kLargestCachedBytes;
  tiling.share(workers, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      const Tile tile = tiling.tile(index);
      if (outgrows_cache && tiling.crosses()) {
        for (int k = 0; k < 2; ++k) fetch_block(tile, k, tiling.element_bytes(k));
      }
      copy_block(tile.blocks[1], tile.blocks[0], tile.rows, tile.columns, tiling.element_bytes(0));
    }
  });
}

}  // namespace weft
