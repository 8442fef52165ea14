// The one elementwise kernel: y = f(x...), for any strides.
#pragma once

#include <array>
#include <utility>

#include "ops/cuda/halves.cuh"
#include "ops/cuda/launch.cuh"
#include "ops/cuda/map_layout.h"

namespace weft::cuda {

template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth) Vector {
  T items[kWidth];
};

template <class Function, class Out, class... In>
struct Map {
  /// Loads of 16 bytes are what it takes to fill the bus. Wider groups of bytes would only be slow to
  /// compile.
  static constexpr int kWidth = 16 / std::max({sizeof(Out), sizeof(In)..., size_t{2}});

  WEFT_HOST_DEVICE void operator()(int64_t group) const { run(group, std::index_sequence_for<In...>()); }

  template <size_t... kInputs>
  WEFT_HOST_DEVICE void run(int64_t group, std::index_sequence<kInputs...> /*inputs*/) const {
    const PerOperand at = layout.groups.locate(group);
    const int64_t left = layout.size - group * layout.width;
    const int count = static_cast<int>(left < layout.width ? left : layout.width);
    Out* y = reinterpret_cast<Out*>(layout.data[0]) + at[0];
    if (kWidth > 1 && count == kWidth) {
      store(y, load(input<In>(at, kInputs + 1), layout.steps[kInputs + 1])...);
      return;
    }
    WEFT_NOT_UNROLLED
    for (int i = 0; i < count; ++i)
      y[i] = narrow<Out>(function(widen(input<In>(at, kInputs + 1)[i * layout.steps[kInputs + 1]])...));
  }

  template <class T>
  WEFT_HOST_DEVICE const T* input(const PerOperand& at, int operand) const {
    return reinterpret_cast<const T*>(layout.data[operand]) + at[operand];
  }

  template <class T>
  WEFT_HOST_DEVICE static Vector<T, kWidth> load(const T* x, int64_t step) {
    if (step != 0) return *reinterpret_cast<const Vector<T, kWidth>*>(x);
    Vector<T, kWidth> copies;
    WEFT_UNROLLED
    for (T& item : copies.items) item = *x;
    return copies;
  }

  WEFT_HOST_DEVICE void store(Out* y, const Vector<In, kWidth>&... x) const {
    Vector<Out, kWidth> results;
    WEFT_UNROLLED
    for (int i = 0; i < kWidth; ++i) results.items[i] = narrow<Out>(function(widen(x.items[i])...));
    *reinterpret_cast<Vector<Out, kWidth>*>(y) = results;
  }

  MapLayout layout;
  Function function;
};

/// Queues y = function(x...), as in `map<bool, float, float>(queue, Less(), y, a, b)`. The inputs broadcast
/// to y, and one may be y itself. The function sees half types as floats.
template <class Out, class... In, class Function, class... Tensors>
void map(const Queue& queue, const Function& function, const Tensor& y, const Tensors&... x) {
  using Body = Map<Function, Out, In...>;
  const MapLayout layout(std::array{&y, &x...}, Body::kWidth);
  launch(queue, layout.groups.size(), Body{layout, function});
}

/// The element type of what `Function` gives for inputs of type T.
template <class Function, class T, class... More>
using MapResult = std::conditional_t<
    std::is_same_v<std::invoke_result_t<Function, Widened<T>, Widened<More>...>, Widened<T>>, T,
    std::invoke_result_t<Function, Widened<T>, Widened<More>...>>;

}  // namespace weft::cuda
