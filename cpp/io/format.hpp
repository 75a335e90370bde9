// The one serializer of models. Pickles and model files hold these bytes, which
// docs/file-format.md specifies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/model.hpp"

namespace condex {

inline constexpr std::size_t kHeaderBytes = 24;
// The version that is written.
inline constexpr std::uint32_t kFormatVersion = 2;

std::string serialize(const Model& model);

// Reads any version up to the current one. Throws FormatError, saying whether the bytes are empty,
// foreign, cut short, damaged or too new.
Model deserialize(std::string_view bytes);

// The size of the whole file that starts with these kHeaderBytes. Throws like `deserialize`.
std::size_t announced_size(std::string_view header);

// A file with this body, which need not be a model.
std::string with_header(std::string_view body, std::uint32_t version = kFormatVersion);

}  // namespace condex
