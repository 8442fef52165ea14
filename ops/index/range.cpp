#include "ops/index/range.h"

#include <cmath>

#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

int64_t whole_count(int64_t start, int64_t stop, int64_t step) {
  require(step != 0, "'step' is 0; expected a positive or negative step");
  if (step > 0 ? stop <= start : stop >= start) return 0;
  // The distance between two int64 values may need all 64 bits.
  const auto magnitude = [&](uint64_t bits) { return step > 0 ? bits : 0 - bits; };
  const uint64_t steps =
      (magnitude(static_cast<uint64_t>(stop) - static_cast<uint64_t>(start)) - 1) / magnitude(step);
  require(steps < INT64_MAX, "the range from ", start, " to ", stop, " has too many elements");
  return static_cast<int64_t>(steps) + 1;
}

// In the elements' own precision, so that 0 to 0.3 by 0.1 has three elements in float32 as in float64.
template <class Real>
int64_t real_count(const Attributes& attrs) {
  const auto start = static_cast<Real>(attrs.get_float("start"));
  const auto stop = static_cast<Real>(attrs.get_float("stop"));
  const auto step = static_cast<Real>(attrs.get_float("step"));
  require(step != 0, "'step' is 0; expected a positive or negative step");
  const double count = std::ceil((stop - start) / step);
  require(count < 0x1p62, "the range from ", double{start}, " to ", double{stop}, " by ", double{step},
          " has no usable length");
  return count > 0 ? static_cast<int64_t>(count) : 0;
}

Dims range_shape(ShapeContext& c) {
  const Attributes& attrs = c.attrs();
  const DType dtype = c.output().dtype;
  if (attrs.at("start").fed() || attrs.at("step").fed() || attrs.at("stop").fed()) {
    const bool counts = attrs.at("start") == Attribute(0) && attrs.at("step") == Attribute(1);
    return {counts ? larger_dim(symbolic_int(c, "stop"), 0) : Dim::unknown()};
  }
  if (kIntegerTypes.contains(dtype))
    return {whole_count(attrs.get_int("start"), attrs.get_int("stop"), attrs.get_int("step"))};
  return {dtype == DType::kFloat64 ? real_count<double>(attrs) : real_count<float>(attrs)};
}

template <class T>
void write_range(const Attributes& attrs, const Tensor& y) {
  T* elements = y.data<T>();
  const Progression<T> numbers(attrs);
  for (const Stretches::Range piece : Stretches(y.size())) {
    vectorized(
        [=] { WEFT_LANES for (int64_t i = piece.begin; i < piece.end; ++i) elements[i] = numbers[i]; });
  }
}

}  // namespace

WEFT_DECLARE_OP(range) {
  op.doc("The numbers `start` + i·`step`, up to but not including `stop`.")
      .types(kT, kOrderedTypes)
      .output("y", from_attr("dtype", kT))
      .attr("start", AttrType::kNumber, 0)
      .required_attr("stop", AttrType::kNumber)
      .attr("step", AttrType::kNumber, 1)
      .attr("dtype", DType::kInt64)
      .shape(range_shape)
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.output().dtype(), write_range, (c.attrs(), c.output()), WEFT_ORDERED_TYPES);
      });
}

}  // namespace weft
