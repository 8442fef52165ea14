#include "runtime/plan/memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "ops/core/allocator.h"

namespace weft {
namespace {

// Best fit over a range that grows at its end.
class FreeList {
 public:
  int64_t end() const { return end_; }

  int64_t take(int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(offset);
      if (size > bytes) insert(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = end_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == end_) {
      offset = by_offset_.rbegin()->first;
      remove(offset);
    }
    end_ = checked_add(offset, bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      const auto [before, size] = *std::prev(after);
      if (before + size == offset) {
        bytes += remove(before);
        offset = before;
      }
    }
    insert(offset, bytes);
  }

 private:
  void insert(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

int64_t aligned_size(const PlanBuffer& buffer) {
  return checked_add(buffer.bytes, kAlignment - 1) / kAlignment * kAlignment;
}

// Whether the step may write its first output over its input `index`.
bool can_overwrite(const Plan& plan, int step_index, int index) {
  const Step& step = plan.steps[step_index];
  const int input = step.first_tensor + index;
  const BufferId id = plan.locations[input].buffer;
  if (id == kNoBuffer || plan.buffers[id].kind != PlanBuffer::Kind::kArena ||
      plan.buffers[id].last_step != step_index)
    return false;
  const Tensor& output = plan.tensors[step.first_tensor + step.input_count];
  if (plan.buffers[id].bytes != output.byte_size()) return false;
  for (int other = step.first_tensor; other < step.first_tensor + step.input_count; ++other) {
    if (plan.locations[other].buffer != id) continue;
    const Tensor& tensor = plan.tensors[other];
    const bool allowed = other == input || step.op->in_place_input == OpDef::kAnyInput;
    if (!allowed || !tensor.dense() || tensor.shape() != output.shape() ||
        tensor.byte_size() != output.byte_size())
      return false;
  }
  return true;
}

}  // namespace

void share_buffers_in_place(Plan& plan) {
  std::vector<BufferId> merged_into(plan.buffers.size());
  std::iota(merged_into.begin(), merged_into.end(), 0);
  for (int s = 0; s < static_cast<int>(plan.steps.size()); ++s) {
    const Step& step = plan.steps[s];
    const auto inputs = std::span(plan.locations).subspan(step.first_tensor, step.input_count);
    for (Location& input : inputs) {
      if (input.buffer != kNoBuffer) input.buffer = merged_into[input.buffer];
    }
    Location& output = plan.locations[step.first_tensor + step.input_count];
    PlanBuffer& own = plan.buffers[output.buffer];
    if (step.op->in_place_input == OpDef::kNoInput || own.kind != PlanBuffer::Kind::kArena) continue;
    for (int index = 0; index < step.input_count; ++index) {
      const bool allowed = step.op->in_place_input == OpDef::kAnyInput || step.op->in_place_input == index;
      if (!allowed || !can_overwrite(plan, s, index)) continue;
      plan.buffers[inputs[index].buffer].last_step = own.last_step;
      own.kind = PlanBuffer::Kind::kUnused;
      merged_into[output.buffer] = inputs[index].buffer;
      output.buffer = inputs[index].buffer;
      break;
    }
  }
}

void lay_out_arena(Plan& plan) {
  std::vector<PlanBuffer*> by_birth;  // Buffers are made in the order of their first steps.
  for (PlanBuffer& buffer : plan.buffers) {
    if (buffer.kind == PlanBuffer::Kind::kArena && buffer.bytes > 0) by_birth.push_back(&buffer);
  }
  std::vector<PlanBuffer*> by_death = by_birth;
  std::stable_sort(by_death.begin(), by_death.end(),
                   [](const PlanBuffer* a, const PlanBuffer* b) { return a->last_step < b->last_step; });
  FreeList arena;
  auto dead = by_death.begin();
  for (PlanBuffer* buffer : by_birth) {
    for (; (*dead)->last_step < buffer->first_step; ++dead)
      arena.give_back((*dead)->offset, aligned_size(**dead));
    buffer->offset = arena.take(aligned_size(*buffer));
  }
  plan.arena_bytes = arena.end();
}

}  // namespace weft
