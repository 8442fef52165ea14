// Two batched GEMMs, and between them one kernel for the mask and the softmax.
#include <array>
#include <utility>

#include "ops/core/loops/strided_layout.h"
#include "ops/cuda/cublas.h"
#include "ops/cuda/gemm.cuh"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/reduce/reducers.h"

namespace weft::cuda {
namespace {

constexpr int kMask = 3;
// Up to here the GEMMs only stream the keys and values. The portable kernel then does them, since a CUDA
// Graph can be given its new sizes at each token, and cannot be given those of cuBLAS.
constexpr int64_t kFewQueries = 8;

// A block takes the scores of one query. Its weights may be the same memory.
template <class T>
struct WeighKeys {
  struct Shared {
    float totals[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t row) const {
    using Max = reducer::Max<float>;
    const int64_t mask_start = mask_rows.locate(row)[1];
    const int64_t last_key = row % queries + past;
    const auto score = [&](int64_t key) {
      const int64_t at = mask_start + key * mask_step;
      if (key > last_key) return Max::identity();
      if (visible != nullptr) return scores[row * keys + key] + (visible[at] ? 0 : Max::identity());
      return scores[row * keys + key] + (added != nullptr ? widen(added[at]) : 0);
    };
    const float peak = block.fold(shared.totals, keys, Max::identity(), score,
                                  [](float a, float b) { return Max::combine(a, b); });
    const float sum =
        block.sum(shared.totals, keys, [&](int64_t key) { return std::exp(score(key) - peak); });
    const bool zero = (zero_masked_rows && peak == Max::identity()) || (zero_nan_rows && std::isnan(sum));
    block.share(keys, [&](int64_t key) {
      weights[row * keys + key] = narrow<T>(zero ? 0 : std::exp(score(key) - peak) / sum);
    });
  }

  const float* scores;
  T* weights;
  int64_t queries;
  int64_t keys;
  int64_t past;
  bool zero_masked_rows;
  bool zero_nan_rows;
  StridedLayout mask_rows;  // Operand 1 is the mask.
  int64_t mask_step;
  const bool* visible;
  const T* added;
};

template <class T>
void weigh_keys(KernelContext& c, const Tensor& scores, const Tensor& weights) {
  const Tensor mask = c.has_input(kMask) ? c.input(kMask).broadcast_to(scores.shape()) : scores;
  const bool is_bool = mask.dtype() == DType::kBool;
  const int rank = scores.rank() - 1;
  const StridedLayout rows =
      simplify_layout(scores.shape().slice(0, rank),
                      std::array{scores.strides().slice(0, rank), mask.strides().slice(0, rank)});
  const int64_t queries = scores.dim(-2);
  const int64_t keys = scores.dim(-1);
  const int64_t past =
      c.attrs().get_bool("causal") ? std::clamp(c.attrs().get_int("past"), -queries, keys) : keys;
  const std::string_view zero_rows = c.attrs().get_string("zeroRows");
  launch_blocks(
      queue_of(c), rows.size(), threads_for(keys),
      WeighKeys<T>{scores.data<float>(), weights.data<T>(), queries, keys, past, zero_rows != "none",
                   zero_rows == "nan", rows, mask.stride(-1), is_bool ? mask.data<bool>() : nullptr,
                   is_bool ? nullptr : c.optional_data<T>(kMask)});
}

// [..., heads, rows, columns] as [..., groups, heads / groups, rows, columns]. A single head stays one.
Tensor in_groups(const Tensor& x, int64_t groups) {
  if (x.rank() < 3) return x;
  const int axis = x.rank() - 3;
  Shape shape = x.shape();
  Strides strides = x.strides();
  shape.insert(axis, std::min(groups, shape[axis]));
  shape[axis + 1] /= shape[axis];
  strides.insert(axis, shape[axis + 1] * strides[axis]);
  return x.view(shape, strides);
}

// y = alpha·a·shared, where consecutive heads of a may share one of `shared`.
template <class Y, class T>
void multiply_heads(KernelContext& c, Tensor a, Tensor shared, Tensor y, double alpha) {
  if (const int64_t groups = shared.rank() < 3 ? 1 : shared.dim(-3); groups != 1 && groups != y.dim(-3)) {
    for (Tensor* operand : {&a, &shared, &y}) *operand = in_groups(*operand, groups);
  }
  if (y.dim(-2) <= kFewQueries) return multiply_portably<Y, T, T>(c, a, shared, y, static_cast<float>(alpha));
  multiply(c, {.a = {a}, .b = {shared}, .y = y, .alpha = alpha});
}

Tensor transposed(const Tensor& matrices) {
  Shape order;
  while (order.size() < matrices.rank()) order.push_back(order.size());
  std::swap(order[order.size() - 2], order.back());
  return matrices.permuted(order);
}

// A mask may be longer than a single query or key.
Tensor with_length(const Tensor& x, int64_t length) {
  Shape shape = x.shape();
  shape[x.rank() - 2] = length;
  return x.broadcast_to(shape);
}

template <class T>
void attend(KernelContext& c) {
  const Tensor& y = c.output();
  const Tensor& v = c.input(2);
  if (v.dim(-2) == 0) return clear(queue_of(c), c.output());
  Shape shape = y.shape();
  shape.back() = v.dim(-2);
  const Tensor scores = c.scratch_tensor(DType::kFloat32, shape);
  const Tensor weights = c.dtype() == DType::kFloat32 ? scores : c.scratch_tensor(c.dtype(), shape);
  const double scale = c.attrs().has("scale") ? c.attrs().get_float("scale")
                                              : 1 / std::sqrt(std::max<int64_t>(c.input(0).dim(-1), 1));
  multiply_heads<float, T>(c, with_length(c.input(0), y.dim(-2)),
                           transposed(with_length(c.input(1), v.dim(-2))), scores, scale);
  weigh_keys<T>(c, scores, weights);
  multiply_heads<T, T>(c, weights, v, y, 1);
}

}  // namespace

WEFT_CUDA_KERNELS(attention) {
  const auto kernel = [](KernelContext& c) {
    BUILD_SINGLE_SELECTOR(c.dtype(), attend, (c), WEFT_SINGLE_AND_HALF_TYPES);
  };
  table.add("attention", kernel).library = &kCublas;
}

}  // namespace weft::cuda
