// Four rows of the input are interleaved byte by byte, so that one dot product takes a column of four taps.
// Interleaving shuffles the channels within each 128 bits, and narrowing the results undoes just that.
#include "ops/simd/integer/integer_depthwise.h"

#include <utility>

#include "base/checked.h"
#include "ops/core/loops/checkpoint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/integer/integer_depthwise.cpp"
#include "ops/simd/integer/bytes-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {
namespace {

/// Neighbouring outputs, which share the loads of their weights.
constexpr int kPixels = tile::kPanelVectors;
/// The columns of four rows that the buffer holds.
constexpr int64_t kBufferColumns = 96;

// A chunk is a vector's worth of bytes of channels. Its packed form is rows of that many words: the offsets,
// the scales, the bias, and then the weights as [quad of rows][column].
enum ChunkRow : uint8_t { kOffsets, kScales, kBias, kWeights };

int64_t quads_of(int64_t height) { return hwy::DivCeil(height, 4); }
int64_t chunk_words(int64_t height, int64_t width) { return (kWeights + quads_of(height) * width) * kBytes; }

/// One kernel row's pixels.
struct SourceRow {
  HWY_INLINE const uint8_t* next() { return first + std::exchange(offset, offset + stride); }

  const uint8_t* first;
  int64_t stride;
  int64_t offset = 0;
};

HWY_INLINE void interleave(Bytes a, Bytes b, Bytes c, Bytes d, int32_t* to) {
  const auto store_pairs = [](Bytes left, Bytes right, int32_t* words) HWY_ATTR {
    const auto first = hn::BitCast(ShortTag(), left);
    const auto second = hn::BitCast(ShortTag(), right);
    hn::Store(hn::BitCast(Tag(), hn::InterleaveLower(ShortTag(), first, second)), Tag(), words);
    hn::Store(hn::BitCast(Tag(), hn::InterleaveUpper(ShortTag(), first, second)), Tag(), words + kLanes);
  };
  store_pairs(hn::InterleaveLower(ByteTag(), a, b), hn::InterleaveLower(ByteTag(), c, d), to);
  store_pairs(hn::InterleaveUpper(ByteTag(), a, b), hn::InterleaveUpper(ByteTag(), c, d), to + 2 * kLanes);
}

/// Some outputs of one row, in one chunk.
struct Segment {
  int64_t row;
  int64_t first;
  int64_t count;
  int64_t channel;
  int64_t channels;
  int64_t span;  ///< The columns of the input that each quad has in the buffer.
};

template <bool kSigned>
HWY_NOINLINE void fill_buffer(const IntegerDepthwise& p, const Segment s, int32_t* buffer) {
  const int64_t left = p.horizontal.source(s.first);
  const int64_t count = (s.count - 1) * p.horizontal.stride + p.horizontal.extent();
  const int64_t begin = std::clamp<int64_t>(-left, 0, count);
  const int64_t end = std::clamp(p.horizontal.input - left, begin, count);
  const FirstLanes<ByteTag> chunk(s.channels);
  const auto read = [&](const uint8_t* from) HWY_ATTR {
    return kSigned ? chunk.load(from) ^ hn::Set(ByteTag(), 0x80) : chunk.load(from);
  };
  const Vector padding = hn::BitCast(Tag(), hn::Set(ByteTag(), *p.padding ^ (kSigned ? 0x80 : 0)));
  for (int64_t tap = 0; tap < p.vertical.kernel; tap += 4, buffer += s.span * kBytes) {
    std::array<SourceRow, 4> rows{};
    for (int i = 0; i < 4; ++i) {
      const int64_t y = p.vertical.source(s.row, tap + i);
      const bool exists = tap + i < p.vertical.kernel && y >= 0 && y < p.vertical.input && begin < end;
      rows[i] = exists ? SourceRow{p.input + (y * p.horizontal.input + left + begin) * p.channels + s.channel,
                                   p.channels}
                       : SourceRow{p.padding, 0};
    }
    for (int64_t i = 0; i < begin * kBytes; i += kLanes) hn::Store(padding, Tag(), buffer + i);
    auto [a, b, c, d] = rows;
    for (int32_t* to = buffer + begin * kBytes; to < buffer + end * kBytes; to += kBytes)
      interleave(read(a.next()), read(b.next()), read(c.next()), read(d.next()), to);
    for (int64_t i = end * kBytes; i < count * kBytes; i += kLanes) hn::Store(padding, Tag(), buffer + i);
  }
}

template <class Step>
HWY_NOINLINE void filter_buffer(const IntegerDepthwise& problem, const Segment s, const int32_t* buffer) {
  const IntegerDepthwise p = problem;  // A copy cannot be changed by the stores below.
  const int32_t* chunk = reinterpret_cast<const int32_t*>(p.packed) +
                         s.channel / kBytes * chunk_words(p.vertical.kernel, p.horizontal.kernel);
  const auto* floats = reinterpret_cast<const float*>(chunk);
  const Rounder rounder(p.levels, p.is_signed);
  const FirstLanes<ByteTag> stored(s.channels);
  const int64_t pixel_words = p.horizontal.stride * kBytes;
  uint8_t* y = p.output + (s.row * p.horizontal.output + s.first) * p.channels + s.channel;
  for (int64_t x = 0; x < s.count; x += kPixels, buffer += kPixels * pixel_words) {
    Vector sums[kPixels][4];
    WEFT_UNROLLED for (auto& pixel : sums) {
      WEFT_UNROLLED for (int v = 0; v < 4; ++v) {
        pixel[v] = hn::LoadU(Tag(), chunk + kOffsets * kBytes + v * kLanes);
      }
    }
    const int32_t* weights = chunk + kWeights * kBytes;
    for (int64_t quad = 0; quad * 4 < p.vertical.kernel; ++quad) {
      const int32_t* column = buffer + quad * s.span * kBytes;
      for (int64_t tap = 0; tap < p.horizontal.kernel;
           ++tap, weights += kBytes, column += p.horizontal.dilation * kBytes) {
        WEFT_UNROLLED for (int v = 0; v < 4; ++v) {
          const Vector four = hn::LoadU(Tag(), weights + v * kLanes);
          WEFT_UNROLLED for (int i = 0; i < kPixels; ++i) {
            sums[i][v] =
                Step::add_four(sums[i][v], hn::Load(Tag(), column + i * pixel_words + v * kLanes), four);
          }
        }
      }
    }
    Floats scaled[kPixels][4];
    WEFT_UNROLLED for (int v = 0; v < 4; ++v) {
      const Floats scales = tile::load(floats + kScales * kBytes + v * kLanes);
      const Floats bias = tile::load(floats + kBias * kBytes + v * kLanes);
      WEFT_UNROLLED for (int i = 0; i < kPixels; ++i) {
        scaled[i][v] = hn::MulAdd(hn::ConvertTo(tile::Tag(), sums[i][v]), scales, bias);
      }
    }
    WEFT_UNROLLED for (int i = 0; i < kPixels; ++i) {
      if (x + i < s.count)
        stored.store(rounder(scaled[i][0], scaled[i][1], scaled[i][2], scaled[i][3]),
                     y + (x + i) * p.channels);
    }
  }
}

/// The outputs whose windows the buffer holds, in whole groups.
int64_t longest_segment(const WindowAxis& vertical, const WindowAxis& horizontal) {
  const int64_t spare = kBufferColumns / quads_of(vertical.kernel) - horizontal.extent();
  return spare < 0 ? 0 : (spare / horizontal.stride + 1) / kPixels * kPixels;
}

}  // namespace

bool fits_integer_depthwise(const WindowAxis& vertical, const WindowAxis& horizontal) {
  return longest_segment(vertical, horizontal) > 0;
}

int64_t depthwise_bytes(const DepthwiseFilters& f) {
  return checked_mul(ceil_div(f.channels, kBytes), chunk_words(f.height, f.width) * int64_t{sizeof(int32_t)});
}

void pack_depthwise(const DepthwiseFilters& f, std::byte* packed) {
  std::fill_n(packed, depthwise_bytes(f), std::byte{0});
  for (int64_t c = 0; c < f.channels; ++c) {
    const int64_t lane = c % 16 / 4 * kLanes + c % kBytes / 16 * 4 + c % 4;
    int32_t* words = reinterpret_cast<int32_t*>(packed) + c / kBytes * chunk_words(f.height, f.width) + lane;
    words[kScales * kBytes] = std::bit_cast<int32_t>(f.scales[c]);
    words[kBias * kBytes] = std::bit_cast<int32_t>(f.bias[c]);
    for (int64_t i = 0; i < f.height; ++i) {
      for (int64_t j = 0; j < f.width; ++j) {
        const int8_t weight = f.weights[(c * f.height + i) * f.width + j];
        reinterpret_cast<int8_t*>(words + (kWeights + i / 4 * f.width + j) * kBytes)[i % 4] = weight;
        words[kOffsets * kBytes] += (unsigned_shift() - f.input_zero_point) * weight;
      }
    }
  }
}

void convolve_integer_depthwise(const IntegerDepthwise& p) {
  HWY_ALIGN std::array<int32_t, kBufferColumns * kBytes> buffer;
  const int64_t longest = longest_segment(p.vertical, p.horizontal);
  const int64_t length =
      round_up(ceil_div(p.horizontal.output, ceil_div(p.horizontal.output, longest)), kPixels);
  const auto fill = p.input_is_signed ? fill_buffer<true> : fill_buffer<false>;
  // NOLINTNEXTLINE(misc-redundant-expression): the steps are the same on some targets
  const auto filter = has_byte_dot_product() ? filter_buffer<DotStep> : filter_buffer<WideningStep>;
  Segment s{.span = (length - 1) * p.horizontal.stride + p.horizontal.extent()};
  for (s.row = p.first_row; s.row < p.end_row; ++s.row) {
    for (s.first = 0; s.first < p.horizontal.output; s.first += length) {
      s.count = std::min(length, p.horizontal.output - s.first);
      for (s.channel = 0; s.channel < p.channels; s.channel += kBytes) {
        s.channels = std::min(kBytes, p.channels - s.channel);
        fill(p, s, buffer.data());
        filter(p, s, buffer.data());
      }
      checkpoint(s.count * p.channels * p.horizontal.kernel * p.vertical.kernel / kBytes);
    }
  }
}

}  // namespace weft::simd::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

bool fits_integer_depthwise(const WindowAxis& vertical, const WindowAxis& horizontal) {
  return WEFT_SIMD_DISPATCH(bytes::fits_integer_depthwise)(vertical, horizontal);
}

int64_t DepthwiseFilters::packed_bytes() const { return WEFT_SIMD_DISPATCH(bytes::depthwise_bytes)(*this); }

void DepthwiseFilters::pack(std::byte* packed) const {
  WEFT_SIMD_DISPATCH(bytes::pack_depthwise)(*this, packed);
}

void convolve_integer_depthwise(const IntegerDepthwise& problem) {
  WEFT_SIMD_DISPATCH(bytes::convolve_integer_depthwise)(problem);
}

}  // namespace weft::simd
#endif
