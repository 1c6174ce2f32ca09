#include "support/process/control_groups.h"

#include "support/scratch.h"

namespace anymetal {
namespace {

TEST(ControlGroups, TheTightestLimitOfTheGroupAndThoseAboveHolds) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/pods/job\n");
  root.write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/pods/job/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/other/cpu.max", "1000 100000\n");
  root.write("sys/fs/cgroup/pods/memory.max", "9000\n");
  root.write("sys/fs/cgroup/pods/memory.current", "8500\n");
  root.write("sys/fs/cgroup/pods/memory.stat", "anon 8000\nactive_file 100\ninactive_file 300\n");
  root.write("sys/fs/cgroup/pods/job/memory.max", "7000\n");
  root.write("sys/fs/cgroup/pods/job/memory.current", "1000\n");
  const ControlGroups groups(root / "");
  EXPECT_EQ(groups.processors(), 3);
  EXPECT_EQ(groups.memory(), 7000);
  EXPECT_EQ(groups.free_memory(), 900);
}

TEST(ControlGroups, AContainerOfVersion1SeesItsGroupAtTheTop) {
  const Scratch root;
  root.write("proc/self/cgroup", "5:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n0::/\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "5000\n");
  const ControlGroups groups(root / "");
  EXPECT_EQ(groups.processors(), 1);
  EXPECT_EQ(groups.memory(), 4096);
  EXPECT_EQ(groups.free_memory(), 0);
}

TEST(ControlGroups, EachSpellingOfNoLimitIsNone) {
  const Scratch root;
  EXPECT_EQ(ControlGroups(root / "").processors(), std::nullopt);
  root.write("proc/self/cgroup", "5:memory:/\n3:cpu:/\n0::/\n");
  root.write("sys/fs/cgroup/memory.max", "max\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  const ControlGroups groups(root / "");
  EXPECT_EQ(groups.processors(), std::nullopt);
  EXPECT_EQ(groups.memory(), std::nullopt);
  EXPECT_EQ(groups.free_memory(), std::nullopt);
}

}  // namespace
}  // namespace anymetal
