#include "ops/blas/matmul_shapes.h"
#include "ops/blas/multiply.h"
#include "ops/core/op.h"
#include "ops/pointwise/epilogue.h"

namespace weft {
namespace {

struct MatrixShape {
  Dims batch;
  Dim rows;
  Dim columns;
};

// The shape of an input once it is transposed as the attribute says.
MatrixShape factor_shape(const ShapeContext& c, int input, std::string_view attribute) {
  const Dims& dims = c.shape(input);
  const int rank = dims.size();
  require(rank >= 2, "input '", c.op().input_port(input).name, "' has the shape ", dims,
          "; expected at least 2 axes");
  const bool plain = c.attrs().get_string(attribute) == "N";
  return {dims.slice(0, rank - 2), dims[plain ? rank - 2 : rank - 1], dims[plain ? rank - 1 : rank - 2]};
}

void check_coefficients(const ShapeContext& c) {
  for (const char* name : {"alpha", "beta"}) {
    require(kComplexTypes.contains(c.dtype()) || c.attrs().at(name).as_complex().im == 0, "attribute '", name,
            "' is complex but the inputs are ", c.dtype());
  }
}

void check_addend(const ShapeContext& c, const Dims& result) {
  if (!c.has_input(2)) return;
  const Dims& addend = c.shape(2);
  require(may_broadcast_to(addend, result), "input '", c.op().input_port(2).name, "' has the shape ", addend,
          ", which does not broadcast to the product's ", result);
}

Dims gemm_shape(ShapeContext& c) {
  const MatrixShape a = factor_shape(c, 0, "transA");
  const MatrixShape b = factor_shape(c, 1, "transB");
  require(!differs(a.columns, b.rows), "op(a) has ", a.columns, " columns but op(b) has ", b.rows, " rows");
  Dims result = broadcast(a.batch, b.batch);
  result.push_back(a.rows);
  result.push_back(b.columns);
  check_addend(c, result);
  check_coefficients(c);
  return result;
}

Dims gemv_shape(ShapeContext& c) {
  c.shape_of_rank(0, 2);
  const MatrixShape a = factor_shape(c, 0, "trans");
  const Dim length = c.shape_of_rank(1, 1)[0];
  require(!differs(a.columns, length), "op(a) has ", a.columns, " columns but x has ", length, " elements");
  check_addend(c, {a.rows});
  check_coefficients(c);
  return {a.rows};
}

double gemm_flops(const ShapeContext& c, std::string_view attribute) {
  const auto terms = static_cast<double>(factor_shape(c, 0, attribute).columns.value());
  const auto results = static_cast<double>(product(c.output().shape()).value());
  return (kComplexTypes.contains(c.dtype()) ? 8 : 2) * terms * results;
}

struct GemmSettings {
  explicit GemmSettings(const KernelContext& c) : problem(problem_of_gemm(c)) {
    problem.a.tensor = problem.b.tensor = problem.y = problem.addend = {};
  }

  BatchedGemm problem;  ///< Without its tensors.
};

void run_gemm(KernelContext& c, const GemmSettings& settings, const simd::Epilogue& epilogue) {
  BatchedGemm problem = settings.problem;
  problem.a.tensor = c.input(0);
  problem.b.tensor = c.input(1);
  problem.y = c.output();
  if (c.has_input(2)) problem.addend = c.input(2);
  multiply_matrices(c, problem, epilogue.activation);
}

}  // namespace

WEFT_DECLARE_OP(gemm) {
  op.doc(
        "alpha·op(a)·op(b) + beta·c over the last two axes; the others broadcast, as does c. `transA` and "
        "`transB` choose op: none (N), the transpose (T) or its conjugate (C). A zero `beta` ignores c, NaNs "
        "too.")
      .types(kT, kBlasTypes | kHalfTypes)
      .input("a", kT)
      .input("b", kT)
      .optional_input("c", kT)
      .output("y", kT)
      .attr("alpha", AttrType::kNumber, 1.0)
      .attr("beta", AttrType::kNumber, 1.0)
      .choice_attr("transA", {"N", "T", "C"})
      .choice_attr("transB", {"N", "T", "C"})
      .shape(gemm_shape)
      .flops([](const ShapeContext& c) { return gemm_flops(c, "transA"); })
      .strided()
      .widens_halves()
      .epilogue()
      .cpu<WithEpilogue<GemmSettings, run_gemm>>();
}

WEFT_DECLARE_OP(gemv) {
  op.doc(
        "alpha·op(a)·x + beta·y, for a matrix a and a vector x. `trans` chooses op: none (N), the transpose "
        "(T) or its conjugate (C). A zero `beta` ignores y, NaNs too.")
      .types(kT, kBlasTypes | kHalfTypes)
      .input("a", kT)
      .input("x", kT)
      .optional_input("y", kT)
      .output("z", kT)
      .attr("alpha", AttrType::kNumber, 1.0)
      .attr("beta", AttrType::kNumber, 1.0)
      .choice_attr("trans", {"N", "T", "C"})
      .shape(gemv_shape)
      .flops([](const ShapeContext& c) { return gemm_flops(c, "trans"); })
      .strided()
      .widens_halves()
      .cpu([](KernelContext& c) { multiply_matrices(c, problem_of_gemv(c)); });
}

}  // namespace weft
