#include "ops/reduce/folding.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "ops/reduce/reduction_layout.h"

namespace weft {
namespace {

constexpr int64_t kTaskElements = 32768;
constexpr int64_t kMostColumns = 512;
/// With fewer groups of outputs than this, each is folded in parts, so that threads have work to share.
constexpr int64_t kEnoughTasks = 16;

/// Works on groups of outputs that are neighbours along the tightest kept axis, the columns. The rows are the
/// tightest reduced axis.
class Walk {
 public:
  Walk(KernelContext& c, const Folding& folding)
      : c_(c),
        folding_(folding),
        element_bytes_(element_size(c.dtype())),
        layout_(reduction_layout(c.input(), reduced_axes(c.attrs(), c.input().rank()))),
        count_(layout_.reduced.size()),
        columns_(layout_.kept.extract(layout_.kept.rank - 1)),
        rows_(layout_.reduced.extract(layout_.reduced.rank - 1)),
        width_(group_width()),
        groups_(layout_.kept.size() * ceil_div(columns_.size, width_)) {}

  void run() const {
    // A deadline is noticed between tasks, so none is very long.
    constexpr int64_t kLongestTask = 1 << 20;
    const int64_t part_length = std::clamp(ceil_div(count_, ceil_div(kEnoughTasks, groups_)),
                                           kTaskElements / width_, kLongestTask / width_);
    if (part_length >= count_) {
      run_whole();
    } else {
      run_in_parts(part_length);
    }
  }

 private:
  struct Group {
    PerOperand offsets;
    int64_t width;
  };

  int64_t group_width() const {
    const bool rows_are_tighter = rows_.size > 1 && rows_.strides[0] < columns_.strides[0];
    const int64_t wanted =
        rows_are_tighter ? std::clamp<int64_t>(kTaskElements / count_, 1, kMostColumns) : kMostColumns;
    return std::min(wanted, columns_.size);
  }

  Group group(int64_t index) const {
    const int64_t across = ceil_div(columns_.size, width_);
    const int64_t column = index % across * width_;
    Group group{layout_.kept.locate(index / across), std::min(width_, columns_.size - column)};
    for (int k = 0; k < 2; ++k) group.offsets[k] += column * columns_.strides[k];
    return group;
  }

  /// Folds the elements [first, last) of each output in a group.
  void fold(const Group& group, int64_t first, int64_t last, void* states) const {
    folding_.start(states, group.width);
    while (first < last) {
      const int64_t row = first % rows_.size;
      const int64_t rows = std::min(rows_.size - row, last - first);
      const int64_t offset =
          group.offsets[0] + layout_.reduced.locate(first / rows_.size)[0] + row * rows_.strides[0];
      const Block block{c_.input().bytes() + offset * element_bytes_, rows_.strides[0], columns_.strides[0]};
      folding_.fold(states, block, rows, group.width);
      first += rows;
    }
  }

  void finish(const Group& group, const void* states) const {
    folding_.finish(states, c_.output().bytes() + group.offsets[1] * element_bytes_, columns_.strides[1],
                    group.width, count_);
  }

  void run_whole() const {
    c_.parallel_ranges(groups_, kTaskElements / width_ / (count_ + 1),
                       [&](int64_t first, int64_t last, int /*worker*/) {
                         alignas(64) std::array<std::byte, kMostColumns * Folding::kLargestState> states;
                         for (int64_t index = first; index < last; ++index) {
                           const Group outputs = group(index);
                           fold(outputs, 0, count_, states.data());
                           finish(outputs, states.data());
                         }
                       });
  }

  void run_in_parts(int64_t part_length) const {
    const int64_t parts = ceil_div(count_, part_length);
    const int64_t part_bytes = round_up(width_ * folding_.state_bytes, 64);  // Threads share no cache line.
    auto* states = c_.scratch<std::byte>(groups_ * parts * part_bytes);
    c_.parallel_for(groups_ * parts, [&](int64_t task, int /*worker*/) {
      const int64_t first = task % parts * part_length;
      fold(group(task / parts), first, std::min(first + part_length, count_), states + task * part_bytes);
    });
    for (int64_t index = 0; index < groups_; ++index) {
      const Group outputs = group(index);
      std::byte* totals = states + index * parts * part_bytes;
      for (int64_t part = 1; part < parts; ++part)
        folding_.merge(totals, totals + part * part_bytes, outputs.width);
      finish(outputs, totals);
    }
  }

  KernelContext& c_;
  const Folding& folding_;
  int64_t element_bytes_;
  ReductionLayout layout_;  // Without the columns and the rows.
  int64_t count_;           // The elements behind each output.
  StridedAxis columns_;
  StridedAxis rows_;
  int64_t width_;
  int64_t groups_;
};

}  // namespace

void fold_axes(KernelContext& c, const Folding& folding) { Walk(c, folding).run(); }

}  // namespace weft
