#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/signal/dct.h"
#include "ops/signal/fft.cuh"

namespace weft::cuda {
namespace {

template <int kType, class T>
void transform_lines(KernelContext& c, const CosineTransform<T>& cosine, const FftPass& pass,
                     const Complex<T>* w, FftRunner& fft) {
  using In = typename CosineTransform<T>::template Arranged<kType>;
  using Out = typename CosineTransform<T>::template Transformed<kType>;
  const AxisSplit split(c.input().shape(), c.axis());
  const int64_t width = pass.input_length();
  const Tensor arranged = c.scratch_tensor(kDTypeOf<In>, {split.lines(), width});
  const T* x = c.input().data<T>();
  In* rows = arranged.data<In>();
  launch(queue_of(c), arranged.size(), [=] WEFT_DEVICE(int64_t item) {
    rows[item] = cosine.template arrange<kType>(w, x + split.start(item / width, split.length), split.length,
                                                split.inner, item % width);
  });
  const Out* spectra = fft.run(c, pass, arranged).data<Out>();
  const int64_t bins = pass.output_length();
  const int64_t n = c.output().dim(c.axis());
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    y[item] = cosine.template read_off<kType>(w, spectra + split.line_of(item, n) * bins,
                                              split.position_of(item, n));
  });
}

class CosineKernel final : public Kernel {
 public:
  explicit CosineKernel(const KernelContext& /*c*/) {}

  void run(KernelContext& given) override {
    with_halves_widened(
        given, [&](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), run_as, (c), WEFT_REAL_TYPES); });
  }

 private:
  template <class T>
  void run_as(KernelContext& c) {
    const CosineTransform<T> cosine(c);
    if (!twiddles_.defined()) twiddles_ = upload(queue_of(c), cosine.twiddles());
    cosine.with_pass([&](auto type, const FftPass& pass) {
      transform_lines<decltype(type)::value>(c, cosine, pass, twiddles_.data<Complex<T>>(), fft_);
    });
  }

  Tensor twiddles_;
  FftRunner fft_;
};

}  // namespace

WEFT_CUDA_KERNELS(dct) {
  for (const char* op : {"dct", "idct"}) table.add<CosineKernel>(op).library = &kCufft;
}

}  // namespace weft::cuda
