// Discrete cosine transforms. Each type arranges a line for one Fourier transform, and reads its result off
// that.
#include <cmath>
#include <numbers>

#include "ops/core/op.h"
#include "ops/signal/fft_pass.h"
#include "ops/signal/fft_plan.h"
#include "ops/signal/framing.h"
#include "ops/signal/lines.h"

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

template <class T>
class CosineTransform {
 public:
  CosineTransform(const KernelContext& c, bool inverse)
      : type_(c.attrs().get_int("type")), n_(c.output().dim(c.axis())) {
    if (inverse && (type_ == 2 || type_ == 3)) type_ = 5 - type_;
    const std::string_view norm = c.attrs().get_string("norm");
    const double period = 2 * static_cast<double>(type_ == 1 ? n_ - 1 : n_);
    if (norm == "ortho") {
      scale_ = 1 / std::sqrt(period);
      edge_ = std::numbers::sqrt2_v<T>;
    } else if ((norm == "backward") == inverse) {
      scale_ = 1 / period;
    }
    twiddles_ = Tensor::allocate(kDTypeOf<Value>, {type_ == 1 ? 0 : type_ == 4 ? 2 * n_ : n_ / 2 + 1});
    for_each_index(twiddles_.size(), [&](int64_t k) {
      const Complex128 root = root_of_unity(k, (type_ == 4 ? 8 : 4) * n_, false);
      twiddles_.data<Value>()[k] = {static_cast<T>(root.re), static_cast<T>(root.im)};
    });
  }

  void run(KernelContext& c) const {
    const Value* w = twiddles_.data<Value>();
    const int64_t n = n_;
    const T edge = edge_;
    switch (type_) {
      case 1:  // The spectrum of the line and its mirror image.
        return transform<T, Value>(
            c, {FftKind::kRealForward, 1, 2 * (n - 1), scale_},
            [&](const auto& x, int64_t j) {
              return j == 0 || j == n - 1 ? x(j) * edge : x(std::min(j, 2 * (n - 1) - j));
            },
            [&](const Value* z, int64_t k) { return k == 0 || k == n - 1 ? z[k].re / edge : z[k].re; });
      case 2:  // Makhoul's method: the even samples, and then the odd ones backwards.
        return transform<T, Value>(
            c, {FftKind::kRealForward, 1, n, 2 * scale_},
            [&](const auto& x, int64_t j) { return x(2 * j < n ? 2 * j : 2 * (n - j) - 1); },
            [&](const Value* z, int64_t k) {
              return k == 0 ? z[0].re / edge : 2 * k <= n ? (w[k] * z[k]).re : -(w[n - k] * z[n - k]).im;
            });
      case 3:  // The same steps undone.
        return transform<Value, T>(
            c, {FftKind::kRealInverse, 1, n, scale_},
            [&](const auto& x, int64_t k) {
              return k == 0 ? Value{x(0) * edge} : conj(w[k] * Value{x(k), x(n - k)});
            },
            [&](const T* z, int64_t j) { return z[j % 2 == 0 ? j / 2 : n - 1 - j / 2]; });
      default:  // Half a sample's shift in time and in frequency.
        return transform<Value, Value>(
            c, {FftKind::kForward, 1, 2 * n, 2 * scale_},
            [&](const auto& x, int64_t j) { return j < n ? w[2 * j] * x(j) : Value{0}; },
            [&](const Value* z, int64_t k) { return (w[2 * k + 1] * z[k]).re; });
    }
  }

 private:
  using Value = Complex<T>;

  /// `arrange(x, j)` gives element j of the pass's input, and `read_off(z, k)` element k of the result.
  template <class In, class Out, class Arrange, class ReadOff>
  void transform(KernelContext& c, const FftPass& pass, const Arrange& arrange,
                 const ReadOff& read_off) const {
    const LinesAlong lines(c.input().shape(), c.axis());
    const int64_t length = c.input().dim(c.axis());
    const Tensor arranged = c.scratch_tensor(kDTypeOf<In>, {lines.count(), pass.input_length()});
    const Tensor spectra = c.scratch_tensor(kDTypeOf<Out>, {lines.count(), pass.output_length()});
    const auto for_each_line = [&](const auto& body) {
      c.parallel_ranges(lines.count(), Workers::kUsualTaskWork / n_,
                        [&](int64_t begin, int64_t end, int /*worker*/) {
                          for (int64_t line = begin; line < end; ++line) body(line);
                        });
    };
    for_each_line([&](int64_t line) {
      const int64_t start = lines.start(line, length);
      const auto sample = [&, x = c.input().data<T>()](int64_t j) {
        return j < length ? x[start + j * lines.stride()] : T{0};
      };
      In* row = arranged.data<In>() + line * pass.input_length();
      for_each_index(pass.input_length(), [&](int64_t j) { row[j] = arrange(sample, j); });
    });
    run_fft_pass(c, pass, arranged, spectra);
    for_each_line([&](int64_t line) {
      const Out* row = spectra.data<Out>() + line * pass.output_length();
      T* y = c.output().data<T>() + lines.start(line, n_);
      for_each_index(n_, [&](int64_t k) { y[k * lines.stride()] = read_off(row, k); });
    });
  }

  int64_t type_;
  int64_t n_;
  double scale_ = 1;
  T edge_ = 1;  // What makes the transform orthogonal, at the ends that it counts once.
  Tensor twiddles_;
};

template <bool kInverse>
class CosineKernel final : public Kernel {
 public:
  explicit CosineKernel(KernelContext& c) {
    if (c.dtype() == DType::kFloat64) {
      doubles_.emplace(c, kInverse);
    } else {
      floats_.emplace(c, kInverse);
    }
  }

  void run(KernelContext& c) override {
    if (doubles_) doubles_->run(c);
    if (floats_) floats_->run(c);
  }

 private:
  std::optional<CosineTransform<float>> floats_;
  std::optional<CosineTransform<double>> doubles_;
};

template <bool kInverse>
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
      .template cpu<CosineKernel<kInverse>>();
}

}  // namespace

WEFT_DECLARE_OP(dct) {
  declare_cosine_transform<false>(op).doc(
      "The discrete cosine transform of `type` 1 to 4 along `axis`, which is first cut or zero-padded to "
      "`n`. "
      "`norm` names the direction that is scaled; with `ortho` the transform is orthogonal.");
}

WEFT_DECLARE_OP(idct) { declare_cosine_transform<true>(op).doc("The inverse of `dct`."); }

}  // namespace weft
