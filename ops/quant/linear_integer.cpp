#include <algorithm>

#include "ops/pointwise/epilogue.h"
#include "ops/quant/integer_product.h"

namespace weft {
namespace {

enum LinearInput : uint8_t { kX, kWeights, kInputZeroPoint, kScales, kBias };

simd::IntegerPacking weights_packing(const Attributes& attrs) {
  return packing_of(attrs, attrs.get_int("rows"), attrs.get_int("columns"));
}

Dims linear_shape(ShapeContext& c) {
  const simd::IntegerPacking packing = weights_packing(c.attrs());
  c.output().dtype = c.has_input(kScales) ? DType::kFloat32 : DType::kInt32;
  require(packing.rows > 0 && packing.columns > 1, "the weights are ", packing.rows, " by ", packing.columns,
          "; expected at least 1 by 2");
  unify(c.shape(kWeights), {packing.bytes}, "the shape of the packed weights");
  if (c.has_input(kInputZeroPoint)) unify(product(c.shape(kInputZeroPoint)), 1, "the number of zero points");
  if (c.has_input(kScales) && differs(product(c.shape(kScales)), 1))
    unify(c.shape(kScales), {packing.columns}, "the shape of the scales");
  if (c.has_input(kBias)) unify(c.shape(kBias), {packing.columns}, "the shape of the bias");
  Dims y = c.shape(kX);
  require(!y.empty() && !differs(y.back(), packing.rows), "x has the shape ", y, " but the weights have ",
          packing.rows, " rows");
  y.back() = packing.columns;
  return y;
}

/// One for each column.
const float* scales_of(KernelContext& c, int64_t columns) {
  if (!c.has_input(kScales) || c.input(kScales).size() == columns) return c.optional_data<float>(kScales);
  auto* repeated = c.scratch<float>(columns);
  std::fill_n(repeated, columns, *c.input(kScales).data<float>());
  return repeated;
}

struct IntegerSettings {
  explicit IntegerSettings(const KernelContext& c) : packing(weights_packing(c.attrs())) {}

  simd::IntegerPacking packing;
};

void linear_integer(KernelContext& c, const IntegerSettings& settings, const simd::Epilogue& epilogue) {
  const simd::IntegerPacking& packing = settings.packing;
  check_packed(packing, c.input(kWeights).bytes());
  const Tensor& y = c.output();
  const simd::ByteMatrix rows = unsigned_rows(c, c.input(kX));
  multiply_in_blocks(
      c,
      {.a = rows.data,
       .a_stride = rows.row_stride,
       .a_zero_points = {c.optional_data<uint8_t>(kInputZeroPoint), c.dtype(kX) == DType::kInt8},
       .rows = y.size() / packing.columns,
       .columns = packing.columns,
       .y = y.bytes(),
       .y_stride = packing.columns,
       .rescaling = {.scales = scales_of(c, packing.columns),
                     .bias = c.optional_data<float>(kBias),
                     .residual = epilogue.residual,
                     .finish = epilogue.finish}},
      packing, c.input(kWeights).bytes());
}

}  // namespace

WEFT_DECLARE_OP(linearInteger) {
  op.doc(
        "matmulInteger with packed weights of `rows` by `columns`. With scales it gives the floats "
        "scales * product + bias.")
      .internal()
      .types(kT, kByteTypes)
      .input("x", kT)
      .input("weights", DType::kUInt8)
      .optional_input("zeroPoint", kT)
      .optional_input("scales", DType::kFloat32)
      .optional_input("bias", DType::kFloat32)
      .output("y", kAnyValue)
      .required_attr("rows", AttrType::kInt)
      .required_attr("columns", AttrType::kInt)
      .required_attr("spills", AttrType::kInt)
      .shape(linear_shape)
      .flops([](const ShapeContext& c) {
        return 2 * static_cast<double>(c.attrs().get_int("rows")) *
               static_cast<double>(product(c.output().shape()).value());
      })
      .epilogue(always_adds_residual)
      .cpu<WithEpilogue<IntegerSettings, linear_integer>>();
}

}  // namespace weft
