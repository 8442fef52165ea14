// Each entry becomes one 64-bit item: its position in the low bits and, above them, its coordinates, each in
// as few bits as its range needs. If those do not fit, the items are sorted several times, on the least
// significant part first.
#include "ops/sparse/coo_sort.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "ops/core/loops/prefetch.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/sparse/radix_sort.h"

namespace weft {
namespace {

constexpr int64_t kTaskEntries = 32768;
/// Loops go down one coordinate at a time, over as many entries as stay in the L1 cache.
constexpr int64_t kStripEntries = 64;

struct Extent {
  int64_t least = std::numeric_limits<int64_t>::max();
  int64_t most = std::numeric_limits<int64_t>::min();

  int bits() const {
    return static_cast<int>(std::bit_width(static_cast<uint64_t>(most) - static_cast<uint64_t>(least)));
  }
};

/// Some bits of a coordinate, counted from its least value, and their place in an item.
struct Field {
  int64_t axis;
  uint64_t origin;
  BitRange source;
  BitRange place;
};

template <class Index>
class CooSorter {
 public:
  CooSorter(KernelContext& c, const Tensor& indices)
      : c_(c),
        indices_(indices.data<Index>()),
        count_(indices.dim(0)),
        rank_(indices.dim(1)),
        position_{0, static_cast<int>(std::bit_width(static_cast<uint64_t>(count_)))},
        extents_(c.scratch<Extent>(rank_ * c.threads())),
        fields_(c.scratch<Field>(rank_)),
        unsorted_(c.scratch<uint64_t>(count_)),
        sorted_(c.scratch<uint64_t>(count_)),
        counters_(c.scratch<int64_t>(kRadixCounters * c.threads())),
        next_axis_(rank_ - 1) {}

  void sort() {
    measure();
    do {
      const BitRange key = choose_fields();
      for_each_strip([&](int64_t begin, int64_t end, int /*worker*/) { pack(begin, end); });
      if (key.width() > 0) {
        radix_sort(c_.workers(), unsorted_, sorted_, count_, key, counters_);
      } else {
        std::swap(unsorted_, sorted_);
      }
      ++rounds_;
    } while (next_axis_ >= 0);
  }

  void write(const Tensor& values, const Tensor& sorted_indices, const Tensor& sorted_values) const {
    for_each_strip([&](int64_t begin, int64_t end, int /*worker*/) {
      BUILD_SINGLE_SELECTOR(storage_dtype(values.dtype()), gather, (values, sorted_values, begin, end),
                            WEFT_STORAGE_TYPES);
      write_indices(sorted_indices.data<Index>(), begin, end);
    });
  }

 private:
  void for_each_strip(FunctionRef<void(int64_t begin, int64_t end, int worker)> body) const {
    c_.parallel_ranges(count_, kTaskEntries, [&](int64_t begin, int64_t end, int worker) {
      for (; begin < end; begin += kStripEntries) body(begin, std::min(begin + kStripEntries, end), worker);
    });
  }

  // Memory would otherwise be idle during all passes over a strip but the first.
  void fetch_next_strip(int64_t first) const {
    prefetch<Cache::kL2>(indices_ + first * rank_,
                         std::min(kStripEntries, count_ - first) * rank_ * int64_t{sizeof(Index)});
  }

  void measure() {
    std::fill_n(extents_, rank_ * c_.threads(), Extent{});
    const auto widen = [](Extent& extent, int64_t least, int64_t most) {
      extent = {std::min(extent.least, least), std::max(extent.most, most)};
    };
    for_each_strip([&](int64_t begin, int64_t end, int worker) {
      fetch_next_strip(end);
      for (int64_t axis = 0; axis < rank_; ++axis) {
        Extent extent = extents_[worker * rank_ + axis];
        for (int64_t i = begin * rank_ + axis; i < end * rank_; i += rank_)
          widen(extent, indices_[i], indices_[i]);
        extents_[worker * rank_ + axis] = extent;
      }
    });
    for (int64_t i = rank_; i < rank_ * c_.threads(); ++i)
      widen(extents_[i % rank_], extents_[i].least, extents_[i].most);
  }

  // Takes the least significant bits that are still unsorted, as many as fit.
  BitRange choose_fields() {
    int top = position_.high;
    for (field_count_ = 0; next_axis_ >= 0; --next_axis_, next_bit_ = 0) {
      const Extent& extent = extents_[next_axis_];
      const int width = std::min(extent.bits() - next_bit_, 64 - top);
      const int bottom = std::min(top, 63);  // Even an empty field must be safe to shift.
      fields_[field_count_++] = {next_axis_,
                                 static_cast<uint64_t>(extent.least),
                                 {next_bit_, next_bit_ + width},
                                 {bottom, bottom + width}};
      top += width;
      next_bit_ += width;
      if (next_bit_ < extent.bits()) break;
    }
    return {position_.high, top};
  }

  void pack(int64_t begin, int64_t end) const {
    const BitRange position = position_;
    const int64_t rank = rank_;
    if (rounds_ == 0) fetch_next_strip(end);
    for (int64_t i = begin; i < end; ++i) unsorted_[i] = rounds_ == 0 ? i : position.of(sorted_[i]);
    for (const Field field : std::span(fields_, field_count_)) {
      const Index* column = indices_ + field.axis;
      for (uint64_t& item : std::span(unsorted_ + begin, end - begin)) {
        const uint64_t coordinate = static_cast<uint64_t>(column[position.of(item) * rank]) - field.origin;
        item |= field.source.of(coordinate) << static_cast<unsigned>(field.place.low);
      }
    }
  }

  // After a single round the items hold whole coordinates, which is quicker than looking them up.
  void write_indices(Index* target, int64_t begin, int64_t end) const {
    const int64_t rank = rank_;
    if (rounds_ > 1) {
      for (int64_t i = begin; i < end; ++i)
        std::copy_n(indices_ + position_.of(sorted_[i]) * rank, rank, target + i * rank);
      return;
    }
    const uint64_t* items = sorted_;
    prefetch<Cache::kL2>(target + end * rank,
                         std::min(kStripEntries, count_ - end) * rank * int64_t{sizeof(Index)});
    for (const Field field : std::span(fields_, field_count_)) {
      for (int64_t i = begin; i < end; ++i) {
        target[i * rank + field.axis] = static_cast<Index>(field.origin + field.place.of(items[i]));
      }
    }
  }

  template <class T>
  void gather(const Tensor& from, const Tensor& to, int64_t begin, int64_t end) const {
    const BitRange position = position_;
    const T* source = from.data<T>();
    T* target = to.data<T>();
    const uint64_t* items = sorted_;
    for (int64_t i = begin; i < end; ++i) target[i] = source[position.of(items[i])];
    // The next strip's values arrive while this one's indices are written.
    for (int64_t i = end; i < std::min(end + kStripEntries, count_); ++i)
      fetch_line<Cache::kL2>(reinterpret_cast<uintptr_t>(source + position.of(items[i])));
  }

  KernelContext& c_;
  const Index* indices_;
  int64_t count_;
  int64_t rank_;
  BitRange position_;
  Extent* extents_;  // For each thread and axis; once measured, the first thread's cover all entries.
  Field* fields_;
  uint64_t* unsorted_;
  uint64_t* sorted_;
  int64_t* counters_;
  int64_t next_axis_;
  int next_bit_ = 0;
  int64_t field_count_ = 0;
  int64_t rounds_ = 0;
};

template <class Index>
void sort_as(KernelContext& c, const Tensor& indices, const Tensor& values, const Tensor& sorted_indices,
             const Tensor& sorted_values) {
  CooSorter<Index> sorter(c, indices);
  sorter.sort();
  sorter.write(values, sorted_indices, sorted_values);
}

}  // namespace

void sort_coo(KernelContext& c, const Tensor& indices, const Tensor& values, const Tensor& sorted_indices,
              const Tensor& sorted_values) {
  if (values.size() == 0) return;
  BUILD_SINGLE_SELECTOR(indices.dtype(), sort_as, (c, indices, values, sorted_indices, sorted_values),
                        WEFT_INDEX_TYPES);
}

}  // namespace weft
