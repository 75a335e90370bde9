// What Linux and macOS do alike.
#ifndef _WIN32

#include "base/platform/posix.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <tuple>

#include "base/platform.hpp"

namespace condex::platform {
namespace {

namespace fs = std::filesystem;

// Gives a draft the group, owner, ACL and mode of the file that it will replace. A refusal, to an
// unprivileged process or by a file system without these, is no reason not to save.
void copy_access(const fs::path& from, const struct stat& old, int draft) {
  mode_t mode = old.st_mode & ACCESSPERMS;
  // Another group gets no more than everyone had.
  if (fchown(draft, static_cast<uid_t>(-1), old.st_gid) != 0) mode &= ~S_IRWXG | mode << 3U;
  copy_acl(from, draft);
  fchmod(draft, mode);
  std::ignore = fchown(draft, old.st_uid, static_cast<gid_t>(-1));
}

bool sync(const File& file) {
#ifdef F_FULLFSYNC
  // On macOS, fsync stops at the drive's cache. Not every file system there can go further.
  if (fcntl(fileno(file.get()), F_FULLFSYNC) == 0) return true;
#endif
  return fsync(fileno(file.get())) == 0;
}

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

double usable_memory() {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) {
      bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
    }
  }
  return std::min(bytes, container_memory());
}

ThreadId this_thread() { return std::bit_cast<ThreadId>(pthread_self()); }

void release(std::thread& thread) { thread.join(); }

bool after_fork(void (*handler)()) { return pthread_atfork(nullptr, nullptr, handler) == 0; }

File open_to_read(const fs::path& path) { return File(std::fopen(path.c_str(), "rbe")); }

std::error_code replace_file(const fs::path& target, const fs::path& draft,
                             std::string_view bytes) {
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  // Nobody else may open a draft before it has the old file's permissions.
  const int descriptor =
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  if (descriptor < 0) return last_error();
  if (replaces) copy_access(target, old, descriptor);
  const File file(fdopen(descriptor, "wb"));
  const bool saved =
      file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
      std::fflush(file.get()) == 0 && sync(file) && std::rename(draft.c_str(), target.c_str()) == 0;
  if (!saved) {
    const std::error_code error = last_error();
    unlink(draft.c_str());
    return error;
  }
  // The new name survives a power cut only once its folder is synced, where that can be opened.
  if (const File folder = open_to_read(target.parent_path() / ".")) sync(folder);
  return {};
}

}  // namespace condex::platform

#endif
