// macOS has no affinities, quotas or containers, and chooses the size of pages by itself.
#ifdef __APPLE__

#include <sys/acl.h>

#include <limits>

#include "base/index.hpp"
#include "base/platform.hpp"
#include "base/platform/posix.hpp"

namespace condex::platform {

int allowed_cpus() { return static_cast<int>(std::thread::hardware_concurrency()); }
int cpu_quota(const std::filesystem::path& /*root*/) { return std::numeric_limits<int>::max(); }
double container_memory() { return kInfinity; }
void prefer_huge_pages(void* /*buffer*/, std::size_t /*bytes*/) {}
void run_on(std::span<const int> /*cpus*/) {}
void run_on_cpus_of(ThreadId /*thread*/) {}
void* first_loaded(const char* /*name*/) { return nullptr; }

void copy_acl(const std::filesystem::path& from, int draft) {
  acl_t acl = acl_get_file(from.c_str(), ACL_TYPE_EXTENDED);
  // The draft may have inherited an ACL from its folder, which an empty one removes.
  if (acl == nullptr) acl = acl_init(0);
  acl_set_fd_np(draft, acl, ACL_TYPE_EXTENDED);
  acl_free(acl);
}

}  // namespace condex::platform

#endif
