#include "runtime/plan/joins.h"

#include <algorithm>
#include <optional>

#include "runtime/plan/arena.h"

namespace weft {
namespace {

/// Takes views of a buffer to where its elements lie once it has moved. An offset in the buffer is a number
/// of several digits, each of which gets a new stride.
class Move {
 public:
  /// `part` goes to `place`. There is no Move unless it covers the `size` elements of its buffer, each once.
  static std::optional<Move> of(const Tensor& part, int64_t size, const View& place) {
    PerAxis<Digit> axes;
    for (int axis = 0; axis < part.rank(); ++axis) {
      if (part.dim(axis) > 1) axes.push_back({part.dim(axis), part.stride(axis), place.strides[axis]});
    }
    std::ranges::sort(axes, {}, &Digit::from);
    Move move;
    move.offset_ = place.offset;
    int64_t covered = 1;
    for (const Digit& axis : axes) {
      if (axis.from != std::exchange(covered, covered * axis.size)) return std::nullopt;
      if (!move.digits_.empty() && axis.to == move.digits_.back().to * move.digits_.back().size) {
        move.digits_.back().size *= axis.size;
      } else {
        move.digits_.push_back(axis);
      }
    }
    return covered == size ? std::optional(move) : std::nullopt;
  }

  bool parts_neighbours() const { return !digits_.empty() && digits_[0].to != 1; }

  /// Nothing if the view would no longer be strided: if a step along one of its axes can carry between
  /// digits.
  std::optional<View> operator()(const Tensor& view, int64_t offset) const {
    View moved{view.strides(), offset_};
    Shape lowest;
    for (const Digit& digit : digits_) {
      lowest.push_back(offset / digit.from % digit.size);
      moved.offset += lowest.back() * digit.to;
    }
    Shape highest = lowest;
    for (int axis = 0; axis < view.rank(); ++axis) {
      const int64_t stride = view.stride(axis);
      if (view.dim(axis) == 1 || stride == 0) continue;
      int place = digits_.size() - 1;
      while (digits_[place].from > std::abs(stride)) --place;
      const Digit& digit = digits_[place];
      (stride < 0 ? lowest : highest)[place] += stride / digit.from * (view.dim(axis) - 1);
      if (stride % digit.from != 0 || lowest[place] < 0 || highest[place] >= digit.size) return std::nullopt;
      moved.strides[axis] = stride / digit.from * digit.to;
    }
    return moved;
  }

 private:
  struct Digit {
    int64_t size;
    int64_t from;
    int64_t to;
  };

  PerAxis<Digit> digits_;  // The least significant first.
  int64_t offset_ = 0;
};

class PartPlacer {
 public:
  explicit PartPlacer(Plan& plan)
      : plan_(plan), uses_(plan.tensors.size()), last_use_(plan.buffers.size(), kEnd) {
    for (const Step& step : plan.steps) {
      for (int i = step.first_tensor; i < step.first_tensor + step.input_count + step.output_count; ++i) {
        const BufferId buffer = plan.locations[i].buffer;
        if (buffer != kNoBuffer && plan.tensors[i].size() > 0)
          uses_[i] = {&step, std::exchange(last_use_[buffer], i)};
      }
    }
  }

  void place(const Step& join, int input, const View& place) {
    const Tensor& part = plan_.tensors[input];
    const BufferId id = plan_.locations[input].buffer;
    if (id == kNoBuffer || part.size() == 0 || element_bits(part.dtype()) < 8 ||
        plan_.locations[input].offset != 0)
      return;
    PlanBuffer& buffer = plan_.buffers[id];
    if (buffer.kind != PlanBuffer::Kind::kArena || buffer.staging || buffer.elastic) return;
    const int64_t element_bytes = element_size(part.dtype());
    const std::optional<Move> move = Move::of(part, buffer.bytes / element_bytes, place);
    const Location joined = plan_.locations[join.first_tensor + join.input_count];
    if (!move || plan_.buffers[joined.buffer].elastic) return;

    moved_.clear();
    for (int use = last_use_[id]; use != kEnd; use = uses_[use].previous) {
      const Tensor& tensor = plan_.tensors[use];
      const std::optional<View> view = (*move)(tensor, plan_.locations[use].offset / element_bytes);
      if (!view) return;
      moved_.push_back(
          {use, tensor.view(tensor.shape(), view->strides), joined.offset + view->offset * element_bytes});
      if (use != input && !can_take(moved_.back(), *move)) return;
    }
    for (Moved& moved : moved_) {
      plan_.tensors[moved.index] = std::move(moved.tensor);
      plan_.locations[moved.index].offset = moved.offset;
    }
    buffer.kind = PlanBuffer::Kind::kPart;
    buffer.whole = plan_.home_of(joined.buffer);
    plan_.buffers[buffer.whole].has_parts = true;
  }

 private:
  static constexpr int kEnd = -1;

  struct Use {
    const Step* step;
    int previous;  ///< The tensor before this one that lies in the same buffer.
  };

  struct Moved {
    int index;
    Tensor tensor;
    int64_t offset;
  };

  bool can_take(const Moved& moved, const Move& move) const {
    const Step& step = *uses_[moved.index].step;
    if (step.kind != Step::Kind::kLaunch) return moved.tensor.dense();
    const int port = moved.index - step.first_tensor;
    // Another reader would lose what the join gains if it had to gather.
    if (port < step.input_count)
      return !move.parts_neighbours() && (moved.tensor.dense() || step.op->reads_strided(port));
    if (step.op->writes_strided != nullptr &&
        step.op->writes_strided({*step.attrs, plan_.inputs_of(step), moved.tensor}))
      return true;
    return moved.tensor.dense() && (step.memory == Memory::kHost || moved.offset % kDeviceAlignment == 0);
  }

  Plan& plan_;
  std::vector<Use> uses_;      // By tensor.
  std::vector<int> last_use_;  // By buffer.
  std::vector<Moved> moved_;
};

bool is_join(const Step& step) { return step.kind == Step::Kind::kLaunch && step.op->joins; }

}  // namespace

void for_each_place(const Plan& plan, const Step& join,
                    FunctionRef<void(int tensor, const View& place)> visit) {
  const Tensor& output = plan.tensors[join.first_tensor + join.input_count];
  const std::string_view named = join.op->named_axes.attribute;
  const int axis = named.empty() ? kNoAxis : normalize_axis(join.attrs->get_int(named), output.rank());
  View place{output.strides()};
  for (int input = join.first_tensor; input < join.first_tensor + join.input_count; ++input) {
    visit(input, place);
    if (axis != kNoAxis) place.offset += plan.tensors[input].dim(axis) * output.stride(axis);
  }
}

void write_parts_in_place(Plan& plan) {
  if (std::ranges::none_of(plan.steps, is_join)) return;
  PartPlacer placer(plan);
  // Backwards, so that a join has found its own place before its parts look for theirs.
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    if (is_join(*step))
      for_each_place(plan, *step, [&](int input, const View& place) { placer.place(*step, input, place); });
  }
}

}  // namespace weft
