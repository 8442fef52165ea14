#include "os/processors.h"

#include <gtest/gtest.h>

#include "tests/support/scratch_folder.h"

namespace weft::testing {
namespace {

TEST(CgroupQuota, IsTheTightestOnTheWayToTheTop) {
  const ScratchFolder root;
  EXPECT_EQ(cgroup_quota(root.path()), 0);
  root.write("proc/self/cgroup", "0::/system.slice/a.service\n");
  root.write("sys/fs/cgroup/system.slice/a.service/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/system.slice/b.service/cpu.max", "100000 100000\n");
  EXPECT_EQ(cgroup_quota(root.path()), 0);
  root.write("sys/fs/cgroup/system.slice/cpu.max", "600000 100000\n");
  EXPECT_EQ(cgroup_quota(root.path()), 6);
  root.write("sys/fs/cgroup/system.slice/a.service/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_quota(root.path()), 3);
  root.write("sys/fs/cgroup/cpu.max", "100000 50000\n");
  EXPECT_EQ(cgroup_quota(root.path()), 2);
}

TEST(CgroupQuota, IsFoundInAContainerOfVersion1) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f2e\n0::/unified\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_quota(root.path()), 0);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(cgroup_quota(root.path()), 4);
}

}  // namespace
}  // namespace weft::testing
