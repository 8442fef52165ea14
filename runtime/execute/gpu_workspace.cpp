#include "runtime/execute/gpu_workspace.h"

#include <exception>

#include "ops/core/copy.h"
#include "runtime/execute/workspace.h"

namespace weft {

Tensor upload(const Tensor& tensor, Allocator& allocator, GpuStream& stream) {
  Tensor copy = Tensor::allocate(tensor.dtype(), tensor.shape(), &allocator);
  stream.copy(tensor, Memory::kHost, copy, Memory::kDevice);
  stream.synchronize();
  return copy;
}

GpuWorkspace::GpuWorkspace(Gpu& gpu)
    : gpu_(gpu),
      allocators_{std::make_shared<Allocator>(gpu.pinned_memory()),
                  std::make_shared<Allocator>(gpu.device_memory())} {}

GpuStream& GpuWorkspace::stream(int index) {
  while (static_cast<int>(lanes_.size()) < index) {
    Lane lane{gpu_.make_stream(allocators_.device), gpu_.make_event()};
    if (followed_) lane.stream->wait(*followed_);
    lanes_.push_back(std::move(lane));
  }
  Lane& lane = lanes_[index - 1];
  lane.busy = true;
  return *lane.stream;
}

Event& GpuWorkspace::event(int index) {
  while (static_cast<int>(events_.size()) <= index) events_.push_back(gpu_.make_event());
  return *events_[index];
}

std::byte* GpuWorkspace::arena(Memory memory, int64_t bytes) {
  reserve(arenas_[memory], bytes, *allocators_[memory]);
  return arenas_[memory]->data();
}

void GpuWorkspace::settle() {
  std::exception_ptr first_failure;
  for (Lane& lane : lanes_) {
    if (!std::exchange(lane.busy, false)) continue;
    try {
      lane.stream->synchronize();
    } catch (...) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

void GpuWorkspace::settle_quietly() noexcept {
  try {
    settle();
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell
  }
}

void GpuWorkspace::follow(void* foreign_stream) {
  if (!followed_) followed_ = gpu_.make_event();
  gpu_.signal_from(foreign_stream, *followed_);
  for (Lane& lane : lanes_) lane.stream->wait(*followed_);
}

void GpuWorkspace::lead(void* foreign_stream) {
  for (Lane& lane : lanes_) {
    if (!lane.busy) continue;
    lane.stream->signal(*lane.last);
    gpu_.wait_in(foreign_stream, *lane.last);
  }
}

Tensor GpuWorkspace::allocate_like(const Tensor& tensor, Memory memory) {
  return Tensor::allocate(tensor.dtype(), tensor.shape(), memory == Memory::kDevice ? &allocator() : nullptr);
}

void GpuWorkspace::copy(const Tensor& from, Memory from_memory, const Tensor& to, Memory to_memory) {
  if (from_memory == Memory::kHost && to_memory == Memory::kHost) {
    copy_elements(from, to);
  } else if (from_memory != to_memory && !(from.dense() && to.dense())) {
    const Memory between = from.dense() ? to_memory : from_memory;
    const Tensor dense = allocate_like(from, between);
    copy(from, from_memory, dense, between);
    copy(dense, between, to, to_memory);
    settle();
  } else {
    settle();
    stream(1).copy(from, from_memory, to, to_memory);
    if (from_memory != to_memory) settle();
  }
}

Tensor GpuWorkspace::moved(const Tensor& tensor, Memory to_memory) {
  if (!tensor.defined()) return tensor;
  Tensor result = allocate_like(tensor, to_memory);
  copy(tensor, to_memory == Memory::kHost ? Memory::kDevice : Memory::kHost, result, to_memory);
  return result;
}

Tensor GpuWorkspace::cloned(const Tensor& tensor) {
  Tensor result = allocate_like(tensor, Memory::kDevice);
  copy(tensor, Memory::kDevice, result, Memory::kDevice);
  settle();
  return result;
}

void GpuWorkspace::trim() {
  arenas_ = {};
  for (Lane& lane : lanes_) lane.stream->trim();
}

}  // namespace weft
