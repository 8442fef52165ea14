#include "ops/quant/integer_layer.h"

#include <algorithm>

namespace weft::integer_layer {
namespace {

/// One for each column.
const float* scales_of(KernelContext& c, int64_t columns) {
  if (!c.has_input(kScales) || c.input(kScales).size() == columns) return c.optional_data<float>(kScales);
  auto* repeated = c.scratch<float>(columns);
  std::fill_n(repeated, columns, *c.input(kScales).data<float>());
  return repeated;
}

}  // namespace

OpBuilder& declare(OpBuilder& op) {
  return op.internal()
      .types(kT, kByteTypes)
      .types(kU, kByteTypes)
      .input("x", kT)
      .input("weights", DType::kUInt8)
      .optional_input("zeroPoint", kT)
      .optional_input("scales", DType::kFloat32)
      .optional_input("bias", DType::kFloat32)
      .optional_input("addend", kU)
      .output("y", kAnyValue)
      .required_attr("spills", AttrType::kInt)
      .attr("terms", 4)
      .optional_attr("codes", AttrType::kDType)
      .optional_attr("levels", AttrType::kInts)
      .optional_attr("sumLevels", AttrType::kInts)
      .optional_attr("sumFactors", AttrType::kFloats)
      .writes_strided([](const StridedOutput& call) {
        return call.inputs.size() <= kAddend && call.output.row_stride().has_value();
      })
      .epilogue(always_adds_residual);
}

Dims infer(ShapeContext& c, Dims (*output_shape)(const ShapeContext&)) {
  const bool requantizes = c.attrs().has("codes");
  c.output().dtype = requantizes            ? c.attrs().get_dtype("codes")
                     : c.has_input(kScales) ? DType::kFloat32
                                            : DType::kInt32;
  require(!requantizes || (c.has_input(kScales) && kByteTypes.contains(c.output().dtype)),
          "'codes' should be bytes, and needs scales");
  const Dims y = output_shape(c);
  if (c.has_input(kZeroPoint)) unify(product(c.shape(kZeroPoint)), 1, "the number of zero points");
  if (c.has_input(kScales) && differs(product(c.shape(kScales)), 1))
    unify(c.shape(kScales), {y.back()}, "the shape of the scales");
  if (c.has_input(kBias)) unify(c.shape(kBias), {y.back()}, "the shape of the bias");
  if (!c.has_input(kAddend)) return y;
  require(requantizes && c.attrs().get_floats("sumFactors").size() == 3,
          "an addend needs 'codes' and three 'sumFactors'");
  return unify(c.shape(kAddend), y, "the shape of the addend");
}

Attribute to_attribute(const simd::Levels& levels) {
  return Ints{static_cast<int64_t>(levels.low), static_cast<int64_t>(levels.high), levels.zero_point};
}

simd::Levels levels_of(const Attribute& attribute) {
  const std::span<const int64_t> fields = attribute.as_ints();
  require(fields.size() == 3 &&
              std::ranges::all_of(fields, [](int64_t field) { return field >= -255 && field <= 255; }),
          "the levels are ", attribute, "; expected three within a byte");
  return {static_cast<float>(fields[0]), static_cast<float>(fields[1]), static_cast<int32_t>(fields[2])};
}

Output::Output(const KernelContext& c) {
  if (!c.attrs().has("codes")) return;
  requantization_ =
      simd::Requantization{levels_of(c.attrs().at("levels")), c.output().dtype() == DType::kInt8};
  if (!c.has_input(kAddend)) return;
  const std::span<const double> factors = c.attrs().get_floats("sumFactors");
  requantization_->sum_levels = levels_of(c.attrs().at("sumLevels"));
  requantization_->own_factor = static_cast<float>(factors[0]);
  requantization_->addend_factor = static_cast<float>(factors[1]);
  requantization_->offset = static_cast<float>(factors[2]);
  requantization_->addend_is_signed = c.dtype(kAddend) == DType::kInt8;
}

simd::IntegerOutput Output::bind(KernelContext& c, const simd::Epilogue& epilogue) const {
  const Tensor& y = c.output();
  return {.y = y.bytes(),
          .stride = y.row_stride().value_or(y.dim(-1)),
          .scales = scales_of(c, y.dim(-1)),
          .bias = c.optional_data<float>(kBias),
          .residual = epilogue.residual,
          .activation = y.dtype() == DType::kFloat32 ? epilogue.activation : simd::Activation{},
          .requantization = requantization_ ? &*requantization_ : nullptr,
          .addend = c.optional_data<uint8_t>(kAddend)};
}

}  // namespace weft::integer_layer
