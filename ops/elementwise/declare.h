// What the declarations of the elementwise ops share.
#pragma once

#include "ops/core/op.h"
#include "ops/core/strided.h"
#include "ops/simd/elementwise.h"

namespace weft {

/// The output's dtype, given what a functor returns for an input of type T.
template <class T, class Result>
constexpr TypeRule result_rule() {
  if (std::is_same_v<Result, T>) return kT;
  if (std::is_same_v<Result, bool>) return DType::kBool;
  return kIsComplex<Result> ? complex_of(kT) : real_of(kT);
}

/// The type on which to ask a functor for its result: complex where it has that, since `abs` keeps a real
/// type.
template <bool kHasComplex, bool kHasReal>
using Probe = std::conditional_t<kHasComplex, Complex64, std::conditional_t<kHasReal, float, int32_t>>;
#define WEFT_PROBE(TYPES) \
  Probe<WEFT_TYPE_SET(TYPES).contains(DType::kComplex64), WEFT_TYPE_SET(TYPES).contains(DType::kFloat32)>

/// Declares all but the documentation and attributes of an op with one or two inputs.
OpBuilder& declare_elementwise(OpBuilder& op, int input_count, TypeSet types, TypeRule result,
                               void (*kernel)(KernelContext&));

/// A loop over one run, and what it needs beside the elements.
using Loop = void (*)(const Run& run, const void* functor);
void run_loop(KernelContext& c, Loop loop, const void* functor);

template <class T>
simd::Source<T> source(const Run& run, int input) {
  return {run.input<T>(input).data, run.input<T>(input).step};
}

/// Runs a vector function on float32 elements.
void run_vectors(KernelContext& c, simd::Unary function, float alpha = 0, float beta = 0);
void run_vectors(KernelContext& c, simd::Binary function, float alpha = 0);
void run_vectors(KernelContext& c, simd::Comparison function);

/// Raises the first float32 input to a power that has a quicker way than pow. Returns false for other powers.
bool run_simple_power(KernelContext& c, float exponent);

}  // namespace weft
