// The memory that this process may use.
#pragma once

#include <string_view>

namespace condex {

// Throws MemoryLimitError if `bytes` exceeds the machine's memory, a cgroup's limit or an rlimit.
// `job` says what needs them, and `remedy` what to change.
void require_memory(double bytes, std::string_view job, std::string_view remedy);

}  // namespace condex
