// Counts what a real-time thread must not do. The sanitizers stand in front of the same functions, so their
// builds go without.
#pragma once

#include <cstdint>
#include <functional>

namespace weft::testing {

struct SystemUse {
  int64_t allocations = 0;
  int64_t frees = 0;
  int64_t locks = 0;

  int64_t total() const { return allocations + frees + locks; }
};

/// By any thread, at the C library's own functions.
SystemUse system_use_in(const std::function<void()>& work);

/// The system calls that `work` makes in a child process, after `setup` there. Each is trapped and not
/// carried out. Negative if the child fails.
int system_calls_in(const std::function<void()>& setup, const std::function<void()>& work);
/// Whether this kernel lets a process trap them, which an emulator does not.
bool can_count_system_calls();

}  // namespace weft::testing
