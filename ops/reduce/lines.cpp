#include "ops/reduce/lines.h"

#include <algorithm>

#include "ops/core/loops/block_copy.h"

namespace weft {
namespace {

constexpr int64_t kLineTaskElements = 16384;
constexpr int64_t kTransposedElements = 4096;
constexpr int64_t kFewestSideBySide = 16;
/// Lines that are neither contiguous nor have many neighbours go side by side up to this length.
constexpr int64_t kLongestStridedLine = 128;

class LineWalk {
 public:
  LineWalk(KernelContext& c, const AxisSplit& split, const Tensor& x, std::span<const Tensor> outputs)
      : c_(c), split_(split), count_(1 + static_cast<int>(outputs.size())) {
    for (int k = 0; k < count_; ++k) {
      const Tensor& tensor = k == 0 ? x : outputs[k - 1];
      operands_[k] = {tensor.bytes(), element_size(tensor.dtype()), tensor.size() / split.lines()};
    }
  }

  /// Groups of `width` neighbours along the inner axes.
  void by_inner(int64_t width,
                FunctionRef<void(int64_t outer, int64_t first, int64_t count, int worker)> body) const {
    const int64_t across = ceil_div(split_.inner, width);
    c_.parallel_ranges(split_.outer * across,
                       kLineTaskElements / split_.length / std::min(split_.inner, width),
                       [&](int64_t begin, int64_t end, int worker) {
                         for (int64_t group = begin; group < end; ++group) {
                           const int64_t first = group % across * width;
                           body(group / across, first, std::min(width, split_.inner - first), worker);
                         }
                       });
  }

  void in_place_side_by_side(FunctionRef<void(const Lines&)> kernel) const {
    by_inner(Lines::kMost, [&](int64_t outer, int64_t first, int64_t count, int worker) {
      kernel(lines_at(outer, first, count, worker));
    });
  }

  void in_place_end_to_end(FunctionRef<void(const Lines&)> kernel) const {
    c_.parallel_ranges(
        split_.outer, kLineTaskElements / split_.length,
        [&](int64_t begin, int64_t end, int worker) { kernel(lines_at(begin, 0, end - begin, worker)); });
  }

  /// Some whole slabs, [slabs, length·inner], are transposed to [length, inner·slabs].
  void transposed_side_by_side(FunctionRef<void(const Lines&)> kernel) {
    const int64_t inner = split_.inner;
    const int64_t most = std::clamp(kTransposedElements / split_.length / inner / 16 * 16, kFewestSideBySide,
                                    Lines::kMost / inner);
    take_scratch(most * inner);
    const int64_t grain = most * std::max<int64_t>(1, kLineTaskElements / (most * inner * split_.length));
    c_.parallel_ranges(split_.outer, grain, [&](int64_t begin, int64_t end, int worker) {
      for (; begin < end; begin += most) {
        const int64_t slabs = std::min(most, end - begin);
        through_scratch(kernel, slabs * inner, worker, [&](const Operand& operand) {
          return Matrix{
              {operand.at(split_, begin, 0), 1, operand.length * inner}, operand.length * inner, slabs};
        });
      }
    });
  }

  void transposed_end_to_end(FunctionRef<void(const Lines&)> kernel) {
    const int64_t most = std::min(split_.inner, kFewestSideBySide);
    take_scratch(most);
    by_inner(most, [&](int64_t outer, int64_t first, int64_t count, int worker) {
      through_scratch(kernel, count, worker, [&](const Operand& operand) {
        return Matrix{{operand.at(split_, outer, first), 1, split_.inner}, count, operand.length};
      });
    });
  }

 private:
  struct Operand {
    std::byte* at(const AxisSplit& split, int64_t outer, int64_t inner) const {
      return data + (outer * length * split.inner + inner) * element_bytes;
    }

    std::byte* data = nullptr;
    int64_t element_bytes = 0;
    int64_t length = 0;
    std::byte* scratch = nullptr;
    int64_t scratch_bytes = 0;  // Of each thread.
  };

  struct Matrix {
    Block block;
    int64_t rows;
    int64_t columns;
  };

  Lines lines_at(int64_t outer, int64_t inner, int64_t count, int worker) const {
    const auto at = [&](int k) { return operands_[k].at(split_, outer, inner); };
    return {at(0), {at(1), at(2)}, count, split_.inner, worker};
  }

  void take_scratch(int64_t lines) {
    for (Operand& operand : std::span(operands_).first(count_)) {
      operand.scratch_bytes = round_up(lines * operand.length * operand.element_bytes, 64);
      operand.scratch = c_.scratch<std::byte>(operand.scratch_bytes * c_.threads());
    }
  }

  /// The kernel sees dense copies of each operand's matrix.
  void through_scratch(FunctionRef<void(const Lines&)> kernel, int64_t lines, int worker,
                       FunctionRef<Matrix(const Operand&)> matrix_of) const {
    const auto scratch = [&](int k) { return operands_[k].scratch + worker * operands_[k].scratch_bytes; };
    for (int k = 0; k < count_; ++k) {
      const auto [block, rows, columns] = matrix_of(operands_[k]);
      const Block dense{scratch(k), columns, 1};
      copy_block(k == 0 ? block : dense, k == 0 ? dense : block, rows, columns, operands_[k].element_bytes);
      if (k == 0) kernel({scratch(0), {scratch(1), scratch(2)}, lines, lines, worker});
    }
  }

  KernelContext& c_;
  AxisSplit split_;
  int count_;
  std::array<Operand, 3> operands_;
};

}  // namespace

void for_each_line(KernelContext& c, const AxisSplit& split, const Tensor& x, std::span<const Tensor> outputs,
                   const LineKernels& kernels) {
  LineWalk walk(c, split, x, outputs);
  const int64_t short_length =
      split.inner > 1 ? std::max(kernels.short_length, kLongestStridedLine) : kernels.short_length;
  if (kernels.short_length > 0 && split.inner >= kFewestSideBySide) {
    walk.in_place_side_by_side(kernels.side_by_side);
  } else if (kernels.short_length > 0 && split.length < short_length &&
             split.lines() >= kFewestSideBySide / 2) {
    walk.transposed_side_by_side(kernels.side_by_side);
  } else if (split.inner == 1) {
    walk.in_place_end_to_end(kernels.end_to_end);
  } else if (!kernels.gathers_long_lines) {
    walk.in_place_side_by_side(kernels.side_by_side);
  } else {
    walk.transposed_end_to_end(kernels.end_to_end);
  }
}

}  // namespace weft
