// Runs a recurrent layer over time. The inputs' part of every gate is one large GEMM, done first; what is
// left for each step is bound by how fast the recurrent weights can be read.
#include <algorithm>

#include "ops/blas/packed_gemm.h"
#include "ops/core/loops/prefetch.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/index/indices.h"
#include "ops/recurrent/cells.h"
#include "ops/simd/cache.h"

namespace weft::recurrent {
namespace {

// Whole panels on every instruction set, and enough columns to keep a GEMM of one row busy.
constexpr int64_t kUnitsPerChunk = 64;
// The multiply-adds that make it worthwhile for one more thread to join each step.
constexpr int64_t kWorkPerShare = 49152;
// What a step takes beside its GEMMs, which report their own work.
constexpr int64_t kWorkPerUnit = 8;

/// The units that one GEMM covers: whole chunks, whose weights take up to a quarter of the cache.
int64_t units_per_slice(int64_t unit_bytes) {
  const int64_t chunks = simd::l2_cache_bytes() / 4 / std::max<int64_t>(1, unit_bytes * kUnitsPerChunk);
  return std::max<int64_t>(1, chunks) * kUnitsPerChunk;
}

/// Sequences that depend on no others: one direction of some rows of the batch.
struct Lane {
  int64_t direction;
  int64_t first_row;
  int64_t rows;
};

template <class T>
class Sequence {
 public:
  Sequence(KernelContext& c, const LayerSettings& settings)
      : c_(c),
        layer_(settings.layer),
        activations_(settings.activations),
        steps_(c.input(kX).dim(0)),
        batch_(c.input(kX).dim(1)),
        hidden_(c.output().dim(3)),
        width_(std::is_same_v<T, float> ? packed_gate_rows(hidden_) : hidden_),
        gate_width_(layer_.gates * width_),
        lengths_(checked_lengths()),
        kernel_(kernel_for(kRecurrentWeights, batch_)),
        weights_(ready_weights(kRecurrentWeights, kernel_)),
        slice_(units_per_slice(weights_.column_bytes)),
        scratch_{c.scratch<std::byte>(checked_mul(c.threads() * batch_, kernel_.encoded_row_bytes())),
                 c.scratch<float>(c.threads() * kernel_.workspace_floats())},
        gates_(
            c.scratch_tensor(c.dtype(), {layer_.directions, steps_, batch_, gate_width_}).template data<T>()),
        states_{initial_state(kInitialHidden), initial_state(kInitialHidden)},
        memory_(initial_state(kInitialCell)),
        saved_memory_(lengths_.empty() ? nullptr : initial_state(kInitialCell)) {}

  void run() {
    const simd::WeightKernel input_kernel = kernel_for(kWeights, steps_ * batch_);
    const GateWeights input_weights = ready_weights(kWeights, input_kernel);
    for (int64_t direction = 0; direction < layer_.directions; ++direction)
      project_inputs(direction, input_weights.from(direction * gate_width_));
    run_lanes();
    store_state(states_[steps_ % 2], 1);
    store_state(memory_, 2);
  }

 private:
  std::span<const int64_t> checked_lengths() {
    if (!c_.has_input(kLengths)) return {};
    const std::span<const int64_t> lengths = widened_indices(c_, kLengths);
    for (size_t i = 0; i < lengths.size(); ++i) {
      require(lengths[i] >= 0 && lengths[i] <= steps_, "lengths[", i, "] is ", lengths[i], "; expected 0 to ",
              steps_);
    }
    return lengths;
  }

  simd::WeightKernel kernel_for(Input input, int64_t rows) const {
    const simd::WeightLayout plain{.rows = c_.input(input).dim(-1)};
    return {layer_.packed ? weight_layout(c_.attrs().at(format_attribute(input))) : plain, rows,
            allows_int8_activations(c_.attrs())};
  }

  GateWeights ready_weights(Input input, const simd::WeightKernel& kernel) {
    const Tensor& given = c_.input(input);
    const int64_t k = kernel.layout().rows;
    if constexpr (!std::is_same_v<T, float>) return {given.bytes(), k * int64_t{sizeof(T)}};
    if (layer_.packed) return {given.bytes(), kernel.layout().column_bytes(), &kernel};
    auto* packed = c_.scratch<float>(checked_mul(layer_.directions * gate_width_, k));
    c_.parallel_for(layer_.directions * layer_.gates, [&](int64_t gate, int) {
      simd::pack_panels({given.data<float>() + gate * hidden_ * k, 1, k}, k, hidden_,
                        packed + gate * width_ * k);
    });
    return {reinterpret_cast<const std::byte*>(packed), kernel.layout().column_bytes(), &kernel};
  }

  T* initial_state(Input input) {
    const int64_t rows = layer_.directions * batch_;
    T* state = c_.scratch<T>(checked_mul(rows, width_));
    std::fill_n(state, rows * width_, T{0});
    if (const T* given = c_.optional_data<T>(input)) {
      for (int64_t row = 0; row < rows; ++row)
        std::copy_n(given + row * hidden_, hidden_, state + row * width_);
    }
    return state;
  }

  void store_state(const T* state, int output) const {
    if (output >= c_.output_count()) return;
    for (int64_t row = 0; row < layer_.directions * batch_; ++row) {
      std::copy_n(state + row * width_, hidden_, c_.output(output).template data<T>() + row * hidden_);
    }
  }

  // Half 0 of the bias goes with the input, and half 1 with the state.
  const T* bias_of(int64_t direction, int half, int gate) const {
    const T* bias = c_.optional_data<T>(kBias);
    return bias == nullptr ? nullptr : bias + ((direction * 2 + half) * layer_.gates + gate) * hidden_;
  }

  const T* merged_bias(int64_t direction) {
    if (!c_.has_input(kBias)) return nullptr;
    T* merged = c_.scratch<T>(gate_width_);
    std::fill_n(merged, gate_width_, T{0});
    for (int gate = 0; gate < layer_.gates; ++gate) {
      const bool is_reset_first = layer_.linear_before_reset && gate == layer_.gates - 1;
      for (int half = 0; half < (is_reset_first ? 1 : 2); ++half) {
        const T* bias = bias_of(direction, half, gate);
        for (int64_t i = 0; i < hidden_; ++i) merged[gate * width_ + i] += bias[i];
      }
    }
    return merged;
  }

  void project_inputs(int64_t direction, const GateWeights& weights) {
    const int64_t m = steps_ * batch_;
    const int64_t k = c_.input(kX).dim(2);
    const T* x = c_.input(kX).template data<T>();
    const T* bias = merged_bias(direction);
    T* gates = gates_ + direction * m * gate_width_;
    if constexpr (std::is_same_v<T, float>) {
      packed_gemm(c_, *weights.kernel,
                  {.m = m,
                   .n = gate_width_,
                   .k = k,
                   .a = x,
                   .a_stride = k,
                   .c = gates,
                   .c_stride = gate_width_,
                   .epilogue = {.bias = bias}},
                  weights.data);
    } else {
      project(Projection<T>{m, gate_width_, k, x, k, weights, gates, gate_width_, bias});
    }
  }

  // Threads that have lanes of their own never wait for each other. Failing that, they share each step's
  // units.
  void run_lanes() {
    const int64_t threads = c_.threads();
    const int64_t weight_count = gate_width_ * weights_.column_bytes / int64_t{sizeof(T)};
    const int64_t shares = std::clamp<int64_t>(weight_count / kWorkPerShare * batch_, 1,
                                               std::min(threads, ceil_div(hidden_, kUnitsPerChunk)));
    // With few rows, a lane would read all the weights to do little with them.
    const int64_t fewest_rows = shares == 1 ? 1 : simd::kTileRows - 2;
    const int64_t blocks = std::clamp<int64_t>(batch_ / fewest_rows, 1, ceil_div(threads, layer_.directions));
    if (layer_.directions * blocks < shares) {
      for (int64_t direction = 0; direction < layer_.directions; ++direction)
        run_lane({direction, 0, batch_}, shares, 0);
      return;
    }
    c_.parallel_for(layer_.directions * blocks, [&](int64_t task, int worker) {
      const int64_t block = task % blocks;
      const int64_t first_row = batch_ * block / blocks;
      run_lane({task / blocks, first_row, batch_ * (block + 1) / blocks - first_row}, 1, worker);
    });
  }

  void run_lane(const Lane& lane, int64_t shares, int own_worker) const {
    for (int64_t count = 0; count < steps_; ++count) {
      checkpoint(lane.rows * width_ * kWorkPerUnit);
      const int64_t time = layer_.runs_backward(lane.direction) ? steps_ - 1 - count : count;
      const Step<T> step = make_step(lane, time, count % 2);
      for (int phase = 0; phase < phase_count(layer_); ++phase) {
        const auto run_share = [&](int64_t share, int worker) {
          advance_share(step, phase, share, shares, count % 2 == 1, scratch_of(worker));
        };
        shares > 1 ? c_.parallel_for(shares, run_share) : run_share(0, own_worker);
      }
      finish_step(lane, step, time);
    }
  }

  KernelScratch scratch_of(int worker) const {
    return {scratch_.encoded + worker * batch_ * kernel_.encoded_row_bytes(),
            scratch_.workspace + worker * kernel_.workspace_floats()};
  }

  Step<T> make_step(const Lane& lane, int64_t time, int64_t parity) const {
    const int64_t state = (lane.direction * batch_ + lane.first_row) * width_;
    const T* peepholes = c_.optional_data<T>(kPeepholes);
    return {.layer = &layer_,
            .activations = &activations_.tapes[lane.direction * layer_.activation_count],
            .rows = lane.rows,
            .hidden = hidden_,
            .width = width_,
            .weights = weights_.from(lane.direction * gate_width_),
            .gates = gates_ + ((lane.direction * steps_ + time) * batch_ + lane.first_row) * gate_width_,
            .previous = states_[parity] + state,
            .next = states_[1 - parity] + state,
            .memory = memory_ + state,
            .peepholes = peepholes == nullptr ? nullptr : peepholes + lane.direction * 3 * hidden_,
            .candidate_bias = bias_of(lane.direction, 1, layer_.gates - 1)};
  }

  // Steps walk the weights forward and backward in turn, so each starts with those that the last left in the
  // cache. Walked one way, weights that outgrow a cache would never be found in it.
  void advance_share(const Step<T>& step, int phase, int64_t share, int64_t shares, bool backward,
                     KernelScratch scratch) const {
    const int64_t chunks = ceil_div(hidden_, kUnitsPerChunk);
    const int64_t begin = chunks * share / shares * kUnitsPerChunk;
    const int64_t end = std::min(hidden_, chunks * (share + 1) / shares * kUnitsPerChunk);
    if (shares > 1) fetch_shared_data(step, {begin, end - begin});
    const int64_t slices = ceil_div(end - begin, slice_);
    for (int64_t i = 0; i < slices; ++i) {
      const int64_t first = begin + (backward ? slices - 1 - i : i) * slice_;
      advance(step, phase, {first, std::min(slice_, end - first)}, backward, scratch);
    }
  }

  // Other cores wrote most of the state and of the gates. Met one by one, each line would be a long wait.
  [[gnu::always_inline]] void fetch_shared_data(const Step<T>& step, Units units) const {
    prefetch(step.previous, step.rows * width_ * sizeof(T));
    for (int64_t gate = 0; gate < step.rows * layer_.gates; ++gate)
      prefetch<Cache::kL2>(step.gates + gate * width_ + units.first, units.count * sizeof(T));
  }

  // Writes the outputs, and undoes the step for the sequences that are shorter than `time`.
  void finish_step(const Lane& lane, const Step<T>& step, int64_t time) const {
    T* y = c_.output().template data<T>() +
           ((time * layer_.directions + lane.direction) * batch_ + lane.first_row) * hidden_;
    for (int64_t row = 0; row < lane.rows; ++row, y += hidden_) {
      T* next = step.next + row * width_;
      std::copy_n(next, hidden_, y);
      if (lengths_.empty()) continue;
      T* memory = step.memory + row * width_;
      T* saved = saved_memory_ + (memory - memory_);
      if (time < lengths_[lane.first_row + row]) {
        std::copy_n(memory, hidden_, saved);
      } else {
        std::copy_n(saved, hidden_, memory);
        std::copy_n(step.previous + row * width_, hidden_, next);
        std::fill_n(y, hidden_, T{0});
      }
    }
  }

  KernelContext& c_;
  const Layer& layer_;
  const Activations& activations_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t width_;
  int64_t gate_width_;
  std::span<const int64_t> lengths_;
  simd::WeightKernel kernel_;
  GateWeights weights_;
  int64_t slice_;
  KernelScratch scratch_;  // Of all threads.
  T* gates_;
  std::array<T*, 2> states_;  // A step reads one and writes the other.
  T* memory_;
  T* saved_memory_;
};

template <class T>
void run_sequence(KernelContext& c, const LayerSettings& settings) {
  Sequence<T>(c, settings).run();
}

}  // namespace

void run_layer(KernelContext& c, const LayerSettings& settings) {
  BUILD_SINGLE_SELECTOR(c.dtype(), run_sequence, (c, settings), WEFT_REAL_TYPES);
}

}  // namespace weft::recurrent
