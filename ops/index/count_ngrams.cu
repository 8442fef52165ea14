#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

// A thread searches one row for one gram.
void count_ngrams(KernelContext& c) {
  const int64_t length = c.input().dim(-1);
  const int64_t gram_count = c.output().dim(-1);
  const int64_t gaps = c.input(1).dim(1) - 1;
  const int64_t most_skipped = gaps == 0 ? 0 : std::min(c.attrs().get_int("maxSkip"), length / gaps);
  const auto* tokens = c.input().data<int64_t>();
  const auto* grams = c.input(1).data<int64_t>();
  auto* counts = c.output().data<float>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t* row = tokens + item / gram_count * length;
    const int64_t* gram = grams + item % gram_count * (gaps + 1);
    float count = 0;
    for (int64_t step = 1; step <= most_skipped + 1; ++step) {
      for (int64_t first = 0; first + gaps * step < length; ++first) {
        int64_t matched = 0;
        while (matched <= gaps && row[first + matched * step] == gram[matched]) ++matched;
        if (matched > gaps) ++count;
      }
    }
    counts[item] = count;
  });
}

}  // namespace

WEFT_CUDA_KERNELS(count_ngrams) { table.add("countNgrams", count_ngrams); }

}  // namespace weft::cuda
