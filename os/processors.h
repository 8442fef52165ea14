// How much of the machine this process may use, and what only the system knows of its processors.
#pragma once

#include <cstdint>
#include <string>
#include <thread>

#include "base/function_ref.h"

namespace weft {

constexpr int kMostThreads = 1024;

/// The processors of the caller's affinity mask, or of the main thread's if the caller is pinned to one, cut
/// to the CPU quota: 1 to kMostThreads.
int available_processors();

/// A new thread has the affinity of its maker. If that has fewer processors than `threads`, this gives it the
/// main thread's, or else what the process started with.
void unpin(std::thread& thread, int threads);

/// The tightest CPU quota of its cgroup and of those around it, rounded up to whole processors, or 0 if there
/// is none. `root` is the folder that holds /proc and /sys.
int64_t cgroup_quota(const std::string& root = "");

/// The number of the one that the caller is on just now, or 0.
int current_processor();
/// Keeps the caller on that one meanwhile. Threads that `work` starts stay there.
void on_one_processor(FunctionRef<void()> work);

/// Of one core, or 0 if the system does not know.
int64_t reported_l2_cache_bytes();

#if defined(__x86_64__)
/// Asks that threads may use the AMX registers, which makes their signal frames larger.
bool request_amx();
#else
bool has_sdot();
#endif

}  // namespace weft
