#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

namespace weft {

constexpr int kMaxRank = 12;

[[noreturn]] void fail_for_rank(int64_t rank);

/// One item for each axis of a tensor, stored inline so that shapes never allocate.
template <class T>
class PerAxis {
 public:
  using value_type = T;
  using const_iterator = const T*;

  constexpr PerAxis() = default;
  constexpr PerAxis(std::initializer_list<T> items) { append(items); }
  template <class Iterator>
  constexpr PerAxis(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  constexpr explicit PerAxis(std::span<const T> items) { append(items); }
  static constexpr PerAxis filled(int64_t rank, T item) {
    if (rank > kMaxRank) fail_for_rank(rank);
    PerAxis result;
    while (result.size() < rank) result.push_back(item);
    return result;
  }

  constexpr int size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* data() { return items_.data(); }
  constexpr const T* data() const { return items_.data(); }
  constexpr T* begin() { return data(); }
  constexpr T* end() { return data() + size_; }
  constexpr const T* begin() const { return data(); }
  constexpr const T* end() const { return data() + size_; }
  constexpr T& operator[](int64_t axis) { return data()[axis]; }
  constexpr const T& operator[](int64_t axis) const { return data()[axis]; }
  constexpr T& back() { return data()[size_ - 1]; }
  constexpr const T& back() const { return data()[size_ - 1]; }

  /// The axes [first, last).
  constexpr PerAxis slice(int first, int last) const { return PerAxis(begin() + first, begin() + last); }

  constexpr void push_back(T item) {
    if (size_ == kMaxRank) fail_for_rank(kMaxRank + 1);
    data()[size_++] = item;
  }
  constexpr void pop_back() { --size_; }
  constexpr void append(std::span<const T> items) {
    for (const T& item : items) push_back(item);
  }
  constexpr void insert(int axis, T item) {
    push_back(item);
    for (int i = size_ - 1; i > axis; --i) data()[i] = data()[i - 1];
    data()[axis] = item;
  }
  constexpr void erase(int axis) {
    for (int i = axis + 1; i < size_; ++i) data()[i - 1] = data()[i];
    pop_back();
  }

  friend constexpr bool operator==(const PerAxis& a, const PerAxis& b) {
    if (a.size_ != b.size_) return false;
    for (int axis = 0; axis < a.size_; ++axis) {
      if (!(a[axis] == b[axis])) return false;
    }
    return true;
  }

 private:
  std::array<T, kMaxRank> items_{};
  int size_ = 0;
};

using Shape = PerAxis<int64_t>;
/// Steps between neighbours, in elements. They may be negative, or zero for a broadcast axis.
using Strides = PerAxis<int64_t>;

/// Fails on a negative size, and if the nonzero sizes overflow: any partial product of a shape is then safe.
int64_t element_count(const Shape& shape);

/// Row-major strides.
Strides dense_strides(const Shape& shape);

/// Whether the elements lie in row-major order with no gaps. The strides of one-element axes do not matter.
bool is_dense(const Shape& shape, const Strides& strides);

/// The strides that read a tensor as if it had the shape `target`, to which `shape` must broadcast.
Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target);

/// Turns an axis in [-rank, rank) into one in [0, rank), or fails.
int normalize_axis(int64_t axis, int rank);

/// A flag for each axis, set for those named. Fails if one is out of range or named twice.
PerAxis<bool> axis_flags(std::span<const int64_t> axes, int rank);

}  // namespace weft
