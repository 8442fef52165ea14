#include "ops/signal/dct.h"

#include "ops/core/op.h"
#include "ops/core/tensor/axis_split.h"
#include "ops/signal/fft_pass.h"
#include "ops/signal/framing.h"

namespace weft {
namespace {

Dims cosine_shape(ShapeContext& c) {
  const int64_t type = c.attrs().get_int("type");
  require(type >= 1 && type <= 4, "attribute 'type' is ", type, "; expected 1, 2, 3 or 4");
  Dims dims = c.shape();
  Dim& n = dims[c.axis()];
  if (c.attrs().has("n")) n = positive_attr(c.attrs(), "n");
  require(type != 1 || n != 1, "the transform has 1 point; expected at least 2 for type 1");
  return dims;
}

template <int kType, class T>
void transform_lines(KernelContext& c, const CosineTransform<T>& cosine, const FftPass& pass,
                     const Complex<T>* w) {
  using In = CosineTransform<T>::template Arranged<kType>;
  using Out = CosineTransform<T>::template Transformed<kType>;
  const AxisSplit split(c.input().shape(), c.axis());
  const int64_t n = c.output().dim(c.axis());
  const Tensor arranged = c.scratch_tensor(kDTypeOf<In>, {split.lines(), pass.input_length()});
  const Tensor spectra = c.scratch_tensor(kDTypeOf<Out>, {split.lines(), pass.output_length()});
  const auto for_each_line = [&](const auto& body) {
    c.parallel_ranges(split.lines(), Workers::kUsualTaskWork / n,
                      [&](int64_t begin, int64_t end, int /*worker*/) {
                        for (int64_t line = begin; line < end; ++line) body(line);
                      });
  };
  for_each_line([&](int64_t line) {
    const T* x = c.input().data<T>() + split.start(line, split.length);
    In* row = arranged.data<In>() + line * pass.input_length();
    for_each_index(pass.input_length(), [&](int64_t j) {
      row[j] = cosine.template arrange<kType>(w, x, split.length, split.inner, j);
    });
  });
  run_fft_pass(c, pass, arranged, spectra);
  for_each_line([&](int64_t line) {
    const Out* row = spectra.data<Out>() + line * pass.output_length();
    T* y = c.output().data<T>() + split.start(line, n);
    for_each_index(n, [&](int64_t k) { y[k * split.inner] = cosine.template read_off<kType>(w, row, k); });
  });
}

class CosineKernel final : public Kernel {
 public:
  explicit CosineKernel(const KernelContext& /*c*/) {}

  void run(KernelContext& c) override { BUILD_SINGLE_SELECTOR(c.dtype(), run_as, (c), WEFT_REAL_TYPES); }

 private:
  template <class T>
  void run_as(KernelContext& c) {
    const CosineTransform<T> cosine(c);
    if (!twiddles_.defined()) twiddles_ = cosine.twiddles();
    cosine.with_pass([&](auto type, const FftPass& pass) {
      transform_lines<type()>(c, cosine, pass, twiddles_.data<Complex<T>>());
    });
  }

  Tensor twiddles_;
};

OpBuilder& declare_cosine_transform(OpBuilder& op) {
  return op.types(kT, kFloatTypes)
      .input("x", kT)
      .output("y", kT)
      .attr("type", 2)
      .optional_attr("n", AttrType::kInt)
      .attr("axis", -1)
      .choice_attr("norm", {"backward", "ortho", "forward"})
      .along({"axis"})
      .shape(cosine_shape)
      .widens_halves()
      .cpu<CosineKernel>();
}

}  // namespace

WEFT_DECLARE_OP(dct) {
  declare_cosine_transform(op).doc(
      "The discrete cosine transform of `type` 1 to 4 along `axis`, which is first cut or zero-padded to "
      "`n`. "
      "`norm` names the direction that is scaled; with `ortho` the transform is orthogonal.");
}

WEFT_DECLARE_OP(idct) { declare_cosine_transform(op).doc("The inverse of `dct`."); }

}  // namespace weft
