#include "ops/blas/sgemm.h"
#include "ops/pointwise/epilogue.h"

namespace weft {
namespace {

enum LinearInput : uint8_t { kX, kWeights, kBias };

Dims linear_shape(ShapeContext& c) {
  const int64_t rows = c.attrs().get_int("rows");
  const int64_t columns = c.attrs().get_int("columns");
  require(rows > 0 && columns > 1, "the weights are ", rows, " by ", columns, "; expected at least 1 by 2");
  checked_mul(rows, checked_add(columns, simd::panel_width()));
  unify(c.shape(kWeights), {simd::packed_size(rows, columns)}, "the shape of the packed weights");
  if (c.has_input(kBias)) unify(c.shape(kBias), {columns}, "the shape of the bias");
  Dims y = c.shape(kX);
  require(!y.empty() && !differs(y.back(), rows), "x has the shape ", y, " but the weights have ", rows,
          " rows");
  y.back() = columns;
  return y;
}

struct LinearSettings {
  explicit LinearSettings(const KernelContext& c)
      : alpha(static_cast<float>(c.attrs().get_float("alpha"))),
        y_stride(c.output().row_stride().value_or(0)) {}

  float alpha;
  int64_t y_stride;
};

void linear(KernelContext& c, const LinearSettings& settings, const simd::Epilogue& epilogue) {
  const Tensor& y = c.output();
  const int64_t k = c.input(kX).dim(-1);
  Sgemm product{.m = y.size() / y.dim(-1),
                .n = y.dim(-1),
                .k = k,
                .a = {c.input(kX).data<float>(), k},
                .packed_b = c.input(kWeights).data<float>(),
                .c = y.data<float>(),
                .c_stride = settings.y_stride,
                .epilogue = epilogue};
  product.epilogue.alpha = settings.alpha;
  product.epilogue.bias = c.optional_data<float>(kBias);
  sgemm(c, product);
}

}  // namespace

WEFT_DECLARE_OP(linear) {
  op.doc("alpha * x * weights + bias, for packed weights of `rows` by `columns`.")
      .internal()
      .input("x", DType::kFloat32)
      .input("weights", DType::kFloat32)
      .optional_input("bias", DType::kFloat32)
      .output("y", DType::kFloat32)
      .required_attr("rows", AttrType::kInt)
      .required_attr("columns", AttrType::kInt)
      .attr("alpha", 1.0)
      .shape(linear_shape)
      .flops([](const ShapeContext& c) {
        const auto terms = static_cast<double>(c.attrs().get_int("rows"));
        return 2 * terms * static_cast<double>(product(c.output().shape()).value());
      })
      .writes_strided([](const StridedOutput& call) { return call.output.row_stride().has_value(); })
      .epilogue(always_adds_residual)
      .cpu<WithEpilogue<LinearSettings, linear>>();
}

}  // namespace weft
