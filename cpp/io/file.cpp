#include "io/file.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <string>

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
  // File systems without permissions refuse this, which is no reason not to save.
  std::error_code ignored;
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);
  const bool saved = std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                     std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
                     std::rename(draft.c_str(), target.c_str()) == 0;
  if (saved) return;
  const int error = errno;
  fs::remove(draft, ignored);
  refuse(kAction, path, error);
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
