#include "ops/quant/integer_filters.h"
#include "ops/quant/integer_matmul.h"
#include "ops/simd/integer/integer_depthwise.h"
#include "tests/ops/registry/samples.h"
#include "tests/support/programs.h"

namespace weft::testing {
namespace {

Tensor bytes(Samples& s, DType dtype, const Shape& shape) { return s.tensor(dtype, shape, -128, 255); }

void add_packed_product(Samples& s) {
  const Tensor weights = s.tensor(DType::kInt8, {43, 70}, -70, 70);
  const simd::ByteMatrix matrix = byte_matrix(weights, DType::kInt8);
  const simd::IntegerPacking packing = simd::choose_packing(matrix, 43, 70);
  const Tensor packed = Tensor::allocate(DType::kUInt8, {packing.bytes});
  simd::pack_integers(matrix, byte_matrix({}, DType::kInt8), packing, packed.bytes());
  const Attributes attrs{{"rows", 43}, {"columns", 70}, {"spills", packing.spills}, {"terms", packing.terms}};
  const Tensor x = bytes(s, DType::kUInt8, {3, 45, 43});
  s.add("linearInteger", {x, packed}, attrs);
  s.add("linearInteger",
        {x, packed, bytes(s, DType::kUInt8, {}), s.floats({}), s.floats({70}), {}, s.floats({45, 1})},
        Attributes(attrs).set("epilogue", program("gelu")));
}

void add_packed_convolution(Samples& s) {
  const Tensor weights = bytes(s, DType::kInt8, {6, 3, 3, 2});
  const IntegerFilters filters(weights.shape(), 2);
  const simd::IntegerPacking packing(filters.rows(), filters.outputs);
  const Tensor packed = Tensor::allocate(DType::kUInt8, {filters.products, packing.bytes});
  std::vector<uint8_t> reordered(6 * filters.rows());
  filters.pack(filters.reorder(weights, {}, reordered.data()), {}, packing, packed.bytes());
  const Tensor x = bytes(s, DType::kUInt8, {2, 13, 11, 6});
  Attributes attrs{{"groups", 2}, {"weightShape", weights.shape()}, {"spills", packing.spills}};
  s.add("packedConvInteger", {x, packed}, attrs);
  attrs.set("codes", DType::kInt8)
      .set("levels", Ints{-9, 99, 9})
      .set("sumLevels", Ints{0, 255, 0})
      .set("sumFactors", Floats{0.5, 0.25, 3});
  s.add("packedConvInteger",
        {x, packed, {}, s.floats({6}, 0, 1e-3), s.floats({6}), bytes(s, DType::kUInt8, {2, 11, 10, 6})},
        attrs);
}

void add_depthwise_convolution(Samples& s) {
  const Tensor weights = bytes(s, DType::kInt8, {70, 1, 3, 2});
  const Tensor factors = s.floats({70}, 0, 1e-3);
  const simd::DepthwiseFilters filters{
      70, 3, 2, weights.data<int8_t>(), factors.data<float>(), factors.data<float>()};
  const Tensor packed = Tensor::allocate(DType::kUInt8, {filters.packed_bytes()});
  filters.pack(packed.bytes());
  s.add("depthwiseInteger", {bytes(s, DType::kUInt8, {2, 33, 21, 70}), packed, bytes(s, DType::kUInt8, {})},
        {{"groups", 70},
         {"weightShape", weights.shape()},
         {"codes", DType::kUInt8},
         {"levels", Ints{-99, 99, 99}}});
}

}  // namespace

WEFT_SAMPLES(quant) {
  const Tensor x = s.floats({7, 75, 67}, -9, 9);
  s.add("quantize", {x, f32({}, {0.05})});
  s.add("quantize", {x, s.floats({75}, 0.05, 0.1), bytes(s, DType::kInt8, {75})});
  s.add("quantize", {x, s.floats({7, 75, 5}, 0.5, 2)},
        {{"axis", 2}, {"blockSize", 16}, {"dtype", DType::kInt4}});
  s.add("quantize", {x, f32({1}, {0.01})}, {{"dtype", DType::kFloat8E4M3FN}});
  s.add("dynamicQuantize", {x}, {}, 3);

  const Tensor codes = bytes(s, DType::kUInt8, {7, 75, 67});
  s.add("dequantize", {codes, s.floats({}), bytes(s, DType::kUInt8, {})});
  s.add("dequantize", {codes, s.tensor(DType::kFloat16, {67})}, {{"axis", -1}});
  s.add("dequantize", {codes, s.floats({7, 10, 67}), bytes(s, DType::kUInt8, {7, 10, 67})},
        {{"blockSize", 8}});

  s.add("matmulInteger", {codes, bytes(s, DType::kInt8, {67, 70}), bytes(s, DType::kUInt8, {})});
  s.add("matmulInteger", {bytes(s, DType::kInt8, {5, 16}), bytes(s, DType::kUInt8, {3, 16, 9}),
                          bytes(s, DType::kInt8, {5, 1}), bytes(s, DType::kUInt8, {3, 1, 9})});
  s.add("convInteger",
        {bytes(s, DType::kUInt8, {2, 6, 13, 11}), bytes(s, DType::kInt8, {4, 3, 3, 2}),
         bytes(s, DType::kUInt8, {}), bytes(s, DType::kInt8, {4})},
        {{"groups", 2}, {"pads", Ints{1, 0, 2, 1}}});
  for (const int64_t rows : {3, 21}) {
    s.add("narrowMatmul",
          {bytes(s, DType::kUInt8, {9, 40}), s.floats({9, 3}), s.floats({9, 3}), s.floats({rows, 40})},
          {{"blockSize", 16}, {"transposed", true}})
        .tolerance = 1e-4;
    s.add("narrowMatmul",
          {s.tensor(DType::kFloat16, {40, 9}), f32({}, {1}), f32({}, {0}), s.floats({1, rows, 40})});
  }
  add_packed_product(s);
  add_packed_convolution(s);
  add_depthwise_convolution(s);

  s.add("quantizePerTensor", {x}, PerTensor{DType::kInt8, 0.05F, -3}.attributes());
  s.add("dequantizePerTensor", {codes}, PerTensor{DType::kUInt8, 0.05F, 3}.attributes());
  s.add("lookUp", {codes}, {{"dtype", DType::kInt8}, {"table", to_ints(bytes(s, DType::kUInt8, {256}))}});
}

}  // namespace weft::testing
