#include <algorithm>
#include <cstring>

#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/indices.h"
#include "ops/index/order_keys.h"
#include "ops/reduce/lines.h"

namespace weft {
namespace {

/// Up to this many are kept in order as the elements go by.
constexpr int64_t kMostRanked = 16;

void top_k_shapes(ShapeContext& c) {
  Dims dims = c.shape();
  Dim& size = dims[c.axis()];
  const Dim k = symbolic_int(c, "k");
  require(!k.known() || (k.value() >= 0 && (!size.known() || k.value() <= size.value())), "'k' is ", k,
          "; expected 0 to ", size, ", the size of axis ", c.axis());
  size = k;
  c.set_shape(0, dims);
  c.set_shape(1, dims);
}

// Leaves the positions of the k lowest keys at the start of `order`, lowest first.
void select_lowest(const uint64_t* keys, std::span<int64_t> order, int64_t k) {
  WorkMeter meter;
  const auto before = [keys, &meter](int64_t a, int64_t b) {
    meter.add();
    return keys[a] != keys[b] ? keys[a] < keys[b] : a < b;
  };
  for_each_index(std::ssize(order), [=](int64_t i) { order[i] = i; });
  // A small heap turns nearly every element away with one comparison.
  if (k < std::ssize(order) / 16) {
    std::partial_sort(order.begin(), order.begin() + k, order.end(), before);
    return;
  }
  std::nth_element(order.begin(), order.begin() + k, order.end(), before);
  std::sort(order.begin(), order.begin() + k, before);
}

template <class T>
class Selection {
 public:
  using Key = decltype(order_key(T()));

  explicit Selection(KernelContext& c)
      : length_(c.input().dim(c.axis())),
        k_(c.attrs().get_int("k")),
        flip_(c.attrs().get_bool("largest") ? ~Key{0} : 0),
        keys_(ranks() ? nullptr : c.scratch<uint64_t>(length_ * c.threads())),
        orders_(ranks() ? nullptr : c.scratch<int64_t>(length_ * c.threads())) {}

  bool ranks() const { return k_ <= kMostRanked && length_ <= INT32_MAX; }

  /// Each element is inserted into its line's ranking, without a branch.
  void side_by_side(const Lines& lines) const {
    constexpr int64_t kWidth = 64;
    std::array<Key, kWidth*(kMostRanked + 1)> keys;
    std::array<Key, kWidth * kMostRanked> places;
    for (int64_t first = 0; first < lines.count; first += kWidth) {
      const int64_t count = std::min(kWidth, lines.count - first);
      const T* x = lines.input<T>() + first;
      for (const Stretches::Range piece : Stretches(length_, count * k_)) {
        vectorized([=, *this, best = keys.data(), place = places.data(), stride = lines.stride] {
          Key* key = best + kWidth * kMostRanked;
          for (int64_t position = piece.begin; position < piece.end; ++position) {
            WEFT_LANES for (int64_t i = 0; i < count; ++i) key[i] = key_of(x[position * stride + i]);
            insert(key, static_cast<Key>(position), best, place, count, kWidth);
          }
        });
      }
      for (int64_t rank = 0; rank < k_; ++rank) {
        for (int64_t i = 0; i < count; ++i) {
          const auto position = static_cast<int64_t>(places[rank * kWidth + i]);
          lines.output<T>()[rank * lines.stride + first + i] = x[position * lines.stride + i];
          lines.output<int64_t>(1)[rank * lines.stride + first + i] = position;
        }
      }
    }
  }

  void end_to_end(const Lines& lines) const {
    std::array<int64_t, kMostRanked> ranked;
    int64_t* order = ranks() ? ranked.data() : orders_ + lines.worker * length_;
    for (int64_t line = 0; line < lines.count; ++line) {
      const T* x = lines.input<T>() + line * length_;
      if (ranks()) {
        rank_line(x, order);
      } else {
        uint64_t* keys = keys_ + lines.worker * length_;
        for_each_index(length_, [&](int64_t i) { keys[i] = key_of(x[i]); });
        select_lowest(keys, {order, static_cast<size_t>(length_)}, k_);
      }
      for_each_index(k_, [&](int64_t i) {
        lines.output<T>()[line * k_ + i] = x[order[i]];
        lines.output<int64_t>(1)[line * k_ + i] = order[i];
      });
    }
  }

 private:
  /// The lowest is the best.
  Key key_of(T element) const { return order_key(element) ^ flip_; }

  void insert(const Key* key, Key position, Key* bests, Key* places, int64_t count, int64_t width) const {
    for (int64_t rank = std::min<int64_t>(k_ - 1, position); rank >= 0; --rank) {
      Key* best = bests + rank * width;
      Key* place = places + rank * width;
      if (static_cast<Key>(rank) == position) {
        std::copy_n(key, count, best);
        std::fill_n(place, count, position);
      }
      // The first has nothing above it, and is its own neighbour.
      const int64_t above = rank > 0 ? -width : 0;
      const Key floor = rank > 0 ? 0 : ~Key{0};
      WEFT_LANES for (int64_t i = 0; i < count; ++i) {
        const Key entering = key[i];
        const Key own_key = best[i];
        const Key own_place = place[i];
        const Key upper_key = best[above + i] & ~floor;
        const Key upper_place = place[above + i];
        const Key kept_key = entering < own_key ? entering : own_key;
        const Key kept_place = entering < own_key ? position : own_place;
        const Key shifts = entering < upper_key ? ~Key{0} : 0;
        place[i] = (upper_place & shifts) | (kept_place & ~shifts);
        best[i] = upper_key > kept_key ? upper_key : kept_key;
      }
    }
  }

  /// Nearly every stretch of a long line holds nothing better than the last of the ranking.
  void rank_line(const T* x, int64_t* order) const {
    std::array<Key, kMostRanked> ranking;
    for (const Stretches::Range piece : Stretches(length_)) {
      vectorized([=, *this, best = ranking.data()] {
        constexpr int64_t kStep = 32;
        std::array<Key, kStep> keys;
        for (int64_t first = piece.begin; first < piece.end; first += kStep) {
          const int64_t count = std::min(kStep, piece.end - first);
          Key lowest = ~Key{0};
          WEFT_LANES_GATHERING(min : lowest) for (int64_t i = 0; i < count; ++i) {
            keys[i] = key_of(x[first + i]);
            lowest = keys[i] < lowest ? keys[i] : lowest;
          }
          if (first >= k_ && lowest >= best[k_ - 1]) continue;
          for (int64_t i = 0; i < count; ++i) {
            if (first + i >= k_ && keys[i] >= best[k_ - 1]) continue;
            int64_t rank = std::min(k_ - 1, first + i);
            for (; rank > 0 && keys[i] < best[rank - 1]; --rank) {
              best[rank] = best[rank - 1];
              order[rank] = order[rank - 1];
            }
            best[rank] = keys[i];
            order[rank] = first + i;
          }
        }
      });
    }
  }

  int64_t length_;
  int64_t k_;
  Key flip_;
  uint64_t* keys_;
  int64_t* orders_;
};

template <class T>
void select_top(KernelContext& c) {
  const Selection<T> selection(c);
  for_each_line(c, AxisSplit(c.input().shape(), c.axis()), c.input(), c.outputs(),
                {[&](const Lines& lines) { selection.side_by_side(lines); },
                 [&](const Lines& lines) { selection.end_to_end(lines); }, selection.ranks() ? 128 : 0});
}

void top_k(KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), select_top, (c), WEFT_ORDERED_TYPES); }

}  // namespace

WEFT_DECLARE_OP(topK) {
  op.doc(
        "The `k` largest elements along `axis`, or the smallest if `largest` is false, in that order. Of "
        "equal elements the first comes first. NaN is larger than everything else.")
      .types(kT, kOrderedTypes)
      .input("x", kT)
      .output("values", kT)
      .output("indices", DType::kInt64)
      .required_attr("k", AttrType::kInt)
      .attr("axis", -1)
      .attr("largest", true)
      .shape(top_k_shapes)
      .cpu(top_k);
}

}  // namespace weft
