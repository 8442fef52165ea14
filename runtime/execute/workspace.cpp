#include "runtime/execute/workspace.h"

namespace weft {

void reserve(std::shared_ptr<Buffer>& buffer, int64_t bytes, Allocator& allocator) {
  if (buffer && buffer->size() >= bytes) return;
  const int64_t roomy = buffer ? buffer->size() + buffer->size() / 4 : 0;
  buffer.reset();
  if (roomy > bytes) {
    try {
      buffer = allocator.allocate(roomy);
      return;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): under a cap, the exact size may still fit
    }
  }
  buffer = allocator.allocate(bytes);
}

Stream& Workspace::stream(int index) {
  while (static_cast<int>(streams_.size()) <= index) streams_.push_back(cpu_.make_stream(allocator_));
  return *streams_[index];
}

Event& Workspace::event(int index) {
  while (static_cast<int>(events_.size()) <= index) events_.push_back(cpu_.make_event());
  return *events_[index];
}

std::byte* Workspace::arena(int64_t bytes) {
  reserve(arena_, bytes, *allocator_);
  return arena_->data();
}

void Workspace::trim() {
  arena_.reset();
  for (const auto& stream : streams_) stream->trim();
}

}  // namespace weft
