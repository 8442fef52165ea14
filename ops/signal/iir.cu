#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

// Section s has its coefficients `step`·s further on. Zeros follow a list that is too short.
template <class T>
struct Cascade {
  WEFT_HOST_DEVICE T numerator(int64_t s, int64_t k) const {
    return k < b_count ? b[s * step + k] / a[s * step] : 0;
  }
  WEFT_HOST_DEVICE T denominator(int64_t s, int64_t k) const {
    return k < a_count ? a[s * step + k] / a[s * step] : 0;
  }

  const T* b;
  const T* a;
  int64_t b_count;
  int64_t a_count;
  int64_t sections = 1;
  int64_t step = 0;
};

// A thread takes a line through all the sections. It keeps the delays where they end up.
template <class T>
void run_cascade(KernelContext& c, const Cascade<T>& cascade, const T* initial, Fault::Explain explain) {
  const AxisSplit split(c.input().shape(), c.axis());
  const int64_t order = std::max(cascade.a_count, cascade.b_count) - 1;
  const Faults faults(c, explain);
  const T* x = c.input().data<T>();
  T* y = c.output().data<T>();
  T* state =
      c.output_count() > 1 ? c.output(1).data<T>() : c.scratch<T>(cascade.sections * order * split.lines());
  launch(queue_of(c), split.lines(), [=] WEFT_DEVICE(int64_t line) {
    const auto delay = [&](int64_t s, int64_t k) {
      return s * order * split.lines() + split.start(line, order) + k * split.inner;
    };
    for (int64_t s = 0; s < cascade.sections; ++s) {
      if (cascade.a[s * cascade.step] == 0) return faults.report(s);
      for (int64_t k = 0; k < order; ++k) state[delay(s, k)] = initial != nullptr ? initial[delay(s, k)] : 0;
    }
    for (int64_t time = 0; time < split.length; ++time) {
      const int64_t at = split.start(line, split.length) + time * split.inner;
      T sample = x[at];
      for (int64_t s = 0; s < cascade.sections; ++s) {
        const T result = (order > 0 ? state[delay(s, 0)] : 0) + cascade.numerator(s, 0) * sample;
        for (int64_t k = 1; k <= order; ++k)
          state[delay(s, k - 1)] = (k < order ? state[delay(s, k)] : 0) + cascade.numerator(s, k) * sample -
                                   cascade.denominator(s, k) * result;
        sample = result;
      }
      y[at] = sample;
    }
  });
}

std::string bad_section(const Fault& fault) {
  return str("section ", fault.entry, " of 'sos' has a0 = 0; expected it to be 1, usually");
}
std::string bad_denominator(const Fault& /*fault*/) {
  return "input 'a' starts with 0; expected any other number";
}

template <class T>
void sosfilt(KernelContext& c) {
  const T* sos = c.input(1).data<T>();
  run_cascade<T>(c, {sos, sos + 3, 3, 3, c.input(1).dim(0), 6}, c.optional_data<T>(2), bad_section);
}

template <class T>
void lfilter(KernelContext& c) {
  run_cascade<T>(c, {c.input(1).data<T>(), c.input(2).data<T>(), c.input(1).size(), c.input(2).size()},
                 c.optional_data<T>(3), bad_denominator);
}

}  // namespace

WEFT_CUDA_KERNELS(iir) {
  table.add("sosfilt", WEFT_CUDA_REAL(sosfilt));
  table.add("lfilter", WEFT_CUDA_REAL(lfilter));
}

}  // namespace weft::cuda
