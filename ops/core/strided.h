// The iterator under every elementwise op and copy. Loops see only contiguous runs, so each is written once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/core/parallel.h"
#include "ops/core/strided_layout.h"
#include "ops/core/tensor.h"

namespace weft {

/// Elements of an input, side by side. With a step of 0 there is one, which repeats.
template <class T>
struct RunInput {
  const T* data;
  int64_t step;

  T operator[](int64_t index) const { return data[index * step]; }
};

/// A stretch of the output, and the elements of each input that go with it.
struct Run {
  int64_t count = 0;
  std::array<std::byte*, kMaxOperands> data{};
  PerOperand steps;

  template <class T>
  T* output() const {
    return reinterpret_cast<T*>(data[0]);
  }
  template <class T>
  RunInput<T> input(int index = 0) const {
    return {reinterpret_cast<const T*>(data[index + 1]), steps[index + 1]};
  }
};

/// Covers `output` with runs, on several threads if it is large. The inputs broadcast to its shape; absent
/// ones get null pointers. Operands may have any strides: those that do not suit the output's order pass
/// through small buffers, a tile at a time. An input may be the output itself. Never allocates.
void for_each_run(const Tensor& output, std::span<const Tensor> inputs, Workers& workers,
                  FunctionRef<void(const Run&)> loop);

/// As copy_elements in ops/core/copy.h, on several threads.
void copy_elements(const Tensor& from, const Tensor& to, Workers& workers);

}  // namespace weft
