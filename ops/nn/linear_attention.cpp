#include <algorithm>
#include <cmath>

#include "ops/core/op.h"
#include "ops/simd/gemm/gemm.h"

namespace weft {
namespace {

enum LinearAttentionInput : uint8_t { kQueries, kKeys, kValues, kState, kDecay, kBeta };

void linear_attention_shapes(ShapeContext& c) {
  const Dims q = c.shape_of_rank(kQueries, 4);
  const Dims v = c.shape_of_rank(kValues, 4);
  const Dim heads = v[2];
  unify(v, {q[0], q[1], heads, v[3]}, "the shape of v");
  unify(c.shape(kKeys), {q[0], q[1], heads, q[3]}, "the shape of k");
  require(!heads.known() || !q[2].known() || (heads.value() > 0 && q[2].value() % heads.value() == 0),
          "v has ", heads, " heads; expected a divisor of q's ", q[2]);
  const Dims state{q[0], heads, q[3], v[3]};
  if (c.has_input(kState)) unify(c.shape(kState), state, "the shape of state");
  const auto check_last_axis_may_be_one = [&](int index, Dims expected, std::string_view what) {
    if (!c.has_input(index)) return;
    if (!differs(c.shape_of_rank(index, expected.size()).back(), 1)) expected.back() = Dim::unknown();
    unify(c.shape(index), expected, what);
  };
  check_last_axis_may_be_one(kDecay, {q[0], q[1], heads, q[3]}, "the shape of decay");
  check_last_axis_may_be_one(kBeta, {q[0], q[1], heads}, "the shape of beta");
  c.set_shape(0, {q[0], q[1], q[2], v[3]});
  c.set_shape(1, state);
}

/// Carries one head's state through all the tokens. `update` holds one value.
void run_head(const KernelContext& c, int64_t batch, int64_t head, float* update) {
  const Tensor& q = c.input(kQueries);
  const int64_t tokens = q.dim(1);
  const int64_t heads = c.input(kValues).dim(2);
  const int64_t group = q.dim(2) / heads;
  const int64_t rows = q.dim(3);
  const int64_t columns = c.input(kValues).dim(3);
  const auto scale = static_cast<float>(c.attrs().has("scale") ? c.attrs().get_float("scale")
                                                               : 1 / std::sqrt(std::max<int64_t>(rows, 1)));
  float* state = c.output(1).data<float>() + (batch * heads + head) * rows * columns;
  for (int64_t token = batch * tokens; token < (batch + 1) * tokens; ++token) {
    checkpoint(rows * columns);
    const int64_t item = token * heads + head;
    const float* key = c.input(kKeys).data<float>() + item * rows;
    const float* value = c.input(kValues).data<float>() + item * columns;
    if (c.has_input(kDecay)) {
      const int64_t width = c.input(kDecay).dim(3);
      for (int64_t i = 0; i < rows; ++i) {
        const float kept = std::exp(c.input(kDecay).data<float>()[item * width + i % width]);
        for (int64_t j = 0; j < columns; ++j) state[i * columns + j] *= kept;
      }
    }
    if (c.has_input(kBeta)) {
      const float rate = c.input(kBeta).data<float>()[c.input(kBeta).dim(2) == 1 ? token : item];
      simd::multiply_vector(key, {state, columns}, rows, columns, update,
                            {.alpha = -rate, .residual = value, .beta = rate});
      value = update;
    }
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) state[i * columns + j] += key[i] * value[j];
    }
    for (int64_t query = item * group; query < (item + 1) * group; ++query) {
      simd::multiply_vector(q.data<float>() + query * rows, {state, columns}, rows, columns,
                            c.output(0).data<float>() + query * columns, {.alpha = scale});
    }
  }
}

void linear_attention(KernelContext& c) {
  const Tensor& state = c.output(1);
  if (c.has_input(kState)) {
    std::copy_n(c.input(kState).data<float>(), state.size(), state.data<float>());
  } else {
    std::fill_n(state.data<float>(), state.size(), 0.0F);
  }
  const int64_t heads = state.dim(1);
  const int64_t columns = state.dim(3);
  float* updates = c.scratch<float>(checked_mul(c.threads(), columns));
  c.parallel_for(state.dim(0) * heads, [&](int64_t task, int worker) {
    run_head(c, task / heads, task % heads, updates + worker * columns);
  });
}

}  // namespace

WEFT_DECLARE_OP(linearAttention) {
  op.doc(
        "Recurrent attention on [batch, tokens, heads, size] tensors. For each token, a head's state S (key "
        "size by value size) is multiplied by exp(`decay`), gains the outer product of k with v, or with "
        "`beta` * (v - k * S), and gives `scale` * q * S. The last axis of decay or beta may be 1. `scale` "
        "defaults to 1 / sqrt(size).")
      .input("q", kT)
      .input("k", kT)
      .input("v", kT)
      .optional_input("state", kT)
      .optional_input("decay", kT)
      .optional_input("beta", kT)
      .output("y", kT)
      .output("nextState", kT)
      .types(kT, kHalfTypes | TypeSet{DType::kFloat32})
      .optional_attr("scale", AttrType::kFloat)
      .widens_halves()
      .shape(linear_attention_shapes)
      .cpu(linear_attention);
}

}  // namespace weft
