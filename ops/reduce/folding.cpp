#include "ops/reduce/folding.h"
#include <tuple>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "ops/pointwise/walks.h"
#include "ops/reduce/reduction_layout.h"

namespace weft {
namespace {

constexpr int64_t kTaskElements = 32768;
constexpr int64_t kMostColumns = 512;
/// With fewer groups of outputs than this, each is folded in parts, so that threads have work to share.
constexpr int64_t kEnoughTasks = 16;

/// Fewer contiguous columns, or rows, do not fill the vectors of a fold.
constexpr int64_t kFewestColumns = 16;
constexpr int64_t kFewestRows = 32;
/// What a prologue computes at a time.
constexpr int64_t kPrologueBytes = 16 * 1024;

/// Operand 0 is the input and operand 1 the output, as in ReductionLayout. The inputs of a prologue follow;
/// the first operand then only sets the order, as the largest of them would.
template <int kOperands>
struct Layouts {
  Layouts(const KernelContext& c, const ReductionSettings& settings) {
    Shape kept_shape = settings.shape;
    Shape reduced_shape = settings.shape;
    for (int axis = 0; axis < kept_shape.size(); ++axis)
      (settings.reduced[axis] ? kept_shape : reduced_shape)[axis] = 1;
    const auto strides_of = [&](const Tensor& x) {
      return broadcast_strides(x.shape(), x.strides(), settings.shape);
    };
    std::array<Strides, kOperands> strides{
        strides_of(*std::ranges::max_element(c.inputs(), {}, &Tensor::size)),
        broadcast_strides(kept_shape, dense_strides(kept_shape), kept_shape)};
    size_t count = 2;
    for (int input = 0; settings.prologue != nullptr && input < c.input_count(); ++input)
      strides[count++] = strides_of(c.input(input));
    kept = simplify_layout<kOperands>(kept_shape, std::span(strides).first(count));
    reduced = simplify_layout<kOperands>(reduced_shape, std::span(strides).first(count));
  }

  StridedLayoutOf<kOperands> kept;
  StridedLayoutOf<kOperands> reduced;
};

/// Works on groups of outputs that are neighbours along the tightest kept axis, the columns. The rows are the
/// tightest reduced axis.
template <int kOperands>
class Walk {
 public:
  Walk(KernelContext& c, const ReductionSettings& settings, const Folding& folding)
      : c_(c),
        folding_(folding),
        prologue_(settings.prologue.get()),
        element_bytes_(element_size(c.output().dtype())),
        layout_(c, settings),
        count_(layout_.reduced.size()),
        columns_(layout_.kept.extract(column_axis())),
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
  using Offsets = PerOperandOf<kOperands>;

  struct Group {
    Offsets offsets;
    int64_t width;
  };

  /// The tightest kept axis, unless that and what is reduced are both short.
  int column_axis() const {
    const auto& kept = layout_.kept;
    const int last = kept.rank - 1;
    const bool is_short = kept.axes[last].size < kFewestColumns && count_ * kept.axes[last].size < 256;
    return is_short && last > 0 && kept.axes[last - 1].size >= kFewestColumns ? last - 1 : last;
  }

  /// Folds a matrix of any strides, through a copy if it has no long and contiguous direction.
  void fold_block(std::byte* states, Block x, int64_t rows, int64_t columns) const {
    if (columns == 1) x.column_stride = 0;
    if ((x.column_stride == 1 && columns >= kFewestColumns) || (x.row_stride == 1 && rows >= kFewestRows))
      return folding_.fold(states, x, rows, columns);
    alignas(64) std::array<std::byte, kPrologueBytes> copy;
    const int64_t band = std::min(rows, kPrologueBytes / element_bytes_ / columns);
    const bool by_rows = columns >= kFewestColumns || band < kFewestRows;
    const Block staged = by_rows ? Block{copy.data(), columns, 1} : Block{copy.data(), 1, band};
    for (int64_t first = 0; first < rows; first += band) {
      const int64_t height = std::min(band, rows - first);
      copy_block({x.data + first * x.row_stride * element_bytes_, x.row_stride, x.column_stride}, staged,
                 height, columns, element_bytes_);
      folding_.fold(states, staged, height, columns);
    }
  }

  bool rows_are_tighter() const { return rows_.size > 1 && rows_.strides[0] < columns_.strides[0]; }

  int64_t group_width() const {
    // Short rows are transposed, and should then fit the buffer whole.
    const int64_t elements = rows_.size < kFewestRows
                                 ? kPrologueBytes / element_bytes_ / std::max<int64_t>(rows_.size, 1)
                                 : kTaskElements / std::max<int64_t>(count_, 1);
    const int64_t wanted = rows_are_tighter() ? std::clamp<int64_t>(elements, 1, kMostColumns) : kMostColumns;
    return std::min(wanted, columns_.size);
  }

  Group group(int64_t index) const {
    const int64_t across = ceil_div(columns_.size, width_);
    const int64_t column = index % across * width_;
    Group group{layout_.kept.locate(index / across), std::min(width_, columns_.size - column)};
    for (int k = 0; k < kOperands; ++k) group.offsets[k] += column * columns_.strides[k];
    return group;
  }

  /// Folds the elements [first, last) of each output in a group.
  void fold(const Group& group, int64_t first, int64_t last, void* states) const {
    folding_.start(states, group.width);
    while (first < last) {
      const int64_t row = first % rows_.size;
      const int64_t rows = std::min(rows_.size - row, last - first);
      Offsets at = layout_.reduced.locate(first / rows_.size);
      for (int k = 0; k < kOperands; ++k) at[k] += group.offsets[k] + row * rows_.strides[k];
      if constexpr (kOperands == kMaxOperands) {
        fold_block(static_cast<std::byte*>(states),
                   {c_.input().bytes() + at[0] * element_bytes_, rows_.strides[0], columns_.strides[0]}, rows,
                   group.width);
      } else {
        compute_and_fold(at, rows, group.width, static_cast<std::byte*>(states));
      }
      first += rows;
    }
  }

  /// Runs the prologue on a piece of the matrix at a time, along whichever direction is tighter.
  void compute_and_fold(const Offsets& at, int64_t rows, int64_t columns, std::byte* states) const {
    alignas(64) std::array<std::byte, kPrologueBytes> x;
    const bool by_columns = rows_are_tighter() || columns == 1;
    const auto& [along, length, across, lines] =
        by_columns ? std::tie(rows_, rows, columns_, columns) : std::tie(columns_, columns, rows_, rows);
    const int64_t piece = std::min(length, kPrologueBytes / element_bytes_);
    const int64_t band = kPrologueBytes / element_bytes_ / piece;
    std::array<Block, PointwiseProgram::kMostPorts> ports;  // NOLINT(*-member-init): filled below
    for (int64_t line = 0; line < lines; line += band) {
      for (int64_t start = 0; start < length; start += piece) {
        const int64_t height = std::min(band, lines - line);
        const int64_t width = std::min(piece, length - start);
        ports[0] = {x.data(), width, 1};
        for (int input = 0, k = 2; input < c_.input_count(); ++input, ++k) {
          const int64_t offset = at[k] + line * across.strides[k] + start * along.strides[k];
          ports[1 + input] = {c_.input(input).bytes() + offset * element_size(c_.dtype(input)),
                              across.strides[k], along.strides[k]};
        }
        prologue_->run(std::span(ports).first(1 + c_.input_count()), height, width,
                       {.prefetch = outgrows_cache(c_.input(), c_.input_count())});
        if (by_columns) {
          fold_block(states + line * folding_.state_bytes, {x.data(), 1, width}, width, height);
        } else {
          fold_block(states + start * folding_.state_bytes, {x.data(), width, 1}, height, width);
        }
      }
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
  const Tape* prologue_;
  int64_t element_bytes_;
  Layouts<kOperands> layout_;  // Without the columns and the rows.
  int64_t count_;              // The elements behind each output.
  StridedAxisOf<kOperands> columns_;
  StridedAxisOf<kOperands> rows_;
  int64_t width_;
  int64_t groups_;
};

}  // namespace

ReductionSettings::ReductionSettings(const KernelContext& c) {
  Dims dims;
  for (const Tensor& input : c.inputs()) dims = broadcast(dims, to_dims(input.shape()));
  if (const PointwiseProgram* program = c.attrs().find_program(kPrologue)) {
    prologue = std::make_unique<Tape>(*program);
    for (const Tensor& literal : program->literals()) dims = broadcast(dims, to_dims(literal.shape()));
  }
  shape = to_shape(dims);
  reduced = reduced_axes(c.attrs(), shape.size());
}

void fold_axes(KernelContext& c, const ReductionSettings& settings, const Folding& folding) {
  if (settings.prologue == nullptr) return Walk<kMaxOperands>(c, settings, folding).run();
  Walk<kMaxProgramOperands>(c, settings, folding).run();
}

}  // namespace weft
