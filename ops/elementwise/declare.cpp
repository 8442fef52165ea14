#include "ops/elementwise/declare.h"

#include <cmath>

#include "ops/elementwise/type_lists.h"
#include "ops/simd/math/elementwise.h"
#include "os/fork.h"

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
  explicit SimplePowers(DType dtype)
      : loops_{{{2, simd::vector_loop("square", dtype)},
                {3, simd::vector_loop("cube", dtype)},
                {0.5, simd::vector_loop("sqrt", dtype)},
                {-1, simd::vector_loop("reciprocal", dtype)},
                {1, simd::vector_loop("scal", dtype, {1})}}} {}

  ElementLoop loop(double exponent) const {
    for (const auto& [power, loop] : loops_) {
      if (power == exponent) return loop;
    }
    return {};
  }

 private:
  std::array<std::pair<double, ElementLoop>, 5> loops_;
};

template <class T>
ElementLoop simple_power(T exponent) {
  return made_once([] { return SimplePowers(kDTypeOf<T>); }).loop(exponent);
}

template <class T>
void raise_to(const Run& run, const void* parameter) {
  const T exponent = *static_cast<const T*>(parameter);
  const RunInput<T> x = run.input<T>(0);
  T* y = run.output<T>();
  if (const ElementLoop loop = simple_power(exponent); loop.defined()) return loop(run.count, y, x);
  if constexpr (std::is_same_v<T, float>) {
    made_once([] { return simd::vector_loop("pow"); })(run.count, y, x, RunInput<float>{&exponent, 0});
  } else {
    for (int64_t i = 0; i < run.count; ++i) y[i] = std::pow(x[i], exponent);
  }
}

template <class T>
ElementLoop power_loop(std::string_view name, const Attributes& attrs) {
  if (name == "pow")
    return ElementLoop([](const Run& run, const void* /*parameters*/) { raise_to<T>(run, run.data[2]); });
  const auto exponent = functor::Parameter(attrs.at("alpha")).as<T>();
  const ElementLoop simple = simple_power(exponent);
  return simple.defined() ? simple : ElementLoop(raise_to<T>).with(exponent);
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
  if (kRealTypes.contains(request.dtype())) {
    if (name == "powx" || (name == "pow" && request.inputs[1].single))
      BUILD_SINGLE_SELECTOR(request.dtype(), return power_loop, (name, request.attrs), WEFT_REAL_TYPES);
    if (name == "gelu" && request.attrs.get_string("approximate") == "tanh") name = "geluTanh";
  }
  return simd::vector_loop(name, request.dtype(), coefficients);
}

}  // namespace weft
