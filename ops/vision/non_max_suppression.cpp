#include <algorithm>
#include <cmath>

#include "ops/core/op.h"

namespace weft {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

Box read_box(const float* numbers, bool centered) {
  if (centered) {
    const float half_width = numbers[2] / 2;
    const float half_height = numbers[3] / 2;
    return {numbers[1] - half_height, numbers[0] - half_width, numbers[1] + half_height,
            numbers[0] + half_width};
  }
  return {std::min(numbers[0], numbers[2]), std::min(numbers[1], numbers[3]),
          std::max(numbers[0], numbers[2]), std::max(numbers[1], numbers[3])};
}

bool overlap_exceeds(const Box& a, const Box& b, float threshold) {
  const Box common = {std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                      std::min(a.right, b.right)};
  if (common.bottom <= common.top || common.right <= common.left) return false;
  return common.area() / (a.area() + b.area() - common.area()) > threshold;
}

Dims selected_shape(ShapeContext& c) {
  const Dims boxes = c.shape_of_rank(0, 3);
  const Dims scores = c.shape_of_rank(1, 3);
  unify(boxes, {scores[0], scores[2], 4}, "the shape of the boxes");
  if (!c.attrs().at("iouThreshold").fed()) {
    const double threshold = c.attrs().get_float("iouThreshold");
    require(threshold >= 0 && threshold <= 1, "'iouThreshold' is ", threshold, "; expected 0 to 1");
  }
  return {Dim::unknown(), 3};
}

/// Chooses among the boxes of one image, for one class.
class Selector {
 public:
  Selector(const Attributes& attrs, int64_t box_count)
      : box_count_(box_count),
        most_(attrs.has("maxPerClass") ? std::clamp<int64_t>(attrs.get_int("maxPerClass"), 0, box_count)
                                       : box_count),
        overlap_(static_cast<float>(attrs.get_float("iouThreshold"))),
        lowest_score_(attrs.has("scoreThreshold") ? static_cast<float>(attrs.get_float("scoreThreshold"))
                                                  : NAN),
        centered_(attrs.get_bool("centered")) {}

  int64_t most() const { return most_; }

  /// Returns how many were chosen. `heap` and `kept` are working memory for all boxes and for most().
  int64_t select(const float* boxes, const float* scores, int64_t* heap, Box* kept, int64_t* chosen) const {
    int64_t* end = heap;
    for (int64_t i = 0; i < box_count_; ++i) {
      if (!std::isnan(scores[i]) && !(scores[i] <= lowest_score_)) *end++ = i;
    }
    const auto worse = [scores](int64_t a, int64_t b) {
      return scores[a] != scores[b] ? scores[a] < scores[b] : a > b;
    };
    std::make_heap(heap, end, worse);
    int64_t count = 0;
    while (end != heap && count < most_) {
      checkpoint(count + 16);
      std::pop_heap(heap, end--, worse);
      const Box box = read_box(boxes + *end * 4, centered_);
      if (std::any_of(kept, kept + count,
                      [&](const Box& better) { return overlap_exceeds(box, better, overlap_); }))
        continue;
      kept[count] = box;
      chosen[count++] = *end;
    }
    return count;
  }

 private:
  int64_t box_count_;
  int64_t most_;
  float overlap_;
  float lowest_score_;  // NaN if there is none.
  bool centered_;
};

void non_max_suppression(KernelContext& c) {
  const Tensor& scores = c.input(1);
  const int64_t classes = scores.dim(1);
  const int64_t box_count = scores.dim(2);
  const int64_t lists = scores.size() == 0 ? 0 : scores.dim(0) * classes;
  const Selector selector(c.attrs(), lists == 0 ? 0 : box_count);
  const int64_t most = selector.most();
  auto* heaps = c.scratch<int64_t>(lists == 0 ? 0 : box_count * c.threads());
  auto* kept = c.scratch<Box>(most * c.threads());
  auto* chosen = c.scratch<int64_t>(lists * most);
  const std::span counts(c.scratch<int64_t>(lists), lists);
  c.parallel_for(lists, [&](int64_t list, int worker) {
    counts[list] = selector.select(c.input(0).data<float>() + list / classes * box_count * 4,
                                   scores.data<float>() + list * box_count, heaps + worker * box_count,
                                   kept + worker * most, chosen + list * most);
  });
  int64_t total = 0;
  for (const int64_t count : counts) total += count;
  auto* row = c.allocate_output(0, {total, 3}).data<int64_t>();
  for (int64_t list = 0; list < lists; ++list) {
    for (const int64_t box : std::span(chosen + list * most, counts[list])) {
      *row++ = list / classes;
      *row++ = list % classes;
      *row++ = box;
    }
  }
}

}  // namespace

WEFT_DECLARE_OP(nonMaxSuppression) {
  op.doc(
        "For each image and class, takes boxes that score above `scoreThreshold`, best first, and skips "
        "those whose intersection over union with one already taken exceeds `iouThreshold`. `boxes` "
        "[images, n, 4] holds two opposite corners, or if `centered` a centre and a size; `scores` is "
        "[images, classes, n]. Each row of the result is an image, a class and a box.")
      .input("boxes", DType::kFloat32)
      .input("scores", DType::kFloat32)
      .output("selected", DType::kInt64)
      .optional_attr("maxPerClass", AttrType::kInt)
      .attr("iouThreshold", 0.0)
      .optional_attr("scoreThreshold", AttrType::kFloat)
      .attr("centered", false)
      .shape(selected_shape)
      .dynamic()
      .cpu(non_max_suppression);
}

}  // namespace weft
