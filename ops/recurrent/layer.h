// What lstm, gru and rnn have in common.
#pragma once

#include <cstdint>

#include "ops/core/op_def.h"
#include "ops/recurrent/activation.h"
#include "ops/simd/gemm/weights.h"

namespace weft::recurrent {

/// The inputs of every recurrent op, in order.
enum Input : uint8_t {
  kX,
  kWeights,
  kRecurrentWeights,
  kBias,
  kLengths,
  kInitialHidden,
  kInitialCell,
  kPeepholes
};

enum LstmGate : uint8_t { kInput, kOutput, kForget, kLstmCandidate };
enum GruGate : uint8_t { kUpdate, kReset, kGruCandidate };

enum class Cell : uint8_t { kRnn, kGru, kLstm };

/// A node's attributes, read and checked.
struct Layer {
  Layer(const OpDef& op, const Attributes& attrs);

  /// Whether this direction reads the sequence from its end.
  bool runs_backward(int64_t direction) const { return reverse || direction == 1; }

  Cell cell;
  int gates;
  /// Whether the two weight inputs are bytes, in the layouts that the attributes give.
  bool packed;
  int directions;
  bool reverse;
  /// Bounds on the gates before their activations, and on an LSTM's new cell state. Infinite if there are
  /// none.
  double clip;
  double cell_clip;
  bool couples_forget_gate;
  bool linear_before_reset;
  /// For each direction: of the gates, of the candidate, and of an LSTM's output. An RNN has the first alone.
  int activation_count;
};

struct LayerSettings {
  explicit LayerSettings(const KernelContext& c);

  Layer layer;
  Activations activations;
};

/// The rows that one gate takes in packed weights.
int64_t packed_gate_rows(int64_t hidden);

/// Packed weights are [directions · gates, bytes]. Each gate is padded to whole panels, so it is a packed
/// matrix, and so are all the gates of a direction together. These attributes hold their layouts.
constexpr std::string_view format_attribute(Input weights) {
  return weights == kWeights ? "inputFormat" : "recurrentFormat";
}

/// The CPU kernel of every recurrent op.
void run_layer(KernelContext& c, const LayerSettings& settings);

}  // namespace weft::recurrent
