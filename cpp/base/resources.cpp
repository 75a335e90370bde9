#include "base/resources.hpp"

#include <sched.h>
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

// The folders of the process's cgroups and of their ancestors, whose limits apply too.
std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    folders.push_back(root / "sys/fs/cgroup" / controllers);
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

int usable_cpus(const fs::path& root) {
  cpu_set_t mask;
  double cpus = sched_getaffinity(0, sizeof mask, &mask) == 0
                    ? CPU_COUNT(&mask)
                    : static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  for (const fs::path& folder : cgroup_folders(root)) {
    cpus = std::min(cpus, read_limit(folder / "cpu.max"));
    const double period = read_limit(folder / "cpu.cfs_period_us");
    if (period != kUnlimited) {
      cpus = std::min(cpus, read_limit(folder / "cpu.cfs_quota_us") / period);
    }
  }
  return std::max(1, static_cast<int>(std::ceil(cpus)));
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
