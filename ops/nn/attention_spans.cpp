// Attention for a few queries. Each task takes a span of the keys and the group of heads that share them, and
// the spans' softmaxes are merged afterwards. Spans have one length at any thread count, so results do too.
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/nn/attention_operands.h"
#include "ops/simd/gemm/few_rows.h"
#include "ops/simd/math/softmax.h"

namespace weft {
namespace {

constexpr int64_t kSpanKeys = 256;

/// So many consecutive heads read the same keys and values.
int64_t heads_per_group(const AttentionOperands& a) {
  if (a.heads.empty()) return 1;
  const auto sharers = [&](const Tensor& x) { return a.heads.back() / (x.rank() > 2 ? x.dim(-3) : 1); };
  return std::gcd(sharers(a.k), sharers(a.v));
}

class SpanAttention {
 public:
  SpanAttention(KernelContext& c, const AttentionOperands& operands)
      : a_(operands),
        group_(heads_per_group(a_)),
        rows_(group_ * a_.queries),
        keys_(a_.visible_keys(a_.queries - 1)),
        spans_(ceil_div(keys_, kSpanKeys)),
        groups_(element_count(a_.heads) / group_),
        work_floats_(checked_mul(rows_, kSpanKeys + a_.key_size)),
        work_(c.scratch<float>(checked_mul(c.threads(), work_floats_))),
        summaries_(c.scratch<simd::RowSummary>(checked_mul(groups_ * rows_, spans_))),
        mixtures_(c.scratch<float>(checked_mul(groups_ * rows_ * spans_, a_.value_size))) {}

  void run(KernelContext& c) const {
    const auto grain = [](int64_t work) {
      return ceil_div(Workers::kUsualTaskWork, std::max<int64_t>(work, 1));
    };
    c.parallel_ranges(groups_ * spans_, grain(rows_ * std::min(keys_, kSpanKeys) * a_.key_size),
                      [&](int64_t begin, int64_t end, int worker) {
                        for (int64_t task = begin; task < end; ++task)
                          attend_span(task, work_ + worker * work_floats_);
                      });
    c.parallel_ranges(groups_ * rows_, grain(spans_ * a_.value_size), [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) merge_spans(row / rows_, row % rows_);
    });
  }

 private:
  void attend_span(int64_t task, float* work) const {
    const int64_t first_head = task / spans_ * group_;
    const int64_t first_key = task % spans_ * kSpanKeys;
    const int64_t keys = std::min(kSpanKeys, keys_ - first_key);
    const simd::FewRows scores{work, rows_, kSpanKeys};
    const simd::FewRows queries{work + rows_ * kSpanKeys, rows_, a_.key_size};
    const auto block_of = [&](int64_t head) {
      return QueryBlock{first_head + head, 0, a_.queries, first_key, keys};
    };
    const auto scores_of = [&](int64_t head) { return scores.data + head * a_.queries * kSpanKeys; };
    for (int64_t head = 0; head < group_; ++head) {
      a_.copy_queries(block_of(head), queries.data + head * a_.queries * a_.key_size);
      start_with_mask(block_of(head), scores_of(head));
    }
    simd::add_dot_products(queries, matrix_at(a_.k, a_.heads, first_head).from(first_key, 0), keys,
                           a_.key_size, a_.late_scale, scores);
    for (int64_t head = 0; head < group_; ++head)
      a_.hide_later_keys(block_of(head), scores_of(head), kSpanKeys);
    simd::exponentiate_rows(scores.data, rows_, keys, kSpanKeys, summaries_ + task * rows_);
    simd::mix_rows(scores, matrix_at(a_.v, a_.heads, first_head).from(first_key, 0), keys, a_.value_size,
                   {mixtures_ + task * rows_ * a_.value_size, rows_, a_.value_size});
  }

  void start_with_mask(const QueryBlock& block, float* scores) const {
    if (a_.mask == nullptr) {
      for (int64_t row = 0; row < block.rows; ++row) std::fill_n(scores + row * kSpanKeys, block.keys, 0.0F);
    } else if (const simd::MatrixView mask = a_.additive_mask(block, scores, kSpanKeys);
               mask.data != scores) {
      simd::copy_matrix(mask, block.rows, block.keys, scores, kSpanKeys);
    }
  }

  void merge_spans(int64_t group, int64_t row) const {
    const int64_t first = group * spans_ * rows_ + row;
    const auto summary = [&](int64_t span) -> simd::RowSummary& { return summaries_[first + span * rows_]; };
    float peak = std::numeric_limits<float>::lowest();
    for (int64_t span = 0; span < spans_; ++span) peak = std::max(peak, summary(span).peak);
    double sum = 0;
    for (int64_t span = 0; span < spans_; ++span) {
      summary(span).peak = std::exp(summary(span).peak - peak);  // From here on, the span's weight.
      sum += summary(span).peak * summary(span).sum;
    }
    float* y = a_.output_row(group * group_ + row / a_.queries, row % a_.queries);
    const bool zeroes = a_.zeroes(static_cast<float>(sum));
    std::fill_n(y, a_.value_size, zeroes || sum > 0 ? 0 : std::numeric_limits<float>::quiet_NaN());
    for (int64_t span = 0; span < spans_ && !zeroes; ++span) {
      const float* mixture = mixtures_ + (first + span * rows_) * a_.value_size;
      const auto weight = static_cast<float>(summary(span).peak / sum);
      for (int64_t i = 0; i < a_.value_size; ++i) y[i] += weight * mixture[i];
    }
  }

  const AttentionOperands& a_;
  int64_t group_;
  int64_t rows_;  // The queries of a group's heads.
  int64_t keys_;  // That any query sees.
  int64_t spans_;
  int64_t groups_;
  int64_t work_floats_;
  float* work_;
  // By group, span and row.
  simd::RowSummary* summaries_;
  float* mixtures_;
};

}  // namespace

void attend_by_spans(KernelContext& c, const AttentionOperands& operands) {
  SpanAttention(c, operands).run(c);
}

}  // namespace weft
