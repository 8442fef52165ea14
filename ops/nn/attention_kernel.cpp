#include "ops/nn/attention_kernel.h"

#include <cmath>
#include <limits>

#include "ops/nn/attention_operands.h"
#include "ops/simd/signal/spectrum.h"

namespace weft {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();
// With fewer queries, packing the keys and values costs more than it saves.
constexpr int64_t kFewestRowsToPack = 4;

bool has_unit_stride(const Tensor& matrices) { return matrices.stride(-1) == 1 || matrices.stride(-2) == 1; }

}  // namespace

AttentionSettings::AttentionSettings(const KernelContext& c)
    : scale(c.attrs().has("scale") ? c.attrs().get_float("scale")
                                   : 1 / std::sqrt(std::max<int64_t>(c.input(0).dim(-1), 1))),
      past(c.attrs().get_bool("causal") ? c.attrs().get_int("past") : INT64_MAX),
      zero_nan_rows(c.attrs().get_string("zeroRows") == "nan"),
      zero_masked_rows(c.attrs().get_string("zeroRows") != "none") {}

AttentionOperands::AttentionOperands(const KernelContext& c, const AttentionSettings& given)
    : settings(given),
      q(c.input(0)),
      k(c.input(1)),
      v(c.input(2)),
      mask(c.has_input(kAttentionMask) ? &c.input(kAttentionMask) : nullptr),
      y(c.output()),
      heads(y.shape().slice(0, y.rank() - 2)),
      queries(y.dim(-2)),
      keys(v.dim(-2)),
      key_size(q.dim(-1)),
      value_size(v.dim(-1)),
      past(std::clamp(settings.past, -queries, keys)),
      early_scale(std::abs(settings.scale) < 1 ? static_cast<float>(settings.scale) : 1),
      late_scale(std::abs(settings.scale) < 1 ? 1 : static_cast<float>(settings.scale)) {}

bool AttentionOperands::zeroes(float sum) const {
  return sum == 0 ? settings.zero_masked_rows || keys == 0 : settings.zero_nan_rows && std::isnan(sum);
}

void AttentionOperands::copy_queries(const QueryBlock& block, float* target) const {
  simd::copy_matrix(matrix_at(q, heads, block.head).from(block.first_row, 0), block.rows, key_size, target,
                    key_size);
  if (early_scale != 1) simd::scale(target, early_scale, block.rows * key_size);
}

simd::MatrixView AttentionOperands::additive_mask(const QueryBlock& block, float* scores,
                                                  int64_t stride) const {
  const int64_t row_stride = broadcast_stride(*mask, -2);
  const int64_t column_stride = broadcast_stride(*mask, -1);
  const int64_t start = batch_offset(*mask, 2, heads, block.head) + block.first_row * row_stride +
                        block.first_key * column_stride;
  if (mask->dtype() == DType::kBool) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const uint8_t* visible = mask->data<uint8_t>() + start + row * row_stride;
      float* added = scores + row * stride;
      for (int64_t key = 0; key < block.keys; ++key)
        added[key] = visible[key * column_stride] != 0 ? 0 : kHidden;
    }
  } else {
    const simd::MatrixView floats{mask->data<float>() + start, row_stride, column_stride};
    if (column_stride == 1) return floats;
    simd::copy_matrix(floats, block.rows, block.keys, scores, stride);
  }
  return {scores, stride};
}

void AttentionOperands::hide_later_keys(const QueryBlock& block, float* scores, int64_t stride) const {
  for (int64_t row = 0; row < block.rows; ++row, scores += stride) {
    const int64_t visible = std::max<int64_t>(visible_keys(block.first_row + row) - block.first_key, 0);
    if (visible >= block.keys) return;
    std::fill(scores + visible, scores + block.keys, kHidden);
  }
}

void compute_attention(KernelContext& c, const AttentionSettings& settings) {
  const AttentionOperands a(c, settings);
  const bool by_spans = a.queries < kFewestRowsToPack && a.key_size > 1 && a.value_size > 1 && a.keys > 1 &&
                        a.k.dim(-2) == a.keys && has_unit_stride(a.k) && has_unit_stride(a.v);
  by_spans ? attend_by_spans(c, a) : attend_by_blocks(c, a);
}

}  // namespace weft
