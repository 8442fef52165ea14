// ONNX Runtime's weights in blocks, restated with `dequantize`.
#include "graph/import/onnx/lowering.h"
#include "ops/core/copy.h"
#include "ops/core/registry.h"

namespace weft::onnx {
namespace {

int64_t positive(const Lowering& n, std::string_view name, std::optional<int64_t> fallback = {}) {
  const int64_t value = n.get_int(name, fallback);
  require(value > 0 && value <= INT32_MAX, name, " is ", value,
          "; expected a positive number that fits int32");
  return value;
}

DType code_dtype(int64_t bits) {
  return bits == 2 ? DType::kUInt2 : bits == 4 ? DType::kUInt4 : DType::kUInt8;
}

LoweringTable::Modes unsupported_widths(const Lowering& n) {
  LoweringTable::Modes modes;
  if (const int64_t bits = n.get_int("bits", 4); bits != 2 && bits != 4 && bits != 8)
    modes.push_back(str("bits=", bits));
  if (n.get_int("weight_prepacked", 0) != 0) modes.emplace_back("weight_prepacked");
  return modes;
}

/// The elements of a constant, also under a reshape: tied weights are shared so.
std::optional<Tensor> constant_behind(const Lowering& n, Expr x) {
  const Node* maker = n.builder().producer(x);
  const bool is_reshaped = maker != nullptr && maker->op == &get_op("reshape") && x.type().static_shape();
  const Tensor* constant = n.builder().constant_of(is_reshaped ? maker->input(0) : ValueId{x});
  return constant != nullptr ? std::optional(constant->reshaped(to_shape(x.shape()))) : std::nullopt;
}

/// The input under this shape, which it must have, or else be flat.
Expr shaped(const Lowering& n, int index, std::string_view name, const Shape& shape) {
  const Expr x = n.input(index);
  if (x.type().ranked && all_known(x.shape())) {
    const bool fits = product(x.shape()) == element_count(shape) &&
                      (x.rank() == 1 || shape.size() == 1 || (x.rank() > 0 && x.shape()[0] == shape[0]));
    require(fits, "input '", name, "' has the shape ", x.shape(), "; expected ", shape);
  }
  const std::optional<Tensor> constant = constant_behind(n, x);
  return constant ? n.constant(constant->reshaped(shape)) : x.reshape(shape);
}

/// The codes in each byte, lowest bits first, side by side along the last axis. A constant is not copied.
Expr codes_in(const Lowering& n, Expr bytes, int64_t bits) {
  require(bytes.dtype() == DType::kUInt8 && bytes.rank() > 0, "packed codes are ", bytes.type(),
          "; expected uint8 with an axis");
  if (bits == 8) return bytes;
  if (const std::optional<Tensor> constant = constant_behind(n, bytes)) {
    Shape shape = constant->shape();
    shape.back() = checked_mul(shape.back(), 8 / bits);
    return n.constant({code_dtype(bits), shape, constant->bytes(), constant->owner()});
  }
  const Expr shifts = n.add("range", {}, {{"stop", 8}, {"step", bits}, {"dtype", DType::kUInt8}});
  const Expr codes =
      bytes.unsqueeze(Ints{-1}).with("shiftRight", shifts).with("bitAnd", bytes.scalar((1 << bits) - 1));
  return codes.reshape(concat({bytes.sizes(0, -1), bytes.size(-1) * n.ints({8 / bits})}).fed());
}

/// Packed zero points, as floats like the scales. Each row of them ends on a byte.
Expr zero_points_in(const Lowering& n, Expr bytes, int64_t bits, Expr scales) {
  return codes_in(n, bytes, bits).cast(scales.dtype()).slice(-1, Ints{0}, scales.size(-1).fed());
}

Expr matmul_n_bits(Lowering& n) {
  enum Input : uint8_t { kA, kCodes, kScales, kZeroPoints, kBlockOfRow, kBias };
  const Expr a = n.input(kA);
  if (n.input(kCodes).type().ranked && product(n.input(kCodes).shape()) == 0) {
    const Expr bias = n.has_input(kBias) ? n.input(kBias) : a.scalar(0);
    return bias.broadcast_to(concat({a.sizes(0, -1), n.ints({n.get_int("N")})}).fed());
  }
  const int64_t rows = positive(n, "K");
  const int64_t columns = positive(n, "N");
  const int64_t bits = n.get_int("bits", 4);
  const int64_t block = positive(n, "block_size");
  require(block % 16 == 0, "block_size is ", block, "; expected a multiple of 16");
  const int64_t blocks = ceil_div(rows, block);
  const Expr codes = codes_in(n, shaped(n, kCodes, "B", {columns, blocks * block * bits / 8}), bits);
  const Expr scales = shaped(n, kScales, "scales", {columns, blocks});
  Expr zero_points = scales.scalar(1 << (bits - 1));
  if (n.has_input(kZeroPoints)) {
    zero_points =
        n.input(kZeroPoints).dtype() == DType::kUInt8
            ? zero_points_in(n, shaped(n, kZeroPoints, "zero_points", {columns, ceil_div(blocks * bits, 8)}),
                             bits, scales)
            : shaped(n, kZeroPoints, "zero_points", {columns, blocks});
  }
  const auto whole_rows = [&](Expr x) { return rows % block == 0 ? x : x.slice(1, Ints{0}, Ints{rows}); };
  Expr weights;
  if (n.has_input(kBlockOfRow)) {
    const auto by_row = [&](Expr x) {
      return x.rank() == 0
                 ? x
                 : x.with("gather", n.input(kBlockOfRow).slice(0, Ints{0}, Ints{rows}).reshape(Ints{rows}),
                          {{"axis", 1}});
    };
    weights = (whole_rows(codes.cast(scales.dtype())) - by_row(zero_points)) * by_row(scales);
  } else {
    weights =
        whole_rows(n.add("dequantize", {codes, scales, zero_points}, {{"axis", 1}, {"blockSize", block}}));
  }
  Attributes attrs;
  if (n.get_int("accuracy_level", 0) == 4) attrs.set("int8Activations", true);
  const Expr y = a.with("matmul", weights.transpose({1, 0}), attrs);
  return n.has_input(kBias) ? y + shaped(n, kBias, "bias", {columns}) : y;
}

Expr dequantized_table(const Lowering& n) {
  const Expr data = n.input(0);
  const Expr scales = n.input(2);
  const int axis = normalize_axis(n.get_int("quantize_axis", 1), data.rank());
  const int64_t block = n.get_int("block_size", 128);
  Attributes attrs{{"axis", axis}, {"blockSize", block == 0 ? Attribute(data.size(axis).fed()) : block}};
  if (data.dtype() == DType::kUInt8) {
    const int64_t bits = n.get_int("bits", 4);
    const Expr zero_points =
        n.has_input(3) ? zero_points_in(n, n.input(3), bits, scales) : scales.scalar(1 << (bits - 1));
    return n.add("dequantize", {codes_in(n, data, bits), scales, zero_points}, attrs);
  }
  if (data.dtype() == DType::kInt4 || data.dtype() == DType::kUInt4)
    return n.add("dequantize", {data, scales, n.optional_input(3)}, attrs);
  // The scales of float codes may broadcast.
  Shape blocks = to_shape(data.shape());
  blocks[axis] = block > 0 ? ceil_div(blocks[axis], block) : 1;
  return n.add("dequantize", {data, scales.broadcast_to(blocks)}, attrs);
}

/// An index that is out of range gives zeros.
Expr gather_block_quantized(Lowering& n) {
  const Expr table = dequantized_table(n);
  const int axis = normalize_axis(n.get_int("gather_axis", 0), table.rank());
  const Expr indices = n.input(1);
  const Expr count = table.size(axis).reshape(Ints{}).cast(indices.dtype());
  const Expr exists = indices.with("less", count).with("and", indices.with("greaterEqual", -count));
  const Expr rows = table.with("gather", where(exists, indices, indices.scalar(0)), {{"axis", axis}});
  Ints trailing;
  while (std::ssize(trailing) < table.rank() - axis - 1) trailing.push_back(-1 - std::ssize(trailing));
  return where(trailing.empty() ? exists : exists.unsqueeze(trailing), rows, rows.scalar(0));
}

Floats bnb4_levels(int64_t type) {
  if (type == 1)
    return {-1,        -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0,
            0.0795803, 0.1609302,  0.2461123,   0.33791524,  0.44070983,  0.562617,    0.72295684,  1};
  require(type == 0, "quant_type is ", type, "; expected 0 (FP4) or 1 (NF4)");
  Floats levels{0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25};
  for (size_t i = 0; i < 8; ++i) levels.push_back(-levels[i]);
  return levels;
}

Expr matmul_bnb4(Lowering& n) {
  const int64_t rows = positive(n, "K");
  const int64_t columns = positive(n, "N");
  const int64_t block = positive(n, "block_size");
  const int64_t count = rows * columns;
  const int64_t blocks = ceil_div(count, block);
  const Floats levels = bnb4_levels(n.get_int("quant_type"));
  Floats pairs;  // For each byte, whose high half comes first.
  for (size_t byte = 0; byte < 256; ++byte) pairs.insert(pairs.end(), {levels[byte / 16], levels[byte % 16]});
  const Expr table = n.constant(from_floats(DType::kFloat32, {256, 2}, pairs)).cast(n.input().dtype());
  const Expr flat =
      table.with("gather", shaped(n, 1, "B", {ceil_div(count, 2)}).cast(DType::kInt32)).reshape(Ints{-1});
  const Expr in_blocks = flat.apply("pad", {{"pads", Ints{0, blocks * block - round_up(count, 2)}}})
                             .reshape(Ints{blocks, block});
  const Expr scaled = (in_blocks * shaped(n, 2, "absmax", {blocks}).unsqueeze(Ints{1})).reshape(Ints{-1});
  const Expr weights = scaled.slice(0, Ints{0}, Ints{count}).reshape(Ints{columns, rows});
  return n.input().with("matmul", n.get_bool("transB", true) ? weights.transpose({1, 0}) : weights);
}

}  // namespace

void register_block_weights(LoweringTable& table) {
  table.add("com.microsoft.MatMulNBits", matmul_n_bits);
  table.limit("com.microsoft.MatMulNBits", unsupported_widths);
  table.add("com.microsoft.GatherBlockQuantized", gather_block_quantized);
  table.limit("com.microsoft.GatherBlockQuantized", unsupported_widths);
  table.add("com.microsoft.MatMulBnb4", matmul_bnb4);
}

}  // namespace weft::onnx
