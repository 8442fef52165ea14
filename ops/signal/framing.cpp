#include "ops/signal/framing.h"

namespace weft {

int64_t positive_attr(const Attributes& attrs, std::string_view name) {
  const int64_t value = attrs.get_int(name);
  require(value > 0, "attribute '", name, "' is ", value, "; expected at least 1");
  return value;
}

Dim frame_count(Dim samples, Dim length, int64_t hop) { return larger_dim((samples - length) / hop + 1, 0); }

Strides framed_strides(Strides strides, int axis, int64_t frames, int64_t hop) {
  strides.insert(axis, frames > 1 ? hop * strides[axis] : 0);
  return strides;
}

Stft stft_of(const KernelContext& c) {
  const Attributes& attrs = c.attrs();
  const Tensor& x = c.input();
  Shape shape = c.output().shape();
  shape.back() = c.has_input(1) ? c.input(1).size() : x.dim(-1);
  if (attrs.has("length")) shape.back() = attrs.get_int("length");
  const FftPass pass{.kind = attrs.get_bool("onesided") ? FftKind::kRealForward : FftKind::kForward,
                     .axis = x.rank(),
                     .n = attrs.has("n") ? attrs.get_int("n") : shape.back()};
  return {x.view(shape, framed_strides(x.strides(), x.rank() - 1, c.output().dim(-2), attrs.get_int("hop"))),
          pass};
}

Istft::Istft(const KernelContext& c)
    : hop(c.attrs().get_int("hop")),
      frames(c.input().dim(-2)),
      samples(c.output().dim(-1)),
      length(samples - (frames - 1) * hop) {
  const int64_t n = c.attrs().has("n") ? c.attrs().get_int("n") : length;
  pass = {FftKind::kRealInverse, c.input().rank() - 1, n, 1 / static_cast<double>(n)};
}

}  // namespace weft
