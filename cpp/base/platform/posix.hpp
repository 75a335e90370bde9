// What posix.cpp needs from linux.cpp or macos.cpp.
#pragma once

#include <filesystem>

namespace condex::platform {

// The bytes of memory that the process's container allows, or infinity.
double container_memory();

// Gives the open file `draft` the access control list of `from`, as far as it may.
void copy_acl(const std::filesystem::path& from, int draft);

}  // namespace condex::platform
