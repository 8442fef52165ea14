#include "ops/elementwise/packing.h"

#include <algorithm>

namespace weft {
namespace {

constexpr int64_t kGrain = 32768;

}  // namespace

Tensor unpacked(const Tensor& tensor, KernelContext& c) {
  const unsigned bits = element_bits(tensor.dtype());
  if (bits % 8 == 0) return tensor;
  Tensor spread = c.scratch_tensor(DType::kUInt8, tensor.shape());
  const auto* from = tensor.data<uint8_t>();
  auto* to = spread.data<uint8_t>();
  c.parallel_ranges(tensor.size(), kGrain, [=](uint64_t first, uint64_t last, int /*worker*/) {
    for (uint64_t i = first; i < last; ++i)
      to[i] = (from[i * bits / 8] >> (i * bits % 8)) & ((1U << bits) - 1);
  });
  return spread;
}

void fill_packed(const Tensor& output, KernelContext& c, FunctionRef<void(const Tensor&)> fill) {
  const unsigned bits = element_bits(output.dtype());
  if (bits % 8 == 0) {
    fill(output);
    return;
  }
  const Tensor spread = c.scratch_tensor(DType::kUInt8, output.shape());
  fill(spread);
  const auto* from = spread.data<uint8_t>();
  auto* to = output.data<uint8_t>();
  std::fill_n(to, output.byte_size(), 0);
  c.parallel_ranges(output.size(), kGrain, [=](uint64_t first, uint64_t last, int /*worker*/) {
    for (uint64_t i = first; i < last; ++i) to[i * bits / 8] |= from[i] << (i * bits % 8);
  });
}

}  // namespace weft
