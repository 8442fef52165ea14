#include "ops/quant/integer_filters.h"
#include "ops/quant/integer_product.h"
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
  const Attributes attrs{{"rows", 43}, {"columns", 70}, {"spills", packing.spills}};
  const Tensor x = bytes(s, DType::kUInt8, {3, 45, 43});
  s.add("linearInteger", {x, packed}, attrs);
  s.add("linearInteger",
        {x, packed, bytes(s, DType::kUInt8, {}), s.floats({}), s.floats({70}), s.floats({45, 1})},
        Attributes(attrs).set("epilogue", program("gelu")));
}

void add_packed_convolution(Samples& s) {
  const Tensor weights = bytes(s, DType::kInt8, {6, 3, 3, 2});
  const IntegerFilters filters(weights.shape(), 2);
  const simd::IntegerPacking packing(filters.rows(), filters.group_outputs);
  const Tensor packed = Tensor::allocate(DType::kUInt8, {2, packing.bytes});
  const Tensor reordered = clone(weights);
  filters.pack(filters.reorder(weights, reordered), {}, packing, packed.bytes());
  s.add("packedConvInteger", {bytes(s, DType::kUInt8, {2, 6, 13, 11}), packed},
        {{"groups", 2}, {"weightShape", weights.shape()}, {"spills", packing.spills}});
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
  add_packed_product(s);
  add_packed_convolution(s);
}

}  // namespace weft::testing
