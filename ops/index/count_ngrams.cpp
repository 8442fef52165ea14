#include <algorithm>
#include <numeric>

#include "ops/core/op.h"

namespace weft {
namespace {

Dims counts_shape(ShapeContext& c) {
  const Dims grams = c.shape_of_rank(1, 2);
  require(!(grams[1] == 0), "'grams' has the shape ", grams, "; expected at least one token in each");
  require(c.attrs().get_int("maxSkip") >= 0, "'maxSkip' is ", c.attrs().get_int("maxSkip"),
          "; expected 0 or more");
  require(c.rank() > 0, "'tokens' is a scalar; expected at least one axis");
  Dims dims = c.shape();
  dims.back() = grams[0];
  return dims;
}

// The rows of `grams`, sorted for look-up.
class Vocabulary {
 public:
  explicit Vocabulary(KernelContext& c)
      : grams_(c.input(1).data<int64_t>()),
        length_(c.input(1).dim(1)),
        order_(c.scratch<int64_t>(c.input(1).dim(0)), c.input(1).dim(0)) {
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.end(), [&](int64_t a, int64_t b) { return compare(a, gram(b), 1) < 0; });
  }

  /// Adds one to the count of each gram that equals tokens[0], tokens[step], ...
  void count(const int64_t* tokens, int64_t step, float* counts) const {
    auto row = std::partition_point(order_.begin(), order_.end(),
                                    [&](int64_t candidate) { return compare(candidate, tokens, step) < 0; });
    for (; row != order_.end() && compare(*row, tokens, step) == 0; ++row) ++counts[*row];
  }

 private:
  const int64_t* gram(int64_t row) const { return grams_ + row * length_; }

  int compare(int64_t row, const int64_t* tokens, int64_t step) const {
    for (int64_t i = 0; i < length_; ++i) {
      if (gram(row)[i] != tokens[i * step]) return gram(row)[i] < tokens[i * step] ? -1 : 1;
    }
    return 0;
  }

  const int64_t* grams_;
  int64_t length_;
  std::span<int64_t> order_;
};

void count_ngrams(KernelContext& c) {
  const Vocabulary vocabulary(c);
  const int64_t tokens = c.input().dim(-1);
  const int64_t grams = c.output().dim(-1);
  const int64_t gaps = c.input(1).dim(1) - 1;
  const int64_t most_skipped = gaps == 0 ? 0 : std::min(c.attrs().get_int("maxSkip"), tokens / gaps);
  c.parallel_for(c.output().size() / grams, [&](int64_t row, int /*worker*/) {
    float* counts = c.output().data<float>() + row * grams;
    std::fill_n(counts, grams, 0.0F);
    for (int64_t step = 1; step <= most_skipped + 1; ++step) {
      for (int64_t first = 0; first + gaps * step < tokens; ++first) {
        vocabulary.count(c.input().data<int64_t>() + row * tokens + first, step, counts);
        checkpoint(16);
      }
    }
  });
}

}  // namespace

WEFT_DECLARE_OP(countNgrams) {
  op.doc(
        "How often each row of `grams` occurs along the last axis of `tokens`, at even steps that skip up to "
        "`maxSkip` tokens.")
      .input("tokens", DType::kInt64)
      .input("grams", DType::kInt64)
      .output("counts", DType::kFloat32)
      .attr("maxSkip", 0)
      .shape(counts_shape)
      .cpu(count_ngrams);
}

}  // namespace weft
