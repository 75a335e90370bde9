// What follows a model file's header. Only the current version is written, and every version is
// read.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"
#include "model/model.hpp"

namespace condex {

enum class TermTag : std::uint8_t { kernel, forest, linear };

// A stage is a model without its distribution.
void write_stage(const Model& model, ByteWriter& out);
void write_distribution(const Model& model, ByteWriter& out);

// These check everything that serving and explaining rely on. They throw FormatError, or the
// InputError of a part's constructor.
Model read_stage(ByteReader& in, std::uint32_t version);
// `mean` with the distribution that follows it, if one does.
Model read_distribution(const Model& mean, ByteReader& in, std::uint32_t version);

}  // namespace condex
