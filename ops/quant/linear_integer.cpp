#include <algorithm>

#include "ops/conv/activation_attr.h"
#include "ops/core/copy.h"
#include "ops/quant/integer_product.h"

namespace weft {
namespace {

enum LinearInput : uint8_t { kX, kWeights, kInputZeroPoint, kScales, kBias, kResidual };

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
  activation_of(c.attrs());
  Dims y = c.shape(kX);
  require(!y.empty() && !differs(y.back(), packing.rows), "x has the shape ", y, " but the weights have ",
          packing.rows, " rows");
  y.back() = packing.columns;
  return c.has_input(kResidual) ? broadcast(y, c.shape(kResidual)) : y;
}

/// The input itself if it has as many elements as `shape`, else broadcast to that in scratch.
Tensor spread(KernelContext& c, int index, const Shape& shape) {
  if (!c.has_input(index)) return {};
  if (c.input(index).size() == element_count(shape)) return c.input(index);
  Tensor repeated = c.scratch_tensor(c.dtype(index), shape);
  copy_elements(c.input(index).size() == 1 ? c.input(index).view({}, {}).broadcast_to(shape)
                                           : c.input(index).broadcast_to(shape),
                repeated);
  return repeated;
}

void linear_integer(KernelContext& c) {
  const simd::IntegerPacking packing = weights_packing(c.attrs());
  check_packed(packing, c.input(kWeights).bytes());
  const Tensor& y = c.output();
  Shape x_shape = y.shape();  // With symbolic sizes, only a run tells whether the residual broadcasts x.
  x_shape.back() = packing.rows;
  const simd::ByteMatrix rows = unsigned_rows(c, spread(c, kX, x_shape));
  multiply_in_blocks(
      c,
      {.a = rows.data,
       .a_stride = rows.row_stride,
       .a_zero_points = {c.optional_data<uint8_t>(kInputZeroPoint), c.dtype(kX) == DType::kInt8},
       .rows = y.size() / packing.columns,
       .columns = packing.columns,
       .y = y.bytes(),
       .y_stride = packing.columns,
       .rescaling = {.scales = spread(c, kScales, {packing.columns}).data<float>(),
                     .bias = c.optional_data<float>(kBias),
                     .residual = spread(c, kResidual, y.shape()).data<float>(),
                     .activation = activation_of(c.attrs())}},
      packing, c.input(kWeights).bytes());
}

}  // namespace

WEFT_DECLARE_OP(linearInteger) {
  op.doc(
        "matmulInteger with packed weights of `rows` by `columns`. With scales it gives the floats "
        "activation(scales * product + bias + residual).")
      .internal()
      .types(kT, kByteTypes)
      .input("x", kT)
      .input("weights", DType::kUInt8)
      .optional_input("zeroPoint", kT)
      .optional_input("scales", DType::kFloat32)
      .optional_input("bias", DType::kFloat32)
      .optional_input("residual", DType::kFloat32)
      .output("y", kAnyValue)
      .required_attr("rows", AttrType::kInt)
      .required_attr("columns", AttrType::kInt)
      .required_attr("spills", AttrType::kInt)
      .optional_attr("activation", AttrType::kFloats)
      .shape(linear_shape)
      .flops([](const ShapeContext& c) {
        return 2 * static_cast<double>(c.attrs().get_int("rows")) *
               static_cast<double>(product(c.output().shape()).value());
      })
      .cpu(linear_integer);
}

}  // namespace weft
