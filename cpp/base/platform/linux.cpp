#ifdef __linux__

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/index.hpp"
#include "base/platform.hpp"
#include "base/platform/posix.hpp"

namespace condex::platform {
namespace {

namespace fs = std::filesystem;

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
  if (!(file >> limit) || limit <= 0) return kInfinity;
  double period = 0;
  return file >> period && period > 0 ? limit / period : limit;
}

}  // namespace

int allowed_cpus() {
  cpu_set_t cpus{};
  // The call fails on a machine with more CPUs than the set has room for.
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(std::thread::hardware_concurrency());
}

int cpu_quota(const fs::path& root) {
  double cpus = std::numeric_limits<int>::max();
  for (const fs::path& folder : cgroup_folders(root)) {
    cpus = std::min(cpus, read_limit(folder / "cpu.max"));
    const double period = read_limit(folder / "cpu.cfs_period_us");
    if (period != kInfinity) {
      cpus = std::min(cpus, read_limit(folder / "cpu.cfs_quota_us") / period);
    }
  }
  return static_cast<int>(std::ceil(cpus));
}

double container_memory() {
  double bytes = kInfinity;
  for (const fs::path& folder : cgroup_folders("/")) {
    bytes = std::min(
        {bytes, read_limit(folder / "memory.max"), read_limit(folder / "memory.limit_in_bytes")});
  }
  return bytes;
}

void prefer_huge_pages(void* buffer, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  if (bytes < 2 * kHugePage || std::align(kHugePage, kHugePage, buffer, bytes) == nullptr) return;
  madvise(buffer, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

void run_on(std::span<const int> cpus) {
  cpu_set_t set{};
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

void run_on_cpus_of(ThreadId thread) {
  cpu_set_t cpus{};
  if (pthread_getaffinity_np(std::bit_cast<pthread_t>(thread), sizeof cpus, &cpus) == 0) {
    sched_setaffinity(0, sizeof cpus, &cpus);
  }
}

void* first_loaded(const char* name) {
  for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    void* handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (void* found = dlsym(handle, name)) return found;
  }
  return nullptr;
}

void copy_acl(const fs::path& from, int draft) {
  constexpr const char* kAcl = "system.posix_acl_access";
  constexpr std::size_t kMaxAttributeBytes = 65536;
  std::string acl(kMaxAttributeBytes, '\0');
  const ssize_t size = getxattr(from.c_str(), kAcl, acl.data(), acl.size());
  // The draft may have inherited an ACL from its folder.
  size > 0 ? fsetxattr(draft, kAcl, acl.data(), size, 0) : fremovexattr(draft, kAcl);
}

}  // namespace condex::platform

#endif
