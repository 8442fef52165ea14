#include "ops/core/loops/dispatch.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "os/fork.h"

namespace weft::simd {
namespace {

#if defined(__x86_64__)
constexpr std::string_view kBaselineName = "ssse3";

// These built-ins also check that the operating system saves the wide registers.
Target best_supported_target() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("ssse3"))
    throw std::runtime_error("this processor lacks SSSE3, which Weft needs");
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (!avx2) return Target::kBaseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx512 ? Target::kAvx512 : Target::kAvx2;
}
#else
constexpr std::string_view kBaselineName = "neon";

Target best_supported_target() { return Target::kBaseline; }
#endif

Target highest_allowed_target() {
  const char* variable = std::getenv("WEFT_SIMD");  // NOLINT(concurrency-mt-unsafe): read once, never written
  const std::string_view name = variable != nullptr ? variable : "";
  if (name.empty() || name == "avx512") return Target::kAvx512;
  if (name == "avx2") return Target::kAvx2;
  if (name == "baseline" || name == kBaselineName) return Target::kBaseline;
  throw std::runtime_error("WEFT_SIMD is '" + std::string(name) + "'; expected baseline, avx2 or avx512");
}

}  // namespace

Target active_target() {
  return made_once([] { return Target{std::min(best_supported_target(), highest_allowed_target())}; });
}

std::string_view active_target_name() {
  const Target target = active_target();
  return target == Target::kAvx512 ? "avx512" : target == Target::kAvx2 ? "avx2" : kBaselineName;
}

int float_lanes() { return 4 << static_cast<int>(active_target()); }

}  // namespace weft::simd
