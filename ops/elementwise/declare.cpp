#include "ops/elementwise/declare.h"

#include <cmath>

#include "ops/core/fork.h"
#include "ops/elementwise/type_lists.h"
#include "ops/simd/elementwise.h"

namespace weft {
namespace {

void check_alpha(const Attribute& given, DType dtype) {
  const functor::Parameter alpha(given);
  require(alpha.is_real() || kComplexTypes.contains(dtype), "attribute 'alpha' is ", given,
          "; expected a real number for an input of ", dtype);
  require(alpha.is_whole() || !kIntegerTypes.contains(dtype), "attribute 'alpha' is ", given,
          "; expected a whole number for an input of ", dtype);
}

Dims elementwise_shape(ShapeContext& c) {
  const Attribute* alpha = c.attrs().find("alpha");
  if (alpha != nullptr && !alpha->fed()) check_alpha(*alpha, c.dtype());
  return broadcast_shape(c);
}

float coefficient(const Attributes& attrs, std::string_view name) {
  return attrs.has(name) ? functor::Parameter(attrs.at(name)).as<float>() : 0;
}

/// The powers that have a quicker way than pow.
class SimplePowers {
 public:
  ElementLoop loop(float exponent) const {
    for (const auto& [power, loop] : loops_) {
      if (power == exponent) return loop;
    }
    return {};
  }

 private:
  std::array<std::pair<float, ElementLoop>, 5> loops_{{{2, simd::vector_loop("square")},
                                                       {3, simd::vector_loop("cube")},
                                                       {0.5, simd::vector_loop("sqrt")},
                                                       {-1, simd::vector_loop("reciprocal")},
                                                       {1, simd::vector_loop("scal", DType::kFloat32, {1})}}};
};

ElementLoop simple_power(float exponent) {
  return made_once([] { return SimplePowers(); }).loop(exponent);
}

void raise_to_one_power(const Run& run, const void* /*parameters*/) {
  const float exponent = *run.input<float>(1).data;
  const RunInput<float> x = run.input<float>(0);
  if (const ElementLoop loop = simple_power(exponent); loop.defined())
    return loop(run.count, run.output<float>(), x);
  for (int64_t i = 0; i < run.count; ++i) run.output<float>()[i] = std::pow(x[i], exponent);
}

}  // namespace

OpBuilder& declare_elementwise(OpBuilder& op, int input_count, TypeSet types, TypeRule result,
                               ElementLoop (*loop)(const LoopRequest&)) {
  if (input_count == 1) {
    op.input("x", kT);
  } else {
    op.input("a", kT).input("b", kT);
  }
  // No complex type has half-precision parts.
  const bool halves = result.kind != TypeRule::Kind::kComplexOf;
  return op.types(kT, halves ? with_halves(types) : types)
      .output("y", result)
      .pointwise(loop)
      .shape(elementwise_shape)
      .widens_halves();
}

ElementLoop vector_loop_for(std::string_view name, const LoopRequest& request) {
  const simd::Coefficients coefficients{coefficient(request.attrs, "alpha"),
                                        coefficient(request.attrs, "beta")};
  if (request.dtype() == DType::kFloat32) {
    if (name == "powx") return simple_power(coefficients.alpha);
    if (name == "pow" && request.inputs[1].single) return ElementLoop(raise_to_one_power);
    if (name == "gelu" && request.attrs.get_string("approximate") == "tanh") name = "geluTanh";
  }
  return simd::vector_loop(name, request.dtype(), coefficients);
}

}  // namespace weft
