#include "io/file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "base/platform.hpp"
#include "io/format.hpp"

namespace condex {
namespace {

namespace fs = std::filesystem;

std::string utf8(const fs::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

std::error_code from_errno(int error) { return {error, std::generic_category()}; }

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

// The file that saving to `path` replaces or makes.
fs::path target_of(const fs::path& path, std::error_code& error) {
  const fs::file_status old = fs::status(path, error);
  if (fs::is_regular_file(old)) return fs::canonical(path, error);
  if (fs::exists(old)) error = from_errno(fs::is_directory(old) ? EISDIR : EINVAL);
  if (old.type() == fs::file_type::not_found) error.clear();
  return path;
}

}  // namespace

FileError::FileError(const char* action, const fs::path& path, std::error_code reason)
    : std::system_error(from_errno(platform::errno_of(reason)),
                        concat(action, " '", utf8(path), "'")),
      path_(path) {}

std::string FileError::path() const { return utf8(path_); }

void save(const Model& model, const fs::path& path) {
  std::error_code error;
  const fs::path target = target_of(path, error);
  const fs::path draft = target.parent_path() / concat(".condex-", std::random_device{}(), ".tmp");
  if (!error) error = platform::replace_file(target, draft, serialize(model));
  if (error) throw FileError("cannot save the model to", path, error);
}

Model load(const fs::path& path) {
  const platform::File file = platform::open_to_read(path);
  const auto failed = [&] { return !file || std::ferror(file.get()) != 0; };
  std::string bytes;
  if (!failed()) read_up_to(file.get(), kHeaderBytes, bytes);
  // One byte more shows a file that is too long.
  if (!failed()) read_up_to(file.get(), announced_size(bytes) + 1, bytes);
  if (failed()) throw FileError("cannot load a model from", path, from_errno(errno));
  return deserialize(bytes);
}

}  // namespace condex
