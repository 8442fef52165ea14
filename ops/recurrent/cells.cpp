#include "ops/recurrent/cells.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/core/loops/checkpoint.h"
#include "ops/core/loops/dispatch.h"
#include "ops/simd/cache.h"
#include "ops/simd/gemm/gemm.h"

namespace weft::recurrent {
namespace {

// y[i] = element(i). Blocks of a fixed size are computed before they are stored, so they become vectors.
template <class T, class Element>
[[gnu::always_inline]] inline void assign(T* y, int64_t count, const Element& element) {
  constexpr int kBlock = 8;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    std::array<T, kBlock> block;
#pragma GCC unroll 8
    for (int j = 0; j < kBlock; ++j) block[j] = element(i + j);
#pragma GCC unroll 8
    for (int j = 0; j < kBlock; ++j) y[i + j] = block[j];
  }
  for (; i < count; ++i) y[i] = element(i);
}

/// A step, seen through some of its units.
template <class T>
class Slice {
 public:
  Slice(const Step<T>& step, Units units, bool backward, KernelScratch scratch)
      : step_(step), first_(units.first), n_(units.count), backward_(backward), scratch_(scratch) {}

  void rnn() const {
    add_product(0, step_.previous);
    activate(0, 0);
    for (int64_t row = 0; row < step_.rows; ++row) std::copy_n(gate(row, 0), n_, at(step_.next, row));
  }

  void lstm() const {
    for (int i = 0; i < 4; ++i) add_product(backward_ ? 3 - i : i, step_.previous);
    update_cells();
    open_gate(kOutput);
    for (int64_t row = 0; row < step_.rows; ++row)
      std::copy_n(at(step_.memory, row), n_, gate(row, kLstmCandidate));
    squash(2, kLstmCandidate);
    for (int64_t row = 0; row < step_.rows; ++row) {
      const T* output = gate(row, kOutput);
      const T* squashed = gate(row, kLstmCandidate);
      assign(at(step_.next, row), n_, [=](int64_t i) { return output[i] * squashed[i]; });
    }
  }

  void gru_linear_before_reset() const {
    for (int i = 0; i < 3; ++i) {
      const int index = backward_ ? 2 - i : i;
      index == kGruCandidate ? store_candidate_gemm() : add_product(index, step_.previous);
    }
    activate(0, kReset);
    for (int64_t row = 0; row < step_.rows; ++row) {
      const T* reset = gate(row, kReset);
      T* candidate = gate(row, kGruCandidate);
      const T* product = at(step_.memory, row);
      assign(candidate, n_, [=](int64_t i) { return candidate[i] + reset[i] * product[i]; });
    }
    blend_candidates();
  }

  void gru_reset() const {
    add_product(kUpdate, step_.previous);
    add_product(kReset, step_.previous);
    activate(0, kReset);
    for (int64_t row = 0; row < step_.rows; ++row) {
      const T* reset = gate(row, kReset);
      const T* previous = at(step_.previous, row);
      assign(at(step_.memory, row), n_, [=](int64_t i) { return reset[i] * previous[i]; });
    }
  }

  void gru_after_reset() const {
    add_product(kGruCandidate, step_.memory);
    blend_candidates();
  }

 private:
  T* gate(int64_t row, int index) const {
    return step_.gates + (row * step_.layer->gates + index) * step_.width + first_;
  }
  template <class Element>
  Element* at(Element* state, int64_t row) const {
    return state + row * step_.width + first_;
  }

  Projection<T> product(int index, const T* state) const {
    const int next = std::clamp(index + (backward_ ? -1 : 1), 0, step_.layer->gates - 1);
    const int64_t weight_bytes = step_.layer->gates * step_.width * step_.weights.column_bytes;
    return {.m = step_.rows,
            .n = n_,
            .k = step_.hidden,
            .a = state,
            .a_stride = step_.width,
            .weights = step_.weights.from(index * step_.width + first_),
            .c = gate(0, index),
            .c_stride = step_.layer->gates * step_.width,
            .accumulates = true,
            .next_weights = step_.weights.from(next * step_.width + first_).data,
            .weights_are_cached = 2 * weight_bytes <= simd::l2_cache_bytes(),
            .scratch = scratch_};
  }

  /// The gates and the weights of floats are padded, and a ragged end would take longer than the padding.
  int64_t whole_vectors() const {
    return std::is_same_v<T, float> ? std::min(round_up(n_, simd::float_lanes()), step_.width - first_) : n_;
  }

  void add_product(int index, const T* state) const {
    Projection<T> p = product(index, state);
    p.n = whole_vectors();
    project(p);
  }

  void store_candidate_gemm() const {
    Projection<T> p = product(kGruCandidate, step_.previous);
    p.c = at(step_.memory, 0);
    p.c_stride = step_.width;
    p.bias = step_.candidate_bias != nullptr ? step_.candidate_bias + first_ : nullptr;
    p.accumulates = false;
    project(p);
  }

  void clip(T* x, double bound) const {
    const auto high = static_cast<T>(bound);
    if (std::isfinite(bound)) assign(x, n_, [=](int64_t i) { return std::clamp(x[i], -high, high); });
  }

  void squash(int which, int index) const {
    step_.activations[which].run_in_place(gate(0, index), step_.rows, whole_vectors(),
                                          step_.layer->gates * step_.width);
  }

  void activate(int which, int index) const {
    for (int64_t row = 0; row < step_.rows && std::isfinite(step_.layer->clip); ++row)
      clip(gate(row, index), step_.layer->clip);
    squash(which, index);
  }

  void open_gate(LstmGate index) const {
    for (int64_t row = 0; row < step_.rows && step_.peepholes != nullptr; ++row) {
      T* x = gate(row, index);
      const T* cell = at(step_.memory, row);
      const T* peephole = step_.peepholes + index * step_.hidden + first_;
      assign(x, n_, [=](int64_t i) { return x[i] + peephole[i] * cell[i]; });
    }
    activate(0, index);
  }

  void update_cells() const {
    const bool coupled = step_.layer->couples_forget_gate;
    open_gate(kInput);
    if (!coupled) open_gate(kForget);
    activate(1, kLstmCandidate);
    for (int64_t row = 0; row < step_.rows; ++row) {
      T* cell = at(step_.memory, row);
      const T* input = gate(row, kInput);
      T* forget = gate(row, kForget);
      const T* candidate = gate(row, kLstmCandidate);
      if (coupled) assign(forget, n_, [=](int64_t i) { return 1 - input[i]; });
      assign(cell, n_, [=](int64_t i) { return forget[i] * cell[i] + input[i] * candidate[i]; });
      clip(cell, step_.layer->cell_clip);
    }
  }

  void blend_candidates() const {
    activate(0, kUpdate);
    activate(1, kGruCandidate);
    for (int64_t row = 0; row < step_.rows; ++row) {
      const T* update = gate(row, kUpdate);
      const T* candidate = gate(row, kGruCandidate);
      const T* previous = at(step_.previous, row);
      assign(at(step_.next, row), n_,
             [=](int64_t i) { return (1 - update[i]) * candidate[i] + update[i] * previous[i]; });
    }
  }

  const Step<T>& step_;
  int64_t first_;
  int64_t n_;
  bool backward_;
  KernelScratch scratch_;
};

}  // namespace

template <class T>
void advance(const Step<T>& step, int phase, Units units, bool backward, KernelScratch scratch) {
  if constexpr (std::is_same_v<T, float>)
    step.weights.kernel->encode(phase == 0 ? step.previous : step.memory, step.width, step.rows,
                                scratch.encoded);
  const Slice<T> slice(step, units, backward, scratch);
  if (step.layer->cell == Cell::kLstm) {
    slice.lstm();
  } else if (step.layer->cell == Cell::kRnn) {
    slice.rnn();
  } else if (step.layer->linear_before_reset) {
    slice.gru_linear_before_reset();
  } else {
    phase == 0 ? slice.gru_reset() : slice.gru_after_reset();
  }
}

template void advance(const Step<float>&, int, Units, bool, KernelScratch);
template void advance(const Step<double>&, int, Units, bool, KernelScratch);

void project(const Projection<float>& p) {
  p.weights.kernel->multiply(
      {.m = p.m,
       .n = p.n,
       .k = p.k,
       .a = p.a,
       .a_stride = p.a_stride,
       .c = p.c,
       .c_stride = p.c_stride,
       .epilogue = {.bias = p.bias, .residual = p.accumulates ? p.c : nullptr, .residual_stride = p.c_stride},
       .next_b = p.next_weights,
       .b_is_cached = p.weights_are_cached},
      p.weights.data, p.scratch.encoded, p.scratch.workspace);
}

void project(const Projection<double>& p) {
  for (int64_t i = 0; i < p.m; ++i) {
    const double* a = p.a + i * p.a_stride;
    double* c = p.c + i * p.c_stride;
    for (int64_t j = 0; j < p.n; ++j) {
      const double start = (p.accumulates ? c[j] : 0) + (p.bias != nullptr ? p.bias[j] : 0);
      c[j] = std::inner_product(a, a + p.k, reinterpret_cast<const double*>(p.weights.from(j).data), start);
    }
    checkpoint(p.n * p.k);
  }
}

}  // namespace weft::recurrent
