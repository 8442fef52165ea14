#include <algorithm>
#include <cmath>

#include "ops/core/copy.h"
#include "ops/core/op.h"
#include "ops/signal/fft_pass.h"
#include "ops/signal/framing.h"

namespace weft {
namespace {

// The length of a frame, as the window or the attribute gives it.
Dim frame_length(const ShapeContext& c, Dim otherwise) {
  Dim length = c.has_input(1) ? c.shape_of_rank(1, 1)[0] : otherwise;
  if (c.attrs().has("length")) {
    const Dim stated = positive_attr(c.attrs(), "length");
    length = c.has_input(1) ? unify(length, stated, "the length of 'window'") : stated;
  }
  require(!length.known() || length.value() > 0, "a frame has ", length, " samples; expected at least 1");
  return length;
}

Dim padded_length(const ShapeContext& c, Dim frame) {
  if (!c.attrs().has("n")) return frame;
  const int64_t n = positive_attr(c.attrs(), "n");
  require(!frame.known() || frame.value() <= n, "attribute 'n' is ", n, "; expected at least a frame's ",
          frame, " samples");
  return n;
}

Dims stft_shape(ShapeContext& c) {
  const bool onesided = c.attrs().get_bool("onesided");
  require(!onesided || !kComplexTypes.contains(c.dtype()),
          "a complex signal has no one-sided spectrum; set 'onesided' to false");
  Dims dims = c.shape();
  require(!dims.empty(), "input 'x' is a scalar; expected samples along its last axis");
  const Dim length = frame_length(c, dims.back());
  const Dim n = padded_length(c, length);
  dims.back() = frame_count(dims.back(), length, positive_attr(c.attrs(), "hop"));
  dims.push_back(onesided ? n / 2 + 1 : n);
  return dims;
}

Dims istft_shape(ShapeContext& c) {
  Dims dims = c.shape();
  require(dims.size() >= 2, "input 'spectrum' has the shape ", dims, "; expected [..., frames, bins]");
  const Dim length = frame_length(c, c.attrs().has("n") ? c.attrs().get_int("n") : (dims.back() - 1) * 2);
  unify(dims.back(), padded_length(c, length) / 2 + 1, "the number of bins");
  dims.pop_back();
  const int64_t hop = positive_attr(c.attrs(), "hop");
  const Dim frames = dims.back();
  if (frames != 0)
    dims.back() = frames.sign() == Sign::kPositive ? (frames - 1) * hop + length : Dim::unknown();
  return dims;
}

AxisFlow flow_into_frames(const ShapeContext& c, int axis) {
  if (axis < c.rank() - 1) return {axis, true};
  const Dim length = frame_length(c, Dim::unknown());
  if (!length.known()) return {};
  return {axis, false, SlidingWindow{length.value(), c.attrs().get_int("hop"), 1, 0, 0}};
}

double spectrum_flops(const Dims& spectrum) {
  const auto bins = static_cast<double>(spectrum.back().value());
  return 5 * static_cast<double>(product(spectrum).value()) * std::log2(bins + 1);
}

Tensor dense_window(KernelContext& c) {
  if (!c.has_input(1)) return {};
  if (c.input(1).dense()) return c.input(1);
  Tensor window = c.scratch_tensor(c.dtype(1), c.input(1).shape());
  copy_elements(c.input(1), window);
  return window;
}

template <class Real>
void overlap_add(KernelContext& c, const Istft& istft, const Tensor& frames, const Tensor& window) {
  const Real* weights = window.defined() ? window.data<Real>() : nullptr;
  double peak = window.defined() ? 0 : 1;
  for (int64_t i = 0; i < istft.length && weights != nullptr; ++i)
    peak = std::max(peak, double{weights[i]} * weights[i]);
  const int64_t grain = 32768 / std::max<int64_t>(4, istft.length / istft.hop);
  c.parallel_ranges(c.output().size(), grain, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t at = begin; at < end; ++at)
      c.output().data<Real>()[at] = istft.sample(frames.data<Real>(), weights, peak, at);
  });
}

void invert_stft(KernelContext& c) {
  const Istft istft(c);
  const Tensor frames = c.scratch_tensor(c.output().dtype(), istft.pass.output_shape(c.input().shape()));
  run_fft_pass(c, istft.pass, c.input(), frames);
  BUILD_SINGLE_SELECTOR(frames.dtype(), overlap_add, (c, istft, frames, dense_window(c)), WEFT_REAL_TYPES);
}

OpBuilder& declare_framing(OpBuilder& op) {
  return op.optional_input("window", real_of(kT))
      .required_attr("hop", AttrType::kInt)
      .optional_attr("length", AttrType::kInt)
      .optional_attr("n", AttrType::kInt)
      .strided();
}

}  // namespace

WEFT_DECLARE_OP(stft) {
  declare_framing(op.input("x", kT))
      .doc(
          "The short-time Fourier transform along the last axis, as [..., frames, bins]. Frames of `length` "
          "samples (by default the window's) start `hop` apart, are multiplied by the window and are "
          "zero-padded to `n`. The signal is not padded.")
      .types(kT, kFloatTypes | kComplexTypes)
      .output("spectrum", complex_of(kT))
      .attr("onesided", true)
      .shape(stft_shape)
      .axis_flow(flow_into_frames)
      .flops([](const ShapeContext& c) { return spectrum_flops(c.output().shape()); })
      .widens_halves()
      .cpu([](KernelContext& c) {
        const Stft stft = stft_of(c);
        run_fft_pass(c, stft.pass, stft.frames, c.output(), dense_window(c));
      });
}

WEFT_DECLARE_OP(istft) {
  declare_framing(op.input("spectrum", kT))
      .doc(
          "The real signal whose one-sided `stft`, with the same window and attributes, is nearest to the "
          "input. Samples that no window covers are zero.")
      .types(kT, kComplexTypes)
      .output("x", real_of(kT))
      .shape(istft_shape)
      .axis_flow([](const ShapeContext& c, int axis) {
        return axis < c.rank() - 2 ? AxisFlow{axis, true} : AxisFlow{};
      })
      .flops([](const ShapeContext& c) { return spectrum_flops(c.shape()); })
      .cpu(invert_stft);
}

}  // namespace weft
