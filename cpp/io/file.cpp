#include "io/file.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <string>
#include <tuple>

#include "io/format.hpp"

namespace condex {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void refuse(const char* action, const fs::path& path, int error = errno) {
  throw fs::filesystem_error(action, path, std::error_code(error, std::generic_category()));
}

// Appends to `bytes` until it has `size` of them or the file ends. Memory grows only as bytes
// arrive.
void read_up_to(std::FILE* file, std::size_t size, std::string& bytes) {
  constexpr std::size_t kStep = std::size_t{1} << 20U;
  while (bytes.size() < size && std::feof(file) == 0 && std::ferror(file) == 0) {
    const std::size_t had = bytes.size();
    const std::size_t wanted = std::min(kStep, size - had);
    bytes.resize(had + wanted);
    bytes.resize(had + std::fread(bytes.data() + had, 1, wanted, file));
  }
}

// Gives a draft the group, owner, ACL and mode of the file that it will replace. A refusal, to an
// unprivileged process or by a file system without these, is no reason not to save.
void copy_access(const fs::path& from, int draft) {
  constexpr const char* kAcl = "system.posix_acl_access";
  constexpr std::size_t kMaxAttributeBytes = 65536;
  struct stat old{};
  if (stat(from.c_str(), &old) != 0) return;
  std::ignore = fchown(draft, static_cast<uid_t>(-1), old.st_gid);
  std::string acl(kMaxAttributeBytes, '\0');
  const ssize_t size = getxattr(from.c_str(), kAcl, acl.data(), acl.size());
  // The draft may have inherited an ACL from its folder.
  size > 0 ? fsetxattr(draft, kAcl, acl.data(), size, 0) : fremovexattr(draft, kAcl);
  fchmod(draft, old.st_mode & ACCESSPERMS);
  std::ignore = fchown(draft, old.st_uid, static_cast<gid_t>(-1));
}

}  // namespace

void save(const Model& model, const fs::path& path) {
  constexpr const char* kAction = "cannot save the model";
  const std::string bytes = serialize(model);
  const fs::file_status old = fs::status(path);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    refuse(kAction, path, fs::is_directory(old) ? EISDIR : EINVAL);
  }
  const fs::path target = fs::exists(old) ? fs::canonical(path) : path;
  const fs::path draft = target.parent_path() / concat(".condex-", std::random_device{}(), ".tmp");
  const File file(std::fopen(draft.c_str(), "wbxe"));
  if (!file) refuse(kAction, path);
  copy_access(target, fileno(file.get()));
  const bool saved = std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                     std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
                     std::rename(draft.c_str(), target.c_str()) == 0;
  if (!saved) {
    const int error = errno;
    unlink(draft.c_str());
    refuse(kAction, path, error);
  }
  // The new name survives a power cut only once its folder is synced, where that can be opened.
  const File folder(std::fopen((target.parent_path() / ".").c_str(), "re"));
  if (folder) fsync(fileno(folder.get()));
}

Model load(const fs::path& path) {
  constexpr const char* kAction = "cannot load a model";
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse(kAction, path);
  std::string bytes;
  read_up_to(file.get(), kHeaderBytes, bytes);
  // One byte more shows a file that is too long.
  if (std::ferror(file.get()) == 0) read_up_to(file.get(), announced_size(bytes) + 1, bytes);
  if (std::ferror(file.get()) != 0) refuse(kAction, path);
  return deserialize(bytes);
}

}  // namespace condex
