// The arithmetic of one time step.
#pragma once

#include <cstdint>

#include "ops/recurrent/layer.h"

namespace weft::recurrent {

/// One step of one direction, for some sequences of the batch. Every state is a matrix with a row for each
/// sequence, and rows are `width` apart: the hidden size, padded.
template <class T>
struct Step {
  const Layer* layer;
  const Tape* activations;
  int64_t rows;
  int64_t hidden;
  int64_t width;
  /// [gates · width, hidden], packed if T is float.
  const T* weights;
  /// [rows, gates, width]. It holds the input's part of each gate, biases included, and is overwritten.
  T* gates;
  const T* previous;
  T* next;
  /// An LSTM's cell state. A GRU's working memory.
  T* memory;
  /// [3, hidden], or null.
  const T* peepholes;
  /// What a GRU that is linear before its reset adds to the candidate's recurrent product, or null.
  const T* candidate_bias;
};

/// The hidden units [first, first + count).
struct Units {
  int64_t first;
  int64_t count;
};

/// A step has two phases if it needs all of one product before it can start the next.
inline int phase_count(const Layer& layer) {
  return layer.cell == Cell::kGru && !layer.linear_before_reset ? 2 : 1;
}

/// Computes one phase for some units, which must start at a panel. `backward` reverses the order in which the
/// weights are read, and changes no result.
template <class T>
void advance(const Step<T>& step, int phase, Units units, bool backward);

/// c = a·wᵀ + bias + residual, for n rows of plain or (if T is float) packed weights, k long.
template <class T>
struct Projection {
  int64_t m;
  int64_t n;
  int64_t k;
  const T* a;
  int64_t a_stride;
  const T* weights;
  T* c;
  int64_t c_stride;
  const T* bias = nullptr;
  bool accumulates = false;         ///< Whether c is its own residual.
  const T* next_weights = nullptr;  ///< Those to fetch meanwhile.
  bool weights_are_cached = false;
};

void project(const Projection<float>& p);
void project(const Projection<double>& p);

}  // namespace weft::recurrent
