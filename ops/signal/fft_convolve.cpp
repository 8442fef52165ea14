#include "ops/signal/fft_convolve.h"

#include <algorithm>

#include "ops/core/copy.h"
#include "ops/core/op.h"
#include "ops/signal/fft_pass.h"
#include "ops/simd/signal/spectrum.h"

namespace weft {
namespace {

Dim output_length(std::string_view mode, Dim samples, Dim taps) {
  if (mode == "same" || samples == 0) return samples;
  if (mode == "full" && samples.sign() == Sign::kPositive) return samples + taps - 1;
  if (!samples.known() || !taps.known()) return Dim::unknown();
  return std::abs(samples.value() - taps.value()) + 1;
}

Dims convolved_shape(ShapeContext& c) {
  const Dims& x = c.shape(0);
  const Dims& filter = c.shape(1);
  require(!x.empty(), "input 'x' is a scalar; expected samples along its last axis");
  require(!filter.empty() && filter.back() != 0, "input 'filter' has the shape ", filter,
          "; expected at least one tap along its last axis");
  Dims dims = broadcast(x.slice(0, x.size() - 1), filter.slice(0, filter.size() - 1));
  dims.push_back(output_length(c.attrs().get_string("mode"), x.back(), filter.back()));
  return dims;
}

template <class T>
const T* row_of(const Tensor& tensor, int64_t row) {
  const T* data = tensor.data<T>();
  for (int axis = tensor.rank() - 2; axis >= 0; row /= tensor.dim(axis--)) {
    data += row % tensor.dim(axis) * tensor.stride(axis);
  }
  return data;
}

template <class T>
void multiply_rows(KernelContext& c, const Tensor& a, const Tensor& b, const Tensor& y) {
  const int64_t bins = y.dim(-1);
  c.parallel_ranges(y.size() / bins, 16384 / bins, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t row = begin; row < end; ++row) {
      simd::multiply_complex(row_of<T>(a, row), row_of<T>(b, row), y.data<T>() + row * bins, bins);
    }
  });
}

BUILD_SINGLE_TEMPLATE(template void multiply_rows,
                      (KernelContext&, const Tensor&, const Tensor&, const Tensor&), WEFT_COMPLEX_TYPES);

void fft_convolve(KernelContext& c) {
  const auto transform = [&](int /*index*/, const FftPass& pass, const Tensor& x) {
    Tensor y = c.scratch_tensor(pass.output_dtype(x.dtype()), pass.output_shape(x.shape()));
    run_fft_pass(c, pass, x, y);
    return y;
  };
  const auto multiply = [&](const Tensor& a, const Tensor& b, const Tensor& y) {
    BUILD_SINGLE_SELECTOR(y.dtype(), multiply_rows, (c, a, b, y), WEFT_COMPLEX_TYPES);
  };
  copy_elements(convolve_by_fft(c, transform, multiply), c.output());
}

}  // namespace

WEFT_DECLARE_OP(fftConvolve) {
  op.doc(
        "Convolves x with a filter along the last axis, by FFT; the other axes broadcast. `mode` keeps the "
        "full result, its middle as long as x (`same`), or the part that needs no padding (`valid`).")
      .types(kT, kFloatTypes | kComplexTypes)
      .input("x", kT)
      .input("filter", kT)
      .output("y", kT)
      .choice_attr("mode", {"full", "same", "valid"})
      .shape(convolved_shape)
      .strided()
      .widens_halves()
      .cpu(fft_convolve);
}

}  // namespace weft
