#pragma once

#include <cstdint>
#include <string_view>

namespace weft::simd {

/// An instruction set that kernels are compiled for. The baseline is SSSE3 on x86-64 and NEON on AArch64.
enum class Target : std::uint8_t { kBaseline, kAvx2, kAvx512 };

/// The best target that this processor runs. The environment variable WEFT_SIMD (`baseline`, `avx2` or
/// `avx512`) caps it. Decided once; throws std::runtime_error if the variable holds anything else.
Target active_target();

/// "ssse3", "avx2", "avx512" or "neon". Packed weights are valid only for the target that made them.
std::string_view active_target_name();

/// How many floats one vector of the active target holds: 4, 8 or 16.
int float_lanes();

/// Chooses among the builds of one function. Called through WEFT_SIMD_DISPATCH, from ops/simd/per_target.h.
template <class Function>
Function* for_active_target(Function* baseline, Function* avx2, Function* avx512) {
  const Target target = active_target();
  return target == Target::kAvx512 ? avx512 : target == Target::kAvx2 ? avx2 : baseline;
}

}  // namespace weft::simd
