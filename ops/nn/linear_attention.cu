#include <cmath>

#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

enum Input : uint8_t { kQueries, kKeys, kValues, kState, kDecay, kBeta };

// The columns of a head's state do not meet, so a thread carries one through all the tokens.
void linear_attention(KernelContext& c) {
  const int64_t tokens = c.input(kQueries).dim(1);
  const int64_t rows = c.input(kQueries).dim(3);
  const int64_t heads = c.input(kValues).dim(2);
  const int64_t columns = c.input(kValues).dim(3);
  const int64_t group = c.input(kQueries).dim(2) / heads;
  const auto scale = static_cast<float>(c.attrs().has("scale") ? c.attrs().get_float("scale")
                                                               : 1 / std::sqrt(std::max<int64_t>(rows, 1)));
  const float* q = c.input(kQueries).data<float>();
  const float* k = c.input(kKeys).data<float>();
  const float* v = c.input(kValues).data<float>();
  const float* initial = c.optional_data<float>(kState);
  const float* decay = c.optional_data<float>(kDecay);
  const float* beta = c.optional_data<float>(kBeta);
  const int64_t decays = c.has_input(kDecay) ? c.input(kDecay).dim(3) : 1;
  const bool one_beta = c.has_input(kBeta) && c.input(kBeta).dim(2) == 1;
  float* y = c.output(0).data<float>();
  float* states = c.output(1).data<float>();
  launch(queue_of(c), c.output(1).dim(0) * heads * columns, [=] WEFT_DEVICE(int64_t task) {
    const int64_t column = task % columns;
    const int64_t first = task / columns * rows * columns + column;
    const int64_t batch = task / columns / heads;
    float* state = states + first;
    const auto product_with = [&](const float* vector) {
      float sum = 0;
      for (int64_t i = 0; i < rows; ++i) sum += vector[i] * state[i * columns];
      return sum;
    };
    for (int64_t i = 0; i < rows; ++i)
      state[i * columns] = initial != nullptr ? initial[first + i * columns] : 0;
    for (int64_t token = batch * tokens; token < (batch + 1) * tokens; ++token) {
      const int64_t item = token * heads + task / columns % heads;
      for (int64_t i = 0; i < rows && decay != nullptr; ++i)
        state[i * columns] *= std::exp(decay[item * decays + i % decays]);
      float value = v[item * columns + column];
      if (beta != nullptr) value = beta[one_beta ? token : item] * (value - product_with(k + item * rows));
      for (int64_t i = 0; i < rows; ++i) state[i * columns] += k[item * rows + i] * value;
      for (int64_t query = item * group; query < (item + 1) * group; ++query)
        y[query * columns + column] = scale * product_with(q + query * rows);
    }
  });
}

}  // namespace

WEFT_CUDA_KERNELS(linear_attention) {
  table.add("linearAttention", [](KernelContext& c) {
    with_halves_widened(c, [](KernelContext& widened) { linear_attention(widened); });
  });
}

}  // namespace weft::cuda
