// Attention a block of queries at a time, so that their scores never leave the cache.
#include "ops/nn/attention_kernel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/nn/batch.h"
#include "ops/simd/dispatch.h"
#include "ops/simd/softmax.h"
#include "ops/simd/spectrum.h"

namespace weft {
namespace {

using simd::MatrixView;

constexpr float kHidden = -std::numeric_limits<float>::infinity();
constexpr int64_t kBlockRows = 8 * simd::kTileRows;
// With fewer queries, as in decoding, packing the keys and values costs more than it saves.
constexpr int64_t kFewestRowsToPack = 4;
constexpr int64_t kFloatsPerLine = 16;

/// What one thread works in. Its keys and values stay packed for as long as its blocks share them.
struct Workspace {
  float* queries;
  float* scores;
  float* packed_keys;
  float* packed_values;
  const float* keys_source = nullptr;
  const float* values_source = nullptr;
};

/// Some consecutive queries of one head.
struct QueryBlock {
  int64_t head;
  int64_t first_row;
  int64_t rows;
  int64_t keys;  ///< The keys beyond this many are hidden from all of them.
};

bool has_unit_stride(const Tensor& matrices) { return matrices.stride(-1) == 1 || matrices.stride(-2) == 1; }

class Attention {
 public:
  Attention(KernelContext& c, const AttentionSettings& settings)
      : q_(c.input(0)),
        k_(c.input(1)),
        v_(c.input(2)),
        mask_(c.has_input(kAttentionMask) ? &c.input(kAttentionMask) : nullptr),
        y_(c.output()),
        heads_(y_.shape().slice(0, y_.rank() - 2)),
        queries_(y_.dim(-2)),
        keys_(v_.dim(-2)),
        key_size_(q_.dim(-1)),
        value_size_(v_.dim(-1)),
        score_stride_(round_up(keys_, kFloatsPerLine)),
        scale_(static_cast<float>(settings.scale)),
        past_(std::clamp(settings.past, -queries_, keys_)),
        zero_nan_rows_(settings.zero_nan_rows),
        zero_masked_rows_(settings.zero_masked_rows),
        packs_(queries_ >= kFewestRowsToPack || key_size_ < 2 || value_size_ < 2 || keys_ < 2 ||
               k_.dim(-2) != keys_ || !has_unit_stride(k_) || !has_unit_stride(v_)) {}

  void run(KernelContext& c) const {
    const int64_t rows =
        std::min(queries_, round_up(ceil_div(queries_, ceil_div(queries_, kBlockRows)), simd::kTileRows));
    const int64_t blocks = ceil_div(queries_, rows);
    auto* workspaces = c.scratch<Workspace>(c.threads());
    for (int worker = 0; worker < c.threads(); ++worker) {
      workspaces[worker] = {c.scratch<float>(checked_mul(rows, key_size_)),
                            c.scratch<float>(checked_mul(rows, score_stride_)),
                            c.scratch<float>(packs_ ? simd::packed_size(key_size_, keys_) : 0),
                            c.scratch<float>(packs_ ? simd::packed_size(keys_, value_size_) : 0)};
    }
    c.parallel_for(element_count(heads_) * blocks, [&](int64_t task, int worker) {
      const int64_t first_row = task % blocks * rows;
      const int64_t end = std::min(queries_, first_row + rows);
      attend({task / blocks, first_row, end - first_row, visible_keys(end - 1)}, workspaces[worker]);
    });
  }

 private:
  int64_t visible_keys(int64_t query) const { return std::clamp<int64_t>(query + past_ + 1, 0, keys_); }

  void attend(const QueryBlock& block, Workspace& space) const {
    const int64_t y_stride = y_.stride(-2);
    float* y = y_.data<float>() + batch_offset(y_, 2, heads_, block.head) + block.first_row * y_stride;
    if (block.keys == 0) {
      const float filler = zero_masked_rows_ || keys_ == 0 ? 0 : std::numeric_limits<float>::quiet_NaN();
      for (int64_t row = 0; row < block.rows; ++row) std::fill_n(y + row * y_stride, value_size_, filler);
      return;
    }
    std::array<simd::RowSummary, kBlockRows> summaries;  // NOLINT(*-member-init): filled below
    score(block, space);
    hide_later_keys(block, space.scores);
    simd::exponentiate_rows(space.scores, block.rows, block.keys, score_stride_, summaries.data());
    for (int64_t row = 0; row < block.rows; ++row) {
      simd::RowSummary& summary = summaries[row];
      if ((zero_masked_rows_ && summary.peak == kHidden) || (zero_nan_rows_ && std::isnan(summary.sum))) {
        std::fill_n(space.scores + row * score_stride_, block.keys, 0.0F);
        summary.sum = 1;
      }
    }
    mix_values(block, space, y);
    simd::divide_rows(y, block.rows, value_size_, y_stride, summaries.data());
  }

  /// scores = scale·q·kᵀ + mask.
  void score(const QueryBlock& block, Workspace& space) const {
    MatrixView q = matrix_at(q_, heads_, block.head).from(block.first_row, 0);
    // A factor goes where it cannot make an overflow: a small one before the product, a large one after it.
    const bool shrinks = std::abs(scale_) < 1;
    if (q.column_stride != 1 || shrinks) {
      simd::copy_matrix(q, block.rows, key_size_, space.queries, key_size_);
      if (shrinks) simd::scale(space.queries, scale_, block.rows * key_size_);
      q = {space.queries, key_size_};
    }
    const MatrixView k = matrix_at(k_, heads_, block.head).transposed();
    simd::Epilogue epilogue{.alpha = shrinks ? 1 : scale_};
    if (mask_ != nullptr) {
      const MatrixView mask = additive_mask(block, space.scores);
      epilogue.residual = mask.data;
      epilogue.residual_stride = mask.row_stride;
    }
    if (!packs_) {
      for (int64_t row = 0; row < block.rows; ++row) {
        simd::multiply_vector(q.from(row, 0).data, k, key_size_, block.keys,
                              space.scores + row * score_stride_, epilogue.from(row, 0));
      }
      return;
    }
    if (space.keys_source != k.data) simd::pack_panels(k, key_size_, keys_, space.packed_keys);
    space.keys_source = k.data;
    // Whole vectors are faster, and the packed keys and the scores have room for them. A mask may not.
    const int64_t columns = mask_ != nullptr ? block.keys : round_up(block.keys, simd::float_lanes());
    simd::multiply({block.rows, columns, key_size_, q.data, q.row_stride, space.packed_keys, space.scores,
                    score_stride_, epilogue});
  }

  /// The block's mask as floats in contiguous rows: where it lies if it is such, else in place of the scores.
  MatrixView additive_mask(const QueryBlock& block, float* scores) const {
    const int64_t row_stride = broadcast_stride(*mask_, -2);
    const int64_t column_stride = broadcast_stride(*mask_, -1);
    const int64_t start = batch_offset(*mask_, 2, heads_, block.head) + block.first_row * row_stride;
    if (mask_->dtype() == DType::kBool) {
      for (int64_t row = 0; row < block.rows; ++row) {
        const uint8_t* visible = mask_->data<uint8_t>() + start + row * row_stride;
        float* added = scores + row * score_stride_;
        for (int64_t key = 0; key < block.keys; ++key)
          added[key] = visible[key * column_stride] != 0 ? 0 : kHidden;
      }
    } else {
      const MatrixView mask{mask_->data<float>() + start, row_stride, column_stride};
      if (column_stride == 1) return mask;
      simd::copy_matrix(mask, block.rows, block.keys, scores, score_stride_);
    }
    return {scores, score_stride_};
  }

  void hide_later_keys(const QueryBlock& block, float* scores) const {
    for (int64_t row = 0; row < block.rows; ++row, scores += score_stride_) {
      const int64_t visible = visible_keys(block.first_row + row);
      if (visible == block.keys) return;
      std::fill(scores + visible, scores + block.keys, kHidden);
    }
  }

  /// y = weights·v.
  void mix_values(const QueryBlock& block, Workspace& space, float* y) const {
    const MatrixView v = matrix_at(v_, heads_, block.head);
    if (!packs_) {
      for (int64_t row = 0; row < block.rows; ++row)
        simd::multiply_vector(space.scores + row * score_stride_, v, block.keys, value_size_,
                              y + row * y_.stride(-2), {});
      return;
    }
    if (space.values_source != v.data) simd::pack_panels(v, keys_, value_size_, space.packed_values);
    space.values_source = v.data;
    simd::multiply({.m = block.rows,
                    .n = value_size_,
                    .k = block.keys,
                    .a = space.scores,
                    .a_stride = score_stride_,
                    .packed_b = space.packed_values,
                    .c = y,
                    .c_stride = y_.stride(-2),
                    .packed_rows = keys_});
  }

  const Tensor& q_;
  const Tensor& k_;
  const Tensor& v_;
  const Tensor* mask_;
  const Tensor& y_;
  Shape heads_;  // The batch axes, of which the heads are the last.
  int64_t queries_;
  int64_t keys_;
  int64_t key_size_;
  int64_t value_size_;
  int64_t score_stride_;
  float scale_;
  int64_t past_;
  bool zero_nan_rows_;
  bool zero_masked_rows_;
  bool packs_;
};

}  // namespace

AttentionSettings::AttentionSettings(const KernelContext& c)
    : scale(c.attrs().has("scale") ? c.attrs().get_float("scale")
                                   : 1 / std::sqrt(std::max<int64_t>(c.input(0).dim(-1), 1))),
      past(c.attrs().get_bool("causal") ? c.attrs().get_int("past") : INT64_MAX),
      zero_nan_rows(c.attrs().get_string("zeroRows") == "nan"),
      zero_masked_rows(c.attrs().get_string("zeroRows") != "none") {}

void compute_attention(KernelContext& c, const AttentionSettings& settings) { Attention(c, settings).run(c); }

}  // namespace weft
