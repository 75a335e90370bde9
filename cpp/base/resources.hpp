// The CPUs and memory that this process may use.
#pragma once

#include <filesystem>
#include <string_view>

namespace condex {

// The CPUs in the affinity mask, capped by the quotas of the cgroups (v1 or v2) described under
// `root`.
int usable_cpus(const std::filesystem::path& root = "/");

// Throws MemoryLimitError if `bytes` exceeds the machine's memory, a cgroup's limit or an rlimit.
// `job` says what needs them, and `remedy` what to change.
void require_memory(double bytes, std::string_view job, std::string_view remedy);

}  // namespace condex
