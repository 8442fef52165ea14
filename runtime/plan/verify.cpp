#include "runtime/plan/verify.h"
#include <set>

#include <cstdlib>
#include <map>
#include <optional>

#include "os/fork.h"
#include "runtime/plan/extent.h"
#include "runtime/plan/joins.h"
#include "runtime/plan/ordering.h"

namespace weft {
namespace {

// What has happened to the bytes of one block of memory, as runs of bytes with the same history.
class History {
 public:
  struct Run {
    BufferId holds = kNoBuffer;
    Clock write;
    Clock reads;  // Since that write.
  };

  template <class Visit>
  void for_each_run(int64_t begin, int64_t end, const Visit& visit) {
    const auto last = split_at(end);
    for (auto run = split_at(begin); run != last; ++run) visit(run->second);
  }

  void overwrite(int64_t begin, int64_t end, const Run& run) {
    runs_.erase(split_at(begin), split_at(end));
    runs_.emplace(begin, run);
  }

 private:
  std::map<int64_t, Run>::iterator split_at(int64_t offset) {
    return runs_.emplace(offset, std::prev(runs_.upper_bound(offset))->second).first;
  }

  std::map<int64_t, Run> runs_ = {{0, {}}};
};

class Verifier {
 public:
  explicit Verifier(const Plan& plan) : plan_(plan), signals_(plan.signallers.size()) {}

  void verify() {
    auto fork = plan_.forks.begin();
    for (; index_ < static_cast<int>(plan_.steps.size()); ++index_) {
      if (fork != plan_.forks.end() && index_ == fork->end) ++fork;
      verify_step(plan_.steps[index_], fork != plan_.forks.end() && index_ >= fork->begin ? &*fork : nullptr);
    }
    for (BufferId id = 0; id < std::ssize(plan_.buffers); ++id) {
      require(plan_.home_of(id) == id || joined_.contains(id), ErrorCode::kInternal,
              "the plan is unsound: part ", id, " is not in its place");
    }
  }

 private:
  struct Signal {
    int step;
    Clock done;
  };

  void check(bool condition, std::string_view fault) const {
    if (condition) return;
    const Step& step = plan_.steps[index_];
    fail(ErrorCode::kInternal, "the plan is unsound: step ", index_, " (",
         step.does_work() ? step.op->name : "an event", ", stream ", step.stream, ") ", fault);
  }

  void verify_step(const Step& step, const Fork* fork) {
    check(step.stream >= 0 && step.stream < std::min(plan_.stream_count, kMostStreams), "has no such stream");
    check((step.memory == Memory::kDevice) == (plan_.uses_gpu && step.stream > 0),
          "is on another processor's stream");
    if (step.does_work()) {
      check(plan_.uses_gpu || step.stream < (fork != nullptr ? fork->streams : 1),
            "is on a stream that is not forked");
      verify_work(step);
      return;
    }
    check(static_cast<size_t>(step.event) < signals_.size(), "has no such event");
    std::optional<Signal>& signal = signals_[step.event];
    if (step.kind == Step::Kind::kSignal) {
      check(!signal && plan_.signallers[step.event] == step.stream, "signals another step's event");
      signal = {index_, clocks_[step.stream]};
    } else if (signal) {
      // The Signal of the last step before a Fork comes before the Fork's own steps.
      check(fork == nullptr || signal->step < fork->begin, "waits for another stream of its fork");
      clocks_[step.stream].add(signal->done);
    } else {
      check(false, "waits for an event that has not been signalled");
    }
  }

  void verify_work(const Step& step) {
    clocks_[step.stream].add(step.stream, index_);
    const int outputs = step.first_tensor + step.input_count;
    for (int i = step.first_tensor; i < outputs + step.output_count; ++i) {
      if (plan_.locations[i].buffer == kNoBuffer || plan_.tensors[i].size() == 0) continue;
      verify_placement(step, i);
      if (buffer_of(i).has_parts) {
        verify_shared(step, i, /*writes=*/i >= outputs);
      } else if (i < outputs) {
        verify_read(step, i);
      } else {
        verify_write(step, i);
      }
    }
    if (step.kind == Step::Kind::kLaunch && step.op->joins) verify_join(step);
  }

  const PlanBuffer& buffer_of(int tensor) const {
    return plan_.buffers[plan_.home_of(plan_.locations[tensor].buffer)];
  }

  // Within the arena, or within an output of the stage.
  Extent bytes_of(int tensor) const {
    const PlanBuffer& buffer = buffer_of(tensor);
    const int64_t base = buffer.kind == PlanBuffer::Kind::kArena ? buffer.offset : 0;
    return extent_of(plan_.tensors[tensor], base + plan_.locations[tensor].offset);
  }

  History& history_of(const PlanBuffer& buffer) {
    return buffer.kind == PlanBuffer::Kind::kArena ? arenas_[buffer.memory] : outputs_[buffer.index];
  }

  void verify_placement(const Step& step, int tensor) const {
    const PlanBuffer& buffer = buffer_of(tensor);
    check(buffer.kind != PlanBuffer::Kind::kUnused, "uses a buffer that was merged away");
    if (step.kind == Step::Kind::kTransfer) {
      check(plan_.tensors[tensor].dense() &&
                buffer_of(step.first_tensor).memory != buffer_of(step.first_tensor + 1).memory,
            "does not copy dense elements to the other memory");
      check(buffer.memory == Memory::kDevice || buffer.kind == PlanBuffer::Kind::kArena || buffer.pinned,
            "copies memory that is not pinned");
    } else {
      check(buffer.memory == step.memory, "has an operand in the other memory");
    }
    if (buffer.kind == PlanBuffer::Kind::kInput) return;
    const Extent inside = extent_of(plan_.tensors[tensor], plan_.locations[tensor].offset);
    const int64_t arena = buffer.memory == Memory::kHost ? plan_.arena_bytes : plan_.device_arena_bytes;
    check(inside.begin >= 0 && inside.end <= buffer.bytes, "reaches outside a buffer");
    check(buffer.kind != PlanBuffer::Kind::kArena ||
              (buffer.offset >= 0 && buffer.offset + buffer.bytes <= arena),
          "reaches outside the arena");
  }

  void verify_read(const Step& step, int tensor) {
    if (buffer_of(tensor).kind == PlanBuffer::Kind::kInput) return;
    const Extent bytes = bytes_of(tensor);
    history_of(buffer_of(tensor)).for_each_run(bytes.begin, bytes.end, [&](History::Run& run) {
      check(run.holds == plan_.locations[tensor].buffer, "reads bytes that do not hold its operand");
      check(clocks_[step.stream].covers(run.write), "may read before the write");
      run.reads.add(step.stream, index_);
    });
  }

  void verify_write(const Step& step, int tensor) {
    check(buffer_of(tensor).kind != PlanBuffer::Kind::kInput, "writes to an input of the stage");
    const BufferId buffer = plan_.locations[tensor].buffer;
    const bool in_place =
        step.op->in_place_input != OpDef::kNoInput && tensor == step.first_tensor + step.input_count;
    const Extent bytes = bytes_of(tensor);
    History& history = history_of(buffer_of(tensor));
    history.for_each_run(bytes.begin, bytes.end, [&](const History::Run& run) {
      const Clock& now = clocks_[step.stream];
      check(now.covers(run.write) && now.covers(run.reads), "may overwrite bytes that are still in use");
      check(!run.write.covers(step.stream, index_), "has outputs that overlap");
      check(!run.reads.covers(step.stream, index_) || (in_place && run.holds == buffer),
            "overwrites its own input");
    });
    History::Run written{.holds = buffer};
    written.write.add(step.stream, index_);
    history.overwrite(bytes.begin, bytes.end, written);
  }

  // The parts of a buffer may interleave. So each access counts as one to all of it, and verify_join shows
  // that they do not overlap.
  void verify_shared(const Step& step, int tensor, bool writes) {
    const BufferId id = plan_.locations[tensor].buffer;
    const BufferId whole = plan_.home_of(id);
    const int64_t begin = buffer_of(tensor).kind == PlanBuffer::Kind::kArena ? buffer_of(tensor).offset : 0;
    const int64_t end = begin + buffer_of(tensor).bytes;
    History& history = history_of(buffer_of(tensor));
    const auto [earlier_uses, is_first] = before_parts_.try_emplace(whole);
    Clock& earlier = earlier_uses->second;
    if (is_first) {
      history.for_each_run(begin, end, [&](const History::Run& run) {
        earlier.add(run.write);
        earlier.add(run.reads);
      });
      history.overwrite(begin, end, {.holds = whole});
    }
    const Clock& now = clocks_[step.stream];
    if (writes) {
      check(now.covers(earlier) && !earlier.covers(step.stream, index_),
            "may overwrite bytes that are still in use");
      part_writes_[id].add(step.stream, index_);
    }
    check(part_writes_.contains(id) && now.covers(part_writes_[id]), "may read before the write");
    history.for_each_run(begin, end, [&](History::Run& run) {
      check(run.holds == whole, "uses bytes that do not hold its operand");
      run.reads.add(step.stream, index_);
    });
  }

  // Every part has to lie where one join would have copied it.
  void verify_join(const Step& join) {
    const Location output = plan_.locations[join.first_tensor + join.input_count];
    for_each_place(plan_, join, [&](int input, const View& place) {
      const Tensor& part = plan_.tensors[input];
      const Location location = plan_.locations[input];
      bool is_there = location.buffer != kNoBuffer &&
                      plan_.home_of(location.buffer) == plan_.home_of(output.buffer) &&
                      location.offset == output.offset + place.offset * element_size(part.dtype()) &&
                      part.byte_size() == plan_.buffers[location.buffer].bytes;
      for (int axis = 0; axis < part.rank(); ++axis)
        is_there = is_there && (part.dim(axis) == 1 || part.stride(axis) == place.strides[axis]);
      if (is_there) joined_.insert(location.buffer);
    });
  }

  const Plan& plan_;
  int index_ = 0;
  std::array<Clock, kMostStreams> clocks_;
  std::vector<std::optional<Signal>> signals_;
  PerMemory<History> arenas_;
  std::map<int, History> outputs_;
  std::map<BufferId, Clock> before_parts_;  // By whole: the uses of its bytes before it had them.
  std::map<BufferId, Clock> part_writes_;
  std::set<BufferId> joined_;
};

}  // namespace

void verify_plan(const Plan& plan) { Verifier(plan).verify(); }

bool verifies_every_plan() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): read once, never written
  return made_once([] { return std::getenv("WEFT_VERIFY_PLANS") != nullptr; });
}

}  // namespace weft
