#include "ops/quant/integer_layer.h"

namespace weft::integer_layer {
namespace {

simd::IntegerPacking weights_packing(const Attributes& attrs) {
  return packing_of(attrs, attrs.get_int("rows"), attrs.get_int("columns"));
}

Dims linear_shape(const ShapeContext& c) {
  const simd::IntegerPacking packing = weights_packing(c.attrs());
  require(packing.rows > 0 && packing.columns > 1, "the weights are ", packing.rows, " by ", packing.columns,
          "; expected at least 1 by 2");
  unify(c.shape(kWeights), {packing.bytes}, "the shape of the packed weights");
  Dims y = c.shape(kX);
  require(!y.empty() && !differs(y.back(), packing.rows), "x has the shape ", y, " but the weights have ",
          packing.rows, " rows");
  y.back() = packing.columns;
  return y;
}

struct LinearSettings {
  explicit LinearSettings(const KernelContext& c) : packing(weights_packing(c.attrs())), output(c) {}

  simd::IntegerPacking packing;
  Output output;
};

void linear(KernelContext& c, const LinearSettings& settings, const simd::Epilogue& epilogue) {
  check_packed(settings.packing, c.input(kWeights).bytes());
  const simd::ByteMatrix rows = unsigned_rows(c, c.input(kX));
  multiply_in_blocks(c,
                     {.a = rows.data,
                      .a_stride = rows.row_stride,
                      .a_zero_points = zero_point_of(c),
                      .rows = c.output().size() / settings.packing.columns,
                      .columns = settings.packing.columns,
                      .output = settings.output.bind(c, epilogue)},
                     settings.packing, c.input(kWeights).bytes());
}

}  // namespace
}  // namespace weft::integer_layer

namespace weft {

WEFT_DECLARE_OP(linearInteger) {
  integer_layer::declare(op)
      .doc("matmulInteger with packed weights of `rows` by `columns`.")
      .required_attr("rows", AttrType::kInt)
      .required_attr("columns", AttrType::kInt)
      .shape([](ShapeContext& c) { return integer_layer::infer(c, integer_layer::linear_shape); })
      .flops([](const ShapeContext& c) {
        return 2 * static_cast<double>(c.attrs().get_int("rows")) *
               static_cast<double>(product(c.output().shape()).value());
      })
      .cpu<WithEpilogue<integer_layer::LinearSettings, integer_layer::linear>>();
}

}  // namespace weft
