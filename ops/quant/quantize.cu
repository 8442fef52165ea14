#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/cublas.h"
#include "ops/cuda/elements.cuh"
#include "ops/cuda/fold.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/quant/dynamic_quantize.h"
#include "ops/quant/granularity.h"

namespace weft::cuda {
namespace {

using Numbers = Reader<float, int64_t>;

// The scale or the zero point of each element of x.
class Parameter {
 public:
  Parameter(const KernelContext& c, int input)
      : values_(c.has_input(input) ? c.input(input) : Tensor()),
        single_(!c.has_input(input) || c.input(input).size() == 1),
        split_(single_ ? AxisSplit({1}, 0) : AxisSplit(c.input().shape(), c.axis())),
        block_(std::min(c.attrs().get_int("blockSize"), split_.length)) {}

  WEFT_HOST_DEVICE float of(int64_t element) const {
    if (single_) return values_.as<float>(0);
    const int64_t position = split_.position_of(element, split_.length);
    if (block_ == 0) return values_.as<float>(position);
    const int64_t blocks = (split_.length + block_ - 1) / block_;
    return values_.as<float>(split_.start(split_.line_of(element, split_.length), blocks) +
                             position / block_ * split_.inner);
  }

 private:
  Numbers values_;
  bool single_;
  AxisSplit split_;
  int64_t block_;
};

WEFT_HOST_DEVICE float to_level(float quotient, float zero_point, IntegerRange range) {
  return std::min(range.high, std::max(range.low, std::rint(quotient) + zero_point));
}

// The quotient has the precision of x.
void quantize_into(KernelContext& c, const Tensor& output) {
  const Numbers x(c.input());
  const DType precision = c.dtype();
  const Parameter scale(c, 1);
  const Parameter zero_points(c, 2);
  const bool to_integers = integer_range(output.dtype()).has_value();
  const IntegerRange range = integer_range(output.dtype()).value_or(IntegerRange{});
  const Writer y{output.bytes(), output.dtype(), {.saturate = c.attrs().get_bool("saturate")}};
  launch(queue_of(c), output.size(), [=] WEFT_DEVICE(int64_t i) {
    const float quotient = rounded_to(precision, x.as<float>(i) / scale.of(i));
    const float zero_point = zero_points.of(i);
    // Adding zero would lose the sign of -0.
    y.set(i, to_integers       ? to_level(quotient, zero_point, range)
             : zero_point != 0 ? quotient + zero_point
                               : quotient);
  });
}

class Dequantized {
 public:
  explicit Dequantized(const KernelContext& c) : codes_(c.input()), scale_(c, 1), zero_point_(c, 2) {}

  WEFT_HOST_DEVICE float at(int64_t i) const {
    return (codes_.as<float>(i) - zero_point_.of(i)) * scale_.of(i);
  }

 private:
  Numbers codes_;
  Parameter scale_;
  Parameter zero_point_;
};

template <class T>
void dequantize(KernelContext& c, const Tensor& output) {
  const Dequantized x(c);
  T* y = output.data<T>();
  launch(queue_of(c), output.size(), [=] WEFT_DEVICE(int64_t i) { y[i] = narrow<T>(x.at(i)); });
}

struct NarrowProducts {
  using State = float;

  WEFT_HOST_DEVICE static float identity() { return 0; }
  WEFT_HOST_DEVICE static float combine(float a, float b) { return a + b; }
  WEFT_HOST_DEVICE float read(const PerOperand& at, int64_t /*position*/) const {
    return weights.at(at[0]) * x[at[2]];
  }
  WEFT_HOST_DEVICE void write(int64_t at, float sum) const { y[at] = sum; }

  Dequantized weights;
  const float* x;
  float* y;
};

// A few rows read the weights as they are. More repay widening them for cuBLAS.
void narrow_matmul(KernelContext& c) {
  constexpr int64_t kMostDirectRows = 8;
  const bool transposed = c.attrs().get_bool("transposed");
  const int64_t k = c.input(3).dim(-1);
  const int64_t n = c.output().dim(-1);
  const int64_t m = c.output().size() / n;
  if (m <= kMostDirectRows) {
    const Strides kept[] = {{0, transposed ? k : 1}, {n, 1}, {k, 0}};
    const Strides summed[] = {{transposed ? 1 : n}, {0}, {1}};
    const ReductionLayout layout{simplify_layout({m, n}, kept), simplify_layout({k}, summed)};
    return fold(c, layout,
                NarrowProducts{Dequantized(c), c.input(3).data<float>(), c.output().data<float>()});
  }
  const Tensor weights = c.scratch_tensor(DType::kFloat32, c.input().shape());
  dequantize<float>(c, weights);
  multiply(c, {.a = {c.input(3).reshaped({m, k})},
               .b = {weights, transposed ? Transposition::kPlain : Transposition::kNone},
               .y = c.output().reshaped({m, n})});
}

struct FindParameters {
  using State = CoveredRange;

  WEFT_HOST_DEVICE static State identity() { return {0, 0}; }
  WEFT_HOST_DEVICE static State combine(State a, State b) { return a.joined(b); }
  WEFT_HOST_DEVICE State read(const PerOperand& at, int64_t /*position*/) const {
    return {x[at[0]], x[at[0]]};
  }
  WEFT_HOST_DEVICE void write(int64_t /*at*/, State range) const {
    *scale = range.scale();
    *zero_point = static_cast<uint8_t>(range.zero_point());
  }

  const float* x;
  float* scale;
  uint8_t* zero_point;
};

void dynamic_quantize(KernelContext& c) {
  const FindParameters found{c.input().data<float>(), c.output(1).data<float>(), c.output(2).data<uint8_t>()};
  fold(c, reduction_layout(c.input(), PerAxis<bool>::filled(c.input().rank(), true)), found);
  auto* y = c.output().data<uint8_t>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t i) {
    y[i] = static_cast<uint8_t>(to_level(found.x[i] / *found.scale, *found.zero_point, {0, 255}));
  });
}

}  // namespace

WEFT_CUDA_KERNELS(quantize) {
  table.add(
      "quantize",
      [](KernelContext& c) { fill_packed(c, c.output(), [&](const Tensor& y) { quantize_into(c, y); }); },
      kEveryType);
  table.add(
      "dequantize",
      [](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.output().dtype(), dequantize, (c, c.output()), WEFT_SINGLE_AND_HALF_TYPES);
      },
      kEveryType);
  table.add("narrowMatmul", narrow_matmul, kEveryType).library = &kCublas;
  table.add("dynamicQuantize", dynamic_quantize);
}

}  // namespace weft::cuda
