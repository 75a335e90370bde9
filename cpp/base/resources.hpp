// The CPUs and memory that this process may use.
#pragma once

#include <filesystem>
#include <string_view>

namespace condex {

// The CPUs that the quotas of the cgroups (v1 or v2) described under `root` allow, rounded up. It
// is the largest int if there is no quota.
int cpu_quota(const std::filesystem::path& root = "/");

// Throws MemoryLimitError if `bytes` exceeds the machine's memory, a cgroup's limit or an rlimit.
// `job` says what needs them, and `remedy` what to change.
void require_memory(double bytes, std::string_view job, std::string_view remedy);

}  // namespace condex
