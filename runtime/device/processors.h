// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <string>
#include <thread>

namespace weft {

constexpr int kMostThreads = 1024;

/// The processors of the caller's affinity mask, or of the main thread's if the caller is pinned to one, cut
/// to the CPU quota: 1 to kMostThreads.
int available_processors();

/// A new thread has the affinity of its maker. If that has no room for `threads` threads, this gives it the
/// main thread's, or else what the process started with.
void unpin(std::thread& thread, int threads);

/// The tightest CPU quota of its cgroup and of those around it, rounded up to whole processors, or 0 if there
/// is none. `root` is the folder that holds /proc and /sys.
int64_t cgroup_quota(const std::string& root = "");

}  // namespace weft
