// What a pointwise op does to a stretch of elements. The op's own kernel and every fusion call the same loop,
// so fusing changes no bit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

#include "ops/core/loops/strided_layout.h"
#include "ops/core/tensor/dtype.h"

namespace weft {

class Attributes;

/// Elements of an input, side by side. With a step of 0 there is one, which repeats.
template <class T>
struct RunInput {
  const T* data;
  int64_t step = 1;

  T operator[](int64_t index) const { return data[index * step]; }
};

/// A stretch of the output, which is operand 0, and the elements of each input that go with it. The output
/// may be the very memory of an input whose elements are as large.
struct Run {
  int64_t count = 0;
  std::array<std::byte*, kMaxOperands> data{};
  PerOperand steps;
  /// An ElementLoop may be given several such stretches, this many bytes apart in each operand.
  int64_t rows = 1;
  PerOperand row_bytes;

  template <class T>
  T* output() const {
    return reinterpret_cast<T*>(data[0]);
  }
  template <class T>
  RunInput<T> input(int index = 0) const {
    return {reinterpret_cast<const T*>(data[index + 1]), steps[index + 1]};
  }
};

/// A function on runs, with the parameters that it needs: an op's attributes, parsed.
class ElementLoop {
 public:
  using Function = void (*)(const Run& run, const void* parameters);
  /// Whether the function sees to Run::rows itself.
  enum class Rows : uint8_t { kOne, kAll };

  ElementLoop() = default;
  explicit ElementLoop(Function function, Rows rows = Rows::kOne) : function_(function), rows_(rows) {}

  template <class Parameters>
  ElementLoop with(const Parameters& parameters) const {
    static_assert(std::is_trivially_copyable_v<Parameters> && sizeof(Parameters) <= kMostParameterBytes);
    ElementLoop loop = *this;
    new (loop.parameters_.data()) Parameters(parameters);
    return loop;
  }

  bool defined() const { return function_ != nullptr; }

  void operator()(const Run& run) const {
    if (run.rows == 1 || rows_ == Rows::kAll) return function_(run, parameters_.data());
    Run row = run;
    for (int64_t done = 0; done < run.rows; ++done) {
      for (int k = 0; k < kMaxOperands; ++k) row.data[k] = run.data[k] + done * run.row_bytes[k];
      function_(row, parameters_.data());
    }
  }

  /// On one stretch of dense output.
  template <class Out, class... In>
  void operator()(int64_t count, Out* y, RunInput<In>... x) const {
    const auto bytes = [](const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); };
    function_({count, {bytes(y), bytes(x.data)...}, {1, x.step...}}, parameters_.data());
  }

 private:
  static constexpr size_t kMostParameterBytes = 48;

  Function function_ = nullptr;
  Rows rows_ = Rows::kOne;
  alignas(8) std::array<std::byte, kMostParameterBytes> parameters_{};
};

/// One use of a pointwise op, whose attributes and dtypes are checked.
struct LoopRequest {
  struct Input {
    DType dtype = DType::kUndefined;  ///< So it stays for an absent one, whose pointer in a Run is null.
    bool single = false;              ///< Whether it is certain to have one element.
  };

  const Attributes& attrs;
  DType output;
  std::array<Input, kMaxOperands - 1> inputs{};

  DType dtype(int index = 0) const { return inputs[index].dtype; }
};

}  // namespace weft
