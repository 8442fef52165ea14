#include "ops/simd/integer/rescale.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/integer/rescale.cpp"
#include "ops/simd/integer/bytes-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {
namespace {

/// Some vectors of columns, of which the last may be partial.
template <int kVectors>
class Columns {
 public:
  HWY_INLINE Columns(const int32_t* sums, const int32_t* offsets, int64_t count, const IntegerOutput& out)
      : sums_(sums), last_(count - (kVectors - 1) * kLanes) {
    WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      offsets_[v] = hn::LoadU(Tag(), offsets + v * kLanes);
      scales_[v] = load_first(tile::Tag(), out.scales + v * kLanes, lanes(v));
      bias_[v] =
          out.bias != nullptr ? load_first(tile::Tag(), out.bias + v * kLanes, lanes(v)) : tile::zeros();
    }
  }

  HWY_INLINE int64_t lanes(int v) const { return v + 1 < kVectors ? kLanes : last_; }

  HWY_INLINE Floats scaled(int64_t row, int v) const {
    const Vector sum = hn::LoadU(Tag(), sums_ + row * kIntegerBlock + v * kLanes) + offsets_[v];
    return hn::MulAdd(hn::ConvertTo(tile::Tag(), sum), scales_[v], bias_[v]);
  }

 private:
  const int32_t* sums_;
  int64_t last_;
  Vector offsets_[kVectors];
  Floats scales_[kVectors];
  Floats bias_[kVectors];
};

template <int kVectors>
void store_floats(const int32_t* sums, const int32_t* offsets, int64_t rows, int64_t count,
                  const IntegerOutput out) {
  const Columns<kVectors> columns(sums, offsets, count, out);
  const tile::Clip clip(out.activation);
  for (int64_t row = 0; row < rows; ++row) {
    WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const int64_t at = row * out.stride + v * kLanes;
      Floats y = columns.scaled(row, v);
      if (out.residual != nullptr) y += load_first(tile::Tag(), out.residual + at, columns.lanes(v));
      store_first(clip(y), tile::Tag(), reinterpret_cast<float*>(out.y) + at, columns.lanes(v));
    }
  }
}

/// Undoes the order of narrow_in_blocks.
HWY_INLINE auto block_order() {
  static constexpr auto kIndices = [] {
    std::array<int32_t, kLanes> indices{};
    for (int i = 0; i < kLanes; ++i) indices[i] = i % (kLanes / 4) * 4 + i / (kLanes / 4);
    return indices;
  }();
  return hn::SetTableIndices(Tag(), kIndices.data());
}

/// `Addend` is void if there is none.
template <int kVectors, class Addend>
void store_codes(const int32_t* sums, const int32_t* offsets, int64_t rows, int64_t count,
                 const IntegerOutput out) {
  constexpr bool kAdds = !std::is_void_v<Addend>;
  const Columns<kVectors> columns(sums, offsets, count, out);
  const Requantization q = *out.requantization;
  const Rounder rounder(kAdds ? q.sum_levels : q.levels, q.is_signed);
  const auto order = block_order();
  const FirstLanes<ByteTag> stored(count);
  for (int64_t row = 0; row < rows; ++row) {
    Floats y[kVectors];
    WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      y[v] = columns.scaled(row, v);
      if constexpr (kAdds) {
        const auto addend = load_first(
            hn::Rebind<Addend, Tag>(),
            reinterpret_cast<const Addend*>(out.addend) + row * out.stride + v * kLanes, columns.lanes(v));
        const Floats rest = hn::MulAdd(hn::ConvertTo(tile::Tag(), hn::PromoteTo(Tag(), addend)),
                                       tile::splat(q.addend_factor), tile::splat(q.offset));
        y[v] = hn::MulAdd(hn::Round(clipped(y[v], q.levels)), tile::splat(q.own_factor), rest);
      }
    }
    const Bytes codes = hn::BitCast(
        ByteTag(),
        hn::TableLookupLanes(
            hn::BitCast(Tag(), rounder(y[0], y[1 % kVectors], y[2 % kVectors], y[3 % kVectors])), order));
    auto* to = reinterpret_cast<uint8_t*>(out.y) + row * out.stride;
    if (kVectors == 1 && count == kLanes) {
      hn::StoreU(hn::LowerHalf(hn::LowerHalf(codes)), hn::Rebind<uint8_t, Tag>(), to);
    } else if (kVectors == 2 && count == 2 * kLanes) {
      hn::StoreU(hn::LowerHalf(codes), hn::Half<ByteTag>(), to);
    } else {
      stored.store(codes, to);
    }
  }
}

template <int kVectors>
auto storer_for(const IntegerOutput& out) {
  if (out.requantization == nullptr) return &store_floats<kVectors>;
  if (out.addend == nullptr) return &store_codes<kVectors, void>;
  return out.requantization->addend_is_signed ? &store_codes<kVectors, int8_t>
                                              : &store_codes<kVectors, uint8_t>;
}

void store_exactly(const int32_t* sums, const int32_t* offsets, int64_t rows, int64_t columns,
                   const IntegerOutput& out) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      store_first(hn::LoadU(Tag(), sums + row * kIntegerBlock + j) + hn::LoadU(Tag(), offsets + j), Tag(),
                  reinterpret_cast<int32_t*>(out.y) + row * out.stride + j, std::min(kLanes, columns - j));
    }
  }
}

}  // namespace

void store_integer_sums(const int32_t* sums, const int32_t* offsets, int64_t rows, int64_t columns,
                        const IntegerOutput& out) {
  if (out.scales == nullptr) return store_exactly(sums, offsets, rows, columns, out);
  for (int64_t j = 0; j < columns;) {
    const int64_t vectors = std::bit_floor<uint64_t>(std::min<int64_t>(4, hwy::DivCeil(columns - j, kLanes)));
    const int64_t count = std::min(columns - j, vectors * kLanes);
    (vectors == 4   ? storer_for<4>(out)
     : vectors == 2 ? storer_for<2>(out)
                    : storer_for<1>(out))(sums + j, offsets + j, rows, count, out.from(0, j));
    j += count;
  }
  out.activation.run_program(reinterpret_cast<float*>(out.y), rows, columns, out.stride);
}

}  // namespace weft::simd::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

void store_integer_sums(const int32_t* sums, const int32_t* offsets, int64_t rows, int64_t columns,
                        const IntegerOutput& output) {
  WEFT_SIMD_DISPATCH(bytes::store_integer_sums)(sums, offsets, rows, columns, output);
}

}  // namespace weft::simd
#endif
