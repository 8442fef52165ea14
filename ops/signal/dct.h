// Discrete cosine transforms, on any device. Each type arranges a line for one Fourier transform, and reads
// its result off that.
#pragma once

#include <cmath>
#include <numbers>

#include "ops/core/op_def.h"
#include "ops/signal/fft_layout.h"
#include "ops/signal/fft_plan.h"

namespace weft {

template <class T>
class CosineTransform {
 public:
  using Value = Complex<T>;

  explicit CosineTransform(const KernelContext& c)
      : type_(c.attrs().get_int("type")), n_(c.output().dim(c.axis())) {
    const bool inverse = c.op().name == "idct";
    if (inverse && (type_ == 2 || type_ == 3)) type_ = 5 - type_;
    const std::string_view norm = c.attrs().get_string("norm");
    const double period = 2 * static_cast<double>(type_ == 1 ? n_ - 1 : n_);
    if (norm == "ortho") {
      scale_ = 1 / std::sqrt(period);
      edge_ = std::numbers::sqrt2_v<T>;
    } else if ((norm == "backward") == inverse) {
      scale_ = 1 / period;
    }
  }

  /// The `w` of the functions below.
  Tensor twiddles() const {
    Tensor w = Tensor::allocate(kDTypeOf<Value>, {type_ == 1 ? 0 : type_ == 4 ? 2 * n_ : n_ / 2 + 1});
    for_each_index(w.size(), [&](int64_t k) {
      const Complex128 root = root_of_unity(k, (type_ == 4 ? 8 : 4) * n_, false);
      w.data<Value>()[k] = {static_cast<T>(root.re), static_cast<T>(root.im)};
    });
    return w;
  }

  /// Calls `visit` with the type as a constant, and the pass along the rows of a matrix.
  template <class Visit>
  void with_pass(const Visit& visit) const {
    switch (type_) {
      case 1:
        return visit(std::integral_constant<int, 1>(),
                     FftPass{FftKind::kRealForward, 1, 2 * (n_ - 1), scale_});
      case 2:
        return visit(std::integral_constant<int, 2>(), FftPass{FftKind::kRealForward, 1, n_, 2 * scale_});
      case 3: return visit(std::integral_constant<int, 3>(), FftPass{FftKind::kRealInverse, 1, n_, scale_});
      default:
        return visit(std::integral_constant<int, 4>(), FftPass{FftKind::kForward, 1, 2 * n_, 2 * scale_});
    }
  }

  template <int kType>
  using Arranged = std::conditional_t<(kType <= 2), T, Value>;
  template <int kType>
  using Transformed = std::conditional_t<kType == 3, T, Value>;

  /// Element j of the pass's input, for a line of `length` samples that are `step` apart.
  template <int kType>
  WEFT_HOST_DEVICE Arranged<kType> arrange(const Value* w, const T* line, int64_t length, int64_t step,
                                           int64_t j) const {
    const auto x = [&](int64_t i) { return i < length ? line[i * step] : T{0}; };
    if constexpr (kType == 1) {  // The line and its mirror image.
      return j == 0 || j == n_ - 1 ? x(j) * edge_ : x(j < n_ ? j : 2 * (n_ - 1) - j);
    } else if constexpr (kType ==
                         2) {  // Makhoul's method: the even samples, and then the odd ones backwards.
      return x(2 * j < n_ ? 2 * j : 2 * (n_ - j) - 1);
    } else if constexpr (kType == 3) {  // The same steps undone.
      return j == 0 ? Value{x(0) * edge_} : conj(w[j] * Value{x(j), x(n_ - j)});
    } else {  // Half a sample's shift in time and in frequency.
      return j < n_ ? w[2 * j] * x(j) : Value{0};
    }
  }

  /// Element k of the result, from the pass's.
  template <int kType>
  WEFT_HOST_DEVICE T read_off(const Value* w, const Transformed<kType>* z, int64_t k) const {
    if constexpr (kType == 1) {
      return k == 0 || k == n_ - 1 ? z[k].re / edge_ : z[k].re;
    } else if constexpr (kType == 2) {
      return k == 0 ? z[0].re / edge_ : 2 * k <= n_ ? (w[k] * z[k]).re : -(w[n_ - k] * z[n_ - k]).im;
    } else if constexpr (kType == 3) {
      return z[k % 2 == 0 ? k / 2 : n_ - 1 - k / 2];
    } else {
      return (w[2 * k + 1] * z[k]).re;
    }
  }

 private:
  int64_t type_;
  int64_t n_;
  double scale_ = 1;
  T edge_ = 1;  // What makes the transform orthogonal, at the ends that it counts once.
};

}  // namespace weft
