#include "runtime/plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "ops/core/tensor/allocator.h"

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

// Best fit again, where each free block remembers who used it: only a step that comes after them may have it.
class ClockedFreeList {
 public:
  int64_t end() const { return end_; }

  int64_t take(int64_t bytes, const Clock& now) {
    const int64_t offset = find_gap(bytes, now);
    const int64_t end = checked_add(offset, bytes);
    for (auto block = blocks_.find(offset); block != blocks_.end() && block->first < end;) {
      const Block taken = block->second;
      block = blocks_.erase(block);
      if (taken.end > end) blocks_.emplace(end, taken);
    }
    end_ = std::max(end_, end);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes, const Clock& uses) {
    blocks_.emplace(offset, Block{offset + bytes, uses});
  }

 private:
  // Keeps planning linear on very wide graphs, at some cost in memory.
  static constexpr int kMostBlocksTried = 256;

  struct Block {
    int64_t end;
    Clock uses;
  };

  // The start of the smallest run of usable blocks that is long enough; or else of the one that can grow.
  int64_t find_gap(int64_t bytes, const Clock& now) const {
    int64_t best = end_;
    int64_t best_size = INT64_MAX;
    int64_t run_begin = end_;
    int64_t run_end = end_;
    const auto finish_run = [&] {
      const int64_t size = run_end - run_begin;
      if (size >= bytes && size < best_size) best_size = size;
      if (size == best_size || (run_end == end_ && best_size == INT64_MAX)) best = run_begin;
    };
    int tried = 0;
    for (auto block = blocks_.rbegin(); block != blocks_.rend() && tried++ < kMostBlocksTried; ++block) {
      if (!now.covers(block->second.uses)) continue;
      if (block->second.end != run_begin) {
        finish_run();
        run_end = block->second.end;
      }
      run_begin = block->first;
    }
    finish_run();
    return best;
  }

  std::map<int64_t, Block> blocks_;  // By offset.
  int64_t end_ = 0;
};

int64_t aligned_size(const PlanBuffer& buffer) {
  const int64_t alignment = buffer.memory == Memory::kHost ? kAlignment : kDeviceAlignment;
  return checked_add(buffer.bytes, alignment - 1) / alignment * alignment;
}

// Whether the step may write its first output over its input `index`.
bool can_overwrite(const Plan& plan, int step_index, int index) {
  const Step& step = plan.steps[step_index];
  const int input = step.first_tensor + index;
  const BufferId id = plan.locations[input].buffer;
  if (id == kNoBuffer || plan.buffers[id].kind != PlanBuffer::Kind::kArena || plan.buffers[id].has_parts ||
      plan.buffers[id].elastic || plan.buffers[id].last_step != step_index)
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

// `take_over(step, input, output)` is asked before two buffers are merged, and may refuse.
template <class TakeOver>
void share_buffers_in_place(Plan& plan, const TakeOver& take_over) {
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
    if (step.kind != Step::Kind::kLaunch || step.op->in_place_input == OpDef::kNoInput ||
        own.kind != PlanBuffer::Kind::kArena || own.elastic)
      continue;
    for (int index = 0; index < step.input_count; ++index) {
      const bool allowed = step.op->in_place_input == OpDef::kAnyInput || step.op->in_place_input == index;
      if (!allowed || !can_overwrite(plan, s, index) || !take_over(s, inputs[index].buffer, output.buffer))
        continue;
      plan.buffers[inputs[index].buffer].last_step = own.last_step;
      own.kind = PlanBuffer::Kind::kUnused;
      merged_into[output.buffer] = inputs[index].buffer;
      output.buffer = inputs[index].buffer;
      break;
    }
  }
}

// Calls `place` on each arena buffer as its life begins, and `release` on those whose life ended before.
template <class Place, class Release>
void replay_lifetimes(Plan& plan, const Place& place, const Release& release) {
  for (const PlanBuffer& part : plan.buffers) {
    if (part.kind != PlanBuffer::Kind::kPart) continue;
    PlanBuffer& whole = plan.buffers[part.whole];
    whole.first_step = std::min(whole.first_step, part.first_step);
    whole.last_step = std::max(whole.last_step, part.last_step);
  }
  std::vector<PlanBuffer*> by_birth;
  for (PlanBuffer& buffer : plan.buffers) {
    if (buffer.kind == PlanBuffer::Kind::kArena && buffer.bytes > 0) by_birth.push_back(&buffer);
  }
  const auto is_older = [](const PlanBuffer* a, const PlanBuffer* b) {
    return a->first_step < b->first_step;
  };
  if (!std::ranges::is_sorted(by_birth, is_older))
    std::stable_sort(by_birth.begin(), by_birth.end(), is_older);
  std::vector<PlanBuffer*> by_death = by_birth;
  std::stable_sort(by_death.begin(), by_death.end(),
                   [](const PlanBuffer* a, const PlanBuffer* b) { return a->last_step < b->last_step; });
  auto dead = by_death.begin();
  for (PlanBuffer* buffer : by_birth) {
    for (; (*dead)->last_step < buffer->first_step; ++dead) release(**dead);
    place(*buffer);
  }
}

// By buffer: the steps that touch it.
std::vector<Clock> uses_of_buffers(const Plan& plan) {
  std::vector<Clock> uses(plan.buffers.size());
  for (int s = 0; s < static_cast<int>(plan.steps.size()); ++s) {
    const Step& step = plan.steps[s];
    for (int i = 0; i < step.input_count + step.output_count; ++i) {
      const BufferId id = plan.locations[step.first_tensor + i].buffer;
      if (id != kNoBuffer) uses[plan.home_of(id)].add(step.stream, s);
    }
  }
  return uses;
}

// By buffer: what is done before anything is written to it, or to any of its parts.
std::vector<Clock> births_of_buffers(const Plan& plan, const Ordering& ordering) {
  std::vector<Clock> births;
  births.reserve(plan.buffers.size());
  for (const PlanBuffer& buffer : plan.buffers)
    births.push_back(buffer.bytes > 0 ? ordering.done[buffer.first_step] : Clock());
  for (BufferId id = 0; id < std::ssize(births); ++id) births[plan.home_of(id)].intersect(births[id]);
  return births;
}

}  // namespace

void lay_out_arena(Plan& plan) {
  share_buffers_in_place(plan, [](int /*step*/, BufferId /*input*/, BufferId /*output*/) { return true; });
  FreeList arena;
  replay_lifetimes(
      plan, [&](PlanBuffer& buffer) { buffer.offset = arena.take(aligned_size(buffer)); },
      [&](const PlanBuffer& buffer) { arena.give_back(buffer.offset, aligned_size(buffer)); });
  plan.arena_bytes = arena.end();
}

void lay_out_arenas(Plan& plan, const Ordering& ordering) {
  std::vector<Clock> uses = uses_of_buffers(plan);
  share_buffers_in_place(plan, [&](int step, BufferId input, BufferId output) {
    const bool last_use = ordering.done[step].covers(uses[input]);
    if (last_use) uses[input].add(uses[output]);
    return last_use;
  });
  const std::vector<Clock> births = births_of_buffers(plan, ordering);
  PerMemory<ClockedFreeList> arenas;
  replay_lifetimes(
      plan,
      [&](PlanBuffer& buffer) {
        buffer.offset =
            arenas[buffer.memory].take(aligned_size(buffer), births[&buffer - plan.buffers.data()]);
      },
      [&](const PlanBuffer& buffer) {
        arenas[buffer.memory].give_back(buffer.offset, aligned_size(buffer),
                                        uses[&buffer - plan.buffers.data()]);
      });
  plan.arena_bytes = arenas.host.end();
  plan.device_arena_bytes = arenas.device.end();
}

}  // namespace weft
