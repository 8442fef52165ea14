#include "os/processors.h"

#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <thread>

#include "base/checked.h"
#include "os/fork.h"

namespace weft {
namespace {

constexpr int64_t kNoQuota = INT64_MAX;

// Empty if the machine has more processors than a cpu_set_t.
cpu_set_t affinity_of(pid_t thread) noexcept {
  cpu_set_t mask{};
  sched_getaffinity(thread, sizeof(mask), &mask);
  return mask;
}

int count_of(const cpu_set_t& mask) { return CPU_COUNT(&mask); }

// From before the program could pin any thread, or else from when it loaded this library.
const cpu_set_t kFirstAffinity = affinity_of(0);

// Version 2 of cgroups writes "max" for no quota, and version 1 writes -1.
int64_t quota_in(const std::string& folder, bool version_1) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version_1) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    if (quota > 0) std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  } else {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : kNoQuota;
}

// A container may see its own group at the top of the mount, and none of the folders of its path.
int64_t tightest_quota(const std::string& mount, std::string path, bool version_1) {
  int64_t tightest = quota_in(mount, version_1);
  for (; path.size() > 1 && path[0] == '/'; path.resize(path.rfind('/')))
    tightest = std::min(tightest, quota_in(mount + path, version_1));
  return tightest;
}

}  // namespace

// Lines are like "0::/system.slice/a.service" in version 2, and "4:cpu,cpuacct:/docker/1f2e" in version 1.
int64_t cgroup_quota(const std::string& root) {
  const DelayFork delay;  // A stream locks the global locale.
  std::string path;
  bool version_1 = false;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; !version_1 && std::getline(groups, line);) {
    const size_t first = line.find(':') + 1;
    const size_t end = line.find(':', first);
    if (end == std::string::npos) continue;
    version_1 = (',' + line.substr(first, end - first) + ',').find(",cpu,") != std::string::npos;
    if (version_1 || first == end) path = line.substr(end + 1);
  }
  const int64_t quota =
      tightest_quota(root + (version_1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup"), path, version_1);
  return quota != kNoQuota ? quota : 0;
}

int available_processors() {
  int64_t allowed = count_of(affinity_of(0));
  if (allowed == 1) allowed = count_of(affinity_of(getpid()));
  if (allowed == 0) allowed = std::thread::hardware_concurrency();
  const int64_t quota = cgroup_quota();
  return static_cast<int>(
      std::clamp<int64_t>(quota > 0 ? std::min(allowed, quota) : allowed, 1, kMostThreads));
}

void unpin(std::thread& thread, int threads) {
  cpu_set_t widest = affinity_of(0);
  const int inherited = count_of(widest);
  for (const cpu_set_t& mask : {affinity_of(getpid()), kFirstAffinity}) {
    if (count_of(widest) < threads && count_of(mask) > count_of(widest)) widest = mask;
  }
  if (count_of(widest) > inherited) pthread_setaffinity_np(thread.native_handle(), sizeof(widest), &widest);
}

int current_processor() { return std::max(sched_getcpu(), 0); }

void on_one_processor(FunctionRef<void()> work) {
  const auto set_affinity = [](const cpu_set_t* mask) { sched_setaffinity(0, sizeof *mask, mask); };
  const cpu_set_t allowed = affinity_of(0);
  const std::unique_ptr<const cpu_set_t, decltype(set_affinity)> restore(&allowed, set_affinity);
  cpu_set_t current{};
  CPU_SET(current_processor(), &current);
  if (count_of(allowed) > 0) set_affinity(&current);
  work();
}

int64_t reported_l2_cache_bytes() { return std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 0); }

#if defined(__x86_64__)
bool request_amx() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#else
bool has_sdot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

}  // namespace weft
