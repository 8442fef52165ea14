#include <algorithm>
#include <cmath>

#include "ops/core/op.h"
#include "ops/signal/framing.h"

namespace weft {
namespace {

// Slaney's scale is linear up to a knee and logarithmic above it.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;
constexpr double kLogStep = 0.06875177742094912;  // ln(6.4) / 27

/// The corners of a band's triangle.
struct Triangle {
  double left;
  double peak;
  double right;

  double height_at(double x) const {
    if (x == peak) return 1;
    if (x <= left || x >= right) return 0;
    return x < peak ? (x - left) / (peak - left) : (right - x) / (right - peak);
  }
};

class MelScale {
 public:
  explicit MelScale(const Attributes& attrs)
      : slaney_(attrs.get_string("scale") == "slaney"),
        binned_(attrs.get_string("scale") == "binned"),
        n_(static_cast<double>(positive_attr(attrs, "n"))),
        rate_(attrs.get_float("sampleRate")) {
    require(rate_ > 0 && std::isfinite(rate_), "attribute 'sampleRate' is ", rate_,
            "; expected a positive number");
    const double low = attrs.get_float("low");
    const double high = attrs.has("high") ? attrs.get_float("high") : rate_ / 2;
    require(0 <= low && low < high && std::isfinite(high), "the bands run from ", low, " to ", high,
            " Hz; expected 0 <= low < high");
    lowest_ = to_mel(low);
    step_ = (to_mel(high) - lowest_) / (static_cast<double>(attrs.get_int("bands")) + (binned_ ? 2 : 1));
  }

  /// In bins.
  Triangle band(int64_t index) const { return {corner(index), corner(index + 1), corner(index + 2)}; }
  double hertz_per_bin() const { return rate_ / n_; }

 private:
  double to_mel(double hertz) const {
    if (!slaney_) return 2595 * std::log10(1 + hertz / 700);
    return hertz < kKneeHertz ? hertz * kKneeMel / kKneeHertz
                              : kKneeMel + std::log(hertz / kKneeHertz) / kLogStep;
  }

  double to_hertz(double mel) const {
    if (!slaney_) return 700 * (std::pow(10, mel / 2595) - 1);
    return mel < kKneeMel ? mel * kKneeHertz / kKneeMel : kKneeHertz * std::exp((mel - kKneeMel) * kLogStep);
  }

  double corner(int64_t index) const {
    const double hertz = to_hertz(lowest_ + static_cast<double>(index) * step_);
    return binned_ ? std::floor((n_ + 1) * hertz / rate_) : hertz / hertz_per_bin();
  }

  bool slaney_;
  bool binned_;
  double n_;
  double rate_;
  double lowest_;
  double step_;
};

template <class T>
void fill_filters(KernelContext& c) {
  const MelScale scale(c.attrs());
  const int64_t bands = c.output().dim(1);
  for (int64_t band = 0; band < bands; ++band) {
    const Triangle triangle = scale.band(band);
    const double width = (triangle.right - triangle.left) * scale.hertz_per_bin();
    const double gain = c.attrs().get_bool("normalize") && width > 0 ? 2 / width : 1;
    for (int64_t bin = 0; bin < c.output().dim(0); ++bin) {
      const double weight = gain * triangle.height_at(static_cast<double>(bin));
      c.output().data<T>()[bin * bands + band] = T(static_cast<Widened<T>>(weight));
    }
  }
}

BUILD_SINGLE_TEMPLATE(template void fill_filters, (KernelContext&), WEFT_FLOAT_TYPES);

Dims filters_shape(ShapeContext& c) {
  c.set_shape(0, {Dim::unknown(), Dim::unknown()});
  const Dims dims{c.attrs().get_int("n") / 2 + 1, positive_attr(c.attrs(), "bands")};
  MelScale{c.attrs()};  // Checks the other attributes.
  return dims;
}

}  // namespace

WEFT_DECLARE_OP(melFilters) {
  op.doc(
        "The [n / 2 + 1, bands] matrix that turns a one-sided spectrum into mel bands: triangles from `low` "
        "to `high` Hz (by default half the `sampleRate`), of unit height or, with `normalize`, unit area. "
        "`scale` is HTK's, Slaney's, or HTK's with the corners on whole bins (`binned`), as in ONNX.")
      .types(kT, kFloatTypes)
      .output("filters", from_attr("dtype", kT))
      .required_attr("bands", AttrType::kInt)
      .required_attr("n", AttrType::kInt)
      .required_attr("sampleRate", AttrType::kFloat)
      .attr("low", 0.0)
      .optional_attr("high", AttrType::kFloat)
      .choice_attr("scale", {"htk", "slaney", "binned"})
      .attr("normalize", false)
      .attr("dtype", DType::kFloat32)
      .shape(filters_shape)
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.output().dtype(), fill_filters, (c), WEFT_FLOAT_TYPES);
      });
}

}  // namespace weft
