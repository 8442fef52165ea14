// Presents the lines along an axis in a form that fills vectors, whatever the shape: side by side, or end to
// end.
#pragma once

#include <array>
#include <span>

#include "ops/core/kernel_context.h"
#include "ops/core/tensor/axis_split.h"

namespace weft {

/// Some lines of the input, and of each output. An output may be the input itself.
struct Lines {
  /// The most that lie side by side.
  static constexpr int64_t kMost = 256;

  template <class T>
  const T* input() const {
    return reinterpret_cast<const T*>(x);
  }
  template <class T>
  T* output(int index = 0) const {
    return reinterpret_cast<T*>(y[index]);
  }

  const std::byte* x;
  std::array<std::byte*, 2> y;
  int64_t count;
  /// Of lines that lie side by side: from one element of a line to the next, in every operand.
  int64_t stride;
  int worker;
};

struct LineKernels {
  FunctionRef<void(const Lines&)> side_by_side;
  FunctionRef<void(const Lines&)> end_to_end;
  /// Contiguous lines that are shorter are quicker side by side, although they have to be transposed. With 0,
  /// none is ever side by side.
  int64_t short_length = 32;
  /// Whether a few long lines that lie side by side are worth transposing.
  bool gathers_long_lines = true;
};

/// Covers dense tensors that differ at most in the length of the axis, on all threads.
void for_each_line(KernelContext& c, const AxisSplit& split, const Tensor& x, std::span<const Tensor> outputs,
                   const LineKernels& kernels);

}  // namespace weft
