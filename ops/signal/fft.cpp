#include <cmath>

#include "ops/core/op.h"
#include "ops/signal/fft_pass.h"

namespace weft {
namespace {

void transform(FftKind kind, KernelContext& c) {
  Tensor current = c.input();
  bool writable = false;
  for (const FftPass& pass : fft_passes(kind, c)) {
    const Shape shape = pass.output_shape(current.shape());
    const DType dtype = pass.output_dtype(current.dtype());
    const auto fits = [&](const Tensor& tensor) {
      return tensor.dtype() == dtype && tensor.shape() == shape;
    };
    Tensor next = fits(c.output()) ? c.output() : current;
    if (!fits(c.output()) && !(writable && fits(current))) next = c.scratch_tensor(dtype, shape);
    run_fft_pass(c, pass, current, next);
    current = next;
    writable = true;
  }
}

// The customary 5·n·log₂n, or half of that for real data.
double fft_flops(FftKind kind, const ShapeContext& c) {
  const Shape shape = to_shape(kind == FftKind::kRealForward ? c.shape() : c.output().shape());
  const auto size = static_cast<double>(element_count(shape));
  double points = c.attrs().has("axis") ? static_cast<double>(shape[c.axis()]) : size;
  if (c.attrs().has("axes")) {
    points = 1;
    for (const int64_t axis : c.attrs().get_ints("axes")) {
      points *= static_cast<double>(shape[normalize_axis(axis, shape.size())]);
    }
  }
  return size == 0 ? 0 : (is_real(kind) ? 2.5 : 5) * size * std::log2(points);
}

template <FftKind kKind>
OpBuilder& declare_transform(OpBuilder& op) {
  constexpr TypeSet kInputs = kKind == FftKind::kRealForward   ? kFloatTypes
                              : kKind == FftKind::kRealInverse ? kBlasTypes
                                                               : kFloatTypes | kComplexTypes;
  return op.types(kT, kInputs)
      .input("x", kT)
      .output("y", kKind == FftKind::kRealInverse ? real_of(kT) : complex_of(kT))
      .choice_attr("norm", {"backward", "ortho", "forward"})
      .shape([](ShapeContext& c) { return fft_shape(kKind, c); })
      .flops([](const ShapeContext& c) { return fft_flops(kKind, c); })
      .strided()
      .widens_halves()
      .cpu([](KernelContext& c) { transform(kKind, c); });
}

template <FftKind kKind>
OpBuilder& declare_on_one_axis(OpBuilder& op) {
  return declare_transform<kKind>(op.optional_attr("n", AttrType::kInt).attr("axis", -1))
      .axis_flow([](const ShapeContext& c, int axis) { return AxisFlow{axis, axis != c.axis()}; });
}

template <FftKind kKind>
OpBuilder& declare_on_many_axes(OpBuilder& op) {
  return declare_transform<kKind>(
      op.optional_attr("n", AttrType::kInts).optional_attr("axes", AttrType::kInts));
}

}  // namespace

WEFT_DECLARE_OP(fft) {
  declare_on_one_axis<FftKind::kForward>(op).doc(
      "The discrete Fourier transform along `axis`, which is first cut or zero-padded to `n`. `norm` names "
      "the direction that divides by n; with `ortho` both divide by its root.");
}

WEFT_DECLARE_OP(ifft) { declare_on_one_axis<FftKind::kInverse>(op).doc("The inverse of `fft`."); }

WEFT_DECLARE_OP(rfft) {
  declare_on_one_axis<FftKind::kRealForward>(op).doc(
      "The first n / 2 + 1 values of the `fft` of a real input.");
}

WEFT_DECLARE_OP(irfft) {
  declare_on_one_axis<FftKind::kRealInverse>(op).doc(
      "The inverse of `rfft`: `n` reals, by default 2·(m - 1) from m values. The imaginary parts at zero "
      "frequency and at the Nyquist frequency are ignored.");
}

WEFT_DECLARE_OP(fftn) {
  declare_on_many_axes<FftKind::kForward>(op).doc(
      "`fft` along each of `axes`, with a length in `n` for each. Without `axes`: the last axes, as many as "
      "`n` has lengths, or else all.");
}

WEFT_DECLARE_OP(ifftn) { declare_on_many_axes<FftKind::kInverse>(op).doc("The inverse of `fftn`."); }

WEFT_DECLARE_OP(rfftn) {
  declare_on_many_axes<FftKind::kRealForward>(op).doc(
      "`fftn` of a real input, keeping n / 2 + 1 values along the last of `axes`.");
}

WEFT_DECLARE_OP(irfftn) { declare_on_many_axes<FftKind::kRealInverse>(op).doc("The inverse of `rfftn`."); }

}  // namespace weft
