#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/arithmetic.h"
#include "ops/random/request.h"

namespace weft::cuda {
namespace {

std::string no_distribution(const Fault& fault) {
  return str("row ", fault.entry, " of 'logits' is no distribution: it holds NaN or +inf, or only -inf");
}

// A block makes the running sums of a row's unnormalised probabilities. They are doubles, as on the CPU, so
// that a seed draws the same classes.
template <class T>
struct Accumulate {
  struct Shared {
    double totals[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t row) const {
    const T* logits = all_logits + row * classes;
    double* sums = all_sums + row * classes;
    const double largest = block.fold(
        shared.totals, classes, double{-INFINITY}, [&](int64_t i) { return double{logits[i]}; },
        [](double a, double b) { return larger(a, b); });
    const int64_t piece = (classes + block.threads() - 1) / block.threads();
    const auto end_of = [&](int thread) { return std::min((thread + 1) * piece, classes); };
    block.each([&](int thread) {
      double total = 0;
      for (int64_t i = thread * piece; i < end_of(thread); ++i)
        sums[i] = total += std::exp(logits[i] - largest);
      shared.totals[thread] = total;
    });
    block.each([&](int thread) {
      double before = 0;
      for (int earlier = 0; earlier < thread; ++earlier) before += shared.totals[earlier];
      for (int64_t i = thread * piece; i < end_of(thread); ++i) sums[i] += before;
    });
  }

  const T* all_logits;
  double* all_sums;
  int64_t classes;
};

template <class T>
void draw_classes(KernelContext& c) {
  const int64_t classes = c.input().dim(-1);
  const int64_t samples = c.output().dim(-1);
  auto* all_sums = c.scratch<double>(c.input().size());
  launch_blocks(queue_of(c), c.input().size() / classes, threads_for(classes),
                Accumulate<T>{c.input().data<T>(), all_sums, classes});
  const RandomStream stream = take_blocks(c, c.output().size());
  const Faults faults(c, no_distribution);
  auto* y = c.output().data<int64_t>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t at) {
    const double* sums = all_sums + at / samples * classes;
    if (!(sums[classes - 1] >= 1)) faults.report(at / samples);
    y[at] = first_above(sums, classes - 1, stream.block(at).fraction<double>(0) * sums[classes - 1]);
  });
}

}  // namespace

WEFT_CUDA_KERNELS(categorical) { table.add("randomCategorical", WEFT_CUDA_REAL(draw_classes)); }

}  // namespace weft::cuda
