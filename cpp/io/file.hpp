// Models on disk. Both functions throw std::filesystem::filesystem_error if the system refuses.
#pragma once

#include <filesystem>

#include "model/model.hpp"

namespace condex {

// Atomic: a reader sees the old file or the new one, and a failure leaves the old one as it was. A
// symbolic link to an existing file is followed, and a file that is replaced keeps its permissions.
void save(const Model& model, const std::filesystem::path& path);

// Throws FormatError like `deserialize`. It reads no more than the header announces.
Model load(const std::filesystem::path& path);

}  // namespace condex
