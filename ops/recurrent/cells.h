// The arithmetic of one time step.
#pragma once

#include <cstdint>

#include "ops/recurrent/layer.h"

namespace weft::recurrent {

/// A matrix with a column for each output, as a GEMM of rows of T takes it: float64 plain, and float32
/// packed.
struct GateWeights {
  const std::byte* data;
  int64_t column_bytes;
  const simd::WeightKernel* kernel = nullptr;

  GateWeights from(int64_t column) const { return {data + column * column_bytes, column_bytes, kernel}; }
};

/// What the kernel of one thread works in.
struct KernelScratch {
  std::byte* encoded = nullptr;
  float* workspace = nullptr;
};

/// One step of one direction, for some sequences of the batch. Every state is a matrix with a row for each
/// sequence, and rows are `width` apart: the hidden size, padded.
template <class T>
struct Step {
  const Layer* layer;
  const Tape* activations;
  int64_t rows;
  int64_t hidden;
  int64_t width;
  /// With gates · width columns.
  GateWeights weights;
  /// [rows, gates, width]. It holds the input's part of each gate, biases included, and is overwritten.
  T* gates;
  const T* previous;
  T* next;
  /// An LSTM's cell state. A GRU's working memory.
  T* memory;
  /// [3, hidden], or null.
  const T* peepholes;
  /// What a GRU that is linear before its reset adds to the candidate's recurrent GEMM, or null.
  const T* candidate_bias;
};

/// The hidden units [first, first + count).
struct Units {
  int64_t first;
  int64_t count;
};

/// A step has two phases if it needs all of one GEMM before it can start the next.
inline int phase_count(const Layer& layer) {
  return layer.cell == Cell::kGru && !layer.linear_before_reset ? 2 : 1;
}

/// Computes one phase for some units, which must start at a panel. `backward` reverses the order in which the
/// weights are read, and changes no result.
template <class T>
void advance(const Step<T>& step, int phase, Units units, bool backward, KernelScratch scratch);

/// c = a·weights + bias + residual.
template <class T>
struct Projection {
  int64_t m;
  int64_t n;
  int64_t k;
  const T* a;
  int64_t a_stride;
  GateWeights weights;
  T* c;
  int64_t c_stride;
  const T* bias = nullptr;
  bool accumulates = false;                 ///< Whether c is its own residual.
  const std::byte* next_weights = nullptr;  ///< Those to fetch meanwhile.
  bool weights_are_cached = false;
  KernelScratch scratch{};  ///< It holds `a`, encoded.
};

void project(const Projection<float>& p);
void project(const Projection<double>& p);

}  // namespace weft::recurrent
