#include "runtime/execute/workspace.h"

namespace weft {

void reserve(std::shared_ptr<Buffer>& buffer, int64_t bytes, Allocator& allocator) {
  if (buffer && buffer->size() >= bytes) return;
  const int64_t grown = buffer ? buffer->size() + buffer->size() / 4 : 0;
  buffer.reset();
  if (grown > bytes) {
    try {
      buffer = allocator.allocate(grown);
      return;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): under a cap, the exact size may still fit
    }
  }
  buffer = allocator.allocate(bytes);
}

void Workspace::make_streams(int count) {
  while (static_cast<int>(streams_.size()) < count)
    streams_.push_back(std::make_unique<CpuStream>(workers_, allocator_));
}

std::byte* Workspace::arena(int64_t bytes) {
  reserve(arena_, bytes, *allocator_);
  return arena_->data();
}

void Workspace::trim() {
  arena_.reset();
  for (const auto& stream : streams_) stream->trim();
  if (gpu_) gpu_->trim();
}

}  // namespace weft
