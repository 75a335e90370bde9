// Models on disk. Both functions throw FileError if the system refuses.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "model/model.hpp"

namespace condex {

// Its code is an errno, and its message is in UTF-8, on every system. Neither holds for
// std::filesystem::filesystem_error on Windows.
class FileError : public std::system_error {
 public:
  FileError(const char* action, const std::filesystem::path& path, std::error_code reason);
  std::string path() const;

 private:
  std::filesystem::path path_;
};

// Atomic: a reader sees the old file or the new one, and a failure leaves the old one as it was. A
// symbolic link to an existing file is followed, and a file that is replaced keeps its permissions.
void save(const Model& model, const std::filesystem::path& path);

// Throws FormatError like `deserialize`. It reads no more than the header announces.
Model load(const std::filesystem::path& path);

}  // namespace condex
