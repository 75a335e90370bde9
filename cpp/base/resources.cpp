#include "base/resources.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <limits>
#include <string>
#include <vector>

#include "base/errors.hpp"

namespace condex {
namespace {

namespace fs = std::filesystem;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// Where a hierarchy is mounted. Version 2 lists no controllers. A version 1 mount is named after
// its controllers, though not always in the kernel's order.
fs::path cgroup_mount(const fs::path& mounts, const std::string& controllers) {
  if (controllers.empty()) return mounts;
  const std::string first = concat(',', controllers.substr(0, controllers.find(',')), ',');
  std::error_code unreadable;
  for (const fs::directory_entry& mount : fs::directory_iterator(mounts, unreadable)) {
    const std::string names = concat(',', mount.path().filename().string(), ',');
    if (names.find(first) != std::string::npos) return mount.path();
  }
  return mounts / controllers;
}

// The folders of the process's cgroups and of their ancestors, whose limits apply too.
std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    folders.push_back(cgroup_mount(root / "sys/fs/cgroup", controllers));
    for (const fs::path& part : fs::path(group).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

// The number in a limit file, divided by the period if one follows it. A missing file, "max" and -1
// all mean that there is no limit.
double read_limit(const fs::path& path) {
  std::ifstream file(path);
  double limit = 0;
  if (!(file >> limit) || limit <= 0) return kUnlimited;
  double period = 0;
  return file >> period && period > 0 ? limit / period : limit;
}

double usable_memory() {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) {
      bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
    }
  }
  for (const fs::path& folder : cgroup_folders("/")) {
    bytes = std::min(
        {bytes, read_limit(folder / "memory.max"), read_limit(folder / "memory.limit_in_bytes")});
  }
  return bytes;
}

}  // namespace

int cpu_quota(const fs::path& root) {
  double cpus = std::numeric_limits<int>::max();
  for (const fs::path& folder : cgroup_folders(root)) {
    cpus = std::min(cpus, read_limit(folder / "cpu.max"));
    const double period = read_limit(folder / "cpu.cfs_period_us");
    if (period != kUnlimited) {
      cpus = std::min(cpus, read_limit(folder / "cpu.cfs_quota_us") / period);
    }
  }
  return static_cast<int>(std::ceil(cpus));
}

void require_memory(double bytes, std::string_view job, std::string_view remedy) {
  constexpr double kNotWorthChecking = 64e6;
  if (bytes < kNotWorthChecking) return;
  const double limit = usable_memory();
  if (bytes > limit) {
    fail<MemoryLimitError>(job, " needs ", std::fixed, std::setprecision(1), bytes / 1e9,
                           " GB, and this process may use ", limit / 1e9, " GB; ", remedy);
  }
}

}  // namespace condex
