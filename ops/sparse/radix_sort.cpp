// The most significant digits split the items until a piece fits in the cache, where the least significant
// digits finish it.
#include "ops/sparse/radix_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include "ops/core/loops/prefetch.h"

namespace weft {
namespace {

constexpr int kDigitBits = 10;
constexpr int64_t kInsertionItems = 32;
constexpr int64_t kCachedItems = 32768;
static_assert(kRadixCounters == int64_t{1} << kDigitBits);

void count_digits(const uint64_t* items, int64_t count, BitRange digit, int64_t* counters) {
  std::fill_n(counters, int64_t{1} << digit.width(), 0);
  for_each_index(count, [=](int64_t i) { ++counters[digit.of(items[i])]; });
}

// Turns the counts of consecutive shares of the items into where each share writes each digit.
void counts_to_offsets(int64_t* counters, int shares, BitRange digit) {
  int64_t offset = 0;
  for (int64_t value = 0; value < int64_t{1} << digit.width(); ++value) {
    for (int share = 0; share < shares; ++share) {
      offset += std::exchange(counters[share * kRadixCounters + value], offset);
    }
  }
}

// Leaves each offset at the end of its digit's items.
void scatter(const uint64_t* items, int64_t count, BitRange digit, int64_t* offsets, uint64_t* target) {
  if (count > kCachedItems) {
    // The processor cannot follow so many streams, so each asks for its next line.
    return for_each_index(count, [=](int64_t i) {
      const uint64_t item = items[i];
      uint64_t* place = target + offsets[digit.of(item)]++;
      *place = item;
      fetch_line<Cache::kL2>(reinterpret_cast<uintptr_t>(place) + kLineBytes);
    });
  }
  for_each_index(count, [=](int64_t i) {
    const uint64_t item = items[i];
    target[offsets[digit.of(item)]++] = item;
  });
}

void distribute(const uint64_t* items, int64_t count, BitRange digit, int64_t* counters, uint64_t* target) {
  count_digits(items, count, digit, counters);
  counts_to_offsets(counters, 1, digit);
  scatter(items, count, digit, counters, target);
}

void insertion_sort(uint64_t* items, int64_t count, BitRange key) {
  for (int64_t i = 1; i < count; ++i) {
    const uint64_t item = items[i];
    int64_t at = i;
    for (; at > 0 && key.of(items[at - 1]) > key.of(item); --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

void sort_in_cache(uint64_t* items, uint64_t* spare, int64_t count, BitRange key) {
  std::array<int64_t, kRadixCounters> counters;
  const int widest = std::min(kDigitBits, static_cast<int>(std::bit_width(static_cast<uint64_t>(count))));
  uint64_t* from = items;
  uint64_t* to = spare;
  for (int64_t passes = ceil_div(key.width(), widest); passes > 0; --passes) {
    const BitRange digit{key.low, key.low + static_cast<int>(key.width() / passes)};
    distribute(from, count, digit, counters.data(), to);
    std::swap(from, to);
    key.low = digit.high;
  }
  if (from != items) std::copy_n(from, count, items);
}

BitRange top_digit(BitRange key) { return {std::max(key.low, key.high - kDigitBits), key.high}; }

// Each level of the recursion uses up a digit, so there are at most seven.
void sort_in_place(uint64_t* items, uint64_t* spare, int64_t count, BitRange key) {
  if (key.width() == 0) return;
  checkpoint(count);
  if (count <= kInsertionItems) return insertion_sort(items, count, key);
  if (count <= kCachedItems) return sort_in_cache(items, spare, count, key);
  // A few bits are enough to reach the cache, and more would leave pieces too small for a digit.
  const auto needed = static_cast<int>(std::bit_width(static_cast<uint64_t>(8 * count / kCachedItems)));
  const BitRange digit{std::max(top_digit(key).low, key.high - needed), key.high};
  std::array<int64_t, kRadixCounters> ends;
  distribute(items, count, digit, ends.data(), spare);
  for (int64_t value = 0, begin = 0; value < int64_t{1} << digit.width(); begin = ends[value++]) {
    sort_in_place(spare + begin, items + begin, ends[value] - begin, {key.low, digit.low});
    std::copy(spare + begin, spare + ends[value], items + begin);
  }
}

}  // namespace

// A stable sort has only one result, so the work may be split by the number of threads.
void radix_sort(Workers& workers, uint64_t* items, uint64_t* sorted, int64_t count, BitRange key,
                int64_t* counters) {
  if (count <= kCachedItems) {
    std::copy_n(items, count, sorted);
    return sort_in_place(sorted, items, count, key);
  }
  const BitRange digit = top_digit(key);
  const int64_t share = ceil_div(count, workers.threads());
  const auto shares = static_cast<int>(ceil_div(count, share));
  workers.parallel_ranges(count, share, [&](int64_t begin, int64_t end, int /*worker*/) {
    count_digits(items + begin, end - begin, digit, counters + begin / share * kRadixCounters);
  });
  counts_to_offsets(counters, shares, digit);
  workers.parallel_ranges(count, share, [&](int64_t begin, int64_t end, int /*worker*/) {
    scatter(items + begin, end - begin, digit, counters + begin / share * kRadixCounters, sorted);
  });
  const int64_t* ends = counters + (shares - 1) * kRadixCounters;
  workers.parallel_for(int64_t{1} << digit.width(), [&](int64_t value, int /*worker*/) {
    const int64_t begin = value == 0 ? 0 : ends[value - 1];
    sort_in_place(sorted + begin, items + begin, ends[value] - begin, {key.low, digit.low});
  });
}

}  // namespace weft
