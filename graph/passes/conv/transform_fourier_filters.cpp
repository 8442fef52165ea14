// Exporters write an STFT as one convolution, whose filters are the cosines and the sines in halves or in
// turns, or as a convolution for each. The window and the length are found by fitting them to the filters.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/inference.h"
#include "graph/passes/conv/passes.h"
#include "graph/pattern.h"
#include "ops/core/copy.h"
#include "ops/signal/fft_plan.h"

namespace weft {
namespace {

/// Of the largest tap. It allows for rounding to float32, and not for any training.
constexpr double kBasisTolerance = 1e-6;

/// Filter k is `factor` times the window times one part of e^(-2πi·k·t/n).
class FilterBank {
 public:
  FilterBank(const float* first, int64_t count, int64_t stride, int64_t taps, int64_t n, bool imaginary)
      : first_(first), count_(count), stride_(stride), taps_(taps), imaginary_(imaginary), wave_(n) {
    for (int64_t k = 0; k < n; ++k) {
      const Complex128 root = root_of_unity(k, n, /*inverse=*/false);
      wave_[k] = imaginary ? root.im : root.re;
    }
  }

  bool imaginary() const { return imaginary_; }

  /// The window that fits best. Taps at which all the waves are zero get zero.
  Floats fitted_window() const {
    Floats window(taps_);
    Floats weights(taps_);
    for_each_tap([&](int64_t t, double tap, double wave) {
      window[t] += tap * wave;
      weights[t] += wave * wave;
    });
    for (int64_t t = 0; t < taps_; ++t) window[t] = weights[t] > kBasisTolerance ? window[t] / weights[t] : 0;
    return window;
  }

  /// The factor with which a window gives these filters, if one does.
  std::optional<double> factor_for(const Floats& window) const {
    double product = 0;
    double square = 0;
    double peak = 0;
    for_each_tap([&](int64_t t, double tap, double wave) {
      product += tap * window[t] * wave;
      square += window[t] * wave * window[t] * wave;
      peak = std::max(peak, std::abs(tap));
    });
    const double factor = static_cast<float>(product / square);
    bool fits = std::isfinite(factor);
    for_each_tap([&](int64_t t, double tap, double wave) {
      fits = fits && std::abs(tap - factor * window[t] * wave) <= kBasisTolerance * peak;
    });
    return fits ? std::optional(factor) : std::nullopt;
  }

 private:
  template <class Visit>
  void for_each_tap(const Visit& visit) const {
    for (int64_t k = 0; k < count_; ++k) {
      for (int64_t t = 0, phase = 0; t < taps_;
           ++t, phase += k - (phase + k < std::ssize(wave_) ? 0 : std::ssize(wave_)))
        visit(t, first_[k * stride_ + t], wave_[phase]);
      checkpoint(taps_);
    }
  }

  const float* first_;
  int64_t count_;
  int64_t stride_;
  int64_t taps_;
  bool imaginary_;
  Floats wave_;
};

/// The frames that a convolution reads along its one axis of time.
struct Framing {
  ValueId x;
  int axis;
  int64_t taps;
  int64_t hop;
  int64_t pad_before;
  int64_t pad_after;

  bool operator==(const Framing&) const = default;
};

std::optional<Framing> framing_of(const Rewriter& r, const Node& conv) {
  if (conv.attrs.get_string("layout") != "channelsFirst" || conv.attrs.get_int("groups") != 1)
    return std::nullopt;
  std::optional<Framing> found;
  for (int axis = 2; axis < r.rank(conv.input(0)); ++axis) {
    const std::optional<SlidingWindow> w = follow_axis(r.graph(), conv, 0, axis).window;
    if (!w) return std::nullopt;
    if (w->size == 1 && w->stride == 1 && w->pad_before == 0 && w->pad_after == 0) continue;
    if (found || w->dilation != 1) return std::nullopt;
    found = {conv.input(0), axis, w->size, w->stride, w->pad_before, w->pad_after};
  }
  return found;
}

bool fft_is_quicker(int64_t multiplications, int64_t n) {
  // What one frame costs for each n·log2(n), in a convolution's multiplications.
  const double cost = smooth_length(n) == n ? 12 : 60;
  return static_cast<double>(multiplications) >= cost * static_cast<double>(n) * std::log2(n);
}

class FourierFilterFinder {
 public:
  ValueId operator()(Rewriter& r, const Match& m) {
    const Node& conv = m.node();
    const Tensor& filters = *r.constant_of(conv.input(1));
    const std::optional<Framing> framing = filters.dim(1) == 1 ? framing_of(r, conv) : std::nullopt;
    if (!framing) return kNoValue;
    const int64_t channels = filters.dim(0);
    for (const Arrangement arrangement : {Arrangement::kHalves, Arrangement::kTurns, Arrangement::kOnePart}) {
      const int64_t bins = arrangement == Arrangement::kOnePart ? channels : channels / 2;
      if (arrangement != Arrangement::kOnePart && channels % 2 != 0) continue;
      for (const int64_t n : {2 * bins - 2, 2 * bins - 1, 2 * bins}) {
        if (n < std::max<int64_t>(framing->taps, 2) || !fft_is_quicker(filters.size(), n)) continue;
        for (const bool imaginary : {false, true}) {
          const ValueId y =
              transform(r, *framing, banks_of(filters, arrangement, n, imaginary), arrangement, n, bins);
          if (y != kNoValue) return like_convolution(r, y, framing->axis, conv.input(2));
        }
      }
    }
    return kNoValue;
  }

 private:
  enum class Arrangement : uint8_t { kHalves, kTurns, kOnePart };

  struct Transform {
    Framing framing;
    int64_t n;
    Floats window;
    ValueId spectrum;
  };

  static std::vector<FilterBank> banks_of(const Tensor& filters, Arrangement arrangement, int64_t n,
                                          bool imaginary) {
    const float* first = filters.data<float>();
    const int64_t taps = filters.size() / filters.dim(0);
    if (arrangement == Arrangement::kOnePart) return {{first, filters.dim(0), taps, taps, n, imaginary}};
    const int64_t bins = filters.dim(0) / 2;
    const bool turns = arrangement == Arrangement::kTurns;
    const int64_t stride = turns ? 2 * taps : taps;
    return {{first, bins, stride, taps, n, imaginary},
            {first + (turns ? 1 : bins) * taps, bins, stride, taps, n, !imaginary}};
  }

  static std::optional<Floats> factors_for(std::span<const FilterBank> banks, const Floats& window) {
    Floats factors;
    for (const FilterBank& bank : banks) {
      const std::optional<double> factor = bank.factor_for(window);
      if (!factor) return std::nullopt;
      factors.push_back(*factor);
    }
    return factors;
  }

  /// As [batch, other spatial axes..., frames, channels], or kNoValue if the filters are no such basis.
  ValueId transform(Rewriter& r, const Framing& framing, const std::vector<FilterBank>& banks,
                    Arrangement arrangement, int64_t n, int64_t bins) {
    for (const Transform& made : made_) {
      if (made.framing != framing || made.n != n) continue;
      if (const auto factors = factors_for(banks, made.window))
        return parts_of(r, made.spectrum, banks, *factors, arrangement, bins);
    }
    Floats window = (banks[0].imaginary() ? banks.back() : banks[0]).fitted_window();
    const std::optional<Floats> factors = factors_for(banks, window);
    if (!factors) return kNoValue;
    const ValueId spectrum = add_stft(r, framing, window, n);
    made_.push_back({framing, n, std::move(window), spectrum});
    return parts_of(r, spectrum, banks, *factors, arrangement, bins);
  }

  static ValueId add_stft(Rewriter& r, const Framing& framing, const Floats& window, int64_t n) {
    Ints order(r.rank(framing.x) - 1);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + framing.axis - 1, order.begin() + framing.axis, order.end());
    ValueId x = r.add("transpose", {r.add("squeeze", {framing.x}, {{"axes", Ints{1}}})}, {{"perm", order}});
    if (framing.pad_before != 0 || framing.pad_after != 0)
      x = r.add("pad", {x}, {{"pads", Ints{framing.pad_before, framing.pad_after}}, {"axes", Ints{-1}}});
    return r.add("stft", {x, r.constant(from_floats(DType::kFloat32, {framing.taps}, window))},
                 {{"hop", framing.hop}, {"n", n}});
  }

  static ValueId parts_of(Rewriter& r, ValueId spectrum, std::span<const FilterBank> banks,
                          const Floats& factors, Arrangement arrangement, int64_t bins) {
    const ValueId kept =
        r.add("slice", {spectrum}, {{"starts", Ints{0}}, {"ends", Ints{bins}}, {"axes", Ints{-1}}});
    std::vector<ValueId> parts;
    for (size_t i = 0; i < banks.size(); ++i) {
      ValueId part = r.add(banks[i].imaginary() ? "imag" : "real", {kept});
      if (factors[i] != 1) part = r.add("mul", {part, r.scalar(DType::kFloat32, factors[i])});
      parts.push_back(arrangement == Arrangement::kTurns ? r.add("unsqueeze", {part}, {{"axes", Ints{-1}}})
                                                         : part);
    }
    const ValueId joined = r.add("concat", parts, {{"axis", -1}});
    if (arrangement != Arrangement::kTurns) return joined;
    Shape shape = Shape::filled(r.rank(kept), 0);
    shape.back() = 2 * bins;
    return r.add("reshape", {joined}, {{"shape", shape}, {"zeroCopies", true}});
  }

  static ValueId like_convolution(Rewriter& r, ValueId y, int time_axis, ValueId bias) {
    const int rank = r.rank(y);
    Ints order(rank - 2);
    std::iota(order.begin(), order.end(), 0);
    order.insert(order.begin() + 1, rank - 1);
    order.insert(order.begin() + time_axis, rank - 2);
    return r.add("transpose", {bias != kNoValue ? r.add("add", {y, bias}) : y}, {{"perm", order}});
  }

  std::vector<Transform> made_;
};

}  // namespace

void transform_fourier_filters(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  rewrite(graph,
          {{on_cpu(of_type({DType::kFloat32}, op("conv", any(), constant()))), FourierFilterFinder()}});
}

}  // namespace weft
