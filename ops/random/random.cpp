#include <algorithm>
#include <array>

#include "ops/core/op.h"
#include "ops/random/batch.h"
#include "ops/random/request.h"

namespace weft {
namespace {

constexpr int64_t kBatchesPerTask = 64;

// Writes the first `count` values of one batch.
template <class D, class T>
void draw_into(const D& distribution, RandomStream stream, T* output, int64_t count) {
  std::array<typename D::Value, kBatchBlocks * D::kCount> values;
  if constexpr (std::is_same_v<T, typename D::Value>) {
    if (count == std::ssize(values)) return draw_batch(distribution, stream, output);
  }
  draw_batch(distribution, stream, values.data());
  for (int64_t i = 0; i < count; ++i) output[i] = static_cast<T>(values[i]);
}

// Raw bits are the same bytes at every width.
template <class Bits>
void draw_into(const RawBits<Bits>& /*distribution*/, RandomStream stream, Bits* output, int64_t count) {
  std::array<uint32_t, size_t{4} * kBatchBlocks> words;
  draw_batch(RawBits<uint32_t>{}, stream, words.data());
  std::memcpy(output, words.data(), count * sizeof(Bits));
}

struct DrawOnCpu {
  template <class D, class T>
  void operator()(const D& distribution, T* output) const {
    constexpr int64_t kBatch = kBatchBlocks * D::kCount;
    const int64_t size = c.output().size();
    const RandomStream stream = take_blocks(c, ceil_div(size, D::kCount));
    c.parallel_ranges(size, kBatchesPerTask * kBatch, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t at = begin; at < end; at += kBatch) {
        draw_into(distribution, {stream.seed, stream.position + at / D::kCount}, output + at,
                  std::min(kBatch, end - at));
      }
    });
  }

  KernelContext& c;
};

// A shape function sets the shape first, so that it is known even where the parameters are not yet.
void set_drawn_shape(ShapeContext& c) {
  const std::vector<Dim> sizes = c.symbolic_ints("shape");
  c.set_shape(0, Dims(sizes.begin(), sizes.end()));
}

double parameter(const ShapeContext& c, std::string_view name) {
  const double value = c.attrs().get_float(name);
  const DType dtype = c.output().dtype;
  const double largest = dtype == DType::kFloat64   ? std::numeric_limits<double>::max() / 2
                         : dtype == DType::kFloat16 ? 65504
                                                    : std::numeric_limits<float>::max() / 2;
  require(std::fabs(value) <= largest, "attribute '", name, "' is ", value,
          "; expected a magnitude of at most ", largest);
  return value;
}

void uniform_shape(ShapeContext& c) {
  set_drawn_shape(c);
  if (!kIndexTypes.contains(c.output().dtype)) {
    const double low = parameter(c, "low");
    const double high = parameter(c, "high");
    require(low <= high, "attribute 'low' is ", low, "; expected at most 'high', ", high);
    return;
  }
  const auto bound = [&](const char* name) {
    return with_context([&] { return str("attribute '", name, "'"); },
                        [&] { return c.attrs().get_int(name); });
  };
  const int64_t low = bound("low");
  const int64_t high = bound("high");
  require(low < high, "attribute 'low' is ", low, "; expected less than 'high', ", high);
  require(c.output().dtype == DType::kInt64 || (low >= INT32_MIN && high - 1 <= INT32_MAX), "the range from ",
          low, " to ", high, " does not fit in int32");
}

OpBuilder& declare_random(OpBuilder& op, TypeSet types, DType usual) {
  return op.types(kT, types)
      .output("y", from_attr("dtype", kT))
      .required_attr("shape", AttrType::kInts)
      .attr("dtype", usual)
      .optional_attr("seed", AttrType::kInt)
      .stateful();
}

}  // namespace

WEFT_DECLARE_OP(randomUniform) {
  declare_random(op, kFloatTypes | kIndexTypes, DType::kFloat32)
      .doc("Values spread evenly over [low, high), new on each run. A `seed` overrides the Context's.")
      .attr("low", AttrType::kNumber, 0)
      .attr("high", AttrType::kNumber, 1)
      .shape(uniform_shape)
      .cpu([](KernelContext& c) { with_uniform(c, DrawOnCpu{c}); });
}

WEFT_DECLARE_OP(randomNormal) {
  declare_random(op, kFloatTypes, DType::kFloat32)
      .doc("Normally distributed values, new on each run. A `seed` overrides the Context's.")
      .attr("mean", 0.0)
      .attr("stddev", 1.0)
      .shape([](ShapeContext& c) {
        set_drawn_shape(c);
        parameter(c, "mean");
        const double stddev = parameter(c, "stddev");
        require(stddev >= 0, "attribute 'stddev' is ", stddev, "; expected at least 0");
      })
      .cpu([](KernelContext& c) { with_normal(c, DrawOnCpu{c}); });
}

WEFT_DECLARE_OP(randomBernoulli) {
  declare_random(op, WEFT_TYPE_SET(WEFT_BERNOULLI_TYPES), DType::kFloat32)
      .doc("Ones with the probability `p`, else zeros, new on each run. A `seed` overrides the Context's.")
      .attr("p", 0.5)
      .shape([](ShapeContext& c) {
        set_drawn_shape(c);
        const double p = c.attrs().get_float("p");
        require(p >= 0 && p <= 1, "attribute 'p' is ", p, "; expected a probability, from 0 to 1");
      })
      .cpu([](KernelContext& c) { with_bernoulli(c, DrawOnCpu{c}); });
}

WEFT_DECLARE_OP(randomBits) {
  declare_random(op, kUnsignedTypes, DType::kUInt32)
      .doc("The output of Philox4x32-10, continued on each run. A `seed` overrides the Context's.")
      .shape(set_drawn_shape)
      .cpu([](KernelContext& c) { with_bits(c, DrawOnCpu{c}); });
}

}  // namespace weft
