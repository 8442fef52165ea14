#include "ops/random/batch.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/random/batch.cpp"
#include "ops/simd/per_target.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {
namespace {

using Narrow = hn::ScalableTag<uint32_t>;
using Wide = hn::ScalableTag<uint64_t>;
using Words = hn::Vec<Wide>;
/// Word w of block i is at [w][i].
using Planes = std::array<std::array<uint32_t, kBatchBlocks>, 4>;

/// One Philox counter in each 64-bit lane, where the multiplier wants it. The upper halves hold leftovers.
struct Counters {
  explicit Counters(Words position)
      : w0(position), w1(hn::ShiftRight<32>(position)), w2(hn::Zero(Wide())), w3(hn::Zero(Wide())) {}

  HWY_INLINE void round(Words key0, Words key1) {
    const Words first = hn::MulEven(hn::BitCast(Narrow(), w0), hn::Set(Narrow(), PHILOX_M4x32_0));
    const Words second = hn::MulEven(hn::BitCast(Narrow(), w2), hn::Set(Narrow(), PHILOX_M4x32_1));
    w0 = hn::Xor(hn::ShiftRight<32>(second), hn::Xor(w1, key0));
    w2 = hn::Xor(hn::ShiftRight<32>(first), hn::Xor(w3, key1));
    w1 = second;
    w3 = first;
  }

  Words w0;
  Words w1;
  Words w2;
  Words w3;
};

HWY_INLINE void store_alternating(Words even, Words odd, uint32_t* words) {
  hn::StoreU(hn::OddEven(hn::BitCast(Narrow(), hn::ShiftLeft<32>(odd)), hn::BitCast(Narrow(), even)),
             Narrow(), words);
}

// RandomStream::block for a whole batch, three times as quick as what the compiler makes of Random123's code.
HWY_NOINLINE void philox_batch(RandomStream stream, Planes& planes) {
  const Words steps = hn::ShiftLeft<1>(hn::Iota(Wide(), 0));
  for (size_t i = 0; i < kBatchBlocks; i += hn::Lanes(Narrow())) {
    Counters even(hn::Add(steps, hn::Set(Wide(), stream.position + i)));
    Counters odd(hn::Add(steps, hn::Set(Wide(), stream.position + i + 1)));
    for (uint64_t round = 0; round < philox4x32_rounds; ++round) {
      const Words key0 = hn::Set(Wide(), stream.seed + round * PHILOX_W32_0);
      const Words key1 = hn::Set(Wide(), (stream.seed >> 32U) + round * PHILOX_W32_1);
      even.round(key0, key1);
      odd.round(key0, key1);
    }
    store_alternating(even.w0, odd.w0, &planes[0][i]);
    store_alternating(even.w1, odd.w1, &planes[1][i]);
    store_alternating(even.w2, odd.w2, &planes[2][i]);
    store_alternating(even.w3, odd.w3, &planes[3][i]);
  }
}

// The compiler vectorises the distribution's own scalar code, so there is no second version to keep equal.
template <class D>
HWY_FLATTEN void draw_blocks(D distribution, RandomStream stream, typename D::Value* HWY_RESTRICT values) {
  HWY_ALIGN Planes planes;
  philox_batch(stream, planes);
  for (int64_t i = 0; i < kBatchBlocks; ++i) {
    distribution(RandomBlock{{{planes[0][i], planes[1][i], planes[2][i], planes[3][i]}}},
                 values + i * D::kCount);
  }
}

}  // namespace
}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft {

template <class D>
void draw_batch(const D& distribution, RandomStream stream, typename D::Value* values) {
  using namespace simd;
  WEFT_SIMD_DISPATCH(draw_blocks<D>)(distribution, stream, values);
}

template void draw_batch(const RawBits<uint32_t>&, RandomStream, uint32_t*);
template void draw_batch(const Uniform<float>&, RandomStream, float*);
template void draw_batch(const Uniform<double>&, RandomStream, double*);
template void draw_batch(const UniformInteger&, RandomStream, int64_t*);
template void draw_batch(const Normal<float>&, RandomStream, float*);
template void draw_batch(const Normal<double>&, RandomStream, double*);
template void draw_batch(const Bernoulli&, RandomStream, float*);

}  // namespace weft
#endif
