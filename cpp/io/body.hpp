// What follows a model file's header. Only the current version is written, and each version has a
// reader that stays as it is.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"
#include "model/model.hpp"

namespace condex {

enum class TermTag : std::uint8_t { kernel, forest };

// Each term takes memory in proportion to the schema, so their number bounds what a small file
// costs. A blend needs one for its forests, and at most one for each kernel model of each fold.
inline constexpr Index kMaxTerms = 1024;

void write_body(const Model& model, ByteWriter& out);

// A reader checks everything that serving and explaining rely on, and throws FormatError.
Model read_version1(ByteReader& in);

}  // namespace condex
