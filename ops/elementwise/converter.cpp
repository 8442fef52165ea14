#include "ops/elementwise/converter.h"

#include <algorithm>
#include <array>

#include "ops/core/loops/block_copy.h"
#include "ops/core/loops/vectorized.h"
#include "ops/elementwise/convert.h"
#include "ops/simd/math/convert.h"

// Those that C++'s own types are converted to in one stage.
#define WEFT_COMMON_TYPES(X, ...) \
  X(bool, __VA_ARGS__)            \
  X(int8_t, __VA_ARGS__) X(uint8_t, __VA_ARGS__) X(int32_t, __VA_ARGS__) X(double, __VA_ARGS__)

namespace weft {
namespace {

using Stage = Converter::Stage;

template <class From, class To>
void convert_each(const void* from, void* to, int64_t count, Narrowing narrowing) {
  const auto loop = [=, x = static_cast<const Stored<From>*>(from), y = static_cast<Stored<To>*>(to)] {
    WEFT_LANES for (int64_t i = 0; i < count; ++i) y[i] = convert<To>(x[i], narrowing);
  };
  if constexpr (std::is_arithmetic_v<From> && std::is_arithmetic_v<To>) {
    vectorized(loop);
  } else {
    loop();
  }
}

void round_to_odd_floats(const void* from, void* to, int64_t count, Narrowing /*narrowing*/) {
  vectorized([=, x = static_cast<const double*>(from), y = static_cast<float*>(to)] {
    WEFT_LANES for (int64_t i = 0; i < count; ++i) y[i] = rounded_to_odd(x[i]);
  });
}

template <class From, class To>
void convert_vectors(const void* from, void* to, int64_t count, Narrowing narrowing) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  const int64_t done = simd::convert_whole_vectors(source, target, count);
  convert_each<From, To>(source + done, target + done, count - done, narrowing);
}

template <class From, class To>
constexpr Stage stage() {
  if constexpr (requires(const From* from, To* to) { simd::convert_whole_vectors(from, to, 0); }) {
    return convert_vectors<From, To>;
  } else {
    return convert_each<From, To>;
  }
}

template <class From>
struct StagesFrom {
  template <class To>
  static Stage to() {
    return stage<From, To>();
  }
};

template <class From>
Stage stage_to(DType to) {
  BUILD_SINGLE_SELECTOR(to, return StagesFrom<From>::template to, (), WEFT_EVERY_TYPE);
}

template <class From>
std::array<Stage, 2> stages(DType to) {
  if (to == DType::kFloat32) return {nullptr, stage<From, float>()};
  if constexpr (std::is_arithmetic_v<From>) {
    if (WEFT_TYPE_SET(WEFT_COMMON_TYPES).contains(to)) {
      Stage direct = nullptr;
      BUILD_SINGLE_SELECTOR(to, direct = StagesFrom<From>::template to, (), WEFT_COMMON_TYPES);
      return {nullptr, direct};
    }
    // An integer that a float would round is too large for a float16 in any case.
    if (to == DType::kFloat16 && !std::is_same_v<From, float>)
      return {std::is_same_v<From, double> ? round_to_odd_floats : stage<From, float>(),
              stage<float, Float16>()};
  }
  if (to == kDTypeOf<Carrier<From>>) return {nullptr, stage<From, Carrier<From>>()};
  return {std::is_same_v<From, Carrier<From>> ? nullptr : stage<From, Carrier<From>>(),
          stage_to<Carrier<From>>(to)};
}

int64_t unpacked_size(DType dtype) { return std::max<int64_t>(element_size(dtype), 1); }

}  // namespace

Converter::Converter(DType from, DType to, Narrowing narrowing)
    : from_bytes_(unpacked_size(from)), to_bytes_(unpacked_size(to)), narrowing_(narrowing) {
  std::array<Stage, 2> chosen{};
  BUILD_SINGLE_SELECTOR(from, chosen = stages, (to), WEFT_EVERY_TYPE);
  widen_ = chosen[0];
  finish_ = chosen[1];
}

void Converter::operator()(const void* from, int64_t step, void* to, int64_t count) const {
  constexpr int64_t kChunk = 256;
  const auto* source = static_cast<const std::byte*>(from);
  auto* target = static_cast<std::byte*>(to);
  const int64_t distinct = step == 0 ? 1 : count;
  if (widen_ == nullptr) {
    finish_(source, target, distinct, narrowing_);
  } else {
    alignas(64) std::array<std::byte, kChunk * sizeof(Complex128)> carried;
    for (int64_t first = 0; first < distinct; first += kChunk) {
      const int64_t length = std::min(kChunk, distinct - first);
      widen_(source + first * from_bytes_, carried.data(), length, narrowing_);
      finish_(carried.data(), target + first * to_bytes_, length, narrowing_);
    }
  }
  if (distinct < count) copy_block({target, 0, 0}, {target + to_bytes_, 0, 1}, 1, count - 1, to_bytes_);
}

}  // namespace weft
