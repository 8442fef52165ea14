// What the declarations of the elementwise ops share.
#pragma once

#include "ops/core/op.h"
#include "ops/elementwise/parameter.h"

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
                               ElementLoop (*loop)(const LoopRequest&));

/// The vector loop of the op `name` for this use of it, which is not defined if there is none.
ElementLoop vector_loop_for(std::string_view name, const LoopRequest& request);

/// The vector loop if there is one, else `plain`, which is given the functor.
template <class Functor>
ElementLoop loop_for(std::string_view name, const LoopRequest& request, ElementLoop::Function plain) {
  const ElementLoop vectors = vector_loop_for(name, request);
  return vectors.defined() ? vectors : ElementLoop(plain).with(functor::make<Functor>(request.attrs));
}

}  // namespace weft
