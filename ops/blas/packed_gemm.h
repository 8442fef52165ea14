// GEMMs with packed weights of any format. Results do not depend on the number of threads.
#pragma once

#include "ops/core/op.h"
#include "ops/simd/gemm/weights.h"

namespace weft {

/// How a packed op's attribute holds the layout of its weights.
Attribute to_attribute(const simd::WeightLayout& layout);
/// Fails unless the layout is sound.
simd::WeightLayout weight_layout(const Attribute& attribute);

/// The optional attribute by which a public op lets a GEMM with integer weights round its activations.
constexpr std::string_view kInt8Activations = "int8Activations";
inline bool allows_int8_activations(const Attributes& attrs) {
  return attrs.has(kInt8Activations) && attrs.get_bool(kInt8Activations);
}

/// `panels` stand for the GEMM's `packed_b`. Uses the context's threads and scratch.
void packed_gemm(KernelContext& c, const simd::WeightKernel& kernel, const simd::Gemm& problem,
                 const std::byte* panels);

}  // namespace weft
