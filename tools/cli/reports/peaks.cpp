#include "tools/cli/reports/peaks.h"

#include <algorithm>
#include <vector>

#include "ops/core/tensor/tensor.h"
#include "runtime/profiler.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/cli/reports/peaks.cpp"
#include "ops/simd/per_target.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {

// One independent chain of multiply-adds for each of `sums`: enough of them hide the latency.
template <class Vector, class... Sums>
HWY_INLINE float run_chains(int64_t rounds, Vector factor, Sums... sums) {
  for (int64_t round = 0; round < rounds; ++round) ((sums = hn::MulAdd(factor, sums, factor)), ...);
  return (hn::GetLane(sums) + ...);
}

// Returns the operations done.
double multiply_add(int64_t rounds, float* sink) {
  const hn::ScalableTag<float> d;
  const auto start = [&](float chain) { return hn::Set(d, *sink + chain); };
  *sink = run_chains(rounds, hn::Set(d, 0.5F), start(1), start(2), start(3), start(4), start(5), start(6),
                     start(7), start(8), start(9), start(10), start(11), start(12));
  return 2.0 * 12 * static_cast<double>(rounds * hn::Lanes(d));
}

// Four streams keep more reads in flight than one. `count` is a multiple of 64.
float sum_floats(const float* data, int64_t count) {
  const hn::ScalableTag<float> d;
  const int64_t part = count / 4;
  auto sum = hn::Zero(d);
  for (const float* x = data; x < data + part; x += hn::Lanes(d)) {
    sum += (hn::Load(d, x) + hn::Load(d, x + part)) + (hn::Load(d, x + 2 * part) + hn::Load(d, x + 3 * part));
  }
  return hn::GetLane(hn::SumOfLanes(d, sum));
}

}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {
namespace {

constexpr int kTrials = 8;
constexpr int64_t kRounds = 1 << 20;
constexpr int64_t kFloatsRead = 1 << 25;  // 128 MiB, past the caches of one socket.

// The best rate of several trials. `work` does one thread's share, and returns its amount.
double best_rate(Workers& workers, FunctionRef<double(int64_t share, float* sink)> work) {
  std::vector<double> amounts(workers.threads());
  std::vector<float> sinks(workers.threads());
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const double start = weft::now();
    workers.parallel_for(workers.threads(),
                         [&](int64_t share, int) { amounts[share] = work(share, &sinks[share]); });
    best = std::max(best, amounts[0] * workers.threads() / (weft::now() - start));
  }
  return best;
}

double peak_flops(Workers& workers) {
  return best_rate(workers,
                   [](int64_t, float* sink) { return WEFT_SIMD_DISPATCH(multiply_add)(kRounds, sink); });
}

double peak_bandwidth(Workers& workers) {
  const Tensor memory = Tensor::allocate(DType::kFloat32, {kFloatsRead});
  std::fill_n(memory.data<float>(), kFloatsRead, 1.0F);  // Untouched pages would all be one page of zeros.
  const int64_t count = kFloatsRead / workers.threads() / 64 * 64;
  return best_rate(workers, [&](int64_t share, float* sink) {
    *sink = WEFT_SIMD_DISPATCH(sum_floats)(memory.data<float>() + share * count, count);
    return static_cast<double>(count * sizeof(float));
  });
}

}  // namespace
}  // namespace weft::simd

weft::cli::Peaks weft::cli::measure_peaks(Workers& workers) {
  return {simd::peak_flops(workers), simd::peak_bandwidth(workers)};
}
#endif
