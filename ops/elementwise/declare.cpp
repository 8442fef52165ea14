#include "ops/elementwise/declare.h"

#include "ops/elementwise/parameter.h"
#include "ops/elementwise/type_lists.h"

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
  return c.input_count() == 1 ? c.shape() : broadcast_shape(c);
}

}  // namespace

OpBuilder& declare_elementwise(OpBuilder& op, int input_count, TypeSet types, TypeRule result,
                               void (*kernel)(KernelContext&)) {
  if (input_count == 1) {
    op.input("x", kT);
  } else {
    op.input("a", kT).input("b", kT);
  }
  // No complex type has half-precision parts.
  const bool halves = result.kind != TypeRule::Kind::kComplexOf;
  return op.types(kT, halves ? with_halves(types) : types)
      .output("y", result)
      .shape(elementwise_shape)
      .strided()
      .widens_halves()
      .in_place()
      .cpu(kernel);
}

void run_loop(KernelContext& c, Loop loop, const void* functor) {
  for_each_run(c.output(), c.inputs(), c.workers(), [&](const Run& run) { loop(run, functor); });
}

void run_vectors(KernelContext& c, simd::Unary function, float alpha, float beta) {
  for_each_run(c.output(), c.inputs().first(1), c.workers(), [&](const Run& run) {
    simd::apply(function, source<float>(run, 0), run.output<float>(), run.count, alpha, beta);
  });
}

void run_vectors(KernelContext& c, simd::Binary function, float alpha) {
  for_each_run(c.output(), c.inputs(), c.workers(), [&](const Run& run) {
    simd::apply(function, source<float>(run, 0), source<float>(run, 1), run.output<float>(), run.count,
                alpha);
  });
}

void run_vectors(KernelContext& c, simd::Comparison function) {
  for_each_run(c.output(), c.inputs(), c.workers(), [&](const Run& run) {
    simd::apply(function, source<float>(run, 0), source<float>(run, 1), run.output<bool>(), run.count);
  });
}

bool run_simple_power(KernelContext& c, float exponent) {
  using enum simd::Unary;
  constexpr std::pair<float, simd::Unary> kPowers[] = {
      {-1, kReciprocal}, {0.5F, kSqrt}, {1, kScale}, {2, kSquare}, {3, kCube}};
  for (const auto& [power, function] : kPowers) {
    if (power != exponent) continue;
    run_vectors(c, function, 1);
    return true;
  }
  return false;
}

}  // namespace weft
