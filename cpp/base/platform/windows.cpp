// Windows does not fork, and gives huge pages only to privileged processes.
#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <limits>
#include <vector>

#include "base/platform.hpp"

namespace condex::platform {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

// Gives a draft the access control list of the file that it will replace. A refusal, as by a file
// system without them, is no reason not to save.
void copy_access(const fs::path& from, const fs::path& draft) {
  DWORD size = 0;
  GetFileSecurityW(from.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> descriptor(size);
  if (GetFileSecurityW(from.c_str(), DACL_SECURITY_INFORMATION, descriptor.data(), size, &size)) {
    SetFileSecurityW(draft.c_str(), DACL_SECURITY_INFORMATION, descriptor.data());
  }
}

std::error_code write_to_disk(HANDLE file, std::string_view bytes) {
  constexpr std::size_t kStep = std::size_t{1} << 24U;
  for (DWORD written = 0; !bytes.empty(); bytes.remove_prefix(written)) {
    const auto size = static_cast<DWORD>(std::min(kStep, bytes.size()));
    if (!WriteFile(file, bytes.data(), size, &written, nullptr)) return last_error();
  }
  return FlushFileBuffers(file) ? std::error_code() : last_error();
}

// A file cannot be replaced while a reader or a virus scanner has it open, nor opened while it is
// being replaced. So an attempt that is refused is repeated, for up to about a second.
template <class Attempt>
std::error_code patiently(const Attempt& attempt) {
  using Clock = std::chrono::steady_clock;
  for (const auto deadline = Clock::now() + std::chrono::seconds(1); !attempt();) {
    const std::error_code error = last_error();
    const bool busy =
        error.value() == ERROR_ACCESS_DENIED || error.value() == ERROR_SHARING_VIOLATION;
    if (!busy || Clock::now() > deadline) return error;
    Sleep(5);
  }
  return {};
}

}  // namespace

int allowed_cpus() {
  DWORD_PTR process = 0;
  DWORD_PTR system = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
  // A mask covers one group of up to 64 CPUs, and an unrestricted process may use every group.
  if (process != system) return std::popcount(process);
  return static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

double usable_memory() {
  MEMORYSTATUSEX memory{};
  memory.dwLength = sizeof memory;
  GlobalMemoryStatusEx(&memory);
  return static_cast<double>(memory.ullTotalPhys);
}

int cpu_quota(const fs::path& /*root*/) { return std::numeric_limits<int>::max(); }
void prefer_huge_pages(void* /*buffer*/, std::size_t /*bytes*/) {}
ThreadId this_thread() { return ThreadId{GetCurrentThreadId()}; }
void run_on(std::span<const int> /*cpus*/) {}
void run_on_cpus_of(ThreadId /*thread*/) {}
bool after_fork(void (* /*handler*/)()) { return false; }
void* first_loaded(const char* /*name*/) { return nullptr; }

// A thread_local's destructor holds the loader's lock, which the other thread needs in order to
// end, so joining would hang. The library is pinned, lest it be unloaded under that thread.
void release(std::thread& thread) {
  HMODULE library = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     reinterpret_cast<LPCWSTR>(&release), &library);
  thread.detach();
}

File open_to_read(const fs::path& path) {
  if (std::error_code unknown; fs::is_directory(path, unknown)) {
    errno = EISDIR;
    return nullptr;
  }
  HANDLE file = INVALID_HANDLE_VALUE;
  const std::error_code error = patiently([&] {
    file = CreateFileW(path.c_str(), GENERIC_READ,
                       FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                       OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
    return file != INVALID_HANDLE_VALUE;
  });
  if (error) {
    errno = errno_of(error);
    return nullptr;
  }
  return File(_fdopen(_open_osfhandle(reinterpret_cast<std::intptr_t>(file), _O_RDONLY), "rb"));
}

std::error_code replace_file(const fs::path& target, const fs::path& draft,
                             std::string_view bytes) {
  HANDLE file = CreateFileW(draft.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                            FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) return last_error();
  copy_access(target, draft);
  std::error_code error = write_to_disk(file, bytes);
  CloseHandle(file);
  if (!error) {
    error = patiently([&] {
      return MoveFileExW(draft.c_str(), target.c_str(),
                         MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0;
    });
  }
  if (error) DeleteFileW(draft.c_str());
  return error;
}

}  // namespace condex::platform

#endif
