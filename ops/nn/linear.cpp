#include "ops/blas/packed_gemm.h"
#include "ops/pointwise/epilogue.h"

namespace weft {
namespace {

enum LinearInput : uint8_t { kX, kWeights, kBias };

Dims linear_shape(ShapeContext& c) {
  const simd::WeightLayout layout = weight_layout(c.attrs().at("format"));
  const int64_t rows = layout.rows;
  const int64_t columns = c.attrs().get_int("columns");
  require(rows > 0 && columns > 1, "the weights are ", rows, " by ", columns, "; expected at least 1 by 2");
  unify(c.shape(kWeights), {layout.bytes(columns)}, "the shape of the packed weights");
  if (c.has_input(kBias)) unify(c.shape(kBias), {columns}, "the shape of the bias");
  Dims y = c.shape(kX);
  require(!y.empty() && !differs(y.back(), rows), "x has the shape ", y, " but the weights have ", rows,
          " rows");
  y.back() = columns;
  return y;
}

struct LinearSettings {
  explicit LinearSettings(const KernelContext& c)
      : rows(c.output().size() / c.output().dim(-1)),
        kernel(weight_layout(c.attrs().at("format")), rows, allows_int8_activations(c.attrs())),
        alpha(static_cast<float>(c.attrs().get_float("alpha"))),
        y_stride(c.output().row_stride().value_or(0)) {}

  int64_t rows;
  simd::WeightKernel kernel;
  float alpha;
  int64_t y_stride;
};

void linear(KernelContext& c, const LinearSettings& settings, const simd::Epilogue& epilogue) {
  const int64_t k = c.input(kX).dim(-1);
  simd::Gemm problem{.m = settings.rows,
                     .n = c.output().dim(-1),
                     .k = k,
                     .a = c.input(kX).data<float>(),
                     .a_stride = k,
                     .c = c.output().data<float>(),
                     .c_stride = settings.y_stride,
                     .epilogue = epilogue};
  problem.epilogue.alpha = settings.alpha;
  problem.epilogue.bias = c.optional_data<float>(kBias);
  packed_gemm(c, settings.kernel, problem, c.input(kWeights).bytes());
}

}  // namespace

WEFT_DECLARE_OP(linear) {
  op.doc("alpha * x * weights + bias, for packed weights of any `format`, with so many `columns`.")
      .internal()
      .input("x", DType::kFloat32)
      .input("weights", DType::kUInt8)
      .optional_input("bias", DType::kFloat32)
      .output("y", DType::kFloat32)
      .required_attr("format", AttrType::kInts)
      .optional_attr(kInt8Activations, AttrType::kBool)
      .required_attr("columns", AttrType::kInt)
      .attr("alpha", 1.0)
      .shape(linear_shape)
      .flops([](const ShapeContext& c) {
        const auto terms = static_cast<double>(c.shape(kX).back().value());
        return 2 * terms * static_cast<double>(product(c.output().shape()).value());
      })
      .writes_strided([](const StridedOutput& call) { return call.output.row_stride().has_value(); })
      .epilogue(always_adds_residual)
      .cpu<WithEpilogue<LinearSettings, linear>>();
}

}  // namespace weft
