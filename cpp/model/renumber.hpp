// Moves terms from one schema to another that has the same inputs but other derived features.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"

namespace condex {

// Adds to `schema` the derived features that the model's terms use. Returns, for each column of the
// model's coded row, its position under `schema`, or DerivedFeature::kNone if it was left out.
std::vector<Index> add_used_features(const Model& model, Schema& schema);

// The term that reads those positions of the schema's coded row.
Term renumbered(Term term, std::span<const Index> positions, const Schema& schema);

}  // namespace condex
