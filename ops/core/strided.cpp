#include "ops/core/strided.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "ops/core/block_copy.h"
#include "ops/core/prefetch.h"

namespace weft {
namespace {

constexpr int64_t kTaskElements = 16384;
constexpr int64_t kTileBytes = 16384;
/// A loop is not worth calling on fewer elements: shorter rows are joined into one run.
constexpr int64_t kShortRow = 96;
constexpr int64_t kRowsAhead = 2;
constexpr int64_t kLargestCachedBytes = 4 << 20;

/// The elements of a tile in each operand.
struct Tile {
  int64_t rows = 0;
  int64_t columns = 0;
  std::array<Block, kMaxOperands> blocks{};
};

/// Asks for all of one operand's tile at once, if its rows or its columns are contiguous. Met one by one,
/// short lines that lie far apart would each wait for memory.
[[gnu::always_inline]] inline void fetch_block(const Tile& tile, int operand, int64_t element_bytes) {
  const Block& block = tile.blocks[operand];
  const bool by_rows = block.column_stride == 1;
  if (!by_rows && block.row_stride != 1) return;
  const int64_t distance = (by_rows ? block.row_stride : block.column_stride) * element_bytes;
  for (int64_t line = 0; line < (by_rows ? tile.rows : tile.columns); ++line)
    prefetch<Cache::kSecond>(block.data + line * distance,
                             (by_rows ? tile.columns : tile.rows) * element_bytes);
}

/// Cuts operands into matrices that fit the first-level cache. Columns follow the output's memory order. Rows
/// follow that of an input which disagrees, if there is one, so that both use all of each cache line.
class Tiling {
 public:
  explicit Tiling(std::span<const Tensor* const> operands)
      : operand_count_(static_cast<int>(operands.size())), outer_(simplify_layout(operands)) {
    int64_t widest = 1;
    for (int k = 0; k < operand_count_; ++k) {
      data_[k] = operands[k]->bytes();
      element_bytes_[k] = element_size(operands[k]->dtype());
      widest = std::max(widest, element_bytes_[k]);
    }
    columns_ = outer_.extract(outer_.rank - 1);
    const int crossing = crossing_axis();
    crosses_ = crossing >= 0;
    rows_ = outer_.extract(crossing >= 0 ? crossing : plain_row_axis());
    const int64_t capacity = kTileBytes / widest;
    const int64_t wanted_rows = crossing >= 0 ? std::min(rows_.size, 64 / widest * 2) : 1;
    tile_columns_ = std::min(columns_.size, capacity / wanted_rows);
    tile_rows_ = std::min(rows_.size, capacity / tile_columns_);
    across_ = ceil_div(columns_.size, tile_columns_);
    down_ = ceil_div(rows_.size, tile_rows_);
  }

  int64_t element_bytes(int operand) const { return element_bytes_[operand]; }
  /// Whether an input disagrees, so that the rows of a tile are short and far apart.
  bool crosses() const { return crosses_; }

  /// Calls `work(first, last)` on ranges of tiles.
  template <class Work>
  void share(Workers& workers, const Work& work) const {
    workers.parallel_ranges(outer_.size() * down_ * across_, kTaskElements / (tile_rows_ * tile_columns_),
                            [&](int64_t first, int64_t last, int /*worker*/) { work(first, last); });
  }

  Tile tile(int64_t index) const {
    const int64_t column = index % across_ * tile_columns_;
    const int64_t row = index / across_ % down_ * tile_rows_;
    const PerOperand offsets = outer_.locate(index / across_ / down_);
    Tile tile{std::min(tile_rows_, rows_.size - row), std::min(tile_columns_, columns_.size - column)};
    for (int k = 0; k < operand_count_; ++k) {
      const int64_t offset = offsets[k] + row * rows_.strides[k] + column * columns_.strides[k];
      tile.blocks[k] = {data_[k] + offset * element_bytes_[k], rows_.strides[k], columns_.strides[k]};
    }
    return tile;
  }

 private:
  /// The axis along which an input is tighter than along the columns, or -1.
  int crossing_axis() const {
    for (int k = 1; k < operand_count_; ++k) {
      int tightest = -1;
      int64_t smallest = std::abs(columns_.strides[k]);
      for (int axis = 0; axis < outer_.rank; ++axis) {
        const int64_t stride = std::abs(outer_.axes[axis].strides[k]);
        if (stride == 0 || stride >= smallest) continue;
        smallest = stride;
        tightest = axis;
      }
      if (tightest >= 0 && outer_.axes[tightest].size * columns_.size >= kShortRow) return tightest;
    }
    return -1;
  }

  /// The innermost axis that gives tiles of a useful size, else the longest.
  int plain_row_axis() const {
    int longest = outer_.rank - 1;
    for (int axis = outer_.rank - 1; axis >= 0; --axis) {
      if (outer_.axes[axis].size * columns_.size >= kShortRow) return axis;
      if (outer_.axes[axis].size > outer_.axes[longest].size) longest = axis;
    }
    return longest;
  }

  int operand_count_;
  std::array<std::byte*, kMaxOperands> data_{};
  PerOperand element_bytes_;
  StridedLayout outer_;
  StridedAxis rows_;
  StridedAxis columns_;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  int64_t across_ = 0;
  int64_t down_ = 0;
  bool crosses_ = false;
};

/// Turns tiles into runs, through buffers on the stack of one thread.
class Stager {
 public:
  Stager(const Tiling& tiling, int operand_count) : tiling_(tiling), operand_count_(operand_count) {}

  void run(const Tile& tile, FunctionRef<void(const Run&)> loop) {
    const bool joined = tile.columns < kShortRow && tile.rows > 1;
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

  const Tiling& tiling_;
  int operand_count_;
  std::array<Buffer, kMaxOperands> buffers_;
};

/// The usual case, in which every operand is already one run.
void for_each_dense_run(std::span<const Tensor* const> operands, Workers& workers,
                        FunctionRef<void(const Run&)> loop) {
  workers.parallel_ranges(
      operands[0]->size(), kTaskElements, [&](int64_t first, int64_t last, int /*worker*/) {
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
  const Tiling tiling(operands);
  tiling.share(workers, [&](int64_t first, int64_t last) {
    Stager stager(tiling, static_cast<int>(operands.size()));
    for (int64_t index = first; index < last; ++index) stager.run(tiling.tile(index), loop);
  });
}

void copy_elements(const Tensor& from, const Tensor& to, Workers& workers) {
  if (to.size() == 0) return;
  if (from.dense() && to.dense()) {
    // Alone, long calls let the C library bypass the cache for a large copy.
    const int64_t grain = workers.threads() == 1 ? 32 << 20 : 16 * kTaskElements;
    workers.parallel_ranges(to.byte_size(), grain, [&](int64_t first, int64_t last, int /*worker*/) {
      std::memcpy(to.bytes() + first, from.bytes() + first, last - first);
    });
    return;
  }
  const Tiling tiling(std::array{&to, &from});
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
