// The recurrent ops: one GEMM for all the inputs, and then a GEMM and a kernel for each step.
#include <cmath>

#include "ops/cuda/copy.h"
#include "ops/cuda/cublas.h"
#include "ops/cuda/indices.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/arithmetic.h"
#include "ops/recurrent/layer.h"

namespace weft::cuda {
namespace {

using namespace recurrent;

template <class T>
struct Function {
  WEFT_HOST_DEVICE T operator()(T x) const {
    using Kind = Activation::Kind;
    switch (kind) {
      case Kind::kSigmoid: return 1 / (1 + std::exp(-x));
      case Kind::kTanh: return std::tanh(x);
      case Kind::kRelu: return x < 0 ? 0 : x;
      case Kind::kAffine: return alpha * x + beta;
      case Kind::kLeakyRelu: return x < 0 ? alpha * x : x;
      case Kind::kThresholdedRelu: return x <= alpha ? 0 : x;
      case Kind::kScaledTanh: return alpha * std::tanh(beta * x);
      case Kind::kHardSigmoid: return smaller<T>(larger<T>(alpha * x + beta, 0), 1);
      case Kind::kElu: return x < 0 ? alpha * std::expm1(x) : x;
      case Kind::kSoftsign: return x / (1 + std::abs(x));
      case Kind::kSoftplus: break;
    }
    return larger<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
  }

  Activation::Kind kind;
  T alpha;
  T beta;
};

// One step of one direction, for one unit of one sequence. The GEMMs with both weights are already made.
template <class T>
struct Advance {
  WEFT_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t row = item / units;
    const int64_t length = has_lengths ? lengths[row] : steps;
    if (length < 0 || length > steps) faults.report(row, length, 0, steps);
    if (only_resets) {
      cell[item] = activate(0, gate(item, kReset)) * hidden[item];
      return;
    }
    if (time < length)
      hidden[item] = layer.cell == Cell::kLstm  ? lstm(item)
                     : layer.cell == Cell::kGru ? gru(item)
                                                : activate(0, gate(item, 0));
    y[item] = time < length ? hidden[item] : 0;
  }

  // The share of x, or of the state, in a gate.
  WEFT_HOST_DEVICE T share(const T* products, int biases_before, int64_t item, int index) const {
    const T problem = products[(item / units * layer.gates + index) * units + item % units];
    return bias != nullptr ? problem + bias[(biases_before + index) * units + item % units] : problem;
  }
  WEFT_HOST_DEVICE T gate(int64_t item, int index) const {
    return share(from_x, 0, item, index) + share(from_state, layer.gates, item, index);
  }
  WEFT_HOST_DEVICE static T bounded(T x, T bound) { return smaller(larger(x, -bound), bound); }
  WEFT_HOST_DEVICE T activate(int which, T x) const { return functions[which](bounded(x, clip)); }

  WEFT_HOST_DEVICE T lstm(int64_t item) const {
    const auto open = [&](LstmGate index) {
      return activate(0,
                      gate(item, index) +
                          (peepholes != nullptr ? peepholes[index * units + item % units] * cell[item] : 0));
    };
    const T input = open(kInput);
    const T forget = layer.couples_forget_gate ? 1 - input : open(kForget);
    cell[item] = bounded(forget * cell[item] + input * activate(1, gate(item, kLstmCandidate)), cell_clip);
    return open(kOutput) * functions[2](cell[item]);
  }

  WEFT_HOST_DEVICE T gru(int64_t item) const {
    const T update = activate(0, gate(item, kUpdate));
    const T reset = layer.linear_before_reset ? activate(0, gate(item, kReset)) : 1;
    const T candidate = activate(1, share(from_x, 0, item, kGruCandidate) +
                                        reset * share(from_state, layer.gates, item, kGruCandidate));
    return (1 - update) * candidate + update * hidden[item];
  }

  Layer layer;
  Indices lengths;
  Faults faults;
  bool has_lengths;
  int64_t steps;
  int64_t units;
  T clip;
  T cell_clip;
  const T* bias;
  const T* peepholes;
  const T* from_state;
  T* hidden;
  T* cell;  // A GRU keeps its reset state there.
  Function<T> functions[3] = {};
  const T* from_x = nullptr;
  T* y = nullptr;
  int64_t time = 0;
  bool only_resets = false;
};

// One direction's part of an operand.
Tensor part_of(const Tensor& tensor, int direction) {
  return narrowed(tensor, 0, direction, 1).reshaped(tensor.shape().slice(1, tensor.rank()));
}

// A state is kept in the output that it ends in, if there is one.
Tensor start_state(KernelContext& c, Input initial, int output) {
  Tensor state = output < c.output_count() ? c.output(output)
                                           : c.scratch_tensor(c.dtype(), c.output().shape().slice(1, 4));
  c.has_input(initial) ? copy(queue_of(c), c.input(initial), state) : clear(queue_of(c), state);
  return state;
}

template <class T>
void run_steps(KernelContext& c) {
  const Layer layer(c.op(), c.attrs());
  const std::vector<Activation> activations =
      read_activations(c.attrs(), layer.activation_count, layer.directions);
  const Tensor& x = c.input(kX);
  const int64_t steps = x.dim(0);
  const int64_t batch = x.dim(1);
  const int64_t units = c.output().dim(3);
  const Tensor hidden = start_state(c, kInitialHidden, 1);
  const Tensor cell = start_state(c, kInitialCell, 2);
  const Tensor from_x = c.scratch_tensor(c.dtype(), {steps * batch, layer.gates * units});
  const Tensor from_state = c.scratch_tensor(c.dtype(), {batch, layer.gates * units});
  const bool resets_first = layer.cell == Cell::kGru && !layer.linear_before_reset;
  for (int direction = 0; direction < layer.directions; ++direction) {
    const auto optional = [&](Input input) {
      return c.has_input(input) ? part_of(c.input(input), direction).data<T>() : nullptr;
    };
    const auto project = [&](const Tensor& states, int first_gate, int gates) {
      const Tensor weights =
          narrowed(part_of(c.input(kRecurrentWeights), direction), 0, first_gate * units, gates * units);
      multiply(c, {.a = {part_of(states, direction)},
                   .b = {weights, Transposition::kPlain},
                   .y = narrowed(from_state, 1, first_gate * units, gates * units)});
    };
    multiply(c, {.a = {x.reshaped({steps * batch, x.dim(2)})},
                 .b = {part_of(c.input(kWeights), direction), Transposition::kPlain},
                 .y = from_x});
    Advance<T> advance{.layer = layer,
                       .lengths = Indices(c.has_input(kLengths) ? c.input(kLengths) : Tensor()),
                       .faults = Faults(c, bad_length),
                       .has_lengths = c.has_input(kLengths),
                       .steps = steps,
                       .units = units,
                       .clip = static_cast<T>(layer.clip),
                       .cell_clip = static_cast<T>(layer.cell_clip),
                       .bias = optional(kBias),
                       .peepholes = optional(kPeepholes),
                       .from_state = from_state.data<T>(),
                       .hidden = part_of(hidden, direction).data<T>(),
                       .cell = part_of(cell, direction).data<T>()};
    for (int i = 0; i < layer.activation_count; ++i) {
      const Activation& f = activations[direction * layer.activation_count + i];
      advance.functions[i] = {f.kind, static_cast<T>(f.alpha), static_cast<T>(f.beta)};
    }
    for (int64_t step = 0; step < steps; ++step) {
      advance.time = layer.runs_backward(direction) ? steps - 1 - step : step;
      advance.from_x = from_x.data<T>() + advance.time * from_state.size();
      advance.y = c.output().data<T>() + (advance.time * layer.directions + direction) * batch * units;
      project(hidden, 0, resets_first ? kGruCandidate : layer.gates);
      if (resets_first) {
        Advance<T> reset = advance;
        reset.only_resets = true;
        launch(queue_of(c), batch * units, reset);
        project(cell, kGruCandidate, 1);
      }
      launch(queue_of(c), batch * units, advance);
    }
  }
}

}  // namespace

WEFT_CUDA_KERNELS(layer) {
  for (const char* op : {"rnn", "gru", "lstm"}) table.add(op, WEFT_CUDA_REAL(run_steps)).library = &kCublas;
}

}  // namespace weft::cuda
