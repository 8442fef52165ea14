#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "ops/core/loops/block_copy.h"
#include "ops/core/loops/parallel.h"
#include "ops/core/loops/strided_layout.h"
#include "ops/core/tensor/tensor.h"

namespace weft {

/// Cuts operands into matrices. Columns follow the output's memory order. Rows
/// follow that of an input which disagrees, if there is one, so that both use all of each cache line.
template <int kOperands>
class Tiling {
 public:
  static constexpr int64_t kTaskElements = 16384;
  /// A loop is not worth calling on fewer elements: shorter rows are joined into one run.
  static constexpr int64_t kShortRow = 96;

  /// The elements of a tile in each operand.
  struct Tile {
    int64_t rows = 0;
    int64_t columns = 0;
    std::array<Block, kOperands> blocks{};
  };

  /// No operand's tile is larger than `tile_bytes`.
  Tiling(std::span<const Tensor* const> operands, int64_t tile_bytes)
      : operand_count_(static_cast<int>(operands.size())), outer_(simplify_layout<kOperands>(operands)) {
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
    const int64_t capacity = tile_bytes / widest;
    const int64_t wanted_rows = crossing >= 0 ? std::min(rows_.size, 64 / widest * 2) : 1;
    tile_columns_ = std::min(columns_.size, capacity / wanted_rows);
    tile_rows_ = std::min(rows_.size, capacity / tile_columns_);
    across_ = ceil_div(columns_.size, tile_columns_);
    down_ = ceil_div(rows_.size, tile_rows_);
    for (int k = 0; k < operand_count_; ++k)
      goes_down_ = goes_down_ || (rows_.strides[k] == 0 && columns_.strides[k] != 0);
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
    const int64_t column = (goes_down_ ? index / down_ : index) % across_ * tile_columns_;
    const int64_t row = (goes_down_ ? index : index / across_) % down_ * tile_rows_;
    const PerOperandOf<kOperands> offsets = outer_.locate(index / across_ / down_);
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
  std::array<std::byte*, kOperands> data_{};
  PerOperandOf<kOperands> element_bytes_;
  StridedLayoutOf<kOperands> outer_;
  StridedAxisOf<kOperands> rows_;
  StridedAxisOf<kOperands> columns_;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  int64_t across_ = 0;
  int64_t down_ = 0;
  bool crosses_ = false;
  bool goes_down_ =
      false;  // Before it goes across, so that an input which all rows share stays in the cache.
};

}  // namespace weft
