#include "ops/blas/sgemm.h"
#include "ops/conv/activation_attr.h"
#include "ops/core/copy.h"
#include "ops/core/op.h"

namespace weft {
namespace {

enum LinearInput : uint8_t { kX, kWeights, kBias, kResidual };

Dims linear_shape(ShapeContext& c) {
  const int64_t rows = c.attrs().get_int("rows");
  const int64_t columns = c.attrs().get_int("columns");
  require(rows > 0 && columns > 1, "the weights are ", rows, " by ", columns, "; expected at least 1 by 2");
  checked_mul(rows, checked_add(columns, simd::panel_width()));
  unify(c.shape(kWeights), {simd::packed_size(rows, columns)}, "the shape of the packed weights");
  if (c.has_input(kBias)) unify(c.shape(kBias), {columns}, "the shape of the bias");
  activation_of(c.attrs());
  Dims y = c.shape(kX);
  require(!y.empty() && !differs(y.back(), rows), "x has the shape ", y, " but the weights have ", rows,
          " rows");
  y.back() = columns;
  return c.has_input(kResidual) ? broadcast(y, c.shape(kResidual)) : y;
}

void linear(KernelContext& c) {
  const Tensor& y = c.output();
  const int64_t n = y.dim(-1);
  const int64_t k = c.input(kX).dim(-1);
  const int64_t m = y.size() / n;
  Sgemm product{.m = m,
                .n = n,
                .k = k,
                .a = {c.input(kX).data<float>(), k},
                .packed_b = c.input(kWeights).data<float>(),
                .c = y.data<float>(),
                .c_stride = n,
                .epilogue = {.alpha = static_cast<float>(c.attrs().get_float("alpha")),
                             .bias = c.optional_data<float>(kBias),
                             .residual = c.optional_data<float>(kResidual),
                             .residual_stride = n,
                             .activation = activation_of(c.attrs())}};
  // With symbolic sizes, only a run tells whether the sum broadcasts one of its terms.
  if (c.has_input(kResidual) && c.input(kResidual).size() != y.size()) {
    copy_elements(c.input(kResidual).broadcast_to(y.shape()), y);
    product.epilogue.residual = y.data<float>();
  }
  if (c.input(kX).size() / k != m) {
    Shape shape = y.shape();
    shape.back() = k;
    const Tensor repeated = c.scratch_tensor(DType::kFloat32, shape);
    copy_elements(c.input(kX).broadcast_to(shape), repeated);
    product.a.data = repeated.data<float>();
  }
  sgemm(c, product);
}

}  // namespace

WEFT_DECLARE_OP(linear) {
  op.doc("activation(alpha * x * weights + bias + residual), for packed weights of `rows` by `columns`.")
      .internal()
      .input("x", DType::kFloat32)
      .input("weights", DType::kFloat32)
      .optional_input("bias", DType::kFloat32)
      .optional_input("residual", DType::kFloat32)
      .output("y", DType::kFloat32)
      .required_attr("rows", AttrType::kInt)
      .required_attr("columns", AttrType::kInt)
      .attr("alpha", 1.0)
      .optional_attr("activation", AttrType::kFloats)
      .shape(linear_shape)
      .flops([](const ShapeContext& c) {
        const auto terms = static_cast<double>(c.attrs().get_int("rows"));
        return 2 * terms * static_cast<double>(product(c.output().shape()).value());
      })
      .cpu(linear);
}

}  // namespace weft
