// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <string>

namespace weft {

constexpr int kMostThreads = 1024;

/// The processors of its affinity mask, cut to its CPU quota: 1 to kMostThreads.
int available_processors();

/// The tightest CPU quota of its cgroup and of those around it, rounded up to whole processors, or 0 if there
/// is none. `root` is the folder that holds /proc and /sys.
int64_t cgroup_quota(const std::string& root = "");

}  // namespace weft
