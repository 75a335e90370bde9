// All that the core asks of the operating system. platform/ answers for Linux, macOS and Windows,
// and no other file includes a system's headers.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <system_error>
#include <thread>

namespace condex::platform {

// The number of CPUs that the calling thread's affinity allows now.
int allowed_cpus();

// The CPUs that the quotas of Linux's cgroups (v1 or v2) described under `root` allow, rounded up.
// It is the largest int if there is no quota.
int cpu_quota(const std::filesystem::path& root = "/");

// The bytes of the machine's memory, or of a lower limit on this process.
double usable_memory();

// Asks for huge pages in a buffer that has not been touched yet, since a large one that is written
// once or twice spends much of its time in page faults. The system may decline.
void prefer_huge_pages(void* buffer, std::size_t bytes);

enum class ThreadId : std::uintptr_t {};
ThreadId this_thread();

// These set the calling thread's affinity on Linux. Elsewhere a thread has that of its process.
void run_on(std::span<const int> cpus);
void run_on_cpus_of(ThreadId thread);

// Gives up a thread that has been told to end, from a thread_local's destructor. It may not have
// ended on return, so it must share the ownership of what it uses.
void release(std::thread& thread);

// Has `handler` called in each forked child. Returns whether it will be.
bool after_fork(void (*handler)());

// The function of that name in the first library loaded that has one, on Linux. Otherwise null.
void* first_loaded(const char* name);

// Some of Windows's codes have no errno of their own.
inline int errno_of(std::error_code error) {
  const std::error_condition condition = error.default_error_condition();
  return condition.category() == std::generic_category() ? condition.value() : EIO;
}

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Null on failure, with the reason in errno. Child processes do not inherit the file.
File open_to_read(const std::filesystem::path& path);

// Writes `bytes` to the disk as the new file `draft`, with the permissions of `target` if that
// exists, and renames it to `target` in one step. A failure leaves no draft.
std::error_code replace_file(const std::filesystem::path& target,
                             const std::filesystem::path& draft, std::string_view bytes);

}  // namespace condex::platform
